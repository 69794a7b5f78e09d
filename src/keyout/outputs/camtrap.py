"""Answers as the observations table of Camtrap DP."""

from pathlib import PureWindowsPath

import numpy as np
import polars as pl

from keyout.arrays import Ints
from keyout.encoders.cache import cache_key
from keyout.files import Output
from keyout.inputs.boxes import BOX_COLUMNS, box_table
from keyout.inputs.captures import first_given, stated_times
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import found_box
from keyout.inputs.sample import HUMAN
from keyout.model.bundle import ModelBundle
from keyout.outputs.camtrap_package import check_package, is_package, write_package
from keyout.outputs.contract import Format
from keyout.outputs.records import (
    event_identifiers,
    identifiers,
    photo_records,
    remarks,
    with_answers,
)
from keyout.outputs.tables import SUFFIXES, write_table
from keyout.pipeline.identification import Identifications
from keyout.progress import say
from keyout.tasks.contract import text_column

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
_HUMANS = "Homo sapiens"
_SMALLEST_SIDE = 1e-6
"""Camtrap DP allows no box of no width, and none that overhangs the photo."""


def check_input(dataset: Dataset, file: Output) -> None:
    """Refuse a date that could be read in two ways."""
    stated_times(dataset, strict=True)
    if is_package(file.path):
        check_package(dataset, file)


def camtrap(
    answers: pl.DataFrame, dataset: Dataset, owners: Ints, model: ModelBundle
) -> pl.DataFrame:
    """An observation of an event or, where the answer is for one photo or box, of a media file."""
    records = photo_records(dataset, owners, ["deploymentID", "mediaID"])
    records = with_answers(records, answers, dataset.cropped)
    folders = pl.Series([PureWindowsPath(own or "").parent.as_posix() for own in records["image"]])
    listed = answers["deployment"] if dataset.cameras.deployments else None
    joined = pl.col("images").str.contains(" | ", literal=True)
    of_event, named = pl.col("observation").is_not_null() | joined, pl.col("rank").is_not_null()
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
    names = identifiers(records, pl.col("observation"))
    observations = records.with_columns(
        observationID=pl.Series([cache_key(name)[:16] for name in names]),
        deploymentID=pl.coalesce(listed, "deploymentID", "occasion", folders),
        mediaID=pl.when(~of_event).then(pl.coalesce("mediaID", "image")),
        eventID=event_identifiers(records, pl.coalesce("event", pl.when(of_event).then("image"))),
        eventStart=start,
        eventEnd=end.fill_null(start),
        observationLevel=pl.when(of_event).then(pl.lit("event")).otherwise(pl.lit("media")),
        observationType=kind,
        scientificName=pl.when(named).then("answer").when(kind == "human").then(pl.lit(_HUMANS)),
        **_box_columns(*map(pl.col, BOX_COLUMNS)),
        count=pl.when(pl.col("animals") > 0).then("animals"),
        classificationMethod=pl.when("by_person")
        .then(pl.lit("human"))
        .otherwise(pl.lit("machine")),
        classifiedBy=pl.when(~pl.col("by_person")).then(pl.lit(f"Keyout {model.version}")),
        classificationProbability="confidence",
        observationComments=remarks(pl.col("note")),
    )
    starts = observations["eventStart"]
    if untimed := starts.null_count():
        say(f"{untimed:,} observations have no time, which Camtrap DP asks for. Add a timestamp.")
    if unzoned := (~starts.str.contains(r"[+-]\d\d:\d\d$")).sum():
        say(
            f"The times of {unzoned:,} observations have no time zone, which Camtrap DP asks for. "
            "Give the cameras' with --timezone, such as UTC+1."
        )
    empty = {name: None for name in CAMTRAP_COLUMNS if name not in observations.columns}
    return observations.with_columns(**empty).select(CAMTRAP_COLUMNS).cast(pl.String)


def _side(start: pl.Expr, size: pl.Expr) -> pl.Expr:
    return ((start + size).clip(0, 1) - start.clip(0, 1)).round(6).clip(_SMALLEST_SIDE)


def _write(identified: Identifications, file: Output) -> None:
    answers, dataset = identified.table, identified.dataset
    observations = camtrap(answers, dataset, identified.record_of, identified.model)
    if identified.model.finder and not dataset.cropped:
        observations = _with_found_boxes(observations, dataset, identified.record_of)
    if is_package(file.path):
        write_package(identified, observations, file)
    else:
        write_table(observations, file)


def _with_found_boxes(observations: pl.DataFrame, dataset: Dataset, owners: Ints) -> pl.DataFrame:
    """The standard has boxes on observations of media alone, so each box gets a row of its own.

    Those follow an event's row, and take the place of a lone photo's.
    """
    rows = np.flatnonzero([found_box(sample) is not None for sample in dataset.samples])
    found, observations = dataset.take(rows), observations.with_row_index("record")
    media = [
        given or own
        for given, own in zip(first_given(found, ["mediaID"]), found.images, strict=True)
    ]
    detected = pl.lit(text_column([sample.region.detected for sample in found.samples]))
    passing = pl.when(pl.col("classificationMethod") == "machine").then(detected)
    left, top, width, height = map(pl.lit, box_table(found.sources))
    boxes = (
        observations[owners[rows]]
        .with_columns(
            observationID=pl.format(
                "{}-{}", "observationID", pl.int_range(1, pl.len() + 1).over("record")
            ),
            mediaID=pl.Series(media, dtype=pl.String),
            observationLevel=pl.lit("media"),
            count=None,
            observationType=pl.coalesce(passing, "observationType"),
            scientificName=pl.when(passing == HUMAN)
            .then(pl.lit(_HUMANS))
            .when(passing.is_null())
            .then("scientificName"),
            **_box_columns(left, top, width, height),
        )
        .filter(pl.col("observationType") != "blank")
    )
    replaced = (pl.col("observationLevel") == "media") & pl.col("record").is_in(
        boxes["record"].implode()
    )
    every = pl.concat([observations.filter(~replaced), boxes.cast(observations.schema)])
    return every.sort("record", maintain_order=True).drop("record")


def _box_columns(
    left: pl.Expr, top: pl.Expr, width: pl.Expr, height: pl.Expr
) -> dict[str, pl.Expr]:
    sides = left.clip(0, 1), top.clip(0, 1), _side(left, width), _side(top, height)
    return dict(zip(BOX_COLUMNS, sides, strict=True))


FORMAT = Format((*SUFFIXES, ".json"), _write, check_input)
