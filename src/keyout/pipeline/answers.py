"""Predictions as the table that users get."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from keyout.inputs.boxes import box_table
from keyout.inputs.dataset import Dataset
from keyout.pipeline.predictor import PredictedBatch, Predictor
from keyout.tasks.contract import text_column

_OUT_OF_RANGE = np.log(0.15)
"""A taxon is flagged where it was seen at under this share of the rate that chance would give."""


def answer_table(predictor: Predictor, dataset: Dataset, predicted: PredictedBatch) -> pl.DataFrame:
    """A row for each record of a batch. Where no photo could be read, there is only the problem."""
    records, firsts = predicted.records, predicted.batch.firsts[predicted.records.observation]
    columns: dict[str, pl.Series] = {}
    for task in predictor.tasks:
        columns |= task.columns(predicted.outputs)
    if dataset.has_observations and predictor.taxon:
        columns["also"] = _other_species(predictor, predicted, columns)
    if predictor.classifications:
        columns["note"] = _notes(predictor, predicted)

    samples = [dataset.samples[row] for row in firsts]
    detected = pl.Series([sample.region.detected for sample in samples])
    answered = pl.Series(records.members.sum(axis=1) > 0) & (detected == "")
    table = pl.DataFrame(columns).select(pl.when(answered).then(pl.all()).name.keep())
    if predictor.taxon and dataset.cropped:  # the detector has answered for what is no animal
        found = pl.lit(detected).replace("", None)
        note = pl.when(found.is_not_null()).then(pl.lit("by the detector")).otherwise("note")
        table = table.with_columns(found.fill_null(pl.col("answer")).alias("answer"), note=note)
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
        columns[:0] = box_table(dataset.sources)
        if dataset.has_observations:
            columns.insert(
                0, pl.Series("observation", [own.observation for own in dataset.samples])
            )
    return pl.DataFrame({column.name: column for column in columns})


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


def _notes(predictor: Predictor, predicted: PredictedBatch) -> pl.Series:
    task, context = predictor.classifications[0], predictor.model.context
    prediction, notes = task.prediction(predicted.outputs), []
    for similarity, fits in zip(prediction.similarity, prediction.fit, strict=True):
        odd = [own.name for own, fit in zip(context, fits, strict=True) if fit < _OUT_OF_RANGE]
        if similarity < task.parameters.floor[0]:
            notes.append("unlike any training photo")
        else:
            notes.append(f"out of its usual range: {', '.join(odd)}" if odd else "")
    return text_column(notes)


def _problems(dataset: Dataset, predicted: PredictedBatch) -> pl.Series:
    batch, records = predicted.batch, predicted.records
    found: list[list[str]] = [[] for _ in records.members]
    for row, record, problem in zip(
        batch.rows, records.of_photo, batch.photos.problems, strict=True
    ):
        if problem:
            image = f"{dataset.images[row]}: " if dataset.has_observations else ""
            found[record].append(image + problem)
    return text_column(["; ".join(problems) for problems in found])
