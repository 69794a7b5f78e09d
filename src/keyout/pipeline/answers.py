"""Predictions as the table that users get."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Bools, Ints
from keyout.calibration.reasons import Reason
from keyout.inputs.boxes import box_table
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import PRESENT, found_box, is_shown
from keyout.inputs.sample import Sample
from keyout.pipeline.predictor import PredictedBatch, Predictor, ScoredBatch
from keyout.tasks.contract import text_column

NO_ANIMAL = Reason.NO_ANIMAL.value
OUT_OF_RANGE = np.log(0.15)
"""A taxon is flagged where it was seen at under this share of the rate that chance would give."""


def answer_table(predictor: Predictor, dataset: Dataset, predicted: PredictedBatch) -> pl.DataFrame:
    """A row for each record of a batch. Where no photo could be read, there is only the problem."""
    batch, records, model = predicted.batch, predicted.records, predictor.model
    listed = [np.flatnonzero(records.of_photo == record) for record in range(len(records.members))]
    nothing = np.array([batch.presence[own].max() < PRESENT for own in listed])
    columns: dict[str, pl.Series] = {}
    for task in predictor.tasks:
        columns |= task.columns(predicted.outputs)
    if predictor.taxon and (dataset.has_observations or model.finder):
        columns["also"] = _other_species(predictor, predicted, columns)
    if predictor.classifications:
        columns["note"] = _notes(predictor, predicted, nothing)

    # A detector answers for what is no animal, unless there is an animal too.
    kinds = (
        next(filter(None, (batch.samples[n].region.detected for n in own)), "") for own in listed
    )
    detected = text_column(
        [kind if empty else "" for kind, empty in zip(kinds, nothing, strict=True)]
    )
    answered = pl.Series(records.members.sum(axis=1) > 0) & detected.is_null()
    table = pl.DataFrame(columns).select(pl.when(answered).then(pl.all()).name.keep())
    if predictor.taxon:
        note = pl.when(detected.is_not_null()).then(pl.lit("by the detector")).otherwise("note")
        table = table.with_columns(answer=pl.lit(detected).fill_null(pl.col("answer")), note=note)
    if model.finder and not dataset.cropped:
        table = table.with_columns(*_sightings(dataset, batch, listed))
    if dataset.has_videos:
        seconds = [_clearest(batch, own).second for own in listed]
        table = table.with_columns(second=pl.Series(seconds, dtype=pl.Float64))
    samples = [batch.samples[own[0]] for own in listed]
    heading = "observation" if dataset.has_observations else "image"
    names = pl.Series(heading, [sample.observation or sample.image for sample in samples])
    return table.insert_column(0, names).with_columns(problem=_problems(dataset, predicted))


def answer_rows(
    predictor: Predictor, dataset: Dataset, predicted: PredictedBatch
) -> list[dict[str, Any]]:
    """Each observation's answer, with its `alternatives`: the deepest rank's likeliest names."""
    batch, records = predicted.batch, predicted.records
    rows = answer_table(predictor, dataset, predicted).to_dicts()
    alternatives: list[list[dict[str, Any]]] = [[] for _ in rows]
    if predictor.taxon:
        allowed = batch.allowed[records.members.argmax(axis=1)]
        allowed &= records.members.any(axis=1, keepdims=True)
        alternatives = predictor.taxon.alternatives(predicted.outputs, allowed)
    return [rows[n] | {"alternatives": alternatives[n]} for n in np.flatnonzero(records.main)]


def one_row_a_box(dataset: Dataset) -> Dataset:
    """Boxes are answered one by one, as two in a photo may hold different animals."""
    return dataset.each_alone() if dataset.cropped else dataset


def carried_columns(dataset: Dataset, keep: Iterable[str]) -> pl.DataFrame:
    """For each row: what tells one box from another, and the input's columns to `keep`."""
    columns = [dataset.column(name, "keep") for name in keep]
    if dataset.cropped:
        columns[:0] = box_table([own.source if is_shown(own) else "" for own in dataset.samples])
        if dataset.has_observations:
            columns.insert(
                0, pl.Series("observation", [own.observation for own in dataset.samples])
            )
    return pl.DataFrame({column.name: column for column in columns})


def _sightings(dataset: Dataset, batch: ScoredBatch, listed: Sequence[Ints]) -> Iterator[pl.Series]:
    """Of each record's regions: the most animals in one frame, and where the clearest one is."""
    counts, clearest = [], []
    for own in listed:
        animals = own[(batch.presence[own] >= PRESENT) & batch.photos.readable[own]]
        frames = Counter((batch.rows[n], batch.samples[n].second) for n in animals)
        counts.append(max(frames.values(), default=0) if batch.photos.readable[own].any() else None)
        clearest.append(_clearest(batch, own))
    yield pl.Series("animals", counts, pl.Int64)
    if dataset.has_observations:
        yield text_column([own.image if found_box(own) else "" for own in clearest]).alias(
            "best_photo"
        )
    yield from box_table([own.source if found_box(own) else "" for own in clearest])


def _clearest(batch: ScoredBatch, regions: Ints) -> Sample:
    """An animal comes before a person, and that before an empty frame. Movement settles ties."""

    def clearness(own: Sample) -> tuple[bool, bool, float, bool]:
        region = own.region
        return bool(found_box(own)), not region.detected, region.presence or 0, own.is_liveliest

    return max((batch.samples[n] for n in regions), key=clearness)


def _other_species(
    predictor: Predictor, predicted: PredictedBatch, columns: dict[str, pl.Series]
) -> pl.Series:
    assert predictor.taxon
    records = predicted.records
    named = (columns["rank"] == predictor.taxon.names[-1]).fill_null(False).to_numpy()
    others: list[list[str]] = [[] for _ in named]
    mains = np.flatnonzero(records.main)
    for record in np.flatnonzero(named & ~records.main).tolist():
        others[mains[records.observation[record]]].append(columns["answer"][record])
    return text_column(["; ".join(names) for names in others])


def _notes(predictor: Predictor, predicted: PredictedBatch, nothing: Bools) -> pl.Series:
    task, context = predictor.classifications[0], predictor.model.context
    prediction, notes = task.prediction(predicted.outputs), []
    for similarity, fits, empty in zip(prediction.similarity, prediction.fit, nothing, strict=True):
        odd = [own.name for own, fit in zip(context, fits, strict=True) if fit < OUT_OF_RANGE]
        if empty:
            notes.append(NO_ANIMAL)
        elif similarity < task.parameters.floor[0]:
            notes.append(Reason.UNRELATED.value)
        else:
            notes.append(f"out of its usual range: {', '.join(odd)}" if odd else "")
    return text_column(notes)


def _problems(dataset: Dataset, predicted: PredictedBatch) -> pl.Series:
    batch, records = predicted.batch, predicted.records
    found: list[dict[str, None]] = [{} for _ in records.members]
    for row, record, problem in zip(
        batch.rows, records.of_photo, batch.photos.problems, strict=True
    ):
        if problem:
            image = f"{dataset.images[row]}: " if dataset.has_observations else ""
            found[record][image + problem] = None
    return text_column(["; ".join(problems) for problems in found])
