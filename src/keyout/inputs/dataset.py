"""Photos with what is known about each, in one form whatever they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from keyout.arrays import Ints
from keyout.errors import listing
from keyout.inputs.tables.sheets import Sheet, heading
from keyout.inputs.tables.values import Where
from keyout.inputs.taxa.lineages import Lineage
from keyout.inputs.taxa.names import LINNAEAN_RANKS
from keyout.media.sources import Source


@dataclass(frozen=True)
class Dataset:
    """One row a photo, in input order.

    Attributes:
        sources: Where each photo is.
        index: The text columns `image` (as the input gave it), `observation` and `occasion`
            (empty where there is none), `input` (the table or folder), and the numbers `row` and
            `part`, the input's place among several. Each input numbers its own observations.
            Then the photo's `split`; what a detector `detected`, if that was no animal; whether the
            row is one `annotation` among several of a photo; whether its observation may be
            `mixed`, of several species; and the event that such were `together` in.
        labels: One text column a rank, highest first, as written.
        cells: The input's own columns, as text: traits and context come from here.
        spare: Those of them that have no job yet.
        occasion: What the occasions are, such as "video"; empty if there are none.
        notes: How the input was understood, a sentence each.
        traits: The columns that the format itself says to predict.
        cropped: Whether the sources are boxes.
        missing: The error to give if photos are needed, as none of them is there.
    """

    sources: Sequence[Source]
    index: pl.DataFrame
    labels: pl.DataFrame = field(default_factory=pl.DataFrame)
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    spare: tuple[str, ...] = ()
    occasion: str = ""
    notes: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    cropped: bool = False
    missing: str = ""

    def __len__(self) -> int:
        return len(self.sources)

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
        return bool((self.index["observation"] != "").any())

    @cached_property
    def observations(self) -> Ints:
        """[n]: each row's observation, numbered in order of appearance."""
        name, part = self.index["observation"], self.index["part"].cast(pl.String)
        return number((part + " " + name).zip_with(name != "", name))

    @cached_property
    def sheet(self) -> Sheet:
        """The input's columns, for looking one up by name."""
        name = " and ".join(self.index["input"].unique(maintain_order=True)[:3])
        return Sheet(name, self.cells, self.index["row"])

    def column(self, name: str, option: str) -> pl.Series:
        """The input's column, or else the rank or the split, that came from `--option`."""
        for own in (self.labels, self.index.select("split")) if not self.sheet.has(name) else ():
            if name in own.columns:
                return own[name]
        return self.cells[self.sheet.column(name, option)]

    def where(self, row: int) -> str:
        """How a message points to a row."""
        place = self.index.row(int(row), named=True)
        return f"{place['input']}, row {place['row']}" if place["row"] else place["image"]

    def texts(self, column: str) -> tuple[list[str], Where]:
        """One of the input's columns, and how a message points to a cell of it."""
        return self.cells[column].to_list(), lambda row: f"{self.where(row)}, column {column!r}"

    def unreadable(self, problems: Sequence[str]) -> list[tuple[str, str]]:
        """Each photo that has one of the `problems` [n], with that problem."""
        return [(self.index["image"][row], why) for row, why in enumerate(problems) if why]

    def each_alone(self) -> "Dataset":
        """The same rows, each an observation of its own."""
        return replace(self, index=self.index.with_columns(observation=pl.lit("")))

    def take(self, rows: Ints) -> "Dataset":
        """These rows alone, as they are."""
        labels, cells = (
            table[rows] if table.width else table for table in (self.labels, self.cells)
        )
        sources = [self.sources[row] for row in rows]
        return replace(self, sources=sources, index=self.index[rows], labels=labels, cells=cells)

    def select(self, rows: Ints) -> "Dataset":
        """These rows alone. What only a dropped row said of its observation stays with the rest."""
        if not self.has_observations:
            return self.take(rows)
        given = pl.all().replace("", None)
        shared = given.drop_nulls().first().over(pl.lit(pl.Series(self.observations)))
        own = pl.when(pl.lit(self.index["mixed"])).then(given).otherwise(given.fill_null(shared))
        filled = own.fill_null("")
        labels, cells = (t.select(filled) if t.width else t for t in (self.labels, self.cells))
        return replace(self, labels=labels, cells=cells).take(rows)


def make_index(
    images: Sequence[str] | pl.Series,
    origin: str,
    rows: pl.Series | None = None,
    observations: pl.Series | None = None,
    occasions: pl.Series | None = None,
) -> pl.DataFrame:
    """The `index` of a dataset."""
    return pl.DataFrame({"image": pl.Series(images, dtype=pl.String)}).with_columns(
        observation=pl.lit("") if observations is None else observations,
        occasion=pl.lit("") if occasions is None else occasions,
        input=pl.lit(origin),
        part=pl.lit(0),
        row=pl.lit(0, pl.Int64) if rows is None else rows,
        split=pl.lit(""),
        detected=pl.lit(""),
        annotation=False,
        mixed=False,
        together=pl.lit(""),
    )


def number(values: pl.Series) -> Ints:
    """Number equal texts alike, in order of appearance. Each empty one stands alone."""
    value, position = pl.col("value"), pl.col("index")
    first = pl.when(value == "").then(position).otherwise(position.min().over(value))
    firsts = pl.DataFrame({"value": values}).with_row_index().select(first).to_series().to_numpy()
    return np.unique(firsts, return_inverse=True)[1]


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
    firsts = np.cumsum([0, *(part.index["part"].to_numpy().max() + 1 for part in parts)]).tolist()
    indexes = (
        p.index.with_columns(pl.col("part") + n) for p, n in zip(parts, firsts, strict=False)
    )
    return Dataset(
        sources=[source for part in parts for source in part.sources],
        index=pl.concat(indexes),
        labels=labels,
        cells=cells,
        spare=tuple(column for column in cells.columns if heading(column) in spare),
        occasion=listing(dict.fromkeys(part.occasion for part in parts if part.occasion)),
        notes=tuple(note for part in parts for note in part.notes),
        traits=tuple(dict.fromkeys(trait for part in parts for trait in part.traits)),
        cropped=any(part.cropped for part in parts),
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
