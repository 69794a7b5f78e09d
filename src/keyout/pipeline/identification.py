"""Identify a whole dataset, a page of answers at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Bools, Ints, concatenate, rows_of
from keyout.calibration.drift import batch_warnings
from keyout.calibration.pooling import batch_rows
from keyout.encoders.cache import cache_key
from keyout.files import StrPath
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import PRESENT
from keyout.inputs.sample import Region
from keyout.model.bundle import ModelBundle
from keyout.model.file import model_hash
from keyout.pipeline.answers import answer_table, carried_columns, one_row_a_box
from keyout.pipeline.predictor import Predictor, ScoredBatch
from keyout.pipeline.resume_log import Page, PhotoFacts, ResumeLog
from keyout.progress import say

_PAGE = 8
"""Batches to a page of answers: about a thousand photos."""


@dataclass(frozen=True)
class Identifications:
    """The answers for a dataset, and what the user should know of them.

    An observation is one record, and each other species that it clearly holds is one more.

    Attributes:
        dataset: The input, with a row for each region that was looked at.
        photos: How many photos that is.
        records: Their answers in order, in pieces of which few need be in memory at once.
        record_of: [photos], the number of the record that each row of the `dataset` is under.
        main: For each piece, which of its records answer for their observation as a whole.
        log: Where the pieces lie, if not in memory.
    """

    model: ModelBundle
    dataset: Dataset
    photos: int
    records: list[pl.LazyFrame]
    record_of: Ints
    main: list[Bools]
    unreadable: int
    warnings: list[str]
    log: ResumeLog | None

    @property
    def pieces(self) -> list[pl.LazyFrame]:
        """The answers with one row for each observation."""
        return [
            piece if main.all() else piece.select(pl.all().gather(np.flatnonzero(main)))
            for piece, main in zip(self.records, self.main, strict=True)
        ]

    @property
    def answers(self) -> pl.DataFrame:
        """All of those, in memory."""
        return pl.concat(self.pieces).collect()

    def by_photo(self) -> Iterator[dict[str, Any]]:
        """For each row of the dataset, the heart of the answer that it is listed under."""
        brief = pl.concat(self.records).select("answer", "rank", "confidence", "problem").collect()
        return brief[self.record_of].iter_rows(named=True)


def identify_dataset(
    predictor: Predictor,
    dataset: Dataset,
    keep: Iterable[str] = (),
    beside: StrPath | None = None,
) -> Identifications:
    """Answer for every observation, keeping a log `beside` an output so that a rerun goes on."""
    dataset, carried = one_row_a_box(dataset), carried_columns(dataset, keep)
    page_rows = list(_page_rows(dataset))
    log = None
    if beside and len(page_rows) > 1:
        log = ResumeLog(beside, _run_key(predictor), dataset)
    pages = list(_pages(predictor, dataset, page_rows, log))

    photos = concatenate([page.photos for page in pages])
    photos = rows_of(photos, np.argsort(photos.row, kind="stable"))
    pairs = np.column_stack([dataset.observations[photos.row], photos.record])
    _, firsts, record_of = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    bounds = np.cumsum([page.answers.select(pl.len()).collect().item() for page in pages])[:-1]
    pieces = np.split(firsts, bounds)
    records = [page.answers for page in pages]
    if carried.width:
        records = [
            _with_columns(own, carried[photos.row[rows]])
            for own, rows in zip(records, pieces, strict=True)
        ]
    warnings = [
        *dataset.omissions,
        *predictor.caveats(dataset),
        *_warnings(predictor, photos, firsts),
    ]
    for warning in warnings:
        say(warning)
    main = [photos.record[rows] == 0 for rows in pieces]
    unreadable = len(np.unique(photos.row[photos.unreadable]))
    return Identifications(
        predictor.model,
        _located(dataset, photos),
        len(dataset),
        records,
        record_of,
        main,
        unreadable,
        warnings,
        log,
    )


def _page_rows(dataset: Dataset) -> Iterator[Ints]:
    batches = batch_rows(dataset.observations)
    while page := list(islice(batches, _PAGE)):
        yield np.concatenate(page)


def _run_key(predictor: Predictor) -> str:
    listed = predictor.options.checklist
    checklist = listed.read_bytes() if listed and listed.is_file() else b""
    options = predictor.options, predictor.device.device
    return cache_key(model_hash(predictor.model), options, checklist)


def _pages(
    predictor: Predictor,
    dataset: Dataset,
    page_rows: list[Ints],
    log: ResumeLog | None,
) -> Iterator[Page]:
    """Each page in turn, from the log if an earlier run got that far."""
    names = [log.name(rows) if log else "" for rows in page_rows]
    logged = [log.get(name) if log else None for name in names]
    if done := sum(len(np.unique(page.photos.row)) for page in logged if page):
        say(f"Carrying on: {done:,} photos are answered already.")
    skipped = {n for n in range(len(logged) * _PAGE) if logged[n // _PAGE]}
    batches = predictor.score(dataset, skipped=skipped)
    for name, page in zip(names, logged, strict=True):
        if page is None:
            page = Page.joined([_answer(predictor, dataset, own) for own in islice(batches, _PAGE)])
            page = log.put(name, page) if log else page
        yield page
    next(batches, None)  # lets the progress bar and the cache close


def _answer(predictor: Predictor, dataset: Dataset, batch: ScoredBatch) -> Page:
    predicted = predictor.predict(batch)
    records, table = predicted.records, answer_table(predictor, dataset, predicted)
    signs = np.full((2, len(table)), np.nan, np.float32)
    for task in predictor.classifications[:1]:
        prediction = task.prediction(predicted.outputs)
        answered = (records.members * batch.presence).max(axis=1) >= PRESENT
        signs[:, answered] = prediction.similarity[answered], prediction.known[answered]
    similarity, known_odds = signs[:, records.of_photo]
    regions = [sample.region for sample in batch.samples]
    facts = PhotoFacts(
        row=batch.rows,
        record=records.of_photo - np.flatnonzero(records.main)[batch.owners],
        unreadable=~batch.photos.readable,
        trained_on=predictor.model.was_trained_on(batch.photos.digests),
        similarity=similarity,
        known_odds=known_odds,
        box=np.array([own.box or [np.nan] * 4 for own in regions], float),
        presence=np.array([own.presence for own in regions], float),
        second=np.array([sample.second for sample in batch.samples], float),
        detected=np.array([own.detected for own in regions]),
    )
    return Page(table.lazy(), facts)


def _located(dataset: Dataset, photos: PhotoFacts) -> Dataset:
    """The dataset with the frames and regions that the run looked at."""
    located = dataset.take(photos.row)
    samples = list(located.samples)
    for n in np.flatnonzero(~np.isnan(photos.presence)).tolist():
        region = Region(
            tuple(photos.box[n].tolist()), str(photos.detected[n]), float(photos.presence[n])
        )
        samples[n] = replace(samples[n], region=region)
    for n in np.flatnonzero(~np.isnan(photos.second)).tolist():
        samples[n] = replace(samples[n], second=float(photos.second[n]))
    return located.with_samples(samples)


def _warnings(predictor: Predictor, photos: PhotoFacts, firsts: Ints) -> list[str]:
    warnings = []
    new = rows_of(photos, firsts[~np.isnan(photos.similarity[firsts]) & ~photos.trained_on[firsts]])
    for task in predictor.classifications[:1]:
        warnings += batch_warnings(task.out_of_fold, task.promise, new.similarity, new.known_odds)
    if trained_on := len(np.unique(photos.row[photos.trained_on])):
        warnings.append(
            f"The model was trained on {trained_on:,} of these {photos.row[-1] + 1:,} photos. It "
            "has seen their labels, so its answers for them don't show how well it does."
        )
    if unreadable := len(np.unique(photos.row[photos.unreadable])):
        warnings.append(f"{unreadable:,} photos could not be read: see the problem column.")
    return warnings


def _with_columns(answers: pl.LazyFrame, carried: pl.DataFrame) -> pl.LazyFrame:
    """The input's own columns go after the first. One named like an answer's says whose it is."""
    first, *rest = names = answers.collect_schema().names()
    own = [
        column.alias(f"input_{column.name}" if column.name in names else column.name)
        for column in carried
    ]
    return answers.select(first, *own, *rest)
