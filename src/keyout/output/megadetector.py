"""Answers as MegaDetector's JSON, which Timelapse and other viewers read."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from keyout.data.dataset import Dataset
from keyout.data.names import is_outside
from keyout.data.readers.megadetector import CATEGORIES, CONFIDENCE
from keyout.data.sources import Crop
from keyout.files import StrPath, replacing

_KINDS = {"human": "2", "vehicle": "3"}


def write_megadetector(
    answers: Iterable[dict[str, Any]], dataset: Dataset, version: str, path: StrPath
) -> None:
    """`answers` has the one for each row of the dataset. With no box, one spans the whole photo."""
    names: dict[str, str] = {}
    with replacing(path) as stream:
        stream.write(b'{"images": [')
        for number, image in enumerate(_images(answers, dataset, names)):
            stream.write((b",\n" if number else b"\n") + json.dumps(image).encode())
        rest = {
            "detection_categories": CATEGORIES,
            "classification_categories": {code: name for name, code in names.items()},
            "info": {"format_version": "1.4", "classifier": f"Keyout {version}"},
        }
        stream.write(b"\n], " + json.dumps(rest).encode()[1:])


def _images(
    answers: Iterable[dict[str, Any]], dataset: Dataset, names: dict[str, str]
) -> Iterator[dict[str, Any]]:
    sureness = dataset.cells.get_column(CONFIDENCE, default=None)
    rows = enumerate(zip(_files(dataset), answers, strict=True))
    for file, own in groupby(rows, key=lambda row: row[1][0]):
        detections, failures = [], []
        for row, (_, answer) in own:
            said, source = answer["answer"], dataset.sources[row]
            kind = _KINDS.get((said or "").casefold(), "1")
            if said is None:
                failures.append(answer["problem"])
            elif kind != "1" or not is_outside(said):
                sure = answer["confidence"] or 0.0
                found = {
                    "category": kind,
                    "conf": 1.0 if sureness is None else float(sureness[row] or 1),
                    "bbox": source.box if isinstance(source, Crop) else (0, 0, 1, 1),
                }
                if answer["rank"]:
                    found["classifications"] = [[names.setdefault(said, str(len(names))), sure]]
                detections.append(found)
        failed = failures and not detections
        yield {"file": file} | ({"failure": failures[0]} if failed else {"detections": detections})


def _files(dataset: Dataset) -> Iterator[str]:
    """Viewers want paths that start from the folder that holds all the photos."""
    folders = [own for own in dataset.index["input"].unique() if Path(own).is_dir()]
    drives = {Path(own).absolute().drive for own in folders}
    top = Path(os.path.commonpath(map(os.path.abspath, folders))) if len(drives) == 1 else None
    for image, origin in dataset.index.select("image", "input").iter_rows():
        inside = top and origin in folders and Path(image).is_relative_to(origin)
        yield Path(os.path.relpath(image, top)).as_posix() if inside else image
