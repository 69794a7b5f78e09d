"""Answers as the observations table of Camtrap DP."""

from pathlib import PureWindowsPath

import polars as pl

from keyout.arrays import Ints
from keyout.encoders.cache import cache_key
from keyout.files import Output
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.captures import stated_times
from keyout.inputs.dataset import Dataset
from keyout.model.bundle import ModelBundle
from keyout.outputs.contract import Format
from keyout.outputs.records import event_identifiers, identifiers, photo_records, with_answers
from keyout.outputs.tables import SUFFIXES, write_table
from keyout.pipeline.identification import Identifications
from keyout.progress import say

CAMTRAP_COLUMNS = (
    *("observationID", "deploymentID", "mediaID", "eventID", "eventStart", "eventEnd"),
    *("observationLevel", "observationType", "cameraSetupType", "scientificName", "count"),
    *("lifeStage", "sex", "behavior", "individualID", "individualPositionRadius"),
    *("individualPositionAngle", "individualSpeed", *BOX_COLUMNS, "classificationMethod"),
    *("classifiedBy", "classificationTimestamp", "classificationProbability", "observationTags"),
    "observationComments",
)
"""The standard asks for every one of them, in this order."""
_CAMTRAP_TYPES = {"blank": "blank", "empty": "blank", "human": "human", "vehicle": "vehicle"}
_SMALLEST_SIDE = 1e-6
"""Camtrap DP allows no box of no width, and none that overhangs the photo."""


def check_input(dataset: Dataset) -> None:
    """Refuse a date that could be read in two ways."""
    stated_times(dataset, strict=True)


def camtrap(
    answers: pl.DataFrame, dataset: Dataset, owners: Ints, model: ModelBundle
) -> pl.DataFrame:
    """An observation of an event or, where the answer is for one photo or box, of a media file."""
    records = photo_records(dataset, owners, ["deploymentID", "mediaID"])
    records = with_answers(records, answers, dataset.cropped)
    folders = pl.Series([PureWindowsPath(own or "").parent.as_posix() for own in records["image"]])
    of_event, named = pl.col("observation").is_not_null(), pl.col("rank").is_not_null()
    kind = (
        pl.when(named)
        .then(pl.lit("animal"))
        .when(pl.col("answer").is_null())
        .then(pl.lit("unclassified"))
        .otherwise(
            pl.col("answer").str.to_lowercase().replace_strict(_CAMTRAP_TYPES, default="unknown")
        )
    )
    start, end = (pl.when(pl.col(n).str.contains("T")).then(n) for n in ("start", "end"))
    left, top, width, height = map(pl.col, BOX_COLUMNS)
    names = identifiers(records, pl.col("observation"))
    observations = records.with_columns(
        observationID=pl.Series([cache_key(name)[:16] for name in names]),
        deploymentID=pl.coalesce("deploymentID", "occasion", folders),
        mediaID=pl.when(~of_event).then(pl.coalesce("mediaID", "image")),
        eventID=event_identifiers(records, pl.col("event")),
        eventStart=start,
        eventEnd=end.fill_null(start),
        observationLevel=pl.when(of_event).then(pl.lit("event")).otherwise(pl.lit("media")),
        observationType=kind,
        scientificName=pl.when(named)
        .then("answer")
        .when(kind == "human")
        .then(pl.lit("Homo sapiens")),
        bboxX=left.clip(0, 1),
        bboxY=top.clip(0, 1),
        bboxWidth=_side(left, width),
        bboxHeight=_side(top, height),
        classificationMethod=pl.lit("machine"),
        classifiedBy=pl.lit(f"Keyout {model.version}"),
        classificationProbability="confidence",
        observationComments=pl.coalesce("problem", "note"),
    )
    starts = observations["eventStart"]
    if untimed := starts.null_count():
        say(f"{untimed:,} observations have no time, which Camtrap DP asks for. Add a timestamp.")
    if unzoned := (~starts.str.contains(r"[+-]\d\d:\d\d$")).sum():
        say(
            f"The times of {unzoned:,} observations have no time zone, which Camtrap DP asks for. "
            "Add the cameras' offset, such as +01:00, to eventStart and eventEnd."
        )
    empty = {name: None for name in CAMTRAP_COLUMNS if name not in observations.columns}
    return observations.with_columns(**empty).select(CAMTRAP_COLUMNS).cast(pl.String)


def _side(start: pl.Expr, size: pl.Expr) -> pl.Expr:
    return ((start + size).clip(0, 1) - start.clip(0, 1)).round(6).clip(_SMALLEST_SIDE)


def _write(identified: Identifications, file: Output) -> None:
    answers = pl.concat(identified.records).collect()
    write_table(camtrap(answers, identified.dataset, identified.record_of, identified.model), file)


FORMAT = Format(SUFFIXES, _write, check_input)
