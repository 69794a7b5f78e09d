"""The trained identifier, its file, and running it."""
