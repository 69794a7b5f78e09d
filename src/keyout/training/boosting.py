"""XGBoost's part in training: the search for its settings, and what its features were worth."""

from dataclasses import replace

import numpy as np

from keyout.arrays import Floats
from keyout.assess.metrics import macro_f1
from keyout.data.labels import Target
from keyout.decide.prior import ColumnPrior
from keyout.heads.classifier import Recipe
from keyout.heads.trees import BOOSTING_GRID
from keyout.training.held_out import hold_out
from keyout.training.material import Material


def search_settings(
    material: Material, target: Target, recipe: Recipe, priors: tuple[ColumnPrior, ...]
) -> Recipe:
    """The settings with the best macro-F1 over five folds, as the method's authors chose theirs."""
    folds = material.plain_folds(target.tips, 5)

    def merit(candidate: Recipe) -> float:
        held = hold_out(material, target, folds, candidate, priors)
        truth = np.concatenate([target.tips[fold.rows] for fold in held])
        return macro_f1(truth, np.concatenate([fold.scores.argmax(axis=1) for fold in held]))

    candidates = [replace(recipe, boosting=settings) for settings in BOOSTING_GRID]
    return max(candidates, key=merit) if folds else recipe


def importances(
    material: Material, gains: Floats, priors: tuple[ColumnPrior, ...]
) -> dict[str, float]:
    """The share of the trees' gain that came from the photo, and from each context column."""
    widths = [prior.bins.coded(material.context[:1, 0]).shape[1] for prior in priors]
    parts = np.split(gains, len(gains) - np.cumsum(widths[::-1], dtype=int)[::-1])
    names = ["the photo", *(column.name for column in material.columns)]
    return {n: float(part.sum() / (gains.sum() or 1)) for n, part in zip(names, parts, strict=True)}
