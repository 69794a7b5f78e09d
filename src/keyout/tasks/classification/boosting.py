"""XGBoost's part in training: the search for its settings, and what its features were worth."""

from dataclasses import replace

import numpy as np

from keyout.arrays import Floats
from keyout.assess.metrics import macro_f1
from keyout.calibration.prior import ColumnPrior
from keyout.heads.classifier import HeadSettings
from keyout.heads.trees import BOOSTING_GRID
from keyout.inputs.labels.targets import Target
from keyout.tasks.classification.cross_validation import score_folds
from keyout.tasks.training_set import TrainingSet


def search_settings(
    training_set: TrainingSet,
    target: Target,
    settings: HeadSettings,
    priors: tuple[ColumnPrior, ...],
) -> HeadSettings:
    """The settings with the best macro-F1 over five folds, as the method's authors chose theirs."""
    folds = training_set.plain_folds(target.tips, 5)

    def merit(candidate: HeadSettings) -> float:
        held = score_folds(training_set, target, folds, candidate, priors)
        truth = np.concatenate([target.tips[fold.rows] for fold in held])
        return macro_f1(truth, np.concatenate([fold.scores.argmax(axis=1) for fold in held]))

    candidates = [replace(settings, boosting=own) for own in BOOSTING_GRID]
    return max(candidates, key=merit) if folds else settings


def importances(
    training_set: TrainingSet, gains: Floats, priors: tuple[ColumnPrior, ...]
) -> dict[str, float]:
    """The share of the trees' gain that came from the photo, and from each context column."""
    widths = [prior.bins.coded(training_set.context[:1, 0]).shape[1] for prior in priors]
    parts = np.split(gains, len(gains) - np.cumsum(widths[::-1], dtype=int)[::-1])
    names = ["the photo", *(column.name for column in training_set.columns)]
    return {n: float(part.sum() / (gains.sum() or 1)) for n, part in zip(names, parts, strict=True)}
