"""Names as taxonomists write them, their lineages, and the tree that those make."""
