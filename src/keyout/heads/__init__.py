"""Embeddings to scores. `contract` says what a head is; `classifier` fits one by name."""
