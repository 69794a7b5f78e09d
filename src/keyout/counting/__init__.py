"""Estimate how many observations show each taxon, allowing for the model's own errors.

`survey` holds what is known of each observation. `mix` turns that into probabilities under the
survey's own mix of species, and `estimator` corrects their sums with a checked sample.
"""
