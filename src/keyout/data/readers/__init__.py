"""Read any input into a `Dataset`.

A reader is a function from one input and a `Layout` to a `Dataset`; `_read_one` picks it. What can
be asked of every input, such as boxes, filters and events, is done here afterwards.
"""

import glob
import os
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from keyout.data import photos, sheet_files
from keyout.data.boxes import cropped, one_row_a_photo
from keyout.data.dataset import Dataset, join
from keyout.data.events import with_events
from keyout.data.filters import filtered
from keyout.data.readers import camtrap, darwin_core, detections, megadetector, voc
from keyout.data.readers.coco import read_coco
from keyout.data.readers.folders import read_bucket, read_folder, read_zip
from keyout.data.readers.loose import read_loose
from keyout.data.readers.packages import Package
from keyout.data.readers.paths import is_clutter, is_link
from keyout.data.readers.tables import read_frame, read_table
from keyout.data.sheets import Sheet
from keyout.errors import KeyoutError
from keyout.files import CAMTRAP_DP, DARWIN_CORE, FETCHED
from keyout.options import Layout

Inputs = Any
"""A folder, table, archive, photo, wildcard, data frame, PIL image or array, or a list of them."""

_NOT_PHOTOS = sheet_files.SUFFIXES | {".json", ".zip"}


def read(
    inputs: Inputs, layout: Layout, *, present: bool = True, labelled: bool = False
) -> Dataset:
    """Read the inputs, in order, into one dataset.

    Args:
        inputs: What to read.
        layout: How it is laid out.
        present: Whether some of the photos must be there.
        labelled: Whether the labels matter, so that it is an error if they can be read in two ways.
    """
    parts: list[Dataset | Sheet] = []
    for loose, items in groupby(flatten(inputs), key=is_photo):
        if loose:
            first = sum(len(part) for part in parts if isinstance(part, Dataset))
            parts.append(read_loose(list(items), first, labelled))
        else:
            parts.extend(_read_one(item, layout, labelled) for item in items)
    if isinstance(layout.crop, Path):
        parts.append(megadetector.read_detections(sheet_files.read_json(layout.crop), layout.crop))
    datasets = [part for part in parts if isinstance(part, Dataset)]
    found = [part for part in parts if isinstance(part, Sheet)]
    datasets = datasets or detections.photos_of(found, layout)
    if not datasets:
        raise KeyoutError("There is no input. Give a folder, a table or photos.")
    for part in datasets:
        if part.missing and present:
            raise KeyoutError(part.missing)
    dataset = join(datasets)
    if layout.where:
        dataset = filtered(dataset, layout.where, layout.dates)
    crop = bool(found) if layout.crop is None else bool(layout.crop)
    if found or not crop:
        dataset = one_row_a_photo(dataset)
    if layout.events is not None:
        dataset = with_events(dataset, layout.events, layout.dates)
    if found and crop:
        dataset = detections.with_detections(dataset, found)
    return cropped(dataset) if crop else dataset


def flatten(inputs: Inputs) -> list[Any]:
    """Single inputs, with wildcards expanded: the shells of Windows leave that to the program."""
    if inputs is None:
        return []
    if isinstance(inputs, str | os.PathLike):
        name = os.fspath(inputs)
        if os.path.exists(name) or not glob.has_magic(name):  # noqa: PTH110 - false for any odd name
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


def is_photo(item: Any) -> bool:
    """Whether an input is one photo, as opposed to something that lists many."""
    if not isinstance(item, str):
        return isinstance(item, Image.Image | bytes | np.ndarray)
    path = Path(item)
    named_as_one = path.suffix.lower() in photos.SUFFIXES and not glob.has_magic(item)
    if "://" in item or path.is_dir() or path.name == DARWIN_CORE:
        return False
    return named_as_one or (path.exists() and path.suffix.lower() not in _NOT_PHOTOS)


def _read_one(item: Any, layout: Layout, labelled: bool) -> Dataset | Sheet:
    """A dataset, or a detector's boxes for the photos of the other inputs."""
    if isinstance(item, Dataset):
        return item
    if not isinstance(item, str):
        return read_frame(item, layout)
    if is_link(item):
        raise KeyoutError(f"{item} is a link. Download it first; keyout fetch does so for a table.")
    if "://" in item:
        return read_bucket(item, layout, labelled)
    path = Path(item)
    if not path.exists():
        raise KeyoutError(f"{item} does not exist. Check the path.")
    if path.name in (DARWIN_CORE, CAMTRAP_DP, voc.FOLDER):
        path = path.parent
    if path.is_dir() or path.suffix.lower() == ".zip":
        return _read_package(Package.open(path), layout, labelled)
    if path.suffix.lower() in sheet_files.SUFFIXES:
        return read_table(path, layout)
    if path.suffix.lower() != ".json":
        raise KeyoutError(f"Can't read {item}. Give a folder, a table, an archive or photos.")
    document = sheet_files.read_json(path)
    if megadetector.is_detections(document):
        return megadetector.read_detections(document, path)
    return read_coco(document, path, layout)


def _read_package(package: Package, layout: Layout, labelled: bool) -> Dataset:
    if package.has(DARWIN_CORE):
        return darwin_core.read_archive(package, layout)
    if camtrap.is_camtrap(package):
        return camtrap.read_camtrap(package, layout)
    if voc.annotation_files(package):
        return voc.read_voc(package, layout)
    if package.is_zip:
        return read_zip(package, layout, labelled)
    return (
        read_table(package.path / FETCHED, layout)
        if package.has(FETCHED)
        else read_folder(package.path, layout, labelled)
    )
