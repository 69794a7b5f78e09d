"""Set methods, or models, against each other on the same photos."""
