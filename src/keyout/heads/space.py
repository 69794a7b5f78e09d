"""The space in which photos are compared: embeddings whitened by how much a class varies.

Pose, light and background move a photo along the same few directions in every species. Pooled over
all classes, even four photos each show those directions well, and dividing them out leaves what
tells species apart.
"""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import (
    NEVER,
    Array,
    Bools,
    Floats,
    Ints,
    dot,
    namespace,
    shared_weights,
    softmax,
    unit,
    weights,
)

MEMORY = 4096
"""The most training photos that a model remembers. It bounds every quadratic step."""
_SHRINKAGE = 0.4
"""Added to each variance, as a share of their mean. Chosen by cross-validation on reef fish."""
_RUN = 64
"""The neighbouring columns that are weighed as one. It is the width of a head of attention."""
_COMMON_SIGNAL, _MOST_WORTH = 0.1, 4.0
"""These keep a handful of photos from silencing a run of columns, or resting all on one."""
_BLOCK = 1024
_NEAR_CLASSES = 30.0
"""How sharply the nearest classes outweigh the rest, for a unit of cosine. On the reef fish's
training rows this tells unseen species as well as the nearest class alone does, and 10 does not."""

NEARNESS = ("similarity", "neighbour", "mahalanobis", "crowding", "cohesion")
"""The columns of `PhotoFeatures.nearness`: the cosine to the nearest remembered photo, raw and
whitened; minus the squared distance to the nearest class; and of the classes near the photo, their
cosine to their own nearest class and the mean cosine between their photos, each less that of all
classes. All are continuous in the embedding: none jumps when two classes swap places."""
OF_THE_FIT = NEARNESS[-2:]
"""These describe the fitted classes, not the photo."""


@dataclass(frozen=True)
class PhotoFeatures:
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
class ExactLabels:
    """The photos whose class is their own label, where others' was guessed from a vaguer one.

    A guess may be a photo of an unnamed species, which makes that species look known as its
    relative. So the distances that speak for a known species are taken to these photos alone.

    Attributes:
        means: [width, classes] in half precision, of length one.
        handicap: [remembered], `NEVER` for a guess.
    """

    means: Floats
    handicap: Floats

    @classmethod
    def of(cls, white: Floats, classes: Ints, guessed: Bools, remembered: Ints) -> "ExactLabels":
        means = unit(class_means(white, classes, ~guessed)).astype(np.float16)
        return cls(means.T, np.where(guessed[remembered], NEVER, 0))


@dataclass(frozen=True)
class Space:
    """A whitening, with the class means and a bounded sample of the training photos in it."""

    centre: Floats
    whitening: Floats
    means: Floats
    lengths: Floats
    crowding_and_cohesion: Floats
    remembered: Ints
    memory: Floats
    memory_lengths: Floats
    exact: ExactLabels | None

    @classmethod
    def fit(
        cls, raw: Floats, classes: Ints, guessed: Bools | None, seed: int
    ) -> tuple["Space", Floats]:
        """The space for these photos, and the photos [n, width] whitened.

        Where labels may be vague, `guessed` [n] marks the photos whose class was picked for them.
        """
        centre, whitening = fit_whitening(raw, classes)
        white, lengths = whiten(raw, centre, whitening)
        means = class_means(white, classes)
        directions = unit(means)
        remembered = even_sample(classes, np.random.default_rng(seed), guessed)
        of_classes = np.column_stack(
            [_crowding(directions), _cohesion(means, np.bincount(classes))]
        )
        space = cls(
            centre=centre,
            whitening=whitening,
            means=directions.T,
            lengths=np.linalg.norm(means, axis=1),
            # Their level depends on how much was fitted, which would tell one fold from another.
            crowding_and_cohesion=of_classes - of_classes.mean(axis=0),
            remembered=remembered,
            memory=unit(raw[remembered]).T,
            memory_lengths=lengths[remembered],
            exact=None if guessed is None else ExactLabels.of(white, classes, guessed, remembered),
        )
        return space, white

    def place(self, raw: Array, context: Array) -> PhotoFeatures:
        """Put embeddings [n, width] of length one in this space."""
        xp = namespace(raw)
        centre, lengths = weights(raw, self.centre), weights(raw, self.lengths)
        large = self.whitening, self.memory, self.means
        whitening, memory, means = (weights(raw, matrix, half=True) for matrix in large)
        white = unit(dot(raw - centre, whitening))
        to_classes = dot(white, means)
        # Going back through the whitening lets one raw copy of the memory serve both cosines.
        dual = dot(white, whitening.T)
        to_memory = dot(dual, memory) - xp.sum(dual * centre, axis=1, keepdims=True)
        to_memory = to_memory / weights(raw, self.memory_lengths)
        near = softmax(_NEAR_CLASSES * to_classes)
        if self.exact:
            neighbours = xp.maximum(to_memory + weights(raw, self.exact.handicap), -1.0)
            to_exact = dot(white, weights(raw, self.exact.means, half=True))
            to_nearest = 2 * xp.sum(near * to_exact, axis=1) - 2
        else:
            neighbours = to_memory
            to_nearest = xp.max(2 * to_classes * lengths - lengths * lengths, axis=1) - 1
        distances = [xp.max(dot(raw, memory), axis=1), xp.max(neighbours, axis=1), to_nearest]
        of_classes = dot(near, weights(raw, self.crowding_and_cohesion))
        nearness = xp.concat([xp.stack(distances, axis=1), of_classes], axis=1)
        return PhotoFeatures(raw, white, context, to_classes, to_memory, nearness)


def fit_whitening(raw: Floats, classes: Ints) -> tuple[Floats, Floats]:
    """The centre [width], and a triangle [width, width] that evens out the spread in classes."""
    from scipy.linalg import cholesky, lapack  # slow to import, and identifying never fits

    centre, residuals = raw.mean(axis=0), class_means(raw, classes)[classes]
    residuals -= raw
    scatter = residuals.T @ residuals
    # With few photos beyond each class's first, the scatter shows few directions: trust it less.
    freedom = max(len(raw) - (classes.max() + 1), 1)
    shrinkage = _SHRINKAGE * max(1, len(centre) / freedom) ** 0.5
    worth = _worth(scatter.diagonal() / freedom, raw.var(axis=0) * len(raw) / max(len(raw) - 1, 1))
    scatter /= max(float(np.mean(scatter.diagonal() * worth)), 1e-9)
    scatter[np.diag_indices_from(scatter)] += shrinkage / worth
    whitening, _ = lapack.strtri(cholesky(scatter.T, overwrite_a=True, check_finite=False))
    return centre, whitening


def whiten(raw: Floats, centre: Floats, whitening: Floats) -> tuple[Floats, Floats]:
    """Photos [n, width] whitened and of length one, and their lengths [n] before that."""
    from scipy.linalg.blas import strmm

    # The matrix is triangular, which halves the work and lets it be done in place.
    white = strmm(1.0, whitening, (raw - centre).T, trans_a=True, overwrite_b=True).T
    lengths = np.sqrt(np.einsum("ij,ij->i", white, white) + 1e-12)
    white /= lengths[:, None]
    return white, lengths


def class_means(x: Floats, classes: Ints, counted: Bools | bool = True) -> Floats:
    """[classes, width]. Rows that are not `counted` add nothing to the sum."""
    from scipy.sparse import csr_array

    share = (counted * shared_weights(classes)).astype(np.float32)
    return csr_array((share, (classes, np.arange(len(x))))) @ x


def _worth(within: Floats, overall: Floats) -> Floats:
    """[width]: how much each column should count, from its variance within classes and overall.

    A readout has several parts, and which tells species apart best depends on the organisms. One
    column's figures are too noisy, so those of its run of neighbours are used.
    """
    runs = np.arange(len(within)) // _RUN
    noise, total = (np.bincount(runs, own) / np.bincount(runs) + 1e-12 for own in (within, overall))
    signal = np.maximum(total / noise - 1, 0) + 1e-6
    worth = (signal + _COMMON_SIGNAL * signal.mean()) / noise
    return np.clip(worth / np.median(worth), 1 / _MOST_WORTH, _MOST_WORTH)[runs].astype(np.float32)


def _crowding(directions: Floats) -> Floats:
    nearest = np.full(len(directions), -1, np.float32)
    for start in range(0, len(directions), _BLOCK):
        cosines = directions[start : start + _BLOCK] @ directions[start:].T
        np.fill_diagonal(cosines, -1)
        np.maximum(nearest[start:], cosines.max(axis=0), out=nearest[start:])
        block = nearest[start : start + _BLOCK]
        np.maximum(block, cosines.max(axis=1), out=block)
    return nearest


def _cohesion(means: Floats, counts: Ints) -> Floats:
    """It follows from the length of a class's mean. A class of one photo gets the average."""
    several = counts > 1
    cohesion = (counts * np.sum(means**2, axis=1) - 1) / np.maximum(counts - 1, 1)
    average = cohesion[several].sum() / max(several.sum(), 1)
    return np.where(several, cohesion, average).astype(np.float32)


def even_sample(classes: Ints, rng: np.random.Generator, guessed: Bools | None = None) -> Ints:
    """At most `MEMORY` rows, sorted by class: every class's first, then every class's second...

    Within a class, the rows that are `guessed` [n] come last.
    """
    order = rng.permutation(len(classes))
    if guessed is not None:
        order = order[np.argsort(guessed[order], kind="stable")]
    order = order[np.argsort(classes[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return order[np.sort(np.argsort(turn + rng.random(len(order)))[:MEMORY])]
