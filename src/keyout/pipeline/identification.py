"""Identify a whole dataset, a page of answers at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, Self

import numpy as np
import polars as pl

from keyout.arrays import Bools, Ints, concatenate, rows_of
from keyout.calibration.drift import batch_warnings
from keyout.calibration.pooling import batch_rows
from keyout.counting.survey import Guesses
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
        guesses: The model's for each record, which a person's label does not change.
        trained_on: [photos], which rows of the `dataset` the model has learnt from.
        sampled: [records], which were labelled in a spot check; None if no labels were given.
        overruled: The model's own `answer` and `note` for each record, if labels were given.
        sightings: For each row of the `dataset`, if they were looked up: its `row`, `deployment`,
            and the `iso`, `time`, `instant` and `day` of its capture.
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
    guesses: Guesses
    trained_on: Bools
    sampled: Bools | None = None
    overruled: pl.DataFrame | None = None
    sightings: pl.DataFrame | None = None

    @property
    def table(self) -> pl.DataFrame:
        """Every record, in memory."""
        return pl.concat(self.records).collect()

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
        heart = pl.col("^(answer|rank|confidence|problem|decided_by)$")
        return pl.concat(self.records).select(heart).collect()[self.record_of].iter_rows(named=True)

    def regrouped(self, records: Ints, record_of: Ints, rows: Ints | None = None) -> Self:
        """With these of its `records`, and these `rows` of its dataset listed under them."""
        dataset = self.dataset if rows is None else self.dataset.take(rows)
        own = replace(
            self,
            dataset=dataset,
            record_of=record_of,
            trained_on=self.trained_on if rows is None else self.trained_on[rows],
            guesses=rows_of(self.guesses, records),
            overruled=None if self.overruled is None else self.overruled[records],
        )
        return own.with_table(self.table[records], np.concatenate(self.main)[records])

    def with_table(self, table: pl.DataFrame, main: Bools | None = None) -> Self:
        """With other answers for the same records."""
        main = np.concatenate(self.main) if main is None else main
        return replace(self, records=[table.lazy()], main=[main])

    def with_columns(self, columns: pl.DataFrame) -> Self:
        """With more facts of each record, ahead of `problem`. The user's own of a name stay."""
        names = self.records[0].collect_schema().names()
        columns = columns.drop(names, strict=False)
        if not columns.width:
            return self
        place = names.index("problem")
        order = [*names[:place], *columns.columns, *names[place:]]
        starts = np.cumsum([0, *map(len, self.main)]).tolist()
        records = [
            piece.with_columns(*columns[start:end]).select(order)
            for piece, (start, end) in zip(self.records, pairwise(starts), strict=True)
        ]
        return replace(self, records=records)

    def warned(self, *warnings: str) -> Self:
        """With more warnings, which are said now."""
        for warning in warnings:
            say(warning)
        return replace(self, warnings=[*self.warnings, *warnings])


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
        concatenate([page.guesses for page in pages]),
        photos.trained_on,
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
    guesses = Guesses.none(len(table))
    if taxon := predictor.taxon:
        guesses = Guesses.of(taxon.prediction(predicted.outputs), taxon.parameters)
    return Page(table.lazy(), facts, guesses)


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
