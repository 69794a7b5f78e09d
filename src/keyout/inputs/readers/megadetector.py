"""A detector's JSON: for each photo, boxes round the animals, people and vehicles in it.

MegaDetector, SpeciesNet and PytorchWildlife run the same detector, and each has its own layout.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keyout.errors import KeyoutError, listing, malformed
from keyout.inputs.boxes import BOX_COLUMNS, IN_PIXELS, box_cells
from keyout.inputs.tables.sheets import Sheet

CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
CONFIDENCE = "detection_confidence"
_PYTORCH_WILDLIFE_CATEGORIES = {"0": "animal", "1": "person", "2": "vehicle"}
_USUAL_THRESHOLD = 0.2
"""What MegaDetector's authors advise for version 5, where the file states no threshold."""
_ANSWERS = {"person": "human", "human": "human", "vehicle": "vehicle"}
_NOTHING = ("empty", "blank")


@dataclass(frozen=True)
class _Box:
    """`cells` are those of `box_cells`, and `kind` is None where the file lacks the `category`.

    In a video it is of the frame at one `second`.
    """

    category: str
    kind: str | None
    confidence: float
    cells: dict[str, float]
    second: float | None = None


@dataclass(frozen=True)
class _DetectedPhoto:
    file: str
    boxes: list[_Box]
    failure: str = ""


def is_detections(document: Any) -> bool:
    """Whether a JSON document is a detector's output."""
    return _layout_of(document) is not None


def read_detections(document: Any, path: Path) -> Sheet:
    """A row for each box that is sure enough, and one for each photo that has none."""
    if (photos_in := _layout_of(document)) is None:
        raise KeyoutError(
            f"{path} lists no detections. Give the JSON that MegaDetector, SpeciesNet or "
            "PytorchWildlife wrote."
        )
    with malformed(path, "a detector's JSON"):
        photos: dict[str, _DetectedPhoto] = {}
        for photo in photos_in(document):
            if not (photo.failure and photo.file in photos):
                photos[photo.file] = photo  # a run that was resumed lists some photos again
        least = _threshold(document)
        records = [record for photo in photos.values() for record in _records(photo, least)]
        sure = [box for own in photos.values() for box in own.boxes if box.confidence >= least]
    notes = []
    if unlisted := Counter(box.category for box in sure if box.kind is None):
        notes.append(
            f"{path}: {unlisted.total():,} boxes count as no detection, as the file does not "
            f"list their category: {listing(unlisted)}."
        )
    return Sheet.of_records(str(path), records, notes)


def _layout_of(document: Any) -> Callable[[Any], Iterator[_DetectedPhoto]] | None:
    """The reader of this layout, which the keys of the first photo give away."""

    def lists(photos: Any, key: str) -> bool:
        return isinstance(photos, list) and any(
            isinstance(p, dict) and key in p for p in photos[:1]
        )

    if not isinstance(document, dict):
        return _from_command_line if lists(document, "file") else None
    if lists(document.get("images"), "file") and not lists(document["images"], "file_name"):
        return _from_megadetector
    if lists(document.get("predictions"), "filepath"):
        return _from_speciesnet
    return _from_pytorch_wildlife if lists(document.get("annotations"), "img_id") else None


def _from_megadetector(document: Any) -> Iterator[_DetectedPhoto]:
    """The layout that Timelapse reads, which the other two can also write."""
    usual = CATEGORIES if "detection_categories" not in document else _PYTORCH_WILDLIFE_CATEGORIES
    kinds = _kinds(document.get("detection_categories")) or usual
    for image in document["images"]:
        if image.get("failure") or image.get("detections") is None:
            yield _DetectedPhoto(image["file"], [], f"the detector failed: {image.get('failure')}")
        else:
            rate = image.get("frame_rate")
            boxes = [_relative(own, kinds, rate) for own in image["detections"]]
            yield _DetectedPhoto(image["file"], boxes)


def _from_speciesnet(document: Any) -> Iterator[_DetectedPhoto]:
    """Its category 0 is no detection, but the whole photo as its classifier saw it."""
    for image in document["predictions"]:
        if "DETECTOR" in (image.get("failures") or ()) or image.get("detections") is None:
            yield _DetectedPhoto(
                image["filepath"], [], "SpeciesNet's detector failed, or was not run"
            )
        else:
            boxes = [_relative(own, CATEGORIES) for own in image["detections"]]
            yield _DetectedPhoto(image["filepath"], [box for box in boxes if box.category != "0"])


def _from_pytorch_wildlife(document: Any) -> Iterator[_DetectedPhoto]:
    """Its keys begin with `det_` where a classifier was run too."""
    prefix = "det_" if "det_categories" in document else ""
    kinds = _kinds(document.get(f"{prefix}categories")) or _PYTORCH_WILDLIFE_CATEGORIES
    for image in document["annotations"]:
        found = zip(
            image[f"{prefix}category"], image[f"{prefix}confidence"], image["bbox"], strict=True
        )
        boxes = [
            _Box(str(own), kinds.get(str(own)), float(p), _corners(box)) for own, p, box in found
        ]
        yield _DetectedPhoto(image["img_id"], boxes)


def _from_command_line(document: Any) -> Iterator[_DetectedPhoto]:
    """A bare list, as the `megadetector` command of PytorchWildlife's makers writes."""
    for image in document:
        boxes = [
            _Box(own["category"], own["category"], float(own["confidence"]), _corners(own["bbox"]))
            for own in image["detections"]
        ]
        yield _DetectedPhoto(image["file"], boxes)


def _kinds(categories: Any) -> dict[str, str]:
    pairs = enumerate(categories) if isinstance(categories, list) else (categories or {}).items()
    return {str(category): kind for category, kind in pairs}


def _relative(detection: Any, kinds: dict[str, str], frame_rate: float | None = None) -> _Box:
    category = str(detection["category"])
    frame = detection.get("frame_number")
    second = frame / frame_rate if frame_rate and frame is not None else None
    cells = box_cells(detection["bbox"])
    return _Box(category, kinds.get(category), float(detection["conf"]), cells, second)


def _corners(pixels: Sequence[float]) -> dict[str, float]:
    left, top, right, bottom = pixels
    return box_cells((left, top, right - left, bottom - top), None, None)


def _threshold(document: Any) -> float:
    info = document.get("info") if isinstance(document, dict) else None
    stated = ((info or {}).get("detector_metadata") or {}).get("typical_detection_threshold")
    return _USUAL_THRESHOLD if stated is None else float(stated)


def _records(photo: _DetectedPhoto, least: float) -> list[dict[str, Any]]:
    """By the format's own rule, a box of a category that the file doesn't list is no detection."""
    empty = dict.fromkeys((*BOX_COLUMNS, IN_PIXELS, CONFIDENCE, "detected", "second"), "")
    row = {"image": photo.file.strip(), "failure": photo.failure} | empty
    records = []
    for box in photo.boxes:
        kind = (box.kind or "").casefold()
        if box.confidence >= least and kind not in ("", *_NOTHING):
            facts = {CONFIDENCE: box.confidence, "detected": _ANSWERS.get(kind, "")}
            second = {} if box.second is None else {"second": box.second}
            records.append(row | box.cells | facts | second)
    return records or [row | {"detected": "" if photo.failure else "blank"}]
