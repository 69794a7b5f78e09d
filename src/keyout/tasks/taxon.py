"""The name of the organism, at the deepest rank that keeps the promise."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from keyout.arrays import Bools, namespace
from keyout.calibration.candidates import least_merit
from keyout.calibration.reasons import NO_REASON, Doubt, DoubtParameters, Reason
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.details import Details
from keyout.inputs.labels.targets import Labels
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.lineages import Lineage, tidy
from keyout.inputs.taxa.names import key, read_name
from keyout.stored_names import by_stored_name, from_stored_names
from keyout.tasks.classification.task import Classification
from keyout.tasks.contract import Arrays, Figures, probability_column, text_column

if TYPE_CHECKING:
    from keyout.tasks.classification.training import FittedClassification
    from keyout.tasks.training_set import TrainingSet

ALTERNATIVES = 5


@dataclass(frozen=True, eq=False)
class Taxon(Classification):
    """What the organism is. `details` has its common name and its key, where those were given."""

    kind = "taxon"
    details: Details = field(default_factory=dict)

    @classmethod
    def learnable(cls, labels: Labels) -> list[str]:
        return [own.taxonomy.ranks[-1] for own in labels.targets if not own.taxonomy.is_trait]

    @classmethod
    def fit(
        cls, training_set: "TrainingSet", labels: Labels, names: Sequence[str]
    ) -> list["FittedClassification"]:
        (fitted,) = super().fit(training_set, labels, names)
        assert isinstance(fitted.task, Taxon)
        return [replace(fitted, task=replace(fitted.task, details=labels.details))]

    def columns(self, outputs: Arrays) -> dict[str, pl.Series]:
        columns = super().columns(outputs)
        answer = {name: columns.pop(name) for name in ("answer", "rank", "confidence")}
        details = {
            name: text_column([values.get(own, "") for own in answer["answer"]])
            for name, values in self.details.items()
        }
        return answer | details | columns | self._doubt_columns(outputs)

    @cached_property
    def doubt_parameters(self) -> DoubtParameters:
        """What its lists and reasons go by, under its present promise."""
        error = self.promise.max_error
        least = least_merit(self.taxonomy, self.out_of_fold, self.parameters, error)
        return DoubtParameters(np.array([least], np.float32), np.array([1 - error], np.float32))

    def settings(self) -> Arrays:
        return super().settings() | by_stored_name(self.doubt_parameters)

    def describe(self, estimate: Figures) -> Figures:
        (description,) = super().describe(estimate)["questions"]
        return {"questions": [description | {"reasons": [reason.value for reason in Reason]}]}

    def doubt(self, outputs: Arrays) -> Doubt:
        """Its part of the decision graph's outputs. Those of formats 1 and 2 have no such part."""
        if f"why_{self.index}" in outputs:
            return from_stored_names(Doubt, outputs, f"_{self.index}")
        p = self.prediction(outputs).probabilities
        xp = namespace(p)
        why = xp.full_like(p[:, 0], NO_REASON, dtype=xp.int64)
        return Doubt(chances=p, candidates=xp.zeros_like(p), why=why)

    def _doubt_columns(self, outputs: Arrays) -> dict[str, pl.Series]:
        doubt, names, reasons = self.doubt(outputs), self.taxonomy.names[-1], list(Reason)
        lists = []
        for merits in doubt.candidates:
            tips = np.flatnonzero(merits)
            lists.append("; ".join(names[tip] for tip in tips[np.argsort(-merits[tips])]))
        why = ["" if place == NO_REASON else reasons[place].value for place in doubt.why]
        return {"candidates": text_column(lists), "why": text_column(why)}

    def alternatives(self, outputs: Arrays, allowed: Bools) -> list[list[dict[str, Any]]]:
        """For each observation: the best guess at the deepest rank, then the likeliest others.

        `allowed` [observations, tips] says which may be offered.
        """
        prediction, names = self.prediction(outputs), self.taxonomy.names[-1]
        offered = self.taxonomy.named[-1] & allowed
        merits = prediction.probabilities + (np.arange(len(names)) == prediction.best[:, -1:])
        order = np.argsort(-merits * offered)[:, :ALTERNATIVES]
        found = []
        for tips, own, p in zip(order, offered, self.doubt(outputs).chances, strict=True):
            shown = zip(tips[own[tips]], probability_column(p[tips[own[tips]]]), strict=True)
            found.append([{"name": names[tip], "p": share} for tip, share in shown])
        return found

    def lineages(self, dataset: Dataset) -> list[Lineage]:
        ranks, empty = self.taxonomy.ranks, [""] * len(dataset)
        columns: dict[int, pl.Series] = {}
        placed = [(self._depth_of(labels), labels) for labels in dataset.labels]
        for depth, rank in enumerate(ranks):  # ranks with unusual names, which the reader left
            if (column := dataset.sheet.find([rank])) in dataset.spare:
                placed.insert(0, (depth, dataset.cells[column]))
        if all(depth != len(ranks) - 1 for depth, _ in placed):  # flat labels that are all unseen
            flat = [own for at, own in placed if at is None and own.name in ("label", "species")]
            placed += [(len(ranks) - 1, labels) for labels in flat]
        for place, labels in placed:
            if place is not None:
                first = columns.get(place, labels)
                columns[place] = first.zip_with(first != "", labels)
        rows = zip(*(columns.get(depth, empty) for depth in range(len(ranks))), strict=True)
        return tidy(ranks, list(rows), self.taxonomy.tips).lineages

    def _depth_of(self, labels: pl.Series) -> int | None:
        """The rank that a column of labels is at. Its names decide, and then its heading."""
        names = {key(read_name(label).text) for label in labels.unique()} - {""}
        merits = [
            (
                len(names & {key(tip[depth]) for tip in self.taxonomy.tips}),
                heading(rank) == heading(labels.name),
            )
            for depth, rank in enumerate(self.taxonomy.ranks)
        ]
        return merits.index(max(merits)) if any(max(merits)) else None
