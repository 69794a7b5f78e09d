"""Keep a long run's answers on disk as they come, so that memory stays flat and a rerun goes on."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keyout.arrays import Bools, Floats, Ints, concatenate
from keyout.counting.survey import Guesses
from keyout.encoders.cache import cache_key, remove
from keyout.files import StrPath, replacing
from keyout.inputs.dataset import Dataset
from keyout.media.sources import stamp


@dataclass(frozen=True)
class PhotoFacts:
    """What a run learnt of each photo beside its answer, with a row for each of its regions.

    Attributes:
        row: In the dataset.
        record: Which of its observation's records it is listed under; 0 for the main one.
        similarity, known_odds: As that record was predicted; NaN if no animal was seen in it.
        box: [photos, 4]. With `presence`, `second` and `detected`, as in its sample, or NaN.
    """

    row: Ints
    record: Ints
    unreadable: Bools
    trained_on: Bools
    similarity: Floats
    known_odds: Floats
    box: Floats
    presence: Floats
    second: Floats
    detected: NDArray[np.str_]


@dataclass(frozen=True)
class Page:
    """The answers for some whole observations, with a row for each record."""

    answers: pl.LazyFrame
    photos: PhotoFacts
    guesses: Guesses

    @classmethod
    def joined(cls, pages: Sequence["Page"]) -> "Page":
        """One page with the observations of all of these."""
        answers = pl.concat(page.answers for page in pages).collect().lazy()
        return cls(
            answers,
            concatenate([page.photos for page in pages]),
            concatenate([page.guesses for page in pages]),
        )


class ResumeLog:
    """Pages of answers, in a hidden folder beside the output.

    A page is named after everything that its answers depend on: the `run` (model and options), its
    rows of the input, and the size and times of its photos. So a page that is there is right, and
    one whose photo has been replaced is done again.
    """

    def __init__(self, output: StrPath, run: str, dataset: Dataset) -> None:
        self._folder = Path(output).with_name(f".{Path(output).name}.partial")
        self._run, self._dataset = run, dataset

    def name(self, rows: Ints) -> str:
        """The name of the page for these rows."""
        part = self._dataset.take(rows)
        stamps = [stamp(source) or np.random.default_rng().bytes(8) for source in part.sources]
        samples = [replace(sample, file="") for sample in part.samples]
        cells = part.cells.write_csv() if part.cells.width else ""
        return cache_key(
            self._run, rows.tobytes(), stamps, samples, cells, part.dates, part.cameras
        )

    def get(self, name: str) -> Page | None:
        """A page, if it is there and whole. Photos that could not be read get another try."""
        answers, photos = self._paths(name)
        try:
            problems = pl.read_parquet(answers, glob=False)["problem"]
            with np.load(photos, allow_pickle=False) as arrays:
                facts = PhotoFacts(**{own.name: arrays[own.name] for own in fields(PhotoFacts)})
                guesses = Guesses(**{own.name: arrays[own.name] for own in fields(Guesses)})
        except (OSError, KeyError, ValueError, BadZipFile, pl.exceptions.PolarsError):
            return None
        if problems.str.contains("(?i)error|denied|timed out|network").any():
            return None
        return Page(pl.scan_parquet(answers, glob=False), facts, guesses)

    def put(self, name: str, page: Page) -> Page:
        """Store a page. It comes back with its answers left on disk."""
        paths = self._paths(name)
        answers, photos = io.BytesIO(), io.BytesIO()
        page.answers.collect().write_parquet(answers)
        np.savez(photos, allow_pickle=False, **vars(page.photos), **vars(page.guesses))
        for path, content in zip(paths, (answers, photos), strict=True):
            with replacing(path) as stream:
                stream.write(content.getvalue())
        return replace(page, answers=pl.scan_parquet(paths[0], glob=False))

    def discard(self) -> None:
        """Delete the pages, once the output is complete."""
        remove(self._folder)

    def _paths(self, name: str) -> tuple[Path, Path]:
        return self._folder / f"{name}.parquet", self._folder / f"{name}.npz"
