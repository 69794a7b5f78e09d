"""Traits that are 0 or 1, and tags: each with a probability and a threshold of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from keyout.arrays import Bools, Floats, Ints, shared_weights, sigmoid, weights
from keyout.assess.metrics import average_precision, surely_positive
from keyout.calibration.logistic import fit_platt
from keyout.calibration.out_of_fold import Cases, Use
from keyout.heads.neural import Network, fit_flags
from keyout.imbalance.measures import imbalance_ratios, rare_labels, summarise
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import Labels
from keyout.inputs.labels.traits import rarest_label, read_flags, read_tags
from keyout.inputs.taxa.names import key
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.progress import track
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
class Flag:
    """A 0/1 trait, which is 1 from this probability up. `column` held it, if it was a tag."""

    name: str
    threshold: float
    column: str = ""


@dataclass(frozen=True)
class Flags(Task):
    """All of a model's flags, which share one network."""

    kind = "flags"
    flags: tuple[Flag, ...]

    @classmethod
    def learnable(cls, labels: Labels) -> list[str]:
        return list(labels.traits.flags)

    @classmethod
    def fit(
        cls, training_set: "TrainingSet", labels: Labels, names: Sequence[str]
    ) -> list["FittedFlags"]:
        """Fit the network, then give each flag a calibration and a threshold from held-out rows."""
        traits, training = labels.traits, training_set.training
        table = np.column_stack([traits.flags[name] for name in names]).astype(np.float32)

        def fit(vectors: Floats, rows: Ints) -> Network:
            hidden = training.head == "mlp"
            return fit_flags(vectors[rows], table[rows], hidden, training_set.method, training.seed)

        strata = rarest_label(table)
        folds = training_set.plain_folds(strata, _FOLDS)
        logits = np.full(table.shape, np.nan)
        for fold in track(folds, "Cross-validating the 0/1 traits", len(folds)):
            vectors = training_set.seen_in(fold)
            logits[fold.test] = fit(vectors, fold.train)(vectors[fold.test])

        weight = shared_weights(training_set.grouping.specimens)
        tested = (~np.isnan(table + logits)).T
        platt = np.column_stack(
            [fit_platt(logits[r, j], table[r, j] == 1, weight[r]) for j, r in enumerate(tested)]
        )
        p = sigmoid(logits * platt[0] + platt[1])
        flags = tuple(
            Flag(name, _threshold(p[rows, j], table[rows, j]), traits.tags.get(name, ""))
            for j, (name, rows) in enumerate(zip(names, tested, strict=True))
        )
        network = fit(training_set.vectors, training_set.fitted(strata != BLANK))
        groups = training_set.grouping.groups
        return [FittedFlags(cls(flags), network, platt, Estimates(table, p), groups)]

    @property
    def names(self) -> list[str]:
        return [flag.name for flag in self.flags]

    def columns(self, outputs: Arrays) -> dict[str, pl.Series]:
        columns = {}
        for flag, p in zip(self.flags, outputs["flags"].T, strict=True):
            columns[flag.name] = pl.Series((p >= flag.threshold).astype(np.int8))
            columns[f"{flag.name}_p"] = probability_column(p)
        return columns

    def truth(self, dataset: Dataset) -> Floats | None:
        tags = {}
        for source in {flag.column for flag in self.flags} - {""}:
            if column := dataset.sheet.find([source]):
                found, absent = read_tags(dataset, column)
                tags[source] = {key(name): tag for name, tag in found.items()}, absent
        values = np.full((len(dataset), len(self.flags)), np.nan)
        for index, flag in enumerate(self.flags):
            if flag.column in tags:
                found, absent = tags[flag.column]
                values[:, index] = found.get(key(flag.name), absent)
            elif column := dataset.sheet.find([flag.name]):
                values[:, index] = read_flags(dataset, column)
        return None if np.isnan(values).all() else values

    def score(self, truth: Floats, outputs: Arrays, cases: Cases) -> Estimates:
        return Estimates(truth[cases.row], outputs["flags"])

    def figures(self, scored: Estimates, cases: Cases) -> Figures:
        usual = cases.use == Use.USUAL
        return _figures(
            self.flags, scored.truth[usual], scored.predicted[usual], cases.group[usual]
        )

    def subjects(self, outputs: Arrays, views: Arrays) -> Iterator[tuple[str, Floats]]:
        for index in self.likeliest(outputs):
            yield f"For {self.flags[index].name}", views["flag_odds"][:, index]

    def likeliest(self, outputs: Arrays) -> Ints:
        """The few flags that are likeliest for the first observation."""
        return np.argsort(-outputs["flags"][0])[:MOST_MAPS]

    def describe(self, estimate: Figures) -> Figures:
        return {"flags": [{"name": flag.name, "threshold": flag.threshold} for flag in self.flags]}


@dataclass(frozen=True)
class FittedFlags(FittedTask):
    """The network, and each photo's probabilities as it was `held_out`.

    Attributes:
        platt: [2, flags], the slope and offset that calibrate the network's log-odds.
    """

    task: Flags
    network: Network
    platt: Floats
    held_out: Estimates
    groups: Ints

    def record_head(self, graph: "HeadGraph") -> None:
        slope, offset = (weights(graph.embedding, own) for own in self.platt)
        graph.outputs["flag_odds"] = self.network(graph.embedding) * slope + offset

    def record_decision(self, graph: "DecisionGraph") -> None:
        graph.outputs["flags"] = sigmoid(graph.pooled("flag_odds", len(self.task.flags)))

    def figures(self) -> Figures:
        return _figures(self.task.flags, self.held_out.truth, self.held_out.predicted, self.groups)


def _threshold(p: Floats, labels: Floats) -> float:
    """For calibrated probabilities, F1 peaks at half its own best value (Lipton and others, 2014).

    That is steadier than the best cut itself, which a rare label's few rows put almost anywhere.
    """
    if not labels.any():
        return 0.5
    hits = np.cumsum(labels[np.argsort(-p)])
    return float(np.max(2 * hits / (np.arange(1, len(p) + 1) + labels.sum())) / 2)


def _figures(flags: Sequence[Flag], labels: Floats, p: Floats, groups: Ints) -> Figures:
    """Each flag's figures and their means, from `labels` and `p` [n, flags]. NaN is passed over."""
    each: dict[str, Figures] = {}
    if not np.any(labels == 1):
        return {"flags": {"each": each}}
    ratios, rare = imbalance_ratios(labels), rare_labels(labels)
    for j, flag in enumerate(flags):
        rows = ~np.isnan(labels[:, j] + p[:, j])
        if (truth := labels[rows, j] == 1).any():
            rarity = {"imbalance_ratio": float(ratios[j]), "rare": bool(rare[j])}
            each[flag.name] = _one_flag(flag, truth, p[rows, j], groups[rows]) | rarity
    every = list(each.values())
    return {
        "flags": {
            **_means(every),
            "common": _means([figures for figures in every if not figures["rare"]]),
            "rare": _means([figures for figures in every if figures["rare"]]),
            "imbalance": summarise(labels),
            "each": each,
        }
    }


def _one_flag(flag: Flag, truth: Bools, p: Floats, groups: Ints) -> Figures:
    said, base = p >= flag.threshold, float(truth.mean())
    hits = int(np.sum(said & truth))
    return {
        "tested": len(truth),
        "positives": int(truth.sum()),
        "said": int(said.sum()),
        "threshold": flag.threshold,
        "accuracy": float(np.mean(said == truth)),
        "average_precision": average_precision(p, truth),
        "guessing": base,
        "beats_guessing": surely_positive((base - truth) ** 2 - (p - truth) ** 2, groups),
        "precision": hits / int(said.sum()) if said.any() else None,
        "recall": hits / int(truth.sum()),
        "f1": 2 * hits / int(said.sum() + truth.sum()),
    }


def _means(flags: list[Figures]) -> Figures:
    def mean(name: str) -> float | None:
        return float(np.mean([figures[name] for figures in flags])) if flags else None

    return {"count": len(flags), "map": mean("average_precision"), "macro_f1": mean("f1")}
