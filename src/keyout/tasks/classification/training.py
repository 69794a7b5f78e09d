"""Train a classification: cross-validate, calibrate on held-out scores, and fit on all."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from keyout.arrays import Array, namespace, rows_of
from keyout.assess.classes import ScoredAnswers
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.out_of_fold import Use
from keyout.calibration.posterior import Evidence, frame_shares
from keyout.calibration.prior import ColumnPrior, code_context
from keyout.calibration.promise import Promise, replay, similarity_floor
from keyout.calibration.reasons import DoubtModel, DoubtParameters, scarce_tips
from keyout.heads.classifier import Classifier, HeadSettings, fit_scorer
from keyout.heads.space import NEARNESS
from keyout.heads.trees import BoostedHead
from keyout.heads.zero_shot import ZeroShotHead
from keyout.inputs.labels.targets import Target
from keyout.inputs.splits.folds import FEWEST_TO_WITHHOLD, Fold
from keyout.stored_names import by_stored_name, from_stored_names
from keyout.tasks.classification.boosting import importances, search_settings
from keyout.tasks.classification.calibration import Calibration, Calibrator
from keyout.tasks.classification.context import fit_priors
from keyout.tasks.classification.cross_validation import FoldScores, score_folds
from keyout.tasks.classification.self_training import WithGuesses
from keyout.tasks.classification.task import Assessment, Classification
from keyout.tasks.classification.temperature import Gain, TemperatureFit, fit_temperature
from keyout.tasks.contract import Figures, FittedTask
from keyout.tasks.graphs import DecisionGraph, HeadGraph
from keyout.tasks.training_set import TrainingSet

_EVEN_ODDS = 0.5


@dataclass(frozen=True)
class FittedClassification(FittedTask):
    """A classifier and its decision, with the evidence on how well they do.

    Attributes:
        fusion: How context is used: "prior", "xgboost", or "" for not at all.
        importances: For XGBoost, the share of its gain from the photo and from each column.
    """

    task: Classification
    target: Target
    classifier: Classifier | ZeroShotHead
    calibration: Calibration
    fusion: str
    gains: list[Gain]
    importances: dict[str, float]
    doubt_model: DoubtModel

    @property
    def guesses(self) -> int:
        """How many unlabelled photos it learnt from."""
        own = self.classifier.own_guesses if isinstance(self.classifier, Classifier) else None
        return len(own.scores) if own else 0

    def scores(self, embeddings: Array, context: Array) -> tuple[Array, Array]:
        """Scores [photos, tips] and nearness [photos, len(NEARNESS)]."""
        joined = self.calibration.decision.posterior.priors if self.fusion == "xgboost" else ()
        return self.classifier(embeddings, code_context(joined, context))

    def record_head(self, graph: HeadGraph) -> None:
        scores, nearness = self.scores(graph.embedding, graph.context)
        index = self.task.index
        graph.outputs |= {f"scores_{index}": scores, f"nearness_{index}": nearness}

    def record_decision(self, graph: DecisionGraph) -> None:
        index, taxonomy = self.task.index, self.task.taxonomy
        tips = len(taxonomy.tips)
        allowed = namespace(graph.members).asarray(np.ones((1, tips), bool))
        if not taxonomy.is_trait:
            allowed = graph.input("allowed", "observations", tips, boolean=True)
        scores = graph.input(f"scores_{index}", "photos", tips)
        nearness = graph.input(f"nearness_{index}", "photos", len(NEARNESS))
        evidence = Evidence(scores, nearness, graph.members, graph.context, allowed, graph.presence)
        settings = {
            name: graph.input(name, *values.shape, boolean=values.dtype == bool)
            for name, values in self.task.graph_inputs().items()
        }
        parameters = from_stored_names(DecisionParameters, settings, f"_{index}")
        prediction = self.calibration.decision(evidence, parameters)
        graph.outputs |= by_stored_name(prediction, f"_{index}")
        if not taxonomy.is_trait:
            listing = from_stored_names(DoubtParameters, settings, f"_{index}")
            doubt = self.doubt_model(prediction, allowed, parameters.floor, listing)
            graph.outputs |= by_stored_name(doubt, f"_{index}")
            # Traits are read off the frames that show the animal.
            graph.pool_by(frame_shares(taxonomy, evidence, parameters.floor))

    def figures(self) -> Figures:
        figures = self.assess().figures()
        if self.calibration.decision.posterior.priors:
            gains = [asdict(gain) for gain in self.gains]
            use = {"fusion": self.fusion or None, "gains": gains, "importance": self.importances}
            figures["context"] = {self.task.names[-1]: use}
        return figures

    def assess(self) -> Assessment:
        """The results on the held-out photos."""
        several = Use.LONE_PHOTOS in self.task.out_of_fold.use
        by_photo = self.held_out_answers(self.task.promise, Use.LONE_PHOTOS) if several else None
        return Assessment(self.task, self.held_out_answers(self.task.promise), by_photo)

    def held_out_answers(self, promise: Promise, use: Use = Use.USUAL) -> ScoredAnswers:
        """How the held-out cases of one use turn out under a promise."""
        task = self.task.promising(promise)
        rows = task.out_of_fold.usual(use)
        held, cases = rows_of(task.out_of_fold, rows), rows_of(self.calibration.cases, rows)
        confidence, known_p, depth = replay(task.taxonomy, held, task.parameters)
        return ScoredAnswers(
            truth=held.truth,
            best=held.best,
            places=cases.places,
            confidence=confidence,
            depth=depth,
            known_p=known_p,
            fair=cases.validated[:, None] & (held.truth >= 0),
            weight=held.weights(promise.unseen),
            group=cases.group,
            row=cases.row,
        )


@dataclass(frozen=True)
class _CrossValidation:
    settings: HeadSettings
    folds: list[FoldScores]
    floor: float
    temperature: TemperatureFit


def train_classification(
    kind: type[Classification], training_set: TrainingSet, target: Target, index: int = 0
) -> FittedClassification:
    """Unless species can be withheld, the promise says nothing of unseen ones.

    Descriptions know every class that they describe, so with them alone none can be.
    """
    taxonomy, training, method = target.taxonomy, training_set.training, training_set.method
    few = bool(taxonomy.species.sum() < FEWEST_TO_WITHHOLD)
    candidates = _candidates(training_set, target, training_set.zero_shot_heads.get(index))
    if training_set.unlabelled:  # last, so that it is used only where it does better
        candidates.append(replace(candidates[0], self_training=True))
    by_words = candidates[0].head == "descriptions"
    withhold = training_set.withhold and not (few or taxonomy.is_trait or by_words)
    if withhold:
        folds = training_set.open_folds(target)
    else:
        folds = training_set.plain_folds(target.tips, method.folds)

    priors = fit_priors(training_set, target)
    tried = (_cross_validate(training_set, target, folds, own, priors) for own in candidates)
    best = min(tried, key=lambda own: own.temperature.loss)
    settings, model, floor = best.settings, best.temperature.model, best.floor
    if not len(target.tips):
        # The scores are the backbone's own log-odds, and no floor is known for the similarity.
        model, floor = replace(model, temperature=1.0), -1.0
    promise = Promise(
        max_error=training.max_error,
        unseen=training.unseen if withhold else 0.0,
        per_class=training.per_class or few,
        threshold=method.threshold if len(target.tips) else method.threshold or _EVEN_ODDS,
    )
    calibration = Calibrator(training_set, target, best.folds, model, floor, withhold)(promise)
    task = kind(
        index=index,
        taxonomy=taxonomy,
        head=settings.head,
        promise=promise,
        novelty=calibration.novelty if withhold else "",
        caveat="" if calibration.cases.validated.any() else _no_promise(training_set, target),
        parameters=calibration.parameters,
        out_of_fold=calibration.out_of_fold,
    )

    rows = training_set.fitted(target.tips >= 0)
    coded = code_context(priors if settings.joins_context else (), training_set.context[rows])
    examples = training_set.vectors[rows], coded, target.tips[rows]
    classifier: Classifier | ZeroShotHead
    if settings.self_training:
        photos = WithGuesses.of(training_set, target.tips, Fold(rows, rows[:0]))
        classifier = photos.fit_for_use(taxonomy, settings)
    else:
        specimens = training_set.grouping.specimens[rows]
        classifier = fit_scorer(*examples, taxonomy, settings, specimens)
    fusion, gains = "prior" if any(model.prior_weights) else "", {}
    if settings.joins_context:
        fusion = "xgboost"
        if isinstance(classifier, Classifier) and isinstance(classifier.head, BoostedHead):
            gains = importances(training_set, classifier.head.gains, priors)
    pairs = np.column_stack([target.tips, training_set.grouping.specimens])
    specimens = np.bincount(np.unique(pairs[rows], axis=0)[:, 0], minlength=len(taxonomy.tips))
    doubt_model = DoubtModel(taxonomy, scarce_tips(specimens))
    return FittedClassification(
        task, target, classifier, calibration, fusion, best.temperature.gains, gains, doubt_model
    )


def _candidates(
    training_set: TrainingSet, target: Target, zero_shot: ZeroShotHead | None
) -> list[HeadSettings]:
    """What to cross-validate: the head that was asked for, XGBoost with the context, or both."""
    training, method = training_set.training, training_set.method
    head = training.head if len(target.tips) else "descriptions"
    if head == "descriptions" and not zero_shot:
        head = "discriminant"
    asked = HeadSettings(head, method, training.seed, zero_shot=zero_shot)
    boosted = replace(asked, head="xgboost", joins_context=True)
    if not training_set.columns or head == "descriptions" or method.fusion == "prior":
        return [asked]
    if method.fusion == "xgboost":
        return [boosted]
    return [asked, boosted] if head == "xgboost" else [asked]


def _cross_validate(
    training_set: TrainingSet,
    target: Target,
    folds: Sequence[Fold],
    settings: HeadSettings,
    priors: tuple[ColumnPrior, ...],
) -> _CrossValidation:
    if settings.head == "xgboost":
        settings = search_settings(training_set, target, settings, priors)
    scored = score_folds(training_set, target, folds, settings, priors)
    usual = (fold for fold in scored if not fold.strangers)
    similarity = [fold.nearness[:, NEARNESS.index("similarity")] for fold in usual]
    floor = similarity_floor(np.concatenate([np.zeros(0), *similarity]))
    temperature = fit_temperature(
        training_set, target, scored, priors, floor, use_priors=not settings.joins_context
    )
    return _CrossValidation(settings, scored, floor, temperature)


def _no_promise(training_set: TrainingSet, target: Target) -> str:
    rank, occasion = target.taxonomy.ranks[-1], training_set.grouping.occasion
    if not len(target.tips):
        return (
            "This model is made of descriptions alone, so its answers carry no promise until you "
            "run keyout calibrate on labelled photos."
        )
    if not np.any(training_set.eligible.tested):
        return (
            "No promise is made, and the answer is always unknown: these labels aren't a random "
            "sample, so they can't measure the error. Add other labelled photos, or those of a "
            "spot check."
        )
    cause = (
        f"each {rank} was photographed on one {occasion} only, so the model may go by the "
        "background. Add photos of each from other occasions"
        if occasion
        else f"no {rank} has a second specimen to test on. Add more specimens"
    )
    return (
        f"No promise is made for the {rank}, and the answer is always unknown: {cause}, "
        "or run keyout calibrate on such photos."
    )
