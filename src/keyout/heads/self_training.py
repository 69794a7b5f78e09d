"""Guess the classes of unlabelled photos, so that a head can learn from the surest of them too.

Labels spread from each specimen to those most like it (Zhou and others, 2004). The photos of a
species that nobody labelled are most like each other, so little reaches them and they get no guess.
A head's own scores would give them to their nearest relative, and make that species look known.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from keyout.arrays import NEVER, Array, Floats, Ints, dot, namespace, weights
from keyout.heads.space import class_means, even_sample, fit_whitening, whiten

NO_GUESS = -1

# Chosen on training rows of five photo sets, with and without unseen species among the unlabelled.
_NEIGHBOURS = 5
_SHARPNESS = 3
_PASSED_ON = 0.8
"""The share of what reaches a specimen that goes on to its neighbours."""
_LEAD = 0.5
"""How much more of one label than of any other must reach a specimen. Each label is sent as 1."""
_ROUNDS = 3
"""The guesses of each are labels in the next, which takes them further into a large set."""
_STEPS = 20
"""After these, a hundredth of each label is still on its way."""
_BLOCK = 1024
_OTHER_PHOTO, _SAME_PHOTO = 0.97, 0.99
"""Cosines between embeddings. One photo in int8 and in fp32 gives about 0.997."""


@dataclass(frozen=True)
class OwnGuesses:
    """Takes back what a classifier learnt of a photo from its own guess about that very photo.

    People identify the photos that they gave as unlabelled. A head is sure of whatever it was
    fitted on, right or wrong, so without this the promise would not hold for them.

    Attributes:
        photos: [width, guesses] embeddings.
        scores, nearness: [guesses, any], what to add to each one's.
    """

    photos: Floats
    scores: Floats
    nearness: Floats

    @classmethod
    def of(
        cls, photos: Floats, learnt: tuple[Floats, Floats], held_out: tuple[Floats, Floats]
    ) -> "OwnGuesses":
        """From the scores and nearness that `photos` [n, width] get if fitted on, and if not."""
        possible = np.minimum(learnt[0], held_out[0]) > NEVER / 2
        return cls(photos.T, possible * (held_out[0] - learnt[0]), held_out[1] - learnt[1])

    def __call__(self, raw: Array, scores: Array, nearness: Array) -> tuple[Array, Array]:
        """The corrected scores and nearness of embeddings [n, width]. Other photos keep theirs."""
        xp = namespace(raw)
        cosines = dot(raw, weights(raw, self.photos, half=True))
        same = xp.clip((cosines - _OTHER_PHOTO) / (_SAME_PHOTO - _OTHER_PHOTO), 0.0, 1.0)
        shares = same / xp.maximum(xp.sum(same, axis=1, keepdims=True), 1.0)
        return (
            scores + dot(shares, weights(raw, self.scores, half=True)),
            nearness + dot(shares, weights(raw, self.nearness)),
        )


def guess_classes(
    labelled: Floats,
    classes: Ints,
    unlabelled: Floats,
    specimens: tuple[Ints, Ints] | None = None,
) -> Ints:
    """[m]: one of the `classes` for each unlabelled photo, or `NO_GUESS` where that is in doubt.

    The time grows with the square of the unlabelled specimens, so give a few thousand at most.

    Args:
        labelled: [n, width] embeddings of length one.
        classes: [n], any numbers from 0 up.
        unlabelled: [m, width]
        specimens: [n] and [m], equal for the photos of one specimen. They then count as one, or
            else the frames of a burst would have no neighbours but each other.
    """
    present, classes = np.unique(classes, return_inverse=True)
    if len(present) < 2 or not len(unlabelled):
        return np.full(len(unlabelled), NO_GUESS)
    own, others = specimens or (np.arange(len(labelled)), np.arange(len(unlabelled)))
    _, firsts, own = np.unique(own * len(present) + classes, return_index=True, return_inverse=True)
    others = np.unique(others, return_inverse=True)[1]
    seeds = even_sample(classes[firsts], np.random.default_rng(0))

    nodes = np.vstack([class_means(labelled, own)[seeds], class_means(unlabelled, others)])
    node_classes = np.append(classes[firsts][seeds], np.full(others.max() + 1, NO_GUESS))
    guesses = np.full(len(unlabelled), NO_GUESS)
    for _ in range(_ROUNDS):
        taken = guesses != NO_GUESS
        examples = np.vstack([labelled, unlabelled[taken]]), np.append(classes, guesses[taken])
        white = whiten(nodes, nodes.mean(axis=0), fit_whitening(*examples)[1])[0]
        reached = _spread(_neighbour_graph(white), node_classes, len(present))
        node_classes[node_classes == NO_GUESS] = _clear_leaders(reached)
        guesses = node_classes[len(seeds) + others]
    return np.where(guesses == NO_GUESS, NO_GUESS, present[guesses])


def _clear_leaders(reached: Floats) -> Ints:
    second, best = np.partition(reached, -2, axis=1)[:, -2:].T
    return np.where(best - second > _LEAD, reached.argmax(axis=1), NO_GUESS)


def _neighbour_graph(white: Floats) -> csr_array:
    """[nodes, nodes]: symmetric links to the nearest nodes, weaker where a node has many."""
    count = min(_NEIGHBOURS, len(white) - 1)
    nearest, strengths = [], []
    for start in range(0, len(white), _BLOCK):
        cosines = white[start : start + _BLOCK] @ white.T
        np.fill_diagonal(cosines[:, start:], -1)
        nearest.append(np.argpartition(cosines, -count, axis=1)[:, -count:].copy())
        strengths.append(np.take_along_axis(cosines, nearest[-1], 1).clip(0) ** _SHARPNESS)
    ends = np.arange(len(white)).repeat(count), np.concatenate(nearest).ravel()
    links = csr_array((np.concatenate(strengths).ravel(), ends), shape=(len(white), len(white)))
    links = links + links.T
    scale = diags_array((links.sum(axis=1) + 1e-9) ** -0.5)
    return scale @ links @ scale


def _spread(graph: csr_array, classes: Ints, count: int) -> Floats:
    """[open nodes, count]: how much of each of the `classes` [nodes] reaches those with none."""
    sent = (classes[:, None] == np.arange(count)).astype(np.float32)
    reached = sent
    for _ in range(_STEPS):
        reached = sent + _PASSED_ON * (graph @ reached)
    reached = reached[classes == NO_GUESS]
    # Otherwise a class with many labels, or in the middle of the others, takes its rivals' photos.
    totals = reached.sum(axis=0).clip(1e-3)
    return reached * (totals.mean() / totals)
