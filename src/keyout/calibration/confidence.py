"""The odds that a photo shows a known species, and that each rank of its best lineage is right.

They are kept apart, as "right if known" and "right if unseen", so that the share of unseen species
can be changed afterwards without fitting anything again.
"""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Array, Bools, Floats, Ints, dot, logit, namespace, weights
from keyout.calibration.logistic import auroc, fit_logistic
from keyout.calibration.posterior import SIGNALS

NOVELTY_SCORES = ("softmax", "logit", "energy", "mahalanobis", "neighbour")
"""The published scores, each a column of the signals."""
_CERTAIN = 15.0
_PARTS = 5
_CONSTANT = 1e-5
"""A signal that varied by no more than rounding taught nothing, and counts for nothing."""
_CLEAR_WIN = 0.02
"""By how much AUROC one score must beat the combination, as the best of five is partly luck."""
_OUTWEIGH = 2.0
"""A half-seen species can look surer than a known one, but a real stranger is low in every signal.
So the signals that count for a known species must weigh this many times those against."""
# What stands in for data when there is little. Fits on the training rows of reef fish and CIFAR-100
# come out near these slopes, for a standard deviation of each signal, and a firm pull towards them
# lowers the held-out log-loss of small sets.
_KNOWN_PRIOR = {"logit": 1.0, "energy": 0.3, "margin": 0.2, "neighbour": 0.9, "cohesion": -0.4}
_KNOWN_PULL, _RIGHT_PULL, _SCALE_PULL = 30.0, 30.0, 2.0
_HALF_SEEN_PRIOR = {"logit": 0.4, "margin": 0.4, "neighbour": 0.2}
_WEAK_PULL = 6.0
"""For the models whose prior is only a guess."""


@dataclass(frozen=True)
class Odds:
    """Log-odds.

    Attributes:
        known: [n], of a known species, if known and unseen ones were equally common.
        if_known: [n, ranks], of the best guess being right for a known species.
        if_unseen: [n, ranks], the same for an unseen one.
    """

    known: Array
    if_known: Array
    if_unseen: Array


@dataclass(frozen=True)
class Outcomes:
    """Held-out posteriors, and how they turned out.

    Attributes:
        p: [n, ranks] and signals: [n, len(SIGNALS)], as in `Posterior`.
        right: [n, ranks]; judged: [n, ranks], false where the label doesn't go that deep.
        known: [n], whether the species was among those fitted.
        weight: [n], a specimen's photos sharing a weight of one.
        cluster: [n], equal for outcomes that tend to fail together.
        half_seen: Whether a withheld species' photos may have been learnt under a vaguer label.
    """

    p: Floats
    signals: Floats
    right: Bools
    judged: Bools
    known: Bools
    weight: Floats
    cluster: Ints
    half_seen: bool


@dataclass(frozen=True)
class Confidence:
    """Logistic models over a posterior. Each one's last coefficient is its intercept.

    Attributes:
        known: [signals + 1]
        if_known, if_unseen: [1 + signals + 1, ranks]; the first weighs that rank's own log-odds.
    """

    centre: Floats
    spread: Floats
    known: Floats
    if_known: Floats
    if_unseen: Floats

    def __call__(self, p: Array, signals: Array) -> Odds:
        xp = namespace(p)
        x = xp.clip((signals - weights(p, self.centre)) / weights(p, self.spread), -5.0, 5.0)

        def linear(theta: Floats) -> Array:
            return dot(x, weights(p, theta[:-1])) + weights(p, theta[-1])

        def right(theta: Floats) -> Array:
            return logit(p) * weights(p, theta[0]) + linear(theta[1:])

        return Odds(linear(self.known[:, None])[:, 0], right(self.if_known), right(self.if_unseen))


def fit_confidence(outcomes: Outcomes, novelty: str) -> tuple[Confidence, Odds, str]:
    """The models; each outcome's odds from models that never saw its cluster; the score used."""
    parts = np.unique(outcomes.cluster, return_inverse=True)[1] % _PARTS
    tested = outcomes.judged[:, -1]
    if novelty == "auto":
        novelty = "combined"
        if 0 < outcomes.known[tested].sum() < tested.sum():
            combined = _cross_fit(outcomes, parts, novelty).known
            merits = {
                name: auroc(outcomes.signals[tested, SIGNALS.index(name)], outcomes.known[tested])
                for name in NOVELTY_SCORES
            }
            merits["combined"] = auroc(combined[tested], outcomes.known[tested]) + _CLEAR_WIN
            novelty = max(merits, key=merits.__getitem__)
    everything = np.ones(len(parts), bool)
    return _fit(outcomes, everything, novelty), _cross_fit(outcomes, parts, novelty), novelty


def _cross_fit(outcomes: Outcomes, parts: Ints, novelty: str) -> Odds:
    odds = Odds(np.zeros(len(parts), np.float32), *np.zeros((2, *outcomes.p.shape), np.float32))
    for part in np.unique(parts):
        rows = parts == part
        found = _fit(outcomes, ~rows, novelty)(outcomes.p[rows], outcomes.signals[rows])
        for name, values in vars(found).items():
            getattr(odds, name)[rows] = values
    return odds


def _fit(outcomes: Outcomes, rows: Bools, novelty: str) -> Confidence:
    signals, known, weight = outcomes.signals, outcomes.known, outcomes.weight
    judged = signals[outcomes.judged.any(axis=1)]
    centre = judged.mean(axis=0) if len(judged) else np.zeros(len(SIGNALS))
    spread = judged.std(axis=0) if len(judged) else np.ones(len(SIGNALS))
    spread = np.where(spread > _CONSTANT, spread + 1e-3, np.inf)
    x = ((signals - centre) / spread).clip(-5, 5)

    def right(among: Bools, trust: float, pull: float) -> Floats:
        thetas = []
        for depth in range(outcomes.p.shape[1]):
            used = among & outcomes.judged[:, depth]
            features = np.column_stack([logit(outcomes.p[used, depth]), x[used]])
            prior = np.array([trust, *np.zeros(len(SIGNALS) + 1)])
            pulls = np.array([_WEAK_PULL, *np.full(len(SIGNALS), pull)])
            thetas.append(
                fit_logistic(features, outcomes.right[used, depth], weight[used], prior, pulls)
            )
        return np.column_stack(thetas)

    if_unseen = right(rows & ~known, 0.5, _WEAK_PULL)
    if_unseen[:, -1] = [*np.zeros(len(SIGNALS) + 1), -_CERTAIN]
    used = rows & outcomes.judged[:, -1]
    theta = _fit_known(x[used], known[used], weight[used], novelty, outcomes.half_seen)
    return Confidence(
        centre,
        spread,
        theta,
        right(rows & known, 1.0, _WEAK_PULL if outcomes.half_seen else _RIGHT_PULL),
        if_unseen,
    )


def _fit_known(x: Floats, known: Bools, weight: Floats, novelty: str, half_seen: bool) -> Floats:
    theta = np.zeros(len(SIGNALS) + 1)
    if known.all() or not known.any():
        theta[-1] = _CERTAIN
        return theta
    beliefs, pull = {novelty: 1.0}, _WEAK_PULL
    if novelty == "combined":
        beliefs = dict.fromkeys(SIGNALS, 0.0) | (_HALF_SEEN_PRIOR if half_seen else _KNOWN_PRIOR)
        pull = _WEAK_PULL if half_seen else _KNOWN_PULL
    sides = weight[~known].sum(), weight[known].sum()
    even = weight * min(sides) / np.array(sides)[known.astype(int)]
    while True:
        columns = [SIGNALS.index(name) for name in beliefs]
        fitted = _fit_along(x[:, columns], known, even, np.array([*beliefs.values()]), pull)
        slopes = fitted[:-1]
        if not half_seen or slopes.clip(0).sum() >= -_OUTWEIGH * slopes.clip(max=0).sum():
            theta[[*columns, -1]] = fitted
            return theta
        del beliefs[SIGNALS[columns[slopes.argmin()]]]


def _fit_along(x: Floats, known: Bools, weight: Floats, slopes: Floats, pull: float) -> Floats:
    """A logistic fit that is pulled towards the proportions of `slopes`, but hardly to their size.

    Which signals tell unseen species is much the same everywhere. How well they tell them is not.
    """
    features = np.column_stack([x @ slopes, x])
    prior = np.array([1.0, *np.zeros(len(slopes) + 1)])
    pulls = np.array([_SCALE_PULL, *np.full(len(slopes), pull)])
    scale, *rest = fit_logistic(features, known, weight, prior, pulls)
    return np.append(scale * slopes, 0) + rest
