"""A categorical trait, such as wild or farmed: a taxonomy of one rank, under its own promise."""

from dataclasses import dataclass

import polars as pl

from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import Labels
from keyout.inputs.labels.traits import read_categories
from keyout.inputs.taxa.lineages import Lineage
from keyout.tasks.classification.task import Classification
from keyout.tasks.contract import Arrays


@dataclass(frozen=True, eq=False)
class Category(Classification):
    """Which of a trait's values a specimen has."""

    kind = "category"

    @classmethod
    def learnable(cls, labels: Labels) -> list[str]:
        return [own.taxonomy.ranks[-1] for own in labels.targets if own.taxonomy.is_trait]

    def columns(self, outputs: Arrays) -> dict[str, pl.Series]:
        (name,), columns = self.names, super().columns(outputs)
        best = f"best_{name}"
        return {name: columns["answer"], f"{name}_p": columns[f"{best}_p"], best: columns[best]}

    def lineages(self, dataset: Dataset) -> list[Lineage]:
        column = dataset.sheet.find(self.names)
        texts = dataset.texts(column)[0] if column else [""] * len(dataset)
        return [(value,) for value in read_categories(texts)]
