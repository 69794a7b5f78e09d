"""Numeric traits, such as a length: an estimate with an interval."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from keyout.arrays import Floats, Ints, namespace
from keyout.assess.metrics import surely_positive
from keyout.calibration.out_of_fold import Cases, Use
from keyout.heads.numbers import Regression, fit_regression
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import Labels
from keyout.inputs.labels.traits import read_measures
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.tasks.contract import (
    MOST_MAPS,
    Arrays,
    Estimates,
    Figures,
    FittedTask,
    Task,
    probability_column,
)

if TYPE_CHECKING:
    from keyout.tasks.graphs import DecisionGraph, HeadGraph
    from keyout.tasks.training_set import TrainingSet

_FOLDS = 5


@dataclass(frozen=True)
class Number:
    """One numeric trait. The truth lies within `reach` of the estimate with this `coverage`."""

    name: str
    reach: float
    coverage: float


@dataclass(frozen=True)
class Numbers(Task):
    """All of a model's numeric traits."""

    kind = "numbers"
    numbers: tuple[Number, ...]

    @classmethod
    def learnable(cls, labels: Labels) -> list[str]:
        return list(labels.traits.numbers)

    @classmethod
    def fit(
        cls, training_set: "TrainingSet", labels: Labels, names: Sequence[str]
    ) -> list["FittedNumbers"]:
        values = [labels.traits.numbers[name] for name in names]
        fits = (_fit(training_set, *own) for own in zip(names, values, strict=True))
        numbers, regressions, held_out = zip(*fits, strict=True)
        estimates = Estimates(np.column_stack(values), np.column_stack(held_out))
        return [FittedNumbers(cls(numbers), regressions, estimates, training_set.grouping.groups)]

    @property
    def names(self) -> list[str]:
        return [number.name for number in self.numbers]

    def columns(self, outputs: Arrays) -> dict[str, pl.Series]:
        columns = {}
        for number, value in zip(self.numbers, outputs["numbers"].T, strict=True):
            for suffix, sign in (("", 0), ("_low", -1), ("_high", 1)):
                bound = pl.Series(value + sign * number.reach, dtype=pl.Float64)
                columns[number.name + suffix] = bound.round_sig_figs(6)
            columns[f"{number.name}_p"] = probability_column(np.full(len(value), number.coverage))
        return columns

    def truth(self, dataset: Dataset) -> Floats | None:
        values = np.full((len(dataset), len(self.numbers)), np.nan)
        for index, name in enumerate(self.names):
            if column := dataset.sheet.find([name]):
                values[:, index] = read_measures(dataset, column)
        return None if np.isnan(values).all() else values

    def score(self, truth: Floats, outputs: Arrays, cases: Cases) -> Estimates:
        usual = (cases.use == Use.USUAL)[:, None]
        return Estimates(np.where(usual, truth[cases.row], np.nan), outputs["numbers"])

    def figures(self, scored: Estimates, cases: Cases) -> Figures:
        return _figures(self.numbers, scored, cases.group)

    def subjects(self, outputs: Arrays, views: Arrays) -> Iterator[tuple[str, Floats]]:
        for index, name in enumerate(self.names[:MOST_MAPS]):
            yield f"For a higher {name}", views["estimates"][:, index]

    def describe(self, estimate: Figures) -> Figures:
        return {"numbers": [asdict(number) for number in self.numbers]}


@dataclass(frozen=True)
class FittedNumbers(FittedTask):
    """A regression for each trait, and each photo's estimates as it was `held_out`."""

    task: Numbers
    regressions: Sequence[Regression]
    held_out: Estimates
    groups: Ints

    def record_head(self, graph: "HeadGraph") -> None:
        estimates = [regression(graph.embedding) for regression in self.regressions]
        graph.outputs["estimates"] = namespace(graph.embedding).stack(estimates, axis=1)

    def record_decision(self, graph: "DecisionGraph") -> None:
        graph.outputs["numbers"] = graph.pooled("estimates", len(self.regressions))

    def figures(self) -> Figures:
        return _figures(self.task.numbers, self.held_out, self.groups)


def _fit(
    training_set: "TrainingSet", name: str, values: Floats
) -> tuple[Number, Regression, Floats]:
    """A regression with a conformal interval, and the held-out estimates [n] that set it."""
    grouping, training = training_set.grouping, training_set.training

    def fit(vectors: Floats, rows: Ints) -> Regression:
        return fit_regression(vectors[rows], values[rows], grouping.groups[rows], training.seed)

    given = ~np.isnan(values)
    held_out = np.full(len(values), np.nan)
    for fold in training_set.plain_folds(np.where(given, 0, BLANK), _FOLDS):
        vectors = training_set.seen_in(fold)
        held_out[fold.test] = fit(vectors, fold.train)(vectors[fold.test])

    tested = ~np.isnan(held_out)
    specimens = len(np.unique(grouping.specimens[tested]))
    rank = min(specimens, math.ceil((1 - training.max_error) * (specimens + 1)))
    errors = abs(values - held_out)[tested]
    reach = (
        np.quantile(errors, rank / specimens, method="higher") if rank else np.ptp(values[given])
    )
    number = Number(name, float(reach), rank / (specimens + 1))
    return number, fit(training_set.vectors, training_set.fitted(given)), held_out


def _figures(numbers: Sequence[Number], estimates: Estimates, groups: Ints) -> Figures:
    columns = zip(numbers, estimates.truth.T, estimates.predicted.T, strict=True)
    each = {
        number.name: _errors(number, values, predicted, groups)
        for number, values, predicted in columns
        if not np.isnan(values).all()
    }
    return {"numbers": each} if each else {}


def _errors(number: Number, values: Floats, predicted: Floats, groups: Ints) -> Figures:
    """How far off the estimates are, beside always guessing the median."""
    rows = ~np.isnan(values + predicted)
    if not rows.any():
        return {"tested": 0}
    errors, guessed = abs(values - predicted)[rows], abs(values[rows] - np.median(values[rows]))
    return {
        "tested": int(rows.sum()),
        "mean_error": float(errors.mean()),
        "guessing": float(guessed.mean()),
        "beats_guessing": surely_positive(guessed - errors, groups[rows]),
        "reach": number.reach,
        "coverage": float(np.mean(errors <= number.reach)),
    }
