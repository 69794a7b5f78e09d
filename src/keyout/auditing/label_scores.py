"""What a head that never saw a photo makes of its label."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from keyout.arrays import NEVER, Bools, Floats, Ints, log_sum_exp
from keyout.calibration.pooling import batches, shares
from keyout.heads.classifier import Classifier, HeadSettings
from keyout.heads.space import NEARNESS
from keyout.inputs.labels.targets import Target
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.progress import track
from keyout.tasks.training_set import TrainingSet

DOUBTFUL = 0.02
"""The probability of its own label under which a photo is listed."""
_RIVALS = 16
_SLIPS = 0.05
"""The share of wrong labels that the temperature allows for, so that those don't flatten it."""
_MANY_PHOTOS = 20_000


@dataclass(frozen=True)
class LabelScores:
    """For each photo, from all the photos of its observation. NaN where it could not be judged.

    Attributes:
        log_p: [n], of its own label; rival: [n], the likeliest other tip; rival_p: [n]
        similarity: [n], of the photo alone to the nearest in another fold.
    """

    log_p: Floats
    rival: Ints
    rival_p: Floats
    similarity: Floats

    @property
    def doubtful(self) -> Bools:
        return self.log_p < np.log(DOUBTFUL)


def score_labels(training_set: TrainingSet, target: Target) -> LabelScores:
    """Twice over: wrong labels blur their classes, so round two learns without the suspects."""
    first = _cross_validate(training_set, target, np.ones(len(target.tips), bool))
    trusted = ~first.doubtful
    # Where all of a class is doubted, nothing would be left to judge it by.
    trusted |= ~np.isin(target.tips, target.tips[trusted])
    second = _cross_validate(training_set, target, trusted)
    judged = ~np.isnan(second.log_p)
    pairs = zip(vars(second).values(), vars(first).values(), strict=True)
    return LabelScores(*(np.where(judged, *pair) for pair in pairs))


def _cross_validate(training_set: TrainingSet, target: Target, trusted: Bools) -> LabelScores:
    count, taxonomy = len(target.tips), target.taxonomy
    rivals = min(_RIVALS, len(taxonomy.tips))
    scores, rival = np.full((count, 1 + rivals), np.nan), np.zeros(count, np.int64)
    similarity = np.full(count, np.nan)
    x, head_settings = training_set.vectors, HeadSettings(seed=training_set.training.seed)
    folds = training_set.plain_folds(
        target.tips, training_set.method.folds if count < _MANY_PHOTOS else 4
    )
    for fold in track(folds, f"Checking each {taxonomy.ranks[-1]}", len(folds)):
        if not len(train := fold.train[trusted[fold.train]]):
            continue
        classifier = Classifier.fit(
            x[train], x[train, :0], target.tips[train], taxonomy, head_settings
        )
        # An empty frame is judged apart from the animal of its event.
        units = 2 * training_set.observations[fold.test] + taxonomy.outside[target.tips[fold.test]]
        for batch in batches(units):
            rows = fold.test[batch.rows]
            found, nearness = classifier(x[rows], x[rows, :0])
            found = (shares(batch.members) @ found)[batch.owners]
            similarity[rows] = nearness[:, NEARNESS.index("similarity")]
            for own, row in zip(found, rows, strict=True):
                span = slice(*taxonomy.spans[target.tips[row]])
                scores[row, 0] = own[span].max()
                own[span] = NEVER
            found[:, ~taxonomy.named[-1]] = NEVER
            rival[rows] = found.argmax(axis=1)
            scores[rows, 1:] = np.partition(found, -rivals, axis=1)[:, -rivals:]
    judged = (scores[:, 0] > NEVER / 2) & (target.tips != BLANK)
    log_p, rival_p = np.full((2, count), np.nan)
    if judged.any():
        logits = _temperature(scores[judged], len(taxonomy.tips)) * scores[judged]
        logits -= log_sum_exp(logits)
        log_p[judged], rival_p[judged] = logits[:, 0], np.exp(logits[:, 1:].max(axis=1))
    return LabelScores(log_p, rival, rival_p, similarity)


def _temperature(scores: Floats, classes: int) -> float:
    def loss(temperature: float) -> float:
        own = np.exp(temperature * scores[:, :1] - log_sum_exp(temperature * scores))
        return -float(np.log((1 - _SLIPS) * own + _SLIPS / classes).sum())

    return float(minimize_scalar(loss, bounds=(1, 100), method="bounded").x)
