"""Find what is wrong with a labelled set, and propose corrections. Each module finds some kinds."""
