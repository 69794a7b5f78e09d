"""Keep a long run's answers on disk as they come, so that memory stays flat and a rerun goes on."""

import io
from pathlib import Path

import numpy as np
import polars as pl

from keyout.arrays import Ints
from keyout.encoders.cache import cache_key, remove
from keyout.files import StrPath, replacing
from keyout.inputs.dataset import Dataset
from keyout.media.sources import stamp


class ResumeLog:
    """Pages of answers, in a hidden folder beside the output.

    A page is named after everything that its answers depend on: the `run` (model and options), its
    rows of the input, and the size and times of its photos. So a page that is there is right, and
    one whose photo has been replaced is done again.
    """

    def __init__(self, output: StrPath, run: str, dataset: Dataset) -> None:
        self._folder = Path(output).with_name(f".{Path(output).name}.partial")
        self._run, self._dataset = run, dataset

    def page(self, rows: Ints) -> Path:
        """Where the answers for these rows are, or will be."""
        part = self._dataset.take(rows)
        stamps = [stamp(source) or np.random.default_rng().bytes(8) for source in part.sources]
        tables = (table.write_csv() for table in (part.index, part.cells) if table.width)
        return self._folder / f"{cache_key(self._run, stamps, *tables)}.parquet"

    @staticmethod
    def holds(page: Path) -> bool:
        """Whether a page is there and whole. Photos that could not be read get another try."""
        try:
            table = pl.read_parquet(page, glob=False)
        except (OSError, pl.exceptions.PolarsError):
            return False
        return not table["problem"].str.contains("(?i)error|denied|timed out|network").any()

    @staticmethod
    def write(page: Path, answers: pl.DataFrame) -> None:
        """Store a page."""
        with replacing(page) as stream:
            answers.write_parquet(buffer := io.BytesIO())
            stream.write(buffer.getvalue())

    def discard(self) -> None:
        """Delete the pages, once the output is complete."""
        remove(self._folder)
