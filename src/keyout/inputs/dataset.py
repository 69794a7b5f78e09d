"""Photos with what is known about each, in one form whatever they were read from."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from keyout.arrays import Bools, Floats, Ints
from keyout.errors import listing
from keyout.inputs.cameras import Cameras
from keyout.inputs.presence import presence_in
from keyout.inputs.sample import Sample
from keyout.inputs.tables.sheets import Sheet, heading
from keyout.inputs.tables.values import Where
from keyout.inputs.taxa.lineages import Lineage
from keyout.inputs.taxa.names import LINNAEAN_RANKS
from keyout.media.sources import Source
from keyout.media.videos import is_video


@dataclass(frozen=True)
class Dataset:
    """One row a photo, in input order.

    Attributes:
        samples: Each row's photo, with its region, observation and split.
        labels: One text column a rank, highest first, as written.
        cells: The input's own columns, as text: traits and context come from here.
        spare: Those of them that have no job yet.
        occasion: What the occasions are, such as "video"; empty if there are none.
        notes: How the input was understood, a sentence each.
        omissions: What the input holds that was left out, a sentence each.
        traits: The columns that the format itself says to predict.
        cropped: Whether each row is a box.
        dates: `day-first` or `month-first`, if the user said how the cells' dates are written.
        cameras: What the user said of their deployments and clocks.
        missing: The error to give if photos are needed, as none of them is there.
    """

    samples: Sequence[Sample]
    labels: pl.DataFrame = field(default_factory=pl.DataFrame)
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    spare: tuple[str, ...] = ()
    occasion: str = ""
    notes: tuple[str, ...] = ()
    omissions: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    cropped: bool = False
    dates: str | None = None
    cameras: Cameras = field(default_factory=Cameras)
    missing: str = ""

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def sources(self) -> list[Source]:
        """Each row's pixels."""
        return [sample.source for sample in self.samples]

    @cached_property
    def images(self) -> list[str]:
        """Each row's photo, as the input named it."""
        return [sample.image for sample in self.samples]

    @cached_property
    def presence(self) -> Floats:
        """[n]: the probability that each row's region shows the subject."""
        return presence_in(self.samples)

    @property
    def ranks(self) -> tuple[str, ...]:
        """The names of the ranks, highest first."""
        return tuple(self.labels.columns)

    @property
    def lineages(self) -> list[Lineage]:
        """Each row's labels."""
        return self.labels.rows() if self.ranks else [()] * len(self)

    @cached_property
    def has_observations(self) -> bool:
        """Whether the input says which photos belong together."""
        return any(sample.observation for sample in self.samples)

    @cached_property
    def has_videos(self) -> bool:
        """Whether any row is a video, or a frame of one."""
        return any(own.second is not None or is_video(own.file) for own in self.samples)

    @cached_property
    def observations(self) -> Ints:
        """[n]: each row's observation, numbered in order of appearance."""
        return number(own.observation and (own.part, own.observation) for own in self.samples)

    @cached_property
    def sheet(self) -> Sheet:
        """The input's columns, for looking one up by name."""
        inputs = list(dict.fromkeys(sample.input for sample in self.samples))
        rows = pl.Series([sample.row for sample in self.samples], dtype=pl.Int64)
        return Sheet(" and ".join(inputs[:3]), self.cells, rows)

    def column(self, name: str, option: str) -> pl.Series:
        """The input's column, or else the rank or the split, that came from `--option`."""
        if not self.sheet.has(name):
            if name in self.ranks:
                return self.labels[name]
            if name == "split":
                return pl.Series(name, [sample.split for sample in self.samples], pl.String)
        return self.cells[self.sheet.column(name, option)]

    def where(self, row: int) -> str:
        """How a message points to a row."""
        return self.samples[row].where

    def texts(self, column: str) -> tuple[list[str], Where]:
        """One of the input's columns, and how a message points to a cell of it."""
        return self.cells[column].to_list(), lambda row: f"{self.where(row)}, column {column!r}"

    def unreadable(self, problems: Sequence[str]) -> list[tuple[str, str]]:
        """Each photo that has one of the `problems` [n], with that problem."""
        return [(self.images[row], why) for row, why in enumerate(problems) if why]

    def each_alone(self) -> "Dataset":
        """The same rows, each an observation of its own."""
        return self.with_samples(replace(sample, observation="") for sample in self.samples)

    def with_samples(self, samples: Iterable[Sample]) -> "Dataset":
        """The same rows, with one of these for each."""
        return replace(self, samples=list(samples))

    def in_split(self, *splits: str) -> Bools:
        """[n]: which rows are in any of these."""
        return np.array([sample.split in splits for sample in self.samples], bool)

    def take(self, rows: Ints) -> "Dataset":
        """These rows alone, as they are."""
        labels, cells = (
            table[rows] if table.width else table for table in (self.labels, self.cells)
        )
        samples = [self.samples[row] for row in rows]
        return replace(self, samples=samples, labels=labels, cells=cells)

    def select(self, rows: Ints) -> "Dataset":
        """These rows alone. What only a dropped row said of its observation stays with the rest."""
        if not self.has_observations:
            return self.take(rows)
        given = pl.all().replace("", None)
        shared = given.drop_nulls().first().over(pl.lit(pl.Series(self.observations)))
        mixed = pl.Series([sample.mixed for sample in self.samples])
        own = pl.when(mixed).then(given).otherwise(given.fill_null(shared))
        filled = own.fill_null("")
        labels, cells = (t.select(filled) if t.width else t for t in (self.labels, self.cells))
        return replace(self, labels=labels, cells=cells).take(rows)


def number(keys: Iterable[Hashable]) -> Ints:
    """Number equal keys alike, in order of appearance. Each empty text stands alone."""
    numbers: dict[Hashable, int] = {}
    found = (numbers.setdefault(object() if key == "" else key, len(numbers)) for key in keys)
    return np.fromiter(found, np.int64)


def join(parts: Sequence[Dataset]) -> Dataset:
    """Datasets under each other."""
    if len(parts) == 1:
        return parts[0]
    heights = [len(part) for part in parts]
    named = any("species" in part.ranks for part in parts)
    flat = {"label": "species"} if named else {}  # two names for the same deepest rank
    labels = _stack([part.labels.rename(flat, strict=False) for part in parts], heights)
    order = (*LINNAEAN_RANKS, "label")
    if all(rank in order for rank in labels.columns):
        labels = labels.select(sorted(labels.columns, key=order.index))
    cells = _stack([part.cells for part in parts], heights)
    spare = {heading(column) for part in parts for column in part.spare}
    samples: list[Sample] = []
    for part in parts:
        first = max((sample.part + 1 for sample in samples), default=0)
        samples += (replace(sample, part=first + sample.part) for sample in part.samples)
    return Dataset(
        samples=samples,
        labels=labels,
        cells=cells,
        spare=tuple(column for column in cells.columns if heading(column) in spare),
        occasion=listing(dict.fromkeys(part.occasion for part in parts if part.occasion)),
        notes=tuple(note for part in parts for note in part.notes),
        omissions=tuple(line for part in parts for line in part.omissions),
        traits=tuple(dict.fromkeys(trait for part in parts for trait in part.traits)),
        cropped=any(part.cropped for part in parts),
        dates=parts[0].dates,
    )


def _stack(frames: Sequence[pl.DataFrame], heights: Sequence[int]) -> pl.DataFrame:
    """Put tables under each other, matching columns by name and leaving missing ones empty."""
    spelling: dict[str, str] = {}
    for frame in frames:
        for name in frame.columns:
            spelling.setdefault(heading(name), name)
    if not spelling:
        return pl.DataFrame()
    filled = []
    for frame, height in zip(frames, heights, strict=True):
        own = {heading(column.name): column for column in frame}
        empty = pl.repeat("", height, eager=True)
        filled.append(pl.DataFrame({name: own.get(h, empty) for h, name in spelling.items()}))
    return pl.concat(filled)
