"""Photos given one by one, with no labels: files, their bytes, PIL images and arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from keyout.data.dataset import Dataset, make_index
from keyout.data.readers.paths import printable
from keyout.data.sources import File
from keyout.errors import KeyoutError


def read_loose(items: Sequence[Any], first: int) -> Dataset:
    """Files keep their names. The rest are named by their position, counting from `first`."""
    names = [
        printable(item) if isinstance(item, str) else str(position)
        for position, item in enumerate(items, start=first)
    ]
    return Dataset([as_source(item) for item in items], make_index(names, "the photos"))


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
