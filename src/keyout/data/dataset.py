"""Photos with what is known about each, in one form whatever they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from keyout.arrays import Ints
from keyout.data.lineages import Lineage
from keyout.data.photos import Source
from keyout.data.sheets import Sheet, heading
from keyout.data.values import Where


@dataclass(frozen=True)
class Dataset:
    """One row a photo, in input order.

    Attributes:
        sources: Where each photo is.
        index: The text columns `image` (as the input gave it), `observation` and `occasion`
            (empty where there is none), `input` (the table or folder), and the numbers `row` and
            `part`, the input's place among several. Each input numbers its own observations.
        labels: One text column a rank, highest first, as written.
        cells: The input's own columns, as text: traits and context come from here.
        spare: Those of them that have no job yet.
        occasion: What the occasions are, such as "video"; empty if there are none.
        notes: How the input was understood, a sentence each.
    """

    sources: Sequence[Source]
    index: pl.DataFrame
    labels: pl.DataFrame = field(default_factory=pl.DataFrame)
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    spare: tuple[str, ...] = ()
    occasion: str = ""
    notes: tuple[str, ...] = ()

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

    def select(self, rows: Ints) -> "Dataset":
        """These rows alone. What only a dropped row said of its observation stays with the rest."""
        observations = pl.lit(pl.Series(self.observations))
        given = pl.all().replace("", None)
        filled = given.fill_null(given.drop_nulls().first().over(observations)).fill_null("")
        labels, cells = (
            t.select(filled)[rows] if t.width else t for t in (self.labels, self.cells)
        )
        return replace(
            self,
            sources=[self.sources[row] for row in rows],
            index=self.index[rows],
            labels=labels,
            cells=cells,
        )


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
    )


def number(values: pl.Series) -> Ints:
    """Number equal texts alike, in order of appearance. Each empty one stands alone."""
    value, position = pl.col("value"), pl.col("index")
    first = pl.when(value == "").then(position).otherwise(position.min().over(value))
    firsts = pl.DataFrame({"value": values}).with_row_index().select(first).to_series().to_numpy()
    return np.unique(firsts, return_inverse=True)[1]


def stack(frames: Sequence[pl.DataFrame], heights: Sequence[int]) -> pl.DataFrame:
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
