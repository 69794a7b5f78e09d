"""Other people's labels, in a model's own terms."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from keyout.arrays import Floats, Ints
from keyout.errors import KeyoutError, listing
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import spread_labels
from keyout.inputs.labels.traits import read_categories, read_flags, read_measures, read_tags
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.lineages import Lineage, tidy
from keyout.inputs.taxa.names import key, read_name
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.model.bundle import Flag, Manifest, Question


@dataclass(frozen=True)
class Truth:
    """What the labels say, with `BLANK` or NaN where they say nothing.

    Attributes:
        photos, observations: For each question, the taxa [n, ranks] of each photo and of its
            observation, and `lineages` the names behind them.
        flags, numbers: [n, traits]
    """

    photos: list[Ints]
    observations: list[Ints]
    lineages: list[list[Lineage]]
    flags: Floats
    numbers: Floats


def read_truth(manifest: Manifest, dataset: Dataset) -> Truth:
    """Match the dataset's labels to the model's by name."""
    photos, observations, lineages = [], [], []
    for question in manifest.questions:
        taxonomy = question.taxonomy
        own, shown = spread_labels(
            dataset, taxonomy.ranks, _lineages(question, dataset), taxonomy.is_trait
        )
        photos.append(taxonomy.match(own))
        observations.append(taxonomy.match(shown))
        lineages.append(shown)
    numbers = np.full((len(dataset), len(manifest.numbers)), np.nan)
    for index, number in enumerate(manifest.numbers):
        if column := dataset.sheet.find([number.name]):
            numbers[:, index] = read_measures(dataset, column)
    flags = _flags(manifest.flags, dataset)
    if (
        all((taxa == BLANK).all() for taxa in photos)
        and np.isnan(np.hstack([flags, numbers])).all()
    ):
        wanted = [*(manifest.taxon.taxonomy.ranks if manifest.taxon else ()), *manifest.traits]
        raise KeyoutError(
            f"The photos have no labels for what the model predicts: {listing(wanted)}. "
            "Name the label columns or folder levels with --ranks."
        )
    return Truth(photos, observations, lineages, flags, numbers)


def _lineages(question: Question, dataset: Dataset) -> list[Lineage]:
    ranks, empty = question.taxonomy.ranks, [""] * len(dataset)
    if question.is_trait:
        column = dataset.sheet.find(ranks)
        return [
            (value,) for value in read_categories(dataset.texts(column)[0] if column else empty)
        ]
    columns: dict[int, pl.Series] = {}
    placed = [(_depth(question, labels), labels) for labels in dataset.labels]
    for depth, rank in enumerate(ranks):  # ranks with unusual names, which the reader passed over
        if (column := dataset.sheet.find([rank])) in dataset.spare:
            placed.insert(0, (depth, dataset.cells[column]))
    if all(depth != len(ranks) - 1 for depth, _ in placed):  # flat labels that are all unseen
        flat = [own for depth, own in placed if depth is None and own.name in ("label", "species")]
        placed += [(len(ranks) - 1, labels) for labels in flat]
    for place, labels in placed:
        if place is not None:
            first = columns.get(place, labels)
            columns[place] = first.zip_with(first != "", labels)
    rows = zip(*(columns.get(depth, empty) for depth in range(len(ranks))), strict=True)
    return tidy(ranks, list(rows), question.taxonomy.tips).lineages


def _depth(question: Question, labels: pl.Series) -> int | None:
    """The rank that a column of labels is at. Its names decide: a folder level has only a guess."""
    taxonomy = question.taxonomy
    names = {key(read_name(label).text) for label in labels.unique()} - {""}
    merits = [
        (
            len(names & {key(tip[depth]) for tip in taxonomy.tips}),
            heading(rank) == heading(labels.name),
        )
        for depth, rank in enumerate(taxonomy.ranks)
    ]
    return merits.index(max(merits)) if any(max(merits)) else None


def _flags(flags: tuple[Flag, ...], dataset: Dataset) -> Floats:
    values = np.full((len(dataset), len(flags)), np.nan)
    for source in {flag.column for flag in flags}:
        own = [(index, flag) for index, flag in enumerate(flags) if flag.column == source]
        if source and (column := dataset.sheet.find([source])):
            found, absent = read_tags(dataset, column)
            tags = {key(name): tag for name, tag in found.items()}
            for index, flag in own:
                values[:, index] = tags.get(key(flag.name), absent)
            continue
        for index, flag in own:
            if column := dataset.sheet.find([flag.name]):
                values[:, index] = read_flags(dataset, column)
    return values
