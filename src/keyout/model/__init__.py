"""The model file: what it holds, how it is written and read, and how older formats are opened."""
