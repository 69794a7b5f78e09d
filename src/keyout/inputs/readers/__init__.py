"""Read any input into a `Dataset`.

A reader is a function from one input and its options to a `Dataset`; `_read_one` picks it. What
can be asked of every input, such as boxes, filters and events, is done here afterwards.
"""

import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from keyout.errors import KeyoutError
from keyout.files import CAMTRAP_DP, DARWIN_CORE, FETCHED
from keyout.inputs.boxes import cropped, one_row_a_photo
from keyout.inputs.dataset import Dataset, join
from keyout.inputs.events import with_events
from keyout.inputs.filters import filtered
from keyout.inputs.readers import camtrap, darwin_core, detections, megadetector, voc
from keyout.inputs.readers.coco import read_coco
from keyout.inputs.readers.folders import read_bucket, read_folder, read_zip
from keyout.inputs.readers.loose import read_loose
from keyout.inputs.readers.packages import Package
from keyout.inputs.readers.paths import is_clutter, is_link
from keyout.inputs.readers.tables import read_frame, read_table
from keyout.inputs.tables import sheet_files
from keyout.inputs.tables.sheets import Sheet
from keyout.media import photos
from keyout.options import InputOptions

Inputs = Any
"""A folder, table, archive, photo, wildcard, data frame, PIL image or array, or a list of them."""

_NOT_PHOTOS = sheet_files.SUFFIXES | {".json", ".zip"}


def read(
    inputs: Inputs, input_options: InputOptions, *, present: bool = True, labelled: bool = False
) -> Dataset:
    """Read the inputs, in order, into one dataset.

    Args:
        inputs: What to read.
        input_options: How it is laid out.
        present: Whether some of the photos must be there.
        labelled: Whether the labels matter, so that it is an error if they can be read in two ways.
    """
    parts: list[Dataset | Sheet] = []
    for loose, items in groupby(flatten(inputs), key=is_photo):
        if loose:
            first = sum(len(part) for part in parts if isinstance(part, Dataset))
            parts.append(read_loose(list(items), first, labelled))
        else:
            parts.extend(_read_one(item, input_options, labelled) for item in items)
    if isinstance(input_options.crop, Path):
        parts.append(
            megadetector.read_detections(
                sheet_files.read_json(input_options.crop), input_options.crop
            )
        )
    datasets = [part for part in parts if isinstance(part, Dataset)]
    found = [part for part in parts if isinstance(part, Sheet)]
    datasets = datasets or detections.photos_of(found, input_options)
    if not datasets:
        raise KeyoutError("There is no input. Give a folder, a table or photos.")
    for part in datasets:
        if part.missing and present:
            raise KeyoutError(part.missing)
    dataset = replace(join(datasets), dates=input_options.dates)
    if input_options.where:
        dataset = filtered(dataset, input_options.where)
    crop = bool(found) if input_options.crop is None else bool(input_options.crop)
    if found or not crop:
        dataset = one_row_a_photo(dataset)
    if input_options.events:
        dataset = with_events(dataset, input_options.events)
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


def _read_one(item: Any, input_options: InputOptions, labelled: bool) -> Dataset | Sheet:
    """A dataset, or a detector's boxes for the photos of the other inputs."""
    if isinstance(item, Dataset):
        return item
    if not isinstance(item, str):
        return read_frame(item, input_options)
    if is_link(item):
        raise KeyoutError(f"{item} is a link. Download it first; keyout fetch does so for a table.")
    if "://" in item:
        return read_bucket(item, input_options, labelled)
    path = Path(item)
    if not path.exists():
        raise KeyoutError(f"{item} does not exist. Check the path.")
    if path.name in (DARWIN_CORE, CAMTRAP_DP, voc.FOLDER):
        path = path.parent
    if path.is_dir() or path.suffix.lower() == ".zip":
        return _read_package(Package.open(path), input_options, labelled)
    if path.suffix.lower() in sheet_files.SUFFIXES:
        return read_table(path, input_options)
    if path.suffix.lower() != ".json":
        raise KeyoutError(f"Can't read {item}. Give a folder, a table, an archive or photos.")
    document = sheet_files.read_json(path)
    if megadetector.is_detections(document):
        return megadetector.read_detections(document, path)
    return read_coco(document, path, input_options)


def _read_package(package: Package, input_options: InputOptions, labelled: bool) -> Dataset:
    if package.has(DARWIN_CORE):
        return darwin_core.read_archive(package, input_options)
    if camtrap.is_camtrap(package):
        return camtrap.read_camtrap(package, input_options)
    if voc.annotation_files(package):
        return voc.read_voc(package, input_options)
    if package.is_zip:
        return read_zip(package, input_options, labelled)
    return (
        read_table(package.path / FETCHED, input_options)
        if package.has(FETCHED)
        else read_folder(package.path, input_options, labelled)
    )
