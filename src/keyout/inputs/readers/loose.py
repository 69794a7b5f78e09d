"""Photos and videos given one by one, with no labels: files, their bytes, PIL images and arrays."""

from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image

from keyout.errors import KeyoutError, listing
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers.paths import printable
from keyout.inputs.readers.unread import RAW_SUFFIXES, count_by_kind
from keyout.inputs.sample import Sample
from keyout.media.photos import SUFFIXES, Photo
from keyout.media.sources import File, UnreadablePhoto


def read_loose(items: Sequence[Any], first: int, labelled: bool) -> Dataset:
    """Files keep their names. The rest are named by their position, counting from `first`."""
    _refuse_other_files(items, labelled)
    names = [
        printable(item) if isinstance(item, str) else str(position)
        for position, item in enumerate(items, start=first)
    ]
    return Dataset(
        [Sample(as_source(own), name, "the photos") for own, name in zip(items, names, strict=True)]
    )


def _refuse_other_files(items: Sequence[Any], labelled: bool) -> None:
    """A wildcard may catch a stray file among photos to identify, which then gets a row."""
    others = [item for item in items if isinstance(item, str) and not _may_be_photo(item)]
    if models := [file for file in others if Path(file).suffix.lower() == ".keyout"]:
        raise KeyoutError(
            f"{models[0]} is a model, not photos. A model keeps no photos, so to add to it, "
            "train again on the old photos and the new ones together."
        )
    if others and (labelled or len(others) == len(items)):
        raise KeyoutError(
            f"Can't read {listing(others, 3)}: {count_by_kind(map(PurePath, others))}. "
            "Give photos or videos, or a folder, table or zip of them."
        )


def _may_be_photo(file: str) -> bool:
    """A file that is named as a photo counts as one, if a damaged one. Others go by content."""
    suffix = Path(file).suffix.lower()
    if suffix in SUFFIXES or suffix in RAW_SUFFIXES:  # what opens in a RAW file is its thumbnail
        return suffix in SUFFIXES
    try:
        return bool(Photo(file).size)
    except UnreadablePhoto:
        return False


def as_source(item: Any) -> File:
    """An array as an image: [height, width] or [height, width, 3 or 4]; floats from 0 to 1."""
    if not isinstance(item, np.ndarray):
        return item
    if item.ndim == 3 and item.shape[2] == 1:
        item = item[:, :, 0]
    if not item.size or (item.ndim == 3 and item.shape[2] not in (3, 4)):
        raise KeyoutError(f"An array of shape {item.shape} is no photo. Give [height, width, 3].")
    if item.dtype != np.uint8:
        white = 65535 if item.dtype == np.uint16 else 255 if item.max() > 1 else 1
        if not 0 <= item.min() <= item.max() <= white:
            raise KeyoutError(f"An array's values must lie between 0 and 1, or 0 and {white}.")
        item = np.round(item * (255 / white)).astype(np.uint8)
    return Image.fromarray(item)
