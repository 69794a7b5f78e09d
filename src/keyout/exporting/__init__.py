"""A model as a folder that needs no Keyout: for ONNX Runtime, or for a phone's browser."""
