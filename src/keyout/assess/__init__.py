"""Measure how well a model does. Cross-validation and `evaluate` share everything here."""
