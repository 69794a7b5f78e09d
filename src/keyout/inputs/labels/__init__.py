"""What there is to learn from a dataset: names, traits and descriptions, as corrected."""
