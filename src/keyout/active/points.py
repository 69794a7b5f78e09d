"""Embeddings, cut down to the directions in which these particular photos differ."""

import numpy as np

from keyout.arrays import Floats, Ints

WIDTH = 256
_FITTED_ON = 512
"""The directions are found from this many observations, or up to twice that. Later ones are
projected as they come."""
_EVENING = 0.3
"""Each direction is divided by this power of its spread. Chosen on CIFAR-100 and fish."""


class Points:
    """Principal components of embeddings that arrive a few at a time, in random order.

    Attributes:
        values: [observations, WIDTH], the strongest direction first; zero until one is added.
    """

    def __init__(self, count: int) -> None:
        self.values = np.zeros((count, WIDTH), np.float32)
        self._first: dict[int, Floats] = {}
        self._fitted_on = 0
        self._centre = self._directions = np.zeros(0, np.float32)

    def add(self, numbers: Ints, vectors: Floats, *, last: bool = False) -> None:
        """Take in the embeddings [any, width] of the observations with these `numbers`."""
        if self._fitted_on < _FITTED_ON:
            self._first |= zip(numbers.tolist(), vectors, strict=True)
            if self._first and (last or len(self._first) >= 2 * self._fitted_on):
                self._fit()
        if len(numbers):
            self.values[numbers] = self._project(vectors)

    def _fit(self) -> None:
        vectors = np.array(list(self._first.values()))
        self._centre = vectors.mean(axis=0)
        centred = vectors[: 2 * _FITTED_ON] - self._centre
        variances, mixtures = np.linalg.eigh(centred @ centred.T)
        strongest = np.flatnonzero(variances > 1e-5)[::-1][:WIDTH]
        scale = variances[strongest] ** (-(1 + _EVENING) / 2)
        self._directions = np.zeros((vectors.shape[1], WIDTH), np.float32)
        self._directions[:, : len(strongest)] = centred.T @ mixtures[:, strongest] * scale
        values = np.zeros_like(self.values)  # a new array, as a learner may be reading the old
        values[list(self._first)] = self._project(vectors)
        self.values, self._fitted_on = values, len(vectors)

    def _project(self, vectors: Floats) -> Floats:
        return (vectors - self._centre) @ self._directions
