"""What is known beside the photo: categories, numbers, seasons and places."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from keyout.arrays import Floats, Ints
from keyout.errors import KeyoutError
from keyout.inputs.captures import DATES, place_axis, stated_places, stated_times
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.privacy import refuse_secret
from keyout.inputs.tables.sheets import heading
from keyout.inputs.tables.values import look_like_dates, look_like_numbers, read_dates, read_numbers
from keyout.inputs.taxa.names import key
from keyout.media.photos import Capture

_DEGREE_DECIMALS = 1
"""Places are rounded to about 10 km on reading, so no model can hold where a rare species lives."""


@dataclass(frozen=True)
class ContextColumn:
    """One kind of context. Its values are two numbers, NaN where missing.

    A category gives its place in `levels`, a number itself, a season the share of the year gone by,
    and a place its latitude and longitude. Only a place uses the second number.
    """

    name: str
    kind: Literal["category", "number", "season", "place"]
    levels: tuple[str, ...] = ()

    def describe(self) -> str:
        """How the column was understood."""
        levels = f" with {len(self.levels):,} values" if self.levels else ""
        return f"Context {self.name!r}: a {self.kind}{levels}."


def context_columns(dataset: Dataset, names: Sequence[str]) -> tuple[ContextColumn, ...]:
    """Work out what each named column holds. `date` and `place` need none: EXIF has them."""
    columns: dict[ContextColumn, None] = {}
    for name in names:
        absent = dataset.sheet.find([name]) is None
        if place_axis(name) is not None or (
            absent and name in ("place", "location", "coordinates")
        ):
            column = ContextColumn("place", "place")
        elif absent and name == "date":
            column = ContextColumn("date", "season")
        else:
            column = _column(dataset, dataset.sheet.column(name, "context"))
        columns[column] = None
    return tuple(columns)


def read_context(dataset: Dataset, columns: Sequence[ContextColumn]) -> Floats:
    """[n, columns, 2]: the values in the table. A column that it lacks is missing throughout."""
    values = np.full((len(dataset), len(columns), 2), np.nan, np.float32)
    for index, column in enumerate(columns):
        if column.kind == "place":
            values[:, index] = _places(dataset)
            continue
        if column.kind == "season" and column.name == "date":
            values[:, index, 0] = list(map(_season, stated_times(dataset, strict=True)))
            continue
        name = dataset.sheet.find([column.name])
        if name is None:
            continue
        texts, where = dataset.texts(name)
        if column.kind == "category":
            code = {level: number for number, level in enumerate(column.levels)}
            values[:, index, 0] = [code.get(key(text), np.nan) for text in texts]
        elif column.kind == "number":
            values[:, index, 0] = read_numbers(texts, where)
        else:
            values[:, index, 0] = [_season(day) for day in read_dates(texts, where, dataset.dates)]
    return values


def needs_exif(columns: Sequence[ContextColumn]) -> bool:
    """Whether the photos themselves may hold any of this context."""
    return any(column.kind in ("season", "place") for column in columns)


def complete(
    values: Floats,
    columns: Sequence[ContextColumn],
    captures: Sequence[Capture],
    observations: Ints,
) -> Floats:
    """Fill gaps from EXIF, then give all photos of an observation its first known value."""
    values = values.copy()
    for index, column in enumerate(columns):
        own = values[:, index]
        gaps = np.flatnonzero(np.isnan(own[:, 0])).tolist()
        if column.kind == "season":
            own[gaps, 0] = [_season(captures[row].day) for row in gaps]
        elif column.kind == "place":
            places = [(captures[row].latitude, captures[row].longitude) for row in gaps]
            own[gaps] = _coarse(np.array(places, float).reshape(-1, 2))
        known = np.flatnonzero(~np.isnan(own[:, 0]))
        which, first = np.unique(observations[known], return_index=True)
        shared = np.full((observations.max() + 1, 2), np.nan)
        shared[which] = own[known[first]]
        values[:, index] = shared[observations]
    return values


def _column(dataset: Dataset, name: str) -> ContextColumn:
    refuse_secret(dataset, name)
    texts = dataset.texts(name)[0]
    if heading(name) in map(heading, DATES) or look_like_dates(texts):
        return ContextColumn(name, "season")
    if look_like_numbers(texts):
        return ContextColumn(name, "number")
    return ContextColumn(name, "category", tuple(sorted({key(text) for text in texts} - {""})))


def _places(dataset: Dataset) -> Floats:
    if len({place_axis(name) for name in dataset.cells.columns} - {None}) == 1:
        raise KeyoutError(f"{dataset.sheet.name} needs both a latitude and a longitude column.")
    return _coarse(stated_places(dataset, strict=True))


def _coarse(places: Floats) -> Floats:
    whole = ~np.isnan(places).any(axis=1, keepdims=True)
    return np.where(whole, places.round(_DEGREE_DECIMALS), np.nan)


def _season(day: date | None) -> float:
    return np.nan if day is None else (day.timetuple().tm_yday - 1) / 366
