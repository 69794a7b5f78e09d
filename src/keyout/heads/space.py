"""The space in which photos are compared: embeddings whitened by how much a class varies.

Pose, light and background move a photo along the same few directions in every species. Pooled over
all classes, even four photos each show those directions well, and dividing them out leaves what
tells species apart.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from keyout.arrays import Array, Floats, Ints, look_up, namespace, unit, weights

MEMORY = 4096
"""The most training photos that a model remembers. It bounds every quadratic step."""
_SHRINKAGE = 0.15
"""Added to each variance, as a share of their mean. Chosen by cross-validation on reef fish."""
_CROWDING_CLASSES = 4096

NEARNESS = ("similarity", "neighbour", "mahalanobis", "support", "crowding")
"""The columns of `Placed.nearness`: the cosine to the nearest remembered photo, raw and whitened;
minus the squared distance to the nearest class; and of that class, the logarithm of its number of
photos and its cosine to its own nearest class."""


@dataclass(frozen=True)
class Placed:
    """Photos in a `Space`.

    Attributes:
        raw: [n, width] embeddings.
        white: [n, width], whitened and of length one.
        context: [n, any] coded context.
        to_classes: [n, classes] cosines to each class's mean.
        to_memory: [n, remembered] cosines to each remembered photo.
        nearness: [n, len(NEARNESS)]
    """

    raw: Array
    white: Array
    context: Array
    to_classes: Array
    to_memory: Array
    nearness: Array


@dataclass(frozen=True)
class Space:
    """A whitening, with the class means and a bounded sample of the training photos in it."""

    centre: Floats
    whitening: Floats
    means: Floats
    lengths: Floats
    support: Floats
    crowding: Floats
    remembered: Ints
    memory: Floats
    memory_lengths: Floats

    @classmethod
    def fit(cls, raw: Floats, classes: Ints, seed: int) -> tuple["Space", Floats]:
        """The space for these photos, and the photos [n, width] whitened."""
        centre, whitening = fit_whitening(raw, classes)
        white = (raw - centre) @ whitening.astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", white, white) + 1e-12)
        white /= lengths[:, None]
        means = class_means(white, classes)
        directions = unit(means)
        crowding = np.zeros(len(means), np.float32)
        if len(means) <= _CROWDING_CLASSES:
            crowding = (directions @ directions.T - 2 * np.eye(len(means))).max(axis=1)
        remembered = _even_sample(classes, np.random.default_rng(seed))
        space = cls(
            centre=centre,
            whitening=whitening,
            means=directions.T.astype(np.float16),
            lengths=np.linalg.norm(means, axis=1),
            support=np.log(np.bincount(classes), dtype=np.float32),
            crowding=crowding.astype(np.float32),
            remembered=remembered,
            memory=unit(raw[remembered]).T.astype(np.float16),
            memory_lengths=lengths[remembered],
        )
        return space, white

    def place(self, raw: Array, context: Array) -> Placed:
        """Put embeddings [n, width] of length one in this space."""
        xp = namespace(raw)
        centre, whitening = weights(raw, self.centre), weights(raw, self.whitening)
        memory, lengths = weights(raw, self.memory), weights(raw, self.lengths)
        white = unit((raw - centre) @ whitening)
        to_classes = white @ weights(raw, self.means)
        # Going back through the whitening lets one raw copy of the memory serve both cosines.
        dual = white @ whitening.T
        to_memory = dual @ memory - xp.sum(dual * centre, axis=1, keepdims=True)
        to_memory = to_memory / weights(raw, self.memory_lengths)
        nearest = xp.argmax(to_classes, axis=1)
        nearness = [
            xp.max(raw @ memory, axis=1),
            xp.max(to_memory, axis=1),
            xp.max(2 * to_classes * lengths - lengths * lengths, axis=1) - 1,
            look_up(self.support, nearest),
            look_up(self.crowding, nearest),
        ]
        return Placed(raw, white, context, to_classes, to_memory, xp.stack(nearness, axis=1))


def fit_whitening(raw: Floats, classes: Ints) -> tuple[Floats, Floats]:
    """The centre [width], and a matrix [width, width] that evens out the spread within classes."""
    centre = raw.mean(axis=0)
    residuals = raw - class_means(raw, classes)[classes]
    scatter = (residuals.T @ residuals).astype(np.float64)
    # With few photos beyond each class's first, the scatter shows few directions: trust it less.
    freedom = len(raw) - (classes.max() + 1)
    shrinkage = _SHRINKAGE * max(1, len(centre) / max(freedom, 1)) ** 0.5
    identity = np.eye(len(centre))
    scatter = scatter / max(np.trace(scatter) / len(centre), 1e-9) + shrinkage * identity
    whitening = solve_triangular(cholesky(scatter, check_finite=False), identity)
    return centre, whitening.astype(np.float16)


def class_means(x: Floats, classes: Ints) -> Floats:
    """[classes, width]"""
    share = (1 / np.bincount(classes)[classes]).astype(np.float32)
    return csr_array((share, (classes, np.arange(len(x))))) @ x


def _even_sample(classes: Ints, rng: np.random.Generator) -> Ints:
    """At most `MEMORY` rows, sorted by class: every class's first, then every class's second..."""
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return order[np.sort(np.argsort(turn + rng.random(len(order)))[:MEMORY])]
