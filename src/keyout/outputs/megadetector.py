"""Answers as MegaDetector's JSON, which Timelapse and other viewers read."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from keyout.files import Output
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import is_shown
from keyout.inputs.readers.megadetector import CATEGORIES, CONFIDENCE
from keyout.inputs.sample import WHOLE_FRAME, Region, Sample
from keyout.inputs.taxa.names import is_outside
from keyout.media.decoding import frame_rate
from keyout.media.sources import UnreadablePhoto, stored
from keyout.outputs.contract import Format
from keyout.pipeline.identification import Identifications

_KINDS = {"human": "2", "vehicle": "3"}
_ANIMAL = "1"
_UNDECIDED = 0.5
"""The confidence of `unknown`: viewers take a low one as empty, and a high one as sure."""


def write_megadetector(
    answers: Iterable[dict[str, Any]], dataset: Dataset, version: str, path: Output
) -> None:
    """`answers` has the one for each row of the dataset. With no box, one spans the whole photo."""
    names: dict[str, str] = {}
    least = _UNDECIDED
    with path.open() as stream:
        stream.write(b'{"images": [')
        for number, image in enumerate(_images(answers, dataset, names)):
            stream.write((b",\n" if number else b"\n") + json.dumps(image).encode())
            for found in image.get("detections", ()):
                least = min(least, found["conf"], *(p for _, p in found.get("classifications", ())))
        rest = {
            "detection_categories": CATEGORIES,
            "classification_categories": {code: name for name, code in names.items()},
            "info": _info(version, least),
        }
        stream.write(b"\n], " + json.dumps(rest).encode()[1:])


def _info(version: str, least: float) -> dict[str, Any]:
    """Without thresholds here, Timelapse hides answers by its own, which go up to 0.8."""
    return {
        "format_version": "1.4",
        "classifier": f"Keyout {version}",
        "detector_metadata": {
            "typical_detection_threshold": least,
            "conservative_detection_threshold": least,
        },
        "classifier_metadata": {"typical_classification_threshold": least},
    }


def _images(
    answers: Iterable[dict[str, Any]], dataset: Dataset, names: dict[str, str]
) -> Iterator[dict[str, Any]]:
    sureness = dataset.cells.get_column(CONFIDENCE, default=None)
    rows = enumerate(zip(_files(dataset), answers, strict=True))
    for file, own in groupby(rows, key=lambda row: row[1][0]):
        listed = [(row, dataset.samples[row], answer) for row, (_, answer) in own]
        rate = _frame_rate(listed[0][1])
        detections, failures, frames = [], [], set()
        for row, sample, answer in listed:
            frame = {}
            if rate and sample.second is not None:
                frames.add(number := round(sample.second * rate))
                frame = {"frame_number": number}
            if answer["answer"] is None:
                failures.append(answer["problem"])
            elif is_shown(sample):
                stated = float(sureness[row]) if sureness is not None and sureness[row] else None
                found = _detection(sample.region, answer, stated, names)
                detections += [detection | frame for detection in found]
            elif answer.get("decided_by") == "person" and not detections:
                detections += [own | frame for own in _detection(WHOLE_FRAME, answer, None, names)]
        if failures and not detections:
            yield {"file": file, "failure": failures[0]}
        else:
            video = {"frame_rate": rate, "frames_processed": sorted(frames)} if rate else {}
            yield {"file": file, **video, "detections": detections}


def _frame_rate(sample: Sample) -> float | None:
    """None for a photo."""
    with suppress(UnreadablePhoto):
        return None if sample.second is None else frame_rate(stored(sample.source))
    return None


def _detection(
    region: Region, answer: dict[str, Any], stated: float | None, names: dict[str, str]
) -> list[dict[str, Any]]:
    """One for a region, or none if it is blank. `stated` is the user's detector's confidence."""
    by_person = answer.get("decided_by") == "person"
    said = answer["answer"] if by_person else region.detected or answer["answer"]
    kind = _KINDS.get(said.casefold(), _ANIMAL)
    if kind == _ANIMAL and is_outside(said):
        return []
    sure = _UNDECIDED if answer["confidence"] is None else answer["confidence"]
    conf = stated or round(region.presence or sure, 4)
    if by_person and said != "unknown":
        conf = sure = 1.0
    found = {"category": kind, "conf": conf, "bbox": region.box or (0, 0, 1, 1)}
    if kind == _ANIMAL:
        found["classifications"] = [[names.setdefault(said, str(len(names))), sure]]
    return [found]


def _files(dataset: Dataset) -> Iterator[str]:
    """Viewers want paths that start from the folder that holds all the photos."""
    folders = [own for own in {sample.input for sample in dataset.samples} if Path(own).is_dir()]
    drives = {Path(own).absolute().drive for own in folders}
    top = Path(os.path.commonpath(map(os.path.abspath, folders))) if len(drives) == 1 else None
    for image, origin in ((sample.image, sample.input) for sample in dataset.samples):
        inside = top and origin in folders and Path(image).is_relative_to(origin)
        yield Path(os.path.relpath(image, top)).as_posix() if inside else image


def _write(identified: Identifications, file: Output) -> None:
    write_megadetector(identified.by_photo(), identified.dataset, identified.model.version, file)


FORMAT = Format((".json",), _write)
