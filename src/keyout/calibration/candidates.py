"""The short list of names for an observation that can't be given one.

A list holds every name whose merit reaches one threshold, which gives the shortest lists on
average. The threshold is a split-conformal quantile of the true names' merits, among the held-out
cases that would have been given a list.
"""

import numpy as np

from keyout.arrays import NEVER, Array, Ints, namespace, pick, rows_of, weights
from keyout.calibration.decision import DecisionParameters, Prediction
from keyout.calibration.out_of_fold import Merits, OutOfFold
from keyout.calibration.posterior import Posterior
from keyout.calibration.promise import NEVER_NAMED, replay
from keyout.inputs.taxa.taxonomy import Taxonomy

LONGEST = 10
"""A longer list would help no one, so none is given."""
_NO_ZERO = 1e-30


def _is_best(posterior: Posterior, tips: int) -> Array:
    xp = namespace(posterior.probabilities)
    return xp.asarray(np.arange(tips)) == posterior.best[:, -1:]


def _offered(taxonomy: Taxonomy, posterior: Posterior, allowed: Array) -> Array:
    xp = namespace(posterior.probabilities)
    return xp.astype(allowed, xp.float32) * weights(posterior.p, taxonomy.named[-1].astype(float))


def merits(taxonomy: Taxonomy, posterior: Posterior, allowed: Array) -> Array:
    """[n, tips]: each name's probability among those that may be offered; 1 for the best guess."""
    xp, offered = namespace(posterior.probabilities), _offered(taxonomy, posterior, allowed)
    p = posterior.probabilities * offered
    p = p / (xp.sum(p, axis=1, keepdims=True) + _NO_ZERO)
    return xp.where(_is_best(posterior, len(taxonomy.tips)), offered, p)


def chances(taxonomy: Taxonomy, prediction: Prediction) -> Array:
    """[n, tips]: the probability of each name, on the scale of the best guess's confidence.

    Its rivals share what that leaves of the probability of a known species, and none passes it.
    """
    xp, is_best = namespace(prediction.p), _is_best(prediction, len(taxonomy.tips))
    best = prediction.confidence[:, -1:]
    rivals = xp.where(is_best, 0.0, prediction.probabilities)
    shares = rivals / (xp.sum(rivals, axis=1, keepdims=True) + _NO_ZERO)
    left = xp.maximum(prediction.known_p[:, None] - best, 0.0)
    return xp.where(is_best, best, xp.minimum(left * shares, best))


def found_empty(odds_known: Array) -> Array:
    """[n]: where the finder saw nothing. Only `EmptyFrames` makes these odds certain."""
    return namespace(odds_known).abs(odds_known) >= -NEVER


def labelled_merits(taxonomy: Taxonomy, posterior: Posterior, tips: Ints) -> Merits:
    """For cases whose true `tips` [n] are these, or negative."""
    own = merits(taxonomy, posterior, np.ones(len(taxonomy.tips), bool))
    padded = np.pad(own, ((0, 0), (0, LONGEST)), constant_values=-1)
    surplus = -np.partition(-padded, LONGEST, axis=1)[:, LONGEST]
    return Merits(pick(own, tips.clip(0)) * (tips >= 0), surplus)


def least_merit(
    taxonomy: Taxonomy, out_of_fold: OutOfFold, parameters: DecisionParameters, max_error: float
) -> float:
    """The threshold at which at most `max_error` of the lists lack the truth, in every use."""
    known = out_of_fold.known & (out_of_fold.truth[:, -1] >= 0)
    if not known.any():
        return NEVER_NAMED
    depth = replay(taxonomy, out_of_fold, parameters)[2]
    wanting = known & (depth < len(taxonomy.ranks) - 1) & ~found_empty(out_of_fold.odds_known)
    wanting &= out_of_fold.similarity >= parameters.floor
    uses = (wanting & out_of_fold.usual(use) for use in np.unique(out_of_fold.use))
    return min(_conformal_threshold(rows_of(out_of_fold, rows), max_error) for rows in uses)


def _conformal_threshold(cases: OutOfFold, max_error: float) -> float:
    thresholds = np.sort(cases.truth_merit)
    surplus = np.sort(cases.surplus_merit)
    lists = np.searchsorted(surplus, thresholds)
    either = np.sort(np.maximum(cases.truth_merit, cases.surplus_merit))
    misses = np.searchsorted(either, thresholds)
    next_specimen = len(thresholds) / max(cases.specimens, 1)  # which may be a miss too
    excess = misses + next_specimen - max_error * (lists + next_specimen)
    if (excess <= 0).any():
        # With few cases one miss is a large step, so the error is met between two thresholds.
        last = np.flatnonzero(excess <= 0)[-1]
        return float(np.interp(0, excess[last : last + 2], thresholds[last : last + 2]))
    # Too few cases to show the error. So no list misses one of them, and the model's own
    # probabilities say that a full list's worth of the names left out is within the error.
    return float(thresholds.min(initial=max_error / LONGEST))
