"""Train for one question, the taxonomy or a categorical trait, from its folds to its thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from keyout.arrays import Floats
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.posterior import PosteriorModel
from keyout.calibration.prior import ColumnPrior, code_context
from keyout.calibration.promise import Promise, fit_thresholds, similarity_floor
from keyout.heads.classifier import Classifier, HeadSettings, fit_scorer
from keyout.heads.space import NEARNESS
from keyout.heads.trees import BoostedHead
from keyout.heads.zero_shot import ZeroShotHead
from keyout.inputs.labels.targets import Target
from keyout.inputs.splits.folds import FEWEST_TO_WITHHOLD, Fold
from keyout.model.bundle import Question
from keyout.tasks.classification.boosting import importances, search_settings
from keyout.tasks.classification.calibration import Calibration, run_trials
from keyout.tasks.classification.context import fit_priors
from keyout.tasks.classification.cross_validation import FoldScores, hold_out
from keyout.tasks.classification.temperature import Gain, TemperatureFit, weigh
from keyout.tasks.training_set import TrainingSet

_EVEN_ODDS = 0.5
_QUICK_BOOSTING = 4000
"""Photos times classes up to which trying XGBoost unasked takes seconds."""


@dataclass(frozen=True)
class Trained:
    """A question's classifier and decision, with the evidence on how well they do.

    Attributes:
        fusion: How context is used: "prior", "xgboost", or "" for not at all.
        importances: For XGBoost, the share of its gain from the photo and from each column.
    """

    question: Question
    target: Target
    classifier: Classifier | ZeroShotHead
    reader: PosteriorModel
    parameters: DecisionParameters
    tried: Calibration
    fusion: str
    gains: list[Gain]
    importances: dict[str, float] = field(default_factory=dict)

    def coded(self, context: Floats) -> Floats:
        """The context as this question's head takes it."""
        return code_context(self.reader.priors if self.fusion == "xgboost" else (), context)


@dataclass(frozen=True)
class _Candidate:
    head_settings: HeadSettings
    held: list[FoldScores]
    floor: float
    weighed: TemperatureFit


def train_question(
    training_set: TrainingSet,
    target: Target,
    withhold: bool = True,
    zero_shot: ZeroShotHead | None = None,
) -> Trained:
    """Cross-validate, calibrate on the held-out scores, and fit the head on everything.

    Unless it may `withhold` species, the promise says nothing of unseen ones. Descriptions
    know every class that they describe, so with them alone none can be withheld.
    """
    taxonomy, training, method = target.taxonomy, training_set.training, training_set.method
    few = bool(taxonomy.species.sum() < FEWEST_TO_WITHHOLD)
    recipes = _recipes(training_set, target, zero_shot)
    by_words = recipes[0].head == "descriptions"
    withhold &= not (few or taxonomy.is_trait or by_words)
    if withhold:
        folds = training_set.open_folds(target)
    else:
        folds = training_set.plain_folds(target.tips, method.folds)
    priors = fit_priors(training_set, target)
    candidates = (_try(training_set, target, folds, r, priors) for r in recipes)
    best = min(candidates, key=lambda candidate: candidate.weighed.loss)
    head_settings, reader = best.head_settings, best.weighed.reader
    if not len(target.tips):
        # The scores are the backbone's own log-odds, and no floor is known for the similarity.
        reader, best = replace(reader, temperature=1.0), replace(best, floor=-1.0)
    tried = run_trials(training_set, target, best.held, reader, best.floor, withhold)
    promise = Promise(
        max_error=training.max_error,
        unseen=training.unseen if withhold else 0.0,
        per_class=training.per_class or few,
        threshold=method.threshold if len(target.tips) else method.threshold or _EVEN_ODDS,
    )
    unscaled = np.array([[1.0], [0.0]]).repeat(len(taxonomy.ranks), axis=1)
    parameters = fit_thresholds(taxonomy, tried.out_of_fold, promise, best.floor, unscaled)
    caveat = "" if tried.validated.any() else _no_promise(training_set, target)
    question = Question(
        taxonomy, head_settings.head, promise, tried.novelty if withhold else "", caveat
    )
    rows = training_set.fitted(target.tips >= 0)
    coded = code_context(priors if head_settings.joins_context else (), training_set.context[rows])
    classifier = fit_scorer(
        training_set.vectors[rows],
        coded,
        target.tips[rows],
        taxonomy,
        head_settings,
        training_set.grouping.specimens[rows],
    )
    fusion = (
        "xgboost" if head_settings.joins_context else "prior" if any(reader.prior_weights) else ""
    )
    trained = Trained(
        question, target, classifier, reader, parameters, tried, fusion, best.weighed.gains
    )
    if (
        head_settings.joins_context
        and isinstance(classifier, Classifier)
        and isinstance(classifier.head, BoostedHead)
    ):
        return replace(
            trained, importances=importances(training_set, classifier.head.gains, priors)
        )
    return trained


def _recipes(
    training_set: TrainingSet, target: Target, zero_shot: ZeroShotHead | None
) -> list[HeadSettings]:
    """What to cross-validate: the head that was asked for, XGBoost with the context, or both."""
    training, method = training_set.training, training_set.method
    head = training.head if len(target.tips) else "descriptions"
    asked = HeadSettings(
        "discriminant" if head == "descriptions" and not zero_shot else head,
        method,
        training.seed,
        zero_shot=zero_shot,
    )
    boosted = replace(asked, head="xgboost", joins_context=True)
    if not training_set.columns or asked.head == "descriptions" or method.fusion == "prior":
        return [asked]
    if method.fusion == "xgboost":
        return [boosted]
    quick = len(target.tips) * len(target.taxonomy.tips) <= _QUICK_BOOSTING
    also = training.head == "xgboost" or (training.head == "discriminant" and quick)
    return [asked, boosted] if also else [asked]


def _try(
    training_set: TrainingSet,
    target: Target,
    folds: Sequence[Fold],
    head_settings: HeadSettings,
    priors: tuple[ColumnPrior, ...],
) -> _Candidate:
    asked_for = "xgboost" in (training_set.training.head, training_set.method.fusion)
    if head_settings.head == "xgboost" and asked_for:
        head_settings = search_settings(training_set, target, head_settings, priors)
    held = hold_out(training_set, target, folds, head_settings, priors)
    usual = (fold for fold in held if not fold.strangers)
    similarity = [fold.nearness[:, NEARNESS.index("similarity")] for fold in usual]
    floor = similarity_floor(np.concatenate([np.zeros(0), *similarity]))
    weighed = weigh(
        training_set, target, held, priors, floor, use_priors=not head_settings.joins_context
    )
    return _Candidate(head_settings, held, floor, weighed)


def _no_promise(training_set: TrainingSet, target: Target) -> str:
    rank, occasion = target.taxonomy.ranks[-1], training_set.grouping.occasion
    if not len(target.tips):
        return (
            "This model is made of descriptions alone, so its answers carry no promise until you "
            "run keyout calibrate on labelled photos."
        )
    if not np.any(training_set.eligible.tested):
        return (
            "No promise is made, and the answer is always unknown: every label was picked by doubt "
            "or given in bulk. Add other labelled photos, or those of a spot check."
        )
    cause = (
        f"each {rank} was photographed on one {occasion} only, so the model may have learnt the "
        "tray, the light or the background. Add photos of each from other occasions"
        if occasion
        else f"no {rank} has a second specimen to test on. Add more specimens"
    )
    return (
        f"No promise is made for the {rank}, and the answer is always unknown: {cause}, "
        "or run keyout calibrate on such photos."
    )
