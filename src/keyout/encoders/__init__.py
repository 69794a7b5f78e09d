"""Photos to embeddings: backbones, their compiled graphs, and the cache."""
