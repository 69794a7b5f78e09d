"""What every kind of task keeps to."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keyout.arrays import Floats
from keyout.calibration.out_of_fold import Cases
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import Labels
from keyout.options import PredictOptions

if TYPE_CHECKING:
    from keyout.tasks.graphs import DecisionGraph, HeadGraph
    from keyout.tasks.training_set import TrainingSet

Arrays = dict[str, NDArray[Any]]
"""A graph's inputs or outputs by name, each with a row for every photo or observation."""
Figures = dict[str, Any]
"""Plain data, as `--json` prints it."""
MOST_MAPS = 3
"""Of a task with many traits, a page shows so many."""
_DECIMALS = 4


class Task(ABC):
    """Something that a model predicts, as its file keeps it: a frozen dataclass.

    Its fields may be plain values, arrays, or other such dataclasses.
    """

    kind: ClassVar[str]
    """What the model file calls this kind."""

    @classmethod
    @abstractmethod
    def learnable(cls, labels: Labels) -> list[str]:
        """The names of the labels that this kind can learn."""

    @classmethod
    @abstractmethod
    def fit(
        cls, training_set: "TrainingSet", labels: Labels, names: Sequence[str]
    ) -> Sequence["FittedTask"]:
        """Cross-validate and fit the labels with these `names`."""

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The ranks or traits that it predicts."""

    @abstractmethod
    def columns(self, outputs: Arrays) -> dict[str, pl.Series]:
        """Its columns of the answers, from the decision graph's outputs."""

    @abstractmethod
    def truth(self, dataset: Dataset) -> Any:
        """A dataset's labels in this task's own terms; None if it has none."""

    @abstractmethod
    def score(self, truth: Any, outputs: Arrays, cases: Cases) -> Any:
        """What `figures` needs to know of these cases: a dataclass of arrays, with a row a case."""

    @abstractmethod
    def figures(self, scored: Any, cases: Cases) -> Figures:
        """How well it did."""

    def under(self, options: PredictOptions) -> Self:
        """The task as it answers under these options."""
        return self

    def graph_inputs(self) -> Arrays:
        """What it feeds the decision graph, beside the head's outputs."""
        return {}

    def caveats(self) -> list[str]:
        """Where its answers will be fewer, or less promised, than the user may think."""
        return []

    def subjects(self, outputs: Arrays, views: Arrays) -> Iterator[tuple[str, Floats]]:
        """What a heat map may show for one photo's `outputs`: a caption, and a score in each view.

        `views` are the head graph's outputs for the photo with different parts hidden.
        """
        return iter(())

    def describe(self, estimate: Figures) -> Figures:
        """What an export or a page needs in order to read its outputs."""
        return {}


class FittedTask(ABC):
    """A task fresh from training, with the arithmetic that goes into the model's graphs."""

    task: Task

    @abstractmethod
    def record_head(self, graph: "HeadGraph") -> None:
        """Add the way from a photo's embedding to its scores."""

    @abstractmethod
    def record_decision(self, graph: "DecisionGraph") -> None:
        """Add the way from the scores of an observation's photos to its answer."""

    @abstractmethod
    def figures(self) -> Figures:
        """How well it did on the held-out photos."""


@dataclass(frozen=True)
class Estimates:
    """The `truth` and what was `predicted`: [cases, traits] each, NaN where there is none."""

    truth: Floats
    predicted: Floats


def merged(parts: Iterable[Figures]) -> Figures:
    """Several tasks' figures as one. Lists and dictionaries under the same key are joined."""
    whole: Figures = {}
    for part in parts:
        for name, value in part.items():
            if name not in whole:
                whole[name] = value
            else:
                whole[name] = (
                    whole[name] + value if isinstance(value, list) else whole[name] | value
                )
    return whole


def text_column(values: Sequence[str]) -> pl.Series:
    """Texts, with null for an empty one."""
    return pl.Series([value or None for value in values], dtype=pl.String)


def probability_column(p: Floats) -> pl.Series:
    """Probabilities to four decimals, with null for NaN."""
    return pl.Series(p.astype(np.float64).round(_DECIMALS), nan_to_null=True)
