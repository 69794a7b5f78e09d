"""Answers in the terms of Darwin Core, and as Camtrap DP's observations."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import polars as pl

from keyout.data.boxes import BOX_COLUMNS
from keyout.data.captures import DATES, captures_of, place_axis
from keyout.data.dataset import Dataset
from keyout.data.names import MAIN_RANKS, is_outside
from keyout.data.values import read_dates, read_numbers
from keyout.encoders.cache import cache_key
from keyout.model.manifest import Manifest

_ISO = re.compile(r"(1[5-9]|20)\d\d($|-\d\d)")
CAMTRAP_COLUMNS = (
    *("observationID", "deploymentID", "mediaID", "eventID", "eventStart", "eventEnd"),
    *("observationLevel", "observationType", "cameraSetupType", "scientificName", "count"),
    *("lifeStage", "sex", "behavior", "individualID", "individualPositionRadius"),
    *("individualPositionAngle", "individualSpeed", *BOX_COLUMNS, "classificationMethod"),
    *("classifiedBy", "classificationTimestamp", "classificationProbability", "observationTags"),
    "observationComments",
)
"""The standard asks for every one of them, in this order."""


def darwin_core(
    answers: pl.DataFrame, photos: Sequence[Dataset], manifest: Manifest
) -> pl.DataFrame:
    """An occurrence for each answer, from its `photos`. No rank below the answer's is filled in."""
    assert manifest.taxon
    ranks, records = manifest.taxon.taxonomy.ranks, []
    for answer, own in zip(answers.iter_rows(named=True), photos, strict=True):
        reached = ranks[: ranks.index(answer["rank"]) + 1] if answer["rank"] else ()
        axes = {place_axis(name): name for name in reversed(own.cells.columns)}
        records.append(
            {
                "occurrenceID": _identifier(own),
                "basisOfRecord": "MachineObservation",
                "eventDate": _cell(own, *DATES),
                "decimalLatitude": _cell(own, axes.get(0, "latitude")),
                "decimalLongitude": _cell(own, axes.get(1, "longitude")),
                "scientificName": _name(answer),
                "taxonRank": answer["rank"] if answer["rank"] in MAIN_RANKS else None,
                **{
                    r: answer[f"best_{r}"] if r in reached else None
                    for r in ranks
                    if r in MAIN_RANKS[:-1]
                },
                "vernacularName": answer.get("common_name"),
                "taxonID": answer.get("taxon_key"),
                "identifiedBy": f"Keyout {manifest.keyout}",
                "identificationVerificationStatus": "unverified",
                "identificationRemarks": answer["problem"] or _remark(answer),
                "associatedMedia": " | ".join(own.index["image"]),
            }
        )
    return pl.DataFrame(records, dict.fromkeys(records[0], pl.String))


def standardised(dataset: Dataset, dates: str | None) -> Dataset:
    """With dates in ISO 8601 and coordinates with a decimal point, as Darwin Core wants them."""
    columns = {
        name: ["" if np.isnan(own) else str(own) for own in read_numbers(*dataset.texts(name))]
        for name in dataset.cells.columns
        if place_axis(name) is not None
    }
    if name := dataset.sheet.find(DATES):
        texts, where = dataset.texts(name)
        days = read_dates(["" if _ISO.match(text) else text for text in texts], where, dates)
        columns[name] = [
            day.isoformat() if day else text.replace(" ", "T", 1) if _ISO.match(text) else ""
            for day, text in zip(days, texts, strict=True)
        ]
    return replace(
        dataset, cells=dataset.cells.with_columns(pl.Series(n, own) for n, own in columns.items())
    )


def camtrap(answers: pl.DataFrame, photos: Sequence[Dataset], manifest: Manifest) -> pl.DataFrame:
    """An observation of an event or, where the answer is for one photo or box, of a media file."""
    records = []
    for answer, own in zip(answers.iter_rows(named=True), photos, strict=True):
        first, said = own.index.row(0, named=True), answer["answer"]
        event, times = bool(first["observation"]), _times(own)
        kind = "unclassified" if said is None else "unknown" if said == "unknown" else "animal"
        if said and is_outside(said):
            kind = said.casefold().replace("empty", "blank")
        confidence = answer["confidence"]
        records.append(
            {
                "observationID": cache_key(_identifier(own), first["part"], first["row"])[:16],
                "deploymentID": first["occasion"]
                or PureWindowsPath(first["image"]).parent.as_posix(),
                "mediaID": None if event else _cell(own, "mediaID") or first["image"],
                "eventID": answer.get("observation") if own.cropped else first["observation"],
                "eventStart": times[0] if times else None,
                "eventEnd": times[-1] if times else None,
                "observationLevel": "event" if event else "media",
                "observationType": kind,
                "scientificName": "Homo sapiens" if kind == "human" else _name(answer),
                **{name: _cell(own, name) for name in BOX_COLUMNS if own.cropped},
                "classificationMethod": "machine",
                "classifiedBy": f"Keyout {manifest.keyout}",
                "classificationProbability": None if confidence is None else str(confidence),
                "observationComments": answer["problem"] or answer["note"],
            }
        )
    return pl.DataFrame(records, dict.fromkeys(CAMTRAP_COLUMNS, pl.String))


def _times(photos: Dataset) -> list[str]:
    """In order, as ISO 8601: from the input's own column, or else from EXIF."""
    timed = [own for own in captures_of(photos, None, None) if own.time]
    return [own.iso or "" for own in sorted(timed, key=lambda own: str(own.instant))]


def _identifier(photos: Dataset) -> str:
    first = photos.index.row(0, named=True)
    box = (
        "#" + ",".join(_cell(photos, name) or "" for name in BOX_COLUMNS) if photos.cropped else ""
    )
    return first["observation"] or first["image"] + box


def _name(answer: dict[str, Any]) -> str | None:
    return answer["answer"] if answer["rank"] else None


def _remark(answer: dict[str, Any]) -> str:
    return f"confidence {answer['confidence']}" if answer["rank"] else answer["answer"]


def _cell(photos: Dataset, *names: str) -> str | None:
    column = photos.sheet.find(names)
    return next(filter(None, photos.cells[column]), None) if column else None
