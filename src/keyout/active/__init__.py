"""Active learning: guess the unlabelled photos from a few labels, and choose what to ask next."""
