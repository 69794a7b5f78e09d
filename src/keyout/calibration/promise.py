"""Set the thresholds that keep the promise, from out-of-fold predictions.

docs/promise.md explains how.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from keyout.arrays import Bools, Floats, Ints, rows_of
from keyout.calibration.decision import UNKNOWN, DecisionParameters, choose_depth, confidences
from keyout.calibration.out_of_fold import Origin, OutOfFold
from keyout.errors import listing
from keyout.inputs.taxa.taxonomy import BLANK, Taxonomy

NEVER_NAMED = 2.0
"""A threshold that no confidence reaches."""
_EVEN_ODDS = 0.5
"""No answer is given that is likelier wrong than right, however much error is left to spend."""
_STEPS = 200
# The margin, in standard errors of the known cases and of the unseen ones, chosen on draws from
# the reef fish's training rows and from synthetic species. Chance flatters most where few cases
# decide: the few species that have a look-alike, and the few photos left for the higher ranks.
_MARGIN_DEEPEST, _MARGIN_ABOVE = (0.3, 1.5), (1.0, 1.7)
_EXTRA_ERRORS = 1.0
_GIVEN_UP = 0.003, 0.05
"""The least and the most of the genuine photos that are given up to refuse unrelated ones."""
_FENCE = 3.0
"""Tukey's fence for far outliers, in interquartile ranges."""


@dataclass(frozen=True)
class Promise:
    """Of the answers at each rank, at most `max_error` are wrong.

    Attributes:
        unseen: It holds while up to this share of photos shows species never trained on.
        per_class: It holds for the answers that name each class.
        threshold: If set, there is no promise: the softmax output must merely reach this.
    """

    max_error: float
    unseen: float
    per_class: bool = False
    threshold: float | None = None

    @property
    def specimens_needed(self) -> int:
        """How many right answers in a row show the error to be this low, with 95% confidence."""
        return math.ceil(math.log(0.05) / math.log(1 - self.max_error))


def similarity_floor(similarity: Floats) -> float:
    """The similarity under which a photo is taken to show something else entirely."""
    if not len(similarity):
        return 0.0
    # A few junk photos among the training photos must not drag it down to where anything passes.
    limits = np.quantile(similarity, _GIVEN_UP, method="lower")
    return float(np.clip(outlier_fence(similarity), *limits))


def outlier_fence(values: Floats) -> float:
    """The value under which one is a far outlier."""
    low, high = np.quantile(values, [0.25, 0.75])
    return float(low - _FENCE * (high - low))


def fit_thresholds(
    taxonomy: Taxonomy, out_of_fold: OutOfFold, promise: Promise, floor: float, platt: Floats
) -> DecisionParameters:
    """Thresholds, deepest rank first: each rank is judged on the cases that it would be left."""
    parameters = DecisionParameters(
        thresholds=np.full(taxonomy.offsets[-1], NEVER_NAMED, np.float32),
        floor=np.array([floor], np.float32),
        unseen=np.array([promise.unseen], np.float32),
        platt=platt.astype(np.float32),
        fixed=np.array([promise.threshold is not None]),
    )
    if promise.threshold is not None:
        named = np.concatenate(taxonomy.named)
        return replace(
            parameters, thresholds=np.where(named, promise.threshold, parameters.thresholds)
        )
    confidence, _ = confidences(out_of_fold.odds, out_of_fold.similarity, parameters)
    allowed = promise.max_error * min(1, out_of_fold.specimens / promise.specimens_needed)
    strangers = out_of_fold.origin == Origin.STRANGERS
    of_all = _weightings(out_of_fold, out_of_fold.settings(), promise.unseen)
    of_relatives = _weightings(out_of_fold, out_of_fold.settings(~strangers), promise.unseen)
    waiting = np.ones(len(confidence), bool)
    for depth in reversed(range(len(taxonomy.ranks))):
        own = parameters.thresholds[taxonomy.offsets[depth] : taxonomy.offsets[depth + 1]]
        best, sure = out_of_fold.best[:, depth], confidence[:, depth]
        # Calling an empty frame empty is easy, and must not make room for naming animals wrongly.
        apart = taxonomy.outside[taxonomy.bounds[depth][:-1]] | promise.per_class
        pool = np.where(apart, np.arange(len(own)), -1)
        judged = waiting & taxonomy.named[depth][best] & (out_of_fold.truth[:, depth] != BLANK)
        judged &= sure >= _EVEN_ODDS
        margin, weights = _MARGIN_ABOVE, of_all
        if not taxonomy.ranks[depth + 1 :]:  # here a relative is the harder test than a stranger
            margin, weights = _MARGIN_DEEPEST, of_relatives
            judged &= ~strangers
        names, sizes = np.unique(pool[best[judged]], return_counts=True)
        for name in names[sizes * allowed >= _EXTRA_ERRORS]:
            rows = judged & (pool[best] == name)
            wrong = best[rows] != out_of_fold.truth[rows, depth]
            lowest = _lowest_threshold(
                rows_of(out_of_fold, rows), sure[rows], wrong, weights[:, rows], allowed, margin
            )
            own[taxonomy.named[depth] & (pool == name)] = lowest
        waiting &= sure < own[best]
    return parameters


def replay(
    taxonomy: Taxonomy, out_of_fold: OutOfFold, parameters: DecisionParameters
) -> tuple[Floats, Floats, Ints]:
    """What each case would be told: confidence [n, ranks], known_p [n] and depth [n]."""
    confidence, known_p = confidences(out_of_fold.odds, out_of_fold.similarity, parameters)
    if not len(known_p):
        return confidence, known_p, np.full(0, UNKNOWN)
    taxa = out_of_fold.best + taxonomy.offsets[:-1]
    return confidence, known_p, choose_depth(confidence, out_of_fold.p, taxa, parameters)


def _weightings(out_of_fold: OutOfFold, settings: list[Bools], unseen: float) -> Floats:
    """[any, n]: each setting with no unseen species, and with as many as are allowed for."""
    weightings = np.zeros((len(settings), 2, len(out_of_fold.known)))
    for weighting, rows in zip(weightings, settings, strict=True):
        weighting[:, rows] = [rows_of(out_of_fold, rows).weights(share) for share in (0, unseen)]
    return weightings.reshape(-1, len(out_of_fold.known)) if settings else np.zeros((0, 0))


def _lowest_threshold(
    out_of_fold: OutOfFold,
    confidence: Floats,
    wrong: Bools,
    weightings: Floats,
    allowed: float,
    margin: tuple[float, float],
) -> float:
    """The lowest confidence at which the error, with its margin, is allowed in every weighting."""
    steps = np.unique(np.quantile(confidence, np.linspace(0, 1, _STEPS), method="lower"))
    step = np.searchsorted(steps, confidence, side="right") - 1
    names, clusters = np.unique(out_of_fold.cluster, return_inverse=True)
    caution = np.where(names >= 0, *margin)[:, None]
    specimens = np.unique(out_of_fold.specimen, return_inverse=True)[1]

    def answered(units: Ints, weight: Floats) -> Floats:
        """[units, steps]: the weight that each threshold lets through."""
        size = (units.max() + 1) * len(steps)
        table = np.bincount(units * len(steps) + step, weight, size).reshape(-1, len(steps))
        return table[:, ::-1].cumsum(axis=1)[:, ::-1]

    passes = np.ones(len(steps), bool)
    for index, weight in enumerate(weightings):
        given, errors = answered(clusters, weight), answered(clusters, weight * wrong)
        total = np.maximum(given.sum(axis=0), 1e-9)
        rate = errors.sum(axis=0) / total
        bound = rate + np.linalg.norm(caution * (errors - rate * given), axis=0) / total
        if index % 2:  # the unseen cases help to show that a rank is safe, at their weight
            witnesses = np.minimum(answered(specimens, weight), 1).sum(axis=0)
            bound += _EXTRA_ERRORS / np.maximum(witnesses, 1e-9)
        passes &= bound <= allowed
    return float(steps[passes][0]) if passes.any() else NEVER_NAMED


def shortfalls(
    taxonomy: Taxonomy, promise: Promise, out_of_fold: OutOfFold, parameters: DecisionParameters
) -> list[str]:
    """Where `promise` could only be kept by not answering, and what would help."""
    if promise.threshold is not None:
        return ["A fixed threshold is in use, so the answers carry no promise."]
    rank, error = taxonomy.ranks[-1], f"{100 * promise.max_error:g}%"
    specimens, needed = out_of_fold.specimens, promise.specimens_needed
    if specimens < needed:
        return [
            f"An error of {error} takes about {needed} independent specimens to show, and the "
            f"{rank} was tested on {specimens}, so the model answers less. "
            f"Add {needed - specimens} or more, or allow a larger --max-error."
        ]
    silent = taxonomy.named[-1] & (parameters.thresholds[taxonomy.offsets[-2] :] >= NEVER_NAMED)
    if not silent.any():
        return []
    names = listing((taxonomy.names[-1][tip] for tip in np.flatnonzero(silent)), 5)
    which = f"No {rank} is ever" if silent.sum() == taxonomy.named[-1].sum() else f"{names}: never"
    return [
        f"{which} given as the answer, as the held-out photos could not show an error under "
        f"{error}. Add specimens, or allow a larger --max-error."
    ]
