"""What there is to review, and in which order."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Floats, rows_of, unit
from keyout.errors import KeyoutError
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.corrections import REMOVE
from keyout.inputs.presence import found_box
from keyout.inputs.readers import Inputs, flatten, read
from keyout.inputs.tables import sheet_files
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.media.sources import Box
from keyout.options import InputOptions
from keyout.pipeline.answers import answer_rows, one_row_a_box
from keyout.pipeline.predictor import Predictor

_MOST_GROUPED, _LARGEST_GROUP, _YARDSTICKS = 4000, 48, 1000
_USUAL_LIKENESS = 0.5


@dataclass(frozen=True, slots=True)
class Item:
    """An observation, with what the model, or the audit, made of it.

    Attributes:
        depth: The rank of the answer, or -1. `sureness` is that of the deepest best guess.
        guesses: Names to offer, the likeliest first.
        learnt: Whether the model was trained on it, so that it can't test the model.
    """

    rows: list[int]
    answer: str
    depth: int
    sureness: float
    guesses: list[str]
    learnt: bool
    remark: str = ""


@dataclass(frozen=True)
class Queue:
    """The `items`; their numbers in `groups`, the most doubtful first; if they are `suspects`.

    `boxes` has what the finder found in each row of the dataset.
    """

    dataset: Dataset
    taxonomy: Taxonomy
    items: list[Item]
    groups: list[list[int]]
    suspects: bool
    boxes: dict[int, list[Box]]


def make_queue(predictor: Predictor, inputs: Inputs, input_options: InputOptions) -> Queue:
    """Identify the photos, which takes no time if `identify` has cached their embeddings."""
    if (taxon := predictor.taxon) is None:
        raise KeyoutError("A review is of names, and this model predicts traits alone.")
    dataset = one_row_a_box(_read(flatten(inputs), predictor.input_options(input_options)))
    taxonomy, suspects = taxon.taxonomy, dataset.sheet.has("kind", "proposed")
    items: list[Item] = []
    boxes: dict[int, list[Box]] = defaultdict(list)
    vectors: dict[bool, dict[int, Floats]] = {True: {}, False: {}}
    for batch in predictor.score(dataset):
        predicted = predictor.predict(batch)
        for row, sample in zip(batch.rows.tolist(), batch.samples, strict=True):
            if (box := found_box(sample)) and not dataset.cropped:
                boxes[row].append(box)
        prediction = rows_of(taxon.prediction(predicted.outputs), predicted.records.main)
        pooled = unit((batch.readable * batch.presence) @ batch.photos.vectors)
        learnt = batch.readable @ predictor.model.was_trained_on(batch.photos.digests)
        for n, answer in enumerate(answer_rows(predictor, dataset, predicted)):
            own = np.flatnonzero(batch.readable[n])
            rows = list(dict.fromkeys(batch.rows[own].tolist()))
            if not rows or dataset.samples[rows[0]].region.detected:
                continue
            depth, sureness = int(prediction.depth[n]), float(prediction.confidence[n, -1])
            named = depth == len(taxonomy.ranks) - 1
            if len(vectors[named]) < (_YARDSTICKS if named else _MOST_GROUPED):
                vectors[named][len(items)] = pooled[n]
            guesses = [other["name"] for other in answer["alternatives"]]
            item = Item(rows, answer["answer"], depth, sureness, guesses, bool(learnt[n]))
            items.append(_as_suspect(item, dataset) if suspects else item)
    if not items:
        raise KeyoutError(
            "None of the photos to review could be read. Check their paths, or give --photos."
        )
    if suspects:
        return Queue(
            dataset, taxonomy, items, [[number] for number in range(len(items))], suspects, boxes
        )
    groups = _look_alikes(vectors[False], _likeness(vectors, items))
    grouped = {number for group in groups for number in group}
    groups += [[number] for number in range(len(items)) if number not in grouped]
    groups.sort(
        key=lambda group: (
            min(items[n].depth for n in group),
            -len(group),
            items[group[0]].sureness,
        )
    )
    return Queue(dataset, taxonomy, items, groups, suspects, boxes)


def _read(inputs: list[Any], input_options: InputOptions) -> Dataset:
    """Answers and audits name photos as their input did: often from the folder that they ran in."""
    if (
        len(inputs) != 1
        or not isinstance(inputs[0], str)
        or Path(inputs[0]).suffix.lower() not in sheet_files.SUFFIXES
    ):
        return read(inputs, input_options)
    sheet = sheet_files.read_sheet(Path(inputs[0]), ["image", "observation"])
    if sheet.has("observation", "answer") and not sheet.has("image"):
        raise KeyoutError(
            f"{inputs[0]} names observations, not photos. Review the input that it came from."
        )
    if sheet.has("kind", "proposed", "path"):
        input_options = replace(input_options, image="path")
    if not input_options.photos and read(inputs, input_options, present=False).missing:
        input_options = replace(input_options, photos=Path())
    dataset = read(inputs, input_options)
    if not sheet.has("kind", "proposed"):
        return dataset
    image = pl.Series(dataset.images)
    return dataset.take(
        ((image != "") & (image.is_first_distinct() | dataset.cropped)).arg_true().to_numpy()
    )


def _as_suspect(item: Item, dataset: Dataset) -> Item:
    """A model has learnt its own training labels by heart, so the audit's word comes first."""
    row = dataset.cells.row(item.rows[0], named=True)
    names = (
        [row.get("current", ""), row["proposed"]] if row["kind"] in ("label", "spelling") else []
    )
    guesses = [name for name in dict.fromkeys([*names, *item.guesses]) if name not in ("", REMOVE)]
    return replace(item, guesses=guesses[:5], remark=row.get("evidence", ""))


def _likeness(vectors: dict[bool, dict[int, Floats]], items: list[Item]) -> tuple[Floats, float]:
    """The photos' centre, and about it the cosine between two that were named as one species."""
    centre = np.mean([*vectors[True].values(), *vectors[False].values()], axis=0)
    by_name = defaultdict(list)
    for number, vector in vectors[True].items():
        by_name[items[number].answer].append(vector - centre)
    runs = [unit(np.array(own)) for own in by_name.values() if len(own) > 1]
    pairs = [np.sum(own[1:] * own[:-1], axis=1) for own in runs]
    if len(pairs) <= 2:
        return centre, _USUAL_LIKENESS
    return centre, float(np.quantile(np.concatenate(pairs), 0.35))


def _look_alikes(vectors: dict[int, Floats], likeness: tuple[Floats, float]) -> list[list[int]]:
    """Groups whose photos are, on average, as alike as those of one species."""
    from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
    from scipy.spatial.distance import squareform

    if len(vectors) < 2:
        return []
    numbers, points = list(vectors), unit(np.array(list(vectors.values())) - likeness[0])
    tree = linkage(squareform((1 - points @ points.T).clip(0), checks=False), "average")
    clusters, groups = fcluster(tree, 1 - likeness[1], "distance"), defaultdict(list)
    for place in leaves_list(tree):
        groups[clusters[place]].append(numbers[place])
    return [
        own[i : i + _LARGEST_GROUP]
        for own in groups.values()
        for i in range(0, len(own), _LARGEST_GROUP)
    ]
