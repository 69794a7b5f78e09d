"""What the reports of train and evaluate both show of a question."""

from dataclasses import dataclass
from typing import Any

from keyout.assess.classes import Confusion, class_figures, confusions
from keyout.assess.findings import Assessed
from keyout.inputs.dataset import Dataset
from keyout.report.pictures import thumbnail
from keyout.report.plots import reliability

_PAIRS = 8


@dataclass(frozen=True)
class Section:
    """What every report shows of one question."""

    assessed: Assessed
    classes: list[dict[str, Any]]
    pairs: list[tuple[Confusion, list[str]]]
    reliability: str

    @classmethod
    def of(cls, assessed: Assessed, dataset: Dataset) -> "Section":
        taxonomy, scored = assessed.question.taxonomy, assessed.scored
        pairs = [
            (pair, ["" if row is None else thumbnail(dataset.sources[row]) for row in pair.rows])
            for pair in confusions(taxonomy, scored, _PAIRS)
        ]
        return cls(assessed, class_figures(taxonomy, scored), pairs, reliability(assessed))

    @property
    def ranks(self) -> tuple[str, ...]:
        return self.assessed.question.taxonomy.ranks
