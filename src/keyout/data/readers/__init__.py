"""Read any input into a `Dataset`.

A reader is a function from one input and a `Layout` to a `Dataset`; `_read_one` picks it.
"""

import glob
import os
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from keyout.data import photos, sheets
from keyout.data.dataset import Dataset, stack
from keyout.data.names import LINNAEAN_RANKS
from keyout.data.readers.folders import is_clutter, read_folder
from keyout.data.readers.loose import read_loose
from keyout.data.readers.tables import read_frame, read_table
from keyout.errors import KeyoutError, listing
from keyout.options import Layout

Inputs = Any
"""A folder, table, photo, wildcard, data frame, PIL image or array, or a list of any of them."""


def read(inputs: Inputs, layout: Layout) -> Dataset:
    """Read the inputs, in order, into one dataset."""
    parts: list[Dataset] = []
    for loose, items in groupby(flatten(inputs), key=_is_photo):
        if loose:
            parts.append(read_loose(list(items), first=sum(map(len, parts))))
        else:
            parts.extend(_read_one(item, layout) for item in items)
    if not parts:
        raise KeyoutError("There is no input. Give a folder, a table or photos.")
    return parts[0] if len(parts) == 1 else _join(parts)


def flatten(inputs: Inputs) -> list[Any]:
    """Single inputs, with wildcards expanded: the shells of Windows leave that to the program."""
    if isinstance(inputs, str | os.PathLike):
        name = os.fspath(inputs)
        if Path(name).exists() or not glob.has_magic(name):
            return [name]
        matches = sorted(glob.glob(name, recursive=True))  # noqa: PTH207 - the pattern may be absolute
        return [match for match in matches if not is_clutter(Path(match).name)] or [name]
    if isinstance(inputs, pl.LazyFrame):
        return [inputs.collect()]
    one_photo = isinstance(inputs, Image.Image | bytes) or (
        isinstance(inputs, np.ndarray) and inputs.ndim in (2, 3) and inputs.dtype != object
    )
    if one_photo or isinstance(inputs, Dataset) or hasattr(inputs, "columns"):
        return [inputs]
    if not isinstance(inputs, Iterable):
        raise KeyoutError(f"Can't read a {type(inputs).__name__}. Give paths, frames or images.")
    return [item for part in inputs for item in flatten(part)]


def _is_photo(item: Any) -> bool:
    if not isinstance(item, str):
        return isinstance(item, Image.Image | bytes | np.ndarray)
    path = Path(item)
    named_as_one = path.suffix.lower() in photos.SUFFIXES and not glob.has_magic(item)
    return not path.is_dir() and (
        named_as_one or (path.exists() and path.suffix.lower() not in _TABLE_LIKE)
    )


_TABLE_LIKE = sheets.SUFFIXES | {".xlsx", ".xls", ".ods", ".parquet", ".json", ".zip"}


def _read_one(item: Any, layout: Layout) -> Dataset:
    if isinstance(item, Dataset):
        return item
    if not isinstance(item, str):
        return read_frame(item, layout)
    path = Path(item)
    if not path.exists():
        raise KeyoutError(f"{item} does not exist. Check the path.")
    if path.is_dir():
        return read_folder(path, layout)
    if path.suffix.lower() not in sheets.SUFFIXES:
        raise KeyoutError(f"Can't read {item}. Give a folder, or save the table as CSV or TSV.")
    return read_table(path, layout)


def _join(parts: Sequence[Dataset]) -> Dataset:
    heights = [len(part) for part in parts]
    named = any("species" in part.ranks for part in parts)
    flat = {"label": "species"} if named else {}  # two names for the same deepest rank
    labels = stack([part.labels.rename(flat, strict=False) for part in parts], heights)
    if all(rank in LINNAEAN_RANKS for rank in labels.columns):
        labels = labels.select(sorted(labels.columns, key=LINNAEAN_RANKS.index))
    return Dataset(
        sources=[source for part in parts for source in part.sources],
        index=pl.concat(part.index.with_columns(part=pl.lit(n)) for n, part in enumerate(parts)),
        labels=labels,
        cells=stack([part.cells for part in parts], heights),
        spare=tuple(dict.fromkeys(column for part in parts for column in part.spare)),
        occasion=listing(dict.fromkeys(part.occasion for part in parts if part.occasion)),
        notes=tuple(note for part in parts for note in part.notes),
    )
