"""Rare and common labels: how to measure the imbalance, and losses and samplers that offset it.

Labels are a matrix [rows, labels] of 1, 0, or NaN where it is not known.
"""
