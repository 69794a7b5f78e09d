"""MegaDetector's JSON: for each photo, boxes round the animals, people and vehicles in it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import polars as pl

from keyout.data.boxes import BOX_COLUMNS, box_cells
from keyout.data.dataset import Dataset
from keyout.data.readers.paths import folded, is_there
from keyout.data.readers.roles import Roles
from keyout.data.readers.tables import finder_for, from_sheet
from keyout.data.sheets import Sheet
from keyout.data.sources import Absent, path_of
from keyout.errors import KeyoutError, malformed
from keyout.options import Layout

CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
CONFIDENCE = "detection_confidence"
_USUAL_THRESHOLD = 0.2
"""What MegaDetector's authors advise for version 5, where the file states no threshold."""
_ANSWERS = {"person": "human", "vehicle": "vehicle"}


def is_detections(document: dict[str, Any]) -> bool:
    """Whether a JSON document is a detector's output."""
    return "detection_categories" in document


def read_detections(document: dict[str, Any], path: Path) -> Sheet:
    """A row for each box that is sure enough, and one for each photo that has none."""
    records: list[dict[str, Any]] = []
    with malformed(path, "MegaDetector's JSON"):
        stated = (document.get("info") or {}).get("detector_metadata") or {}
        least = stated.get("typical_detection_threshold", _USUAL_THRESHOLD)
        empty = dict.fromkeys((*BOX_COLUMNS, CONFIDENCE, "detected", "failure"), "")
        for image in document["images"]:
            photo = {"image": image["file"].strip()} | empty
            boxes = [own for own in image.get("detections") or () if own["conf"] >= least]
            for own in boxes:
                kind = _ANSWERS.get(document["detection_categories"][own["category"]], "")
                records.append(
                    photo | box_cells(own["bbox"]) | {CONFIDENCE: own["conf"], "detected": kind}
                )
            if image.get("detections") is None:
                records.append(photo | {"failure": f"the detector failed: {image.get('failure')}"})
            elif not boxes:
                records.append(photo | {"detected": "blank"})
        if not records:
            raise ValueError("it lists no photos")
    return Sheet.of_records(str(path), records)


def photos_of(detections: Sheet, layout: Layout) -> Dataset:
    """The photos that the detector looked at, where no other input lists them."""
    sheet = Sheet.of(
        detections.name, detections.cells.select("image").unique(maintain_order=True), 1
    )
    return from_sheet(sheet, Roles("image"), layout, finder_for(Path(sheet.name), layout))


def merged(files: Sequence[Sheet]) -> Sheet:
    """Several detectors' files as one. The name of a photo beside its file is made whole."""
    parts = []
    for sheet in files:
        paths = (Path(sheet.name).absolute().parent / name for name in sheet.cells["image"])
        names = [
            str(p) if is_there(str(p)) else n
            for p, n in zip(paths, sheet.cells["image"], strict=True)
        ]
        parts.append(sheet.cells.with_columns(image=pl.Series(names)))
    return Sheet.of(files[0].name, pl.concat(parts), first=1)


def with_detections(dataset: Dataset, detections: Sheet) -> Dataset:
    """Each photo once for each of its boxes. The detector's paths start anywhere, so ends match."""
    listed: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for row, name in enumerate(detections.cells["image"]):
        listed[_parts(name)].append(row)
    by_end: dict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for parts in listed:
        for start in range(len(parts)):
            by_end[parts[start:]].append(parts)
    claims: dict[tuple[str, ...], tuple[int, str]] = {}
    matches = []
    for source in dataset.sources:
        path = str(Path(path_of(source) or "").absolute())
        own = _parts(path)
        end = next((own[i:] for i in range(len(own)) if own[i:] in by_end), ())
        alike = by_end[end] if len(end) > 1 else []  # a file's name alone could be any camera's
        match = end if end in listed else alike[0] if len(alike) == 1 else ()
        # Cameras reuse file names, so a listed photo is the one whose path agrees the furthest.
        if match and claims.setdefault(match, (len(end), path))[0] < len(end):
            claims[match] = len(end), path
        elif match and claims[match][0] == len(end) and claims[match][1] != path:
            claims[match] = len(end), ""
        matches.append((match, path))
    found = [listed[m] if m and claims[m][1] == path else [None] for m, path in matches]
    # A plain table's own boxes, such as a review's, have labels of their own and stay as they are.
    given = dataset.cells.get_column(
        BOX_COLUMNS[0], default=pl.repeat("", len(dataset), eager=True)
    )
    boxed = ((given != "") & ~dataset.index["annotation"]).to_numpy()
    found = [[None] if own else rows for rows, own in zip(found, boxed, strict=True)]
    if all(rows == [None] for rows in found) and not boxed.all():
        raise KeyoutError(
            f"{detections.name} has none of these photos: it names files such as "
            f"{detections.cells['image'][0]!r}. Give the folder that the detector was run on."
        )
    boxes = detections.cells.select(
        pl.exclude("image").gather(pl.Series([r for rows in found for r in rows], dtype=pl.UInt32))
    )
    boxes = boxes.with_columns(pl.col("failure").fill_null("not in the detector's file")).fill_null(
        ""
    )
    repeated = np.repeat(np.arange(len(found)), [len(rows) for rows in found])
    dataset, keeps = dataset.take(repeated), pl.lit(pl.Series(boxed[repeated]))
    kept: dict[str, Any] = {name: dataset.cells[name] for name in BOX_COLUMNS if boxed.any()} | {
        "failure": pl.lit("")
    }
    boxes = boxes.with_columns(pl.when(keeps).then(kept[n]).otherwise(n).alias(n) for n in kept)
    sources = [
        Absent(why) if why else own
        for own, why in zip(dataset.sources, boxes["failure"], strict=True)
    ]
    cells = dataset.cells.drop(*BOX_COLUMNS, CONFIDENCE, strict=False)
    cells = pl.DataFrame([*cells, *boxes.select(*BOX_COLUMNS, CONFIDENCE)])
    return replace(
        dataset, sources=sources, cells=cells, index=dataset.index.with_columns(boxes["detected"])
    )


def _parts(path: str) -> tuple[str, ...]:
    return PureWindowsPath(folded(path)).parts
