"""Temperature scaling, with weights for a class being common and for each column of context."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from keyout.arrays import NEVER, Floats, log_sum_exp, softmax
from keyout.calibration.posterior import PosteriorModel, frame_shares
from keyout.calibration.prior import ColumnPrior
from keyout.inputs.labels.targets import Target
from keyout.tasks.classification.cross_validation import FoldScores
from keyout.tasks.training_set import TrainingSet

_CANDIDATES = 48
"""Only the highest-scoring tips, and the true one, enter the fit: the rest weigh nothing."""
_WORTH_KEEPING = 3.0
"""The log-likelihood that a column must add. Noise adds this about once in a hundred times."""
_FIRST_COLUMN = 2
_UNTESTED_TEMPERATURE = 10.0


@dataclass(frozen=True)
class Gain:
    """What a context column adds to the photos and the other columns, on held-out observations."""

    column: str
    used: bool
    accuracy: float
    log_loss: float


@dataclass(frozen=True)
class TemperatureFit:
    """The fitted model, its summed log-loss over held-out observations, and each column's gain."""

    model: PosteriorModel
    loss: float
    gains: list[Gain]


def fit_temperature(
    training_set: TrainingSet,
    target: Target,
    held: Sequence[FoldScores],
    priors: tuple[ColumnPrior, ...],
    floor: float,
    use_priors: bool,
) -> TemperatureFit:
    """Fit the weights, dropping one at a time the columns that don't earn their place."""
    firsts = training_set.one_each(training_set.fitted(target.shown >= 0))
    counts = np.bincount(target.shown[firsts], minlength=len(target.taxonomy.tips))
    commonness = np.log((counts + 1) / (counts.mean() + 1), dtype=np.float32)
    terms = _candidate_terms(training_set, target, held, commonness, floor)
    theta, loss, gains = np.array([_UNTESTED_TEMPERATURE, *np.zeros(1 + len(priors))]), 0.0, {}
    kept = list(range(_FIRST_COLUMN, len(theta))) if use_priors else []
    while len(terms):
        theta, loss, accuracy = fit_weights(terms, kept)
        for term in kept:
            _, worse, less = fit_weights(terms, [other for other in kept if other != term])
            gains[term] = accuracy - less, worse - loss
        weakest = min(kept, key=lambda term: gains[term][1], default=None)
        if weakest is None or gains[weakest][1] >= _WORTH_KEEPING:
            break
        kept.remove(weakest)
    model = PosteriorModel(
        taxonomy=target.taxonomy,
        temperature=float(theta[0]),
        bias=float(theta[1]) * commonness,
        priors=priors,
        prior_weights=tuple(theta[_FIRST_COLUMN:].tolist()),
        pooling=training_set.method.pooling,
    )
    report = [
        Gain(
            training_set.columns[term - _FIRST_COLUMN].name, term in kept, points, nats / len(terms)
        )
        for term, (points, nats) in sorted(gains.items())
    ]
    return TemperatureFit(model, loss + _WORTH_KEEPING * len(kept), report)


def _candidate_terms(
    training_set: TrainingSet,
    target: Target,
    held: Sequence[FoldScores],
    commonness: Floats,
    floor: float,
) -> Floats:
    """[observations, candidates, terms]: the true tip comes first, then its rivals, best first."""
    taxonomy, parts = target.taxonomy, []
    count = min(_CANDIDATES, len(taxonomy.tips))
    for fold in held:
        for evidence, firsts in fold.evidence(training_set):
            truth = target.shown[firsts]
            usable = fold.known[truth] & taxonomy.named[-1][truth]
            scores = frame_shares(taxonomy, evidence, floor)[usable] @ evidence.scores
            ranking = -scores
            ranking[np.arange(len(scores)), truth[usable]] = -np.inf
            top = np.argpartition(ranking, count - 1, axis=1)[:, :count]
            top = np.take_along_axis(top, np.take_along_axis(ranking, top, 1).argsort(axis=1), 1)
            ratios = [p(evidence.context[usable, i]) for i, p in enumerate(fold.priors)]
            terms = [scores, np.broadcast_to(commonness, scores.shape), *ratios]
            parts.append(np.stack([np.take_along_axis(term, top, 1) for term in terms], axis=2))
    return np.concatenate(parts).astype(float) if parts else np.zeros(0)


def fit_weights(terms: Floats, columns: list[int]) -> tuple[Floats, float, float]:
    """The weights of all terms, with only these context `columns`; the log-loss; the accuracy."""
    used = [0, 1, *columns]
    x, absent = terms[:, :, used], terms[:, :, 0] < NEVER / 2
    spread = x[:, :, 0][~absent].std() + 1e-6
    x[:, :, 0] = np.where(absent, 0, x[:, :, 0] / spread)
    # Platt's smoothing: n right answers in a row earn a confidence of (n + 1) / (n + 2), no more.
    wanted = np.zeros(x.shape[:2])
    wanted[:, 1] = ~absent[:, 1] / (len(x) + 2)
    wanted[:, 0] = 1 - wanted[:, 1]

    def logits(theta: Floats) -> Floats:
        return np.where(absent, NEVER, x @ theta)

    def loss(theta: Floats) -> tuple[float, Floats]:
        z = logits(theta)
        gradient = np.tensordot(softmax(z) - wanted, x, axes=2)
        return float(np.sum(wanted * (log_sum_exp(z) - z))), gradient

    bounds = [(0.01, 100.0), (0.0, 1.0), *[(0.0, 1.5)] * len(columns)]
    found = minimize(loss, np.full(len(used), 0.5), jac=True, method="L-BFGS-B", bounds=bounds)
    theta = np.zeros(terms.shape[2])
    theta[used] = found.x
    theta[0] /= spread
    return theta, float(found.fun), float(np.mean(logits(found.x).argmax(axis=1) == 0))
