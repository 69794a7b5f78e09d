"""The trained identifier, as Python users hold it."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Ints
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.drift import batch_warnings
from keyout.calibration.mixed import split_mixed
from keyout.calibration.pooling import batch_rows
from keyout.encoders.cache import cache_key
from keyout.encoders.embed import PhotoEmbedding
from keyout.files import StrPath, Writer, is_model
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers import Inputs, read
from keyout.inputs.readers.unread import passed_over
from keyout.model.advice import shortfalls
from keyout.model.file import ModelBundle, write_parts
from keyout.options import DeviceOptions, InputOptions, OutputOptions, PredictOptions, take_all
from keyout.pipeline.answers import SIGNS, answer_table, carried_columns, one_row_a_box
from keyout.pipeline.predictor import Decided, Engine, Scores
from keyout.pipeline.resume_log import ResumeLog
from keyout.progress import say

_PAGE = 8
"""Batches to a page of answers: about a thousand photos."""


@dataclass(frozen=True)
class Identified:
    """The answers, the number of photos that could not be read, and what the user should know.

    Attributes:
        pieces: The answers in order: a row for each observation of the `dataset`.
        journal: Where they lie, if not in memory.
    """

    pieces: list[pl.LazyFrame]
    dataset: Dataset
    unreadable: int
    warnings: list[str]
    journal: ResumeLog | None

    @property
    def answers(self) -> pl.DataFrame:
        """All of them, in memory."""
        return pl.concat(self.pieces).collect()


class Model:
    """A trained identifier. Get one from `keyout.train` or `keyout.load`."""

    def __init__(self, parts: ModelBundle, device_options: DeviceOptions | None = None) -> None:
        self.parts = parts
        self.engine = Engine(parts, device_options or DeviceOptions())

    def __repr__(self) -> str:
        manifest = self.parts.manifest
        counts = manifest.taxon.taxonomy.counts if manifest.taxon else {}
        return f"<keyout model: taxa {counts}, traits {manifest.traits}>"

    @property
    def estimate(self) -> dict[str, Any]:
        """What training measured by cross-validation: the object that `train --json` prints."""
        return self.parts.manifest.estimate

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the model as one file, which appears only when it is complete.

        Args:
            path: The file. It may replace another model.
            overwrite: Let it replace a file that is no model.
        """
        write_parts(self.parts, Writer("train", overwrite=overwrite).claim(path, is_model))

    def identify(self, inputs: Inputs, **options: Any) -> pl.DataFrame:
        """Answer for photos: one row a photo, or one an observation if the input has those.

        Args:
            inputs: Folders, tables, photos, data frames, PIL images or arrays; one, or a list.
            **options: `keep`, and any field of `options.InputOptions`, `PredictOptions` and `DeviceOptions`.
        """
        (output_options,) = take_all({"keep": options.pop("keep", None)}, OutputOptions)
        input_options, predict_options, device_options = take_all(
            options, InputOptions, PredictOptions, DeviceOptions
        )
        dataset = read(inputs, self.reading(input_options))
        return (
            self.on(device_options)
            .run(dataset, input_options, predict_options, output_options.keep)
            .answers
        )

    def on(self, device_options: DeviceOptions) -> "Model":
        """The same model, to run there."""
        return (
            self
            if device_options == self.engine.device_options
            else Model(self.parts, device_options)
        )

    def reading(self, input_options: InputOptions) -> InputOptions:
        """`input_options`, asking for boxes if the model was trained on them and it does not say."""
        return (
            replace(input_options, crop=True)
            if self.parts.manifest.crops and input_options.crop is None
            else input_options
        )

    def run(
        self,
        dataset: Dataset,
        input_options: InputOptions,
        predict_options: PredictOptions,
        keep: Iterable[str] = (),
        beside: StrPath | None = None,
    ) -> Identified:
        """Identify a dataset that has been read already, keeping a journal `beside` an output."""
        parameters = self.engine.parameters(predict_options)
        warnings = passed_over(dataset) + self.caveats(predict_options, parameters)
        dataset, carried = one_row_a_box(dataset), carried_columns(dataset, keep)
        pages = list(_pages(dataset))
        journal = None
        if beside and len(pages) > 1:
            listed = predict_options.checklist
            checklist = listed.read_bytes() if listed and listed.is_file() else b""
            run = (
                self.parts.key,
                input_options.dates,
                predict_options,
                checklist,
                self.engine.device_options.device,
            )
            journal = ResumeLog(beside, cache_key(*run), dataset)
        paths = [journal.page(rows) if journal else None for rows, _ in pages]
        done = {number for number, path in enumerate(paths) if path and ResumeLog.holds(path)}
        if done:
            say(
                f"Carrying on: {sum(len(pages[n][0]) for n in done):,} photos are answered already."
            )
        skipped = {batch for page in done for batch in range(page * _PAGE, (page + 1) * _PAGE)}
        tables = (
            own[0]
            for own in self.batches(
                dataset, predict_options, input_options.dates, parameters, skipped
            )
        )
        pieces = []
        for number, (path, (_, firsts)) in enumerate(zip(paths, pages, strict=True)):
            if number not in done:
                page = pl.concat(islice(tables, _PAGE))
                if path:
                    ResumeLog.write(path, page)
            piece = pl.scan_parquet(path, glob=False) if path else page.lazy()
            pieces.append(_with_columns(piece, carried[firsts]) if carried.width else piece)
        next(tables, None)  # lets the progress bar and the cache close
        signs = pl.concat(piece.select(SIGNS).collect() for piece in pieces)
        unreadable = int(signs[SIGNS[0]].sum())
        if self.parts.manifest.questions:
            promise, seen = (
                self.engine.promises(predict_options)[0],
                signs.drop(SIGNS[0]).drop_nulls(),
            )
            warnings += batch_warnings(self.parts.out_of_fold[0], promise, *seen.to_numpy().T)
        if unreadable:
            warnings.append(f"{unreadable:,} photos could not be read: see the problem column.")
        for warning in warnings:
            say(warning)
        return Identified([p.drop(SIGNS) for p in pieces], dataset, unreadable, warnings, journal)

    def batches(
        self,
        dataset: Dataset,
        predict_options: PredictOptions,
        dates: str | None,
        parameters: list[DecisionParameters],
        skipped: Container[int] = (),
        embedded: Iterable[PhotoEmbedding] | None = None,
    ) -> Iterator[tuple[pl.DataFrame, Scores, Decided]]:
        """As `Engine.score`, with each batch's answers, which still have the `SIGNS`."""
        engine = self.engine
        for scores in engine.score(
            dataset, predict_options, dates, skipped=skipped, embedded=embedded
        ):
            members, also = split_mixed(engine, scores, parameters)
            decided = engine.decide(scores, members, parameters)
            yield (
                answer_table(self.parts.manifest, dataset, scores, decided, parameters, also),
                scores,
                decided,
            )

    def caveats(
        self, predict_options: PredictOptions, parameters: list[DecisionParameters]
    ) -> list[str]:
        """Where the answers will be fewer, or less promised, than the user may think."""
        manifest, promises = self.parts.manifest, self.engine.promises(predict_options)
        settings = zip(
            manifest.questions, promises, self.parts.out_of_fold, parameters, strict=True
        )
        caveats = list(dict.fromkeys(line for own in settings for line in shortfalls(*own)))
        if predict_options.unseen and manifest.taxon and not manifest.taxon.novelty:
            caveats.append(
                "--unseen has no effect: this model has too few classes to withhold any."
            )
        return caveats


def _pages(dataset: Dataset) -> Iterator[tuple[Ints, Ints]]:
    """The rows of each page, and of those the first of each observation."""
    batches = batch_rows(dataset.observations)
    while page := list(islice(batches, _PAGE)):
        rows = np.concatenate(page)
        yield rows, rows[np.unique(dataset.observations[rows], return_index=True)[1]]


def _with_columns(answers: pl.LazyFrame, carried: pl.DataFrame) -> pl.LazyFrame:
    """The input's own columns go after the first. One named like an answer's says whose it is."""
    first, *rest = names = answers.collect_schema().names()
    own = [
        column.alias(f"input_{column.name}" if column.name in names else column.name)
        for column in carried
    ]
    return answers.select(first, *own, *rest)
