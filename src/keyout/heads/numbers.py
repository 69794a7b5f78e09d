"""A head for numeric traits: kernel ridge regression on the embedding."""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Array, Floats, dot, namespace, unit, weights

_MEMORY = 2048
_RIDGES = np.geomspace(1e-3, 100, 11)


@dataclass(frozen=True)
class Regression:
    """Predicts one number from a weighted sum of Gaussian kernels."""

    centre: Floats
    memory: Floats
    coefficients: Floats
    mean: float

    def __call__(self, raw: Array) -> Array:
        """[n]"""
        kernel = _kernel(
            unit(raw - weights(raw, self.centre)), weights(raw, self.memory, half=True)
        )
        return dot(kernel, weights(raw, self.coefficients[:, None]))[:, 0] + self.mean


def fit_regression(raw: Floats, values: Floats, groups: Array, seed: int) -> Regression:
    """Fit to `values` [n], choosing the ridge by leaving out a fifth of the `groups` at a time."""
    rows = np.random.default_rng(seed).permutation(len(raw))[:_MEMORY]
    centre, mean = raw.mean(axis=0), float(values.mean())
    memory = unit(raw[rows] - centre)
    spectrum, basis = np.linalg.eigh(_kernel(memory, memory.T))
    target = basis.T @ (values[rows] - mean)
    part = np.unique(groups[rows], return_inverse=True)[1] % 5

    def held_out_error(ridge: float) -> float:
        """A block's residuals when left out follow from the inverse's own block, with no refit."""
        scaled = basis / (spectrum.clip(0) + ridge).astype(np.float32)
        residuals = [
            np.linalg.solve(scaled[part == k] @ basis[part == k].T, scaled[part == k] @ target)
            for k in np.unique(part)
        ]
        return float(np.sum(np.concatenate(residuals) ** 2))

    coefficients = basis @ (target / (spectrum.clip(0) + min(_RIDGES, key=held_out_error)))
    return Regression(centre, memory.T, coefficients, mean)


def _kernel(photos: Array, memory: Array) -> Array:
    return namespace(photos).exp(dot(photos, memory) - 1)
