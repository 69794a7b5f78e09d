"""Heads that compare a photo with the remembered training photos."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from keyout.arrays import Array, Floats, Ints, dot, namespace, run_sums, weights
from keyout.errors import KeyoutError
from keyout.heads.contract import Examples, Head
from keyout.heads.space import MEMORY, PhotoFeatures

# Chosen by cross-validation on reef fish.
_SHARPNESS = 2.0
_RIDGE = 0.1
_RIDGE_SHARE = 0.5
_RIDGE_CLASSES = MEMORY // 4
"""Beyond this, a class has too few photos in memory for the kernel to add to its mean."""
_NEIGHBOURS = 10
_NEIGHBOUR_SHARPNESS = 20.0
_SVM_COST = 10.0


@dataclass(frozen=True)
class KernelHead:
    """A weighted sum of Gaussian kernels on the remembered photos, on top of the class means."""

    coefficients: Floats
    means_weight: float

    def __call__(self, photos: PhotoFeatures) -> Array:
        kernel = _kernel(photos.to_memory)
        scores = dot(kernel, weights(kernel, self.coefficients, half=True))
        return scores + self.means_weight * photos.to_classes


@dataclass(frozen=True)
class NeighbourHead:
    """The nearest remembered photos vote, the nearer the louder."""

    bounds: Ints
    neighbours: int

    def __call__(self, photos: PhotoFeatures) -> Array:
        xp, cosines = namespace(photos.raw), photos.to_memory
        farthest = -xp.sort(-cosines, axis=1)[:, self.neighbours - 1][:, None]
        votes = xp.exp(_NEIGHBOUR_SHARPNESS * (cosines - xp.max(cosines, axis=1, keepdims=True)))
        votes = xp.where(cosines >= farthest, votes, 0.0)
        return xp.log(xp.maximum(run_sums(votes, self.bounds), 0.0) + 0.01)


def fit_discriminant(examples: Examples) -> Head:
    """The default: the nearest whitened class mean, corrected by kernel ridge regression.

    The means are strong with four photos a class and scale to any number. The ridge term lets a
    class have several looks, such as male and female, and falls away for a photo like none of them.
    """
    if examples.count > _RIDGE_CLASSES:
        return lambda photos: photos.to_classes
    gram, classes = _gram(examples)
    gram[np.diag_indices_from(gram)] += _RIDGE
    targets = _RIDGE_SHARE * np.eye(examples.count, dtype=np.float32)[classes]
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)  # LAPACK goes by columns
    return KernelHead(cho_solve(factor, targets, check_finite=False), 1.0)


def fit_svm(examples: Examples) -> Head:
    """A support vector machine with a Gaussian kernel for each class against the rest.

    The offsets are dropped. Whitening draws a small set's own photos together far more than it does
    new ones, whose kernels are then too faint to outweigh an offset that favours the larger class.
    """
    from sklearn.svm import SVC

    gram, classes = _gram(_all_remembered(examples, "svm"))
    kernel = gram.astype(np.float64)
    coefficients = np.zeros((len(gram), examples.count))
    for index in range(examples.count):
        machine = SVC(C=_SVM_COST, kernel="precomputed").fit(kernel, classes == index)
        coefficients[machine.support_, index] = machine.dual_coef_[0]
    return KernelHead(coefficients, 0.0)


def fit_knn(examples: Examples) -> Head:
    """k nearest neighbours."""
    classes = _all_remembered(examples, "knn").classes[examples.space.remembered]
    bounds = np.searchsorted(classes, np.arange(examples.count + 1))
    return NeighbourHead(bounds, min(_NEIGHBOURS, len(classes)))


def _kernel(cosines: Array) -> Array:
    return namespace(cosines).exp(_SHARPNESS * (cosines - 1))


def _gram(examples: Examples) -> tuple[Floats, Ints]:
    rows = examples.space.remembered
    white = examples.white[rows]
    return _kernel(white @ white.T), examples.classes[rows]


def _all_remembered(examples: Examples, head: str) -> Examples:
    if examples.count > MEMORY:
        raise KeyoutError(f"The {head} head takes {MEMORY:,} classes at most. Use the default one.")
    return examples
