"""Train for one question, the taxonomy or a categorical trait, from its folds to its thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from keyout.arrays import Floats
from keyout.data.folds import FEWEST_TO_WITHHOLD, Fold
from keyout.data.labels import Target
from keyout.decide.answer import Dials
from keyout.decide.prior import ColumnPrior, code_context
from keyout.decide.promise import Promise, set_dials, similarity_floor
from keyout.decide.reading import Reader
from keyout.heads.classifier import Classifier, Recipe, fit_scorer
from keyout.heads.guide import Guide
from keyout.heads.space import NEARNESS
from keyout.heads.trees import BoostedHead
from keyout.model.manifest import Question
from keyout.training.boosting import importances, search_settings
from keyout.training.context import fit_priors
from keyout.training.held_out import HeldOut, hold_out
from keyout.training.material import Material
from keyout.training.trials import Tried, run_trials
from keyout.training.weighing import Gain, Weighed, weigh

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
    classifier: Classifier | Guide
    reader: Reader
    dials: Dials
    tried: Tried
    fusion: str
    gains: list[Gain]
    importances: dict[str, float] = field(default_factory=dict)

    def coded(self, context: Floats) -> Floats:
        """The context as this question's head takes it."""
        return code_context(self.reader.priors if self.fusion == "xgboost" else (), context)


@dataclass(frozen=True)
class _Candidate:
    recipe: Recipe
    held: list[HeldOut]
    floor: float
    weighed: Weighed


def train_question(
    material: Material, target: Target, withhold: bool = True, guide: Guide | None = None
) -> Trained:
    """Cross-validate, calibrate on the held-out scores, and fit the head on everything.

    Unless it may `withhold` species, the promise says nothing of unseen ones. Descriptions
    know every class that they describe, so with them alone none can be withheld.
    """
    taxonomy, training, method = target.taxonomy, material.training, material.method
    few = bool(taxonomy.species.sum() < FEWEST_TO_WITHHOLD)
    recipes = _recipes(material, target, guide)
    by_words = recipes[0].head == "descriptions"
    withhold &= not (few or taxonomy.is_trait or by_words)
    if withhold:
        folds = material.open_folds(target)
    else:
        folds = material.plain_folds(target.tips, method.folds)
    priors = fit_priors(material, target)
    candidates = (_try(material, target, folds, r, priors) for r in recipes)
    best = min(candidates, key=lambda candidate: candidate.weighed.loss)
    recipe, reader = best.recipe, best.weighed.reader
    if not len(target.tips):
        # The scores are the backbone's own log-odds, and no floor is known for the similarity.
        reader, best = replace(reader, temperature=1.0), replace(best, floor=-1.0)
    tried = run_trials(material, target, best.held, reader, best.floor, withhold)
    promise = Promise(
        max_error=training.max_error,
        unseen=training.unseen if withhold else 0.0,
        per_class=training.per_class or few,
        threshold=method.threshold if len(target.tips) else method.threshold or _EVEN_ODDS,
    )
    untilted = np.array([[1.0], [0.0]]).repeat(len(taxonomy.ranks), axis=1)
    dials = set_dials(taxonomy, tried.trials, promise, best.floor, untilted)
    caveat = "" if tried.validated.any() else _no_promise(material, target)
    question = Question(taxonomy, recipe.head, promise, tried.novelty if withhold else "", caveat)
    rows = material.fitted(target.tips >= 0)
    coded = code_context(priors if recipe.joins_context else (), material.context[rows])
    classifier = fit_scorer(
        material.vectors[rows],
        coded,
        target.tips[rows],
        taxonomy,
        recipe,
        material.grouping.specimens[rows],
    )
    fusion = "xgboost" if recipe.joins_context else "prior" if any(reader.prior_weights) else ""
    trained = Trained(
        question, target, classifier, reader, dials, tried, fusion, best.weighed.gains
    )
    if (
        recipe.joins_context
        and isinstance(classifier, Classifier)
        and isinstance(classifier.head, BoostedHead)
    ):
        return replace(trained, importances=importances(material, classifier.head.gains, priors))
    return trained


def _recipes(material: Material, target: Target, guide: Guide | None) -> list[Recipe]:
    """What to cross-validate: the head that was asked for, XGBoost with the context, or both."""
    training, method = material.training, material.method
    head = training.head if len(target.tips) else "descriptions"
    asked = Recipe(
        "discriminant" if head == "descriptions" and not guide else head,
        method,
        training.seed,
        guide=guide,
    )
    boosted = replace(asked, head="xgboost", joins_context=True)
    if not material.columns or asked.head == "descriptions" or method.fusion == "prior":
        return [asked]
    if method.fusion == "xgboost":
        return [boosted]
    quick = len(target.tips) * len(target.taxonomy.tips) <= _QUICK_BOOSTING
    also = training.head == "xgboost" or (training.head == "discriminant" and quick)
    return [asked, boosted] if also else [asked]


def _try(
    material: Material,
    target: Target,
    folds: Sequence[Fold],
    recipe: Recipe,
    priors: tuple[ColumnPrior, ...],
) -> _Candidate:
    asked_for = "xgboost" in (material.training.head, material.method.fusion)
    if recipe.head == "xgboost" and asked_for:
        recipe = search_settings(material, target, recipe, priors)
    held = hold_out(material, target, folds, recipe, priors)
    usual = (fold for fold in held if not fold.strangers)
    similarity = [fold.nearness[:, NEARNESS.index("similarity")] for fold in usual]
    floor = similarity_floor(np.concatenate([np.zeros(0), *similarity]))
    weighed = weigh(material, target, held, priors, floor, use_priors=not recipe.joins_context)
    return _Candidate(recipe, held, floor, weighed)


def _no_promise(material: Material, target: Target) -> str:
    rank, occasion = target.taxonomy.ranks[-1], material.grouping.occasion
    if not len(target.tips):
        return (
            "This model is made of descriptions alone, so its answers carry no promise until you "
            "run keyout calibrate on labelled photos."
        )
    if not np.any(material.roles.tested):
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
