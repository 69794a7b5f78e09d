"""A trained choice among classes: its answers under any promise, and how good they are."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from keyout.arrays import Floats, Ints, rows_of
from keyout.assess.classes import (
    ScoredAnswers,
    outside_figures,
    rank_figures,
    unknown_share,
    without_outside,
)
from keyout.assess.metrics import places
from keyout.assess.open_set import OpenSet
from keyout.calibration.candidates import labelled_merits
from keyout.calibration.decision import UNKNOWN, DecisionParameters, Prediction
from keyout.calibration.out_of_fold import Cases, Merits, OutOfFold, Use
from keyout.calibration.promise import Promise, fit_thresholds, shortfalls
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import Labels, spread_labels
from keyout.inputs.taxa.lineages import Lineage
from keyout.inputs.taxa.names import is_outside
from keyout.inputs.taxa.taxonomy import BLANK, Taxonomy
from keyout.options import PredictOptions
from keyout.stored_names import by_stored_name, from_stored_names
from keyout.tasks.contract import Arrays, Figures, Task, probability_column, text_column

if TYPE_CHECKING:
    from keyout.tasks.classification.training import FittedClassification
    from keyout.tasks.training_set import TrainingSet

_SLACK = 0.02
"""By how much the share of unseen species may pass what was allowed for, before it is remarked."""


@dataclass(frozen=True)
class TrueTaxa:
    """Labels as a model's taxa [n, ranks]: each photo's, and its observation's with names."""

    photos: Ints
    observations: Ints
    lineages: list[Lineage]


@dataclass(frozen=True)
class LabelledPrediction(Merits, Prediction):
    """With the `truth`, and how many taxa were put ahead of it in `places`: [n, ranks] each."""

    truth: Ints
    places: Ints


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """One thing that a model classifies.

    Attributes:
        index: Its number among the model's classifications, which ends its names in the graphs.
        novelty: The score that tells unseen species; empty if none could be withheld to test it.
        caveat: Why there is no promise, if there is none.
        parameters: The thresholds that keep its promise.
        out_of_fold: The predictions from which other thresholds can be set.
    """

    index: int
    taxonomy: Taxonomy
    head: str
    promise: Promise
    novelty: str
    caveat: str
    parameters: DecisionParameters = field(repr=False)
    out_of_fold: OutOfFold = field(repr=False)

    def __post_init__(self) -> None:
        """A zip's checksums catch chance damage. This catches parts that don't belong together."""
        ranks, counts, held = (
            len(self.taxonomy.ranks),
            np.diff(self.taxonomy.offsets),
            self.out_of_fold,
        )
        shapes = [(counts.sum(),), (1,), (1,), (2, ranks), (1,)]
        if not (
            [own.shape for own in vars(self.parameters).values()] == shapes
            and all(own.shape in (held.known.shape, held.best.shape) for own in vars(held).values())
            and held.best.shape == (len(held.known), ranks)
            and ((held.best >= 0) & (held.best < counts) & (held.truth < counts)).all()
            and 0 < self.promise.max_error < 1
            and 0 <= self.promise.unseen < 1
        ):
            raise ValueError("its parts don't fit together")

    @classmethod
    def fit(
        cls, training_set: "TrainingSet", labels: Labels, names: Sequence[str]
    ) -> list["FittedClassification"]:
        from keyout.tasks.classification.training import train_classification  # imports SciPy

        return [
            train_classification(cls, training_set, target, index)
            for index, target in enumerate(labels.targets)
            if target.taxonomy.ranks[-1] in names
        ]

    @abstractmethod
    def lineages(self, dataset: Dataset) -> list[Lineage]:
        """Each row's label, with a name for each of this task's ranks."""

    @property
    def names(self) -> list[str]:
        return list(self.taxonomy.ranks)

    @property
    def is_promised(self) -> bool:
        """Whether its answers carry the promise."""
        return not self.caveat and self.promise.threshold is None

    def under(self, options: PredictOptions) -> Self:
        names = ["max_error", "threshold", *(["unseen", "per_class"] if self.novelty else [])]
        names += ["per_class"] if options.per_class else []
        changes = {name: value for name in names if (value := getattr(options, name)) is not None}
        if "max_error" in changes and not self.caveat:
            changes.setdefault("threshold", None)
        return self.promising(replace(self.promise, **changes))

    def promising(self, promise: Promise) -> Self:
        """The same task, with thresholds that keep another promise."""
        if promise == self.promise:
            return self
        floor, platt = self.parameters.floor[0], self.parameters.platt
        parameters = fit_thresholds(self.taxonomy, self.out_of_fold, promise, floor, platt)
        return replace(self, promise=promise, parameters=parameters)

    def settings(self) -> Arrays:
        """What the decision graph must be told of the promise, by stored name."""
        return by_stored_name(self.parameters)

    def graph_inputs(self) -> Arrays:
        return {f"{name}_{self.index}": values for name, values in self.settings().items()}

    def scores(self, head_outputs: Arrays) -> Floats:
        """[photos, tips]: its part of the head graph's outputs."""
        return head_outputs[f"scores_{self.index}"]

    def prediction(self, outputs: Arrays) -> Prediction:
        """Its part of the decision graph's outputs."""
        return from_stored_names(Prediction, outputs, f"_{self.index}")

    def columns(self, outputs: Arrays) -> dict[str, pl.Series]:
        taxonomy, prediction = self.taxonomy, self.prediction(outputs)
        rows, depths = np.arange(len(prediction.depth)), prediction.depth
        best = [
            [names[taxon] for taxon in taxa]
            for names, taxa in zip(taxonomy.names, prediction.best.T, strict=True)
        ]
        answers = ["unknown" if d == UNKNOWN else best[d][row] for row, d in enumerate(depths)]
        ranks = [
            "" if depth == UNKNOWN or is_outside(answer) else taxonomy.ranks[depth]
            for depth, answer in zip(depths, answers, strict=True)
        ]
        confidence = np.where(depths == UNKNOWN, np.nan, prediction.confidence[rows, depths])
        columns = {
            "answer": text_column(answers),
            "rank": text_column(ranks),
            "confidence": probability_column(confidence),
        }
        for depth, rank in enumerate(taxonomy.ranks):
            named = taxonomy.named[depth][prediction.best[:, depth]]
            p = np.where(named, prediction.confidence[:, depth], np.nan)
            columns[f"best_{rank}"] = text_column(best[depth])
            columns[f"best_{rank}_p"] = probability_column(p)
        return columns | {"known_p": probability_column(prediction.known_p)}

    def subjects(self, outputs: Arrays, views: Arrays) -> Iterator[tuple[str, Floats]]:
        """At the rank of the answer, or of the deepest best guess if there is none."""
        taxonomy, prediction = self.taxonomy, self.prediction(outputs)
        depth = int(prediction.depth[0])
        if depth == UNKNOWN:
            depth = max(d for d, named in enumerate(taxonomy.named) if named[prediction.best[0, d]])
        names, scores = [], []
        for taxon in self.rivals(outputs, depth):
            weight = (prediction.probabilities[0] + 1e-30) * (taxonomy.taxa[:, depth] == taxon)
            names.append(taxonomy.names[depth][taxon])
            scores.append(self.scores(views) @ (weight / weight.sum()))
        yield f"For {names[0]}", scores[0]
        if len(names) > 1:
            yield f"For {names[0]} against {names[1]}", scores[0] - scores[1]

    def rivals(self, outputs: Arrays, depth: int = -1) -> Ints:
        """The first observation's best guess at a rank, and the runner-up if there is one."""
        taxonomy, prediction = self.taxonomy, self.prediction(outputs)
        # A running sum would round away the runner-up of a photo that is certain.
        p = np.add.reduceat(prediction.probabilities[0], taxonomy.bounds[depth][:-1])
        p = np.where(taxonomy.named[depth], p, -1)
        p[prediction.best[0, depth]] = 2
        return np.argsort(-p)[: min(2, taxonomy.named[depth].sum())]

    def caveats(self) -> list[str]:
        if self.caveat:
            return [self.caveat]
        return shortfalls(self.taxonomy, self.promise, self.out_of_fold, self.parameters)

    def describe(self, estimate: Figures) -> Figures:
        taxonomy, measured = self.taxonomy, estimate.get("ranks", {})
        # The errors were measured under one promise, and say nothing of another.
        under = estimate.get("promise", {}).get(taxonomy.ranks[-1], {})
        measured_ranks = taxonomy.ranks if asdict(self.promise).items() <= under.items() else ()
        description = {
            "ranks": taxonomy.ranks,
            "is_trait": taxonomy.is_trait,
            "names": taxonomy.names,
            "outside": [taxonomy.names[-1][tip] for tip in np.flatnonzero(taxonomy.outside)],
            "promise": asdict(self.promise) if self.is_promised else None,
            "measured_error": {r: measured.get(r, {}).get("error") for r in measured_ranks},
            "dials": {name: own.tolist() for name, own in self.settings().items()},
        }
        return {"questions": [description]}

    def truth(self, dataset: Dataset) -> TrueTaxa | None:
        taxonomy = self.taxonomy
        own, shown = spread_labels(
            dataset, taxonomy.ranks, self.lineages(dataset), taxonomy.is_trait
        )
        truth = TrueTaxa(taxonomy.match(own), taxonomy.match(shown), shown)
        return None if (truth.photos == BLANK).all() else truth

    def score(self, truth: TrueTaxa, outputs: Arrays, cases: Cases) -> LabelledPrediction:
        alone, prediction = (cases.use == Use.LONE_PHOTOS)[:, None], self.prediction(outputs)
        taxa = np.where(alone, truth.photos[cases.row], truth.observations[cases.row])
        ahead = places(self.taxonomy, prediction, taxa)
        merits = labelled_merits(self.taxonomy, prediction, taxa[:, -1])
        return LabelledPrediction(
            **vars(prediction.brief()), **vars(merits), truth=taxa, places=ahead
        )

    def assess(self, scored: LabelledPrediction, cases: Cases) -> "Assessment":
        """The results on labelled photos that the model was not trained on."""
        answers = ScoredAnswers(
            truth=scored.truth,
            best=scored.best,
            places=scored.places,
            confidence=scored.confidence,
            depth=scored.depth,
            known_p=scored.known_p,
            fair=scored.truth > BLANK,
            weight=np.ones(len(cases.row)),
            group=cases.group,
            row=cases.row,
        )
        usual, labelled = cases.use == Use.USUAL, (scored.truth != BLANK).any(axis=1)
        known, rows = answers.fair[:, -1], usual & (scored.truth[:, -1] != BLANK)
        open_set = None
        if not self.taxonomy.is_trait and 0 < known[rows].sum() < rows.sum():
            parts = scored.known_p, scored.signals, known, answers.right[:, -1]
            open_set = OpenSet.of(*(part[rows] for part in parts))
        by_photo = None if usual.all() else rows_of(answers, labelled & ~usual)
        return Assessment(self, rows_of(answers, labelled & usual), by_photo, open_set)

    def figures(self, scored: LabelledPrediction, cases: Cases) -> Figures:
        if (scored.truth == BLANK).all():
            return {}
        assessment = self.assess(scored, cases)
        figures, unseen = assessment.figures(), assessment.scored.unseen.mean()
        if unseen > self.promise.unseen + _SLACK:
            figures["warnings"] = [
                f"The {self.names[-1]} is new to the model in {unseen:.0%} of these cases, and the "
                f"promise allows for {self.promise.unseen:.0%}, so expect more errors."
            ]
        return figures


@dataclass(frozen=True)
class Assessment:
    """A task's results by observation and, where those have several photos, `by_photo`."""

    task: Classification
    scored: ScoredAnswers
    by_photo: ScoredAnswers | None = None
    open_set: OpenSet | None = None

    def figures(self) -> Figures:
        """`accuracy` maps each rank to top-1 accuracy."""
        task, taxonomy = self.task, self.task.taxonomy
        ranks = rank_figures(taxonomy, self.scored)
        unknown = unknown_share(without_outside(taxonomy, self.scored))
        promise = asdict(task.promise) | {"made": task.is_promised, "unknown": unknown}
        figures: Figures = {
            "accuracy": _accuracy(ranks),
            "ranks": ranks,
            "promise": {taxonomy.ranks[-1]: promise},
        }
        if self.by_photo:
            alone = rank_figures(taxonomy, self.by_photo)
            figures["photo_accuracy"] = _accuracy(alone)
            figures["photos_tested"] = {rank: own["tested"] for rank, own in alone.items()}
        if taxonomy.outside.any():
            figures["outside"] = outside_figures(taxonomy, self.scored)
        if self.open_set:
            figures["open_set"] = self.open_set.figures()
        tested = [share for share in figures["accuracy"].values() if share is not None]
        if tested and not taxonomy.is_trait:
            figures["total_accuracy"] = sum(tested) / len(tested)
        return figures


def _accuracy(ranks: dict[str, Figures]) -> dict[str, float | None]:
    return {rank: figures["accuracy"] for rank, figures in ranks.items()}
