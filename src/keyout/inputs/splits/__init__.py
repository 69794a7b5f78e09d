"""Which photos are not independent, and the folds and splits that keep those together."""
