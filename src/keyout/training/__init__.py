"""From embeddings and labels to a model: cross-validate, calibrate, fit on everything, assemble."""
