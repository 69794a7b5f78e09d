"""What the reports of train and evaluate both show of a task."""

from dataclasses import dataclass
from typing import Any

from keyout.assess.classes import Confusion, class_figures, confusions
from keyout.inputs.dataset import Dataset
from keyout.report.pictures import thumbnail
from keyout.report.plots import reliability
from keyout.tasks.classification.task import Assessment

_PAIRS = 8


@dataclass(frozen=True)
class Section:
    """What every report shows of one task."""

    assessment: Assessment
    classes: list[dict[str, Any]]
    pairs: list[tuple[Confusion, list[str]]]
    reliability: str

    @classmethod
    def of(cls, assessment: Assessment, dataset: Dataset) -> "Section":
        taxonomy, scored = assessment.task.taxonomy, assessment.scored
        pairs = [
            (pair, ["" if row is None else thumbnail(dataset.sources[row]) for row in pair.rows])
            for pair in confusions(taxonomy, scored, _PAIRS)
        ]
        return cls(assessment, class_figures(taxonomy, scored), pairs, reliability(assessment))

    @property
    def ranks(self) -> tuple[str, ...]:
        return self.assessment.task.taxonomy.ranks
