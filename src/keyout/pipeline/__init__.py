"""The stages put together: training, and the `Predictor` behind every use of a model."""
