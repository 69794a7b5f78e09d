"""What the reports of train and evaluate both show of a task."""

from dataclasses import dataclass
from typing import Any

from keyout.assess.classes import Confusion, Mistake, class_figures, confusions, mistakes
from keyout.inputs.dataset import Dataset
from keyout.report import plots
from keyout.report.pictures import thumbnail
from keyout.report.words import plural
from keyout.tasks.classification.task import Assessment

_PAIRS = 6
_IN_MATRIX = 20
"""The most names that can be read along the side of a plot."""


@dataclass(frozen=True)
class Section:
    """What every report shows of one task.

    Attributes:
        classes: The figures of each name at the deepest rank.
        pairs: The commonest confusions, each with a photo of both sides; of `pair_count` in all.
        in_matrix: How many of the names the `matrix` has room for.
        outcomes, matrix, reliability: Plots, at `data:` addresses.
    """

    assessment: Assessment
    classes: list[dict[str, Any]]
    mistakes: list[Mistake]
    pairs: list[tuple[Confusion, list[str]]]
    pair_count: int
    in_matrix: int
    outcomes: str
    matrix: str
    reliability: str

    @classmethod
    def of(cls, assessment: Assessment, dataset: Dataset) -> "Section":
        taxonomy, scored = assessment.task.taxonomy, assessment.scored
        classes, wrong = class_figures(taxonomy, scored), mistakes(taxonomy, scored)
        pairs = [
            (pair, ["" if row is None else thumbnail(dataset.sources[row]) for row in pair.rows])
            for pair in confusions(taxonomy, scored, _PAIRS)
        ]
        shown = names_for_matrix([own["name"] for own in classes], wrong)
        return cls(
            assessment,
            classes,
            wrong,
            pairs,
            pair_count=len({frozenset((own.truth, own.guess)) for own in wrong}),
            in_matrix=len(shown),
            outcomes=plots.outcomes(assessment),
            matrix=plots.confusion_matrix(assessment, shown) if shown else "",
            reliability=plots.reliability(assessment),
        )

    @property
    def ranks(self) -> tuple[str, ...]:
        return self.assessment.task.taxonomy.ranks

    @property
    def is_trait(self) -> bool:
        return self.assessment.task.taxonomy.is_trait

    @property
    def kinds(self) -> str:
        """What to call the things that it chooses among."""
        return "values" if self.is_trait else plural(self.ranks[-1])


def names_for_matrix(names: list[str], wrong: list[Mistake]) -> list[str]:
    """All of a few `names`. Of many, those in the commonest mistakes, with relatives together."""
    if len(names) <= _IN_MATRIX:
        return names
    chosen: set[str] = set()
    for mistake in wrong:
        with_both = chosen | {mistake.truth, mistake.guess}
        if len(with_both) <= _IN_MATRIX:
            chosen = with_both
    return [name for name in names if name in chosen]
