"""Answers in the terms of Darwin Core, and as Camtrap DP's observations.

Both take the `answers`, the `dataset`, and its `owners` [n]: the row of the answer that each photo
had a part in. The species of one event are answers of their own, with one observation's name.
"""

from pathlib import PureWindowsPath

import polars as pl

from keyout.arrays import Ints
from keyout.encoders.cache import cache_key
from keyout.errors import KeyoutError, listing
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.captures import DATES, first_given, stated_places, stated_times
from keyout.inputs.dataset import Dataset
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.names import MAIN_RANKS
from keyout.model.bundle import ModelBundle
from keyout.outputs.records import event_identifiers, identifiers, photo_records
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

_BASES = (
    *("HumanObservation", "MachineObservation", "PreservedSpecimen", "LivingSpecimen"),
    *("FossilSpecimen", "MaterialSample", "MaterialEntity", "MaterialCitation", "Occurrence"),
)
_BASIS_OF = {heading(basis): basis for basis in _BASES} | {
    "": "MachineObservation",
    # GBIF's older downloads have these, which its publishing tool refuses.
    "observation": "Occurrence",
    "unknown": "Occurrence",
    "literature": "MaterialCitation",
}
_COPIED_TERMS = (
    *("institutionCode", "collectionCode", "catalogNumber", "recordedBy", "country"),
    *("countryCode", "stateProvince", "locality", "informationWithheld", "dataGeneralizations"),
)
"""They are true of the record whatever its name, so the input's own are passed on."""
_PERIOD = r"^(1[5-9]|20)\d\d((-\d\d)?|/\d{4}|-[\d:TZ+-]+/[\d:TZ+-]+)$"
"""A year, a month or a span of time, which Darwin Core takes as they are."""


def check_input(chosen: str | None, dataset: Dataset, dates: str | None) -> None:
    """Refuse, before the long part, a cell that the `chosen` format would get wrong."""
    if chosen in ("dwc", "camtrap"):
        stated_times(dataset, dates, strict=True)
    if chosen == "dwc":
        stated_places(dataset, strict=True)
        for row, basis in enumerate(first_given(dataset, ["basisOfRecord"])):
            if heading(basis) not in _BASIS_OF:
                raise KeyoutError(
                    f"{dataset.where(row)}: GBIF knows no basisOfRecord {basis!r}. "
                    f"Write one of {listing(_BASES, len(_BASES))}."
                )


def standardised(dataset: Dataset, dates: str | None) -> Dataset:
    """The dataset, once `check_input` has passed it."""
    check_input("dwc", dataset, dates)
    return dataset


def darwin_core(
    answers: pl.DataFrame, dataset: Dataset, owners: Ints, model: ModelBundle, dates: str | None
) -> pl.DataFrame:
    """An occurrence for each answer that is a name. No rank below the answer's is filled in."""
    assert model.taxon
    ranks = model.taxon.taxonomy.ranks
    copied = [term for term in _COPIED_TERMS if dataset.sheet.has(term)]
    wanted = ["occurrenceID", "eventID", "basisOfRecord", *DATES[:2], *copied]
    records = _with_answers(photo_records(dataset, owners, dates, wanted), answers, dataset.cropped)
    stated = pl.coalesce(DATES[:2])
    bases = [_BASIS_OF[heading(text or "")] for text in records["basisOfRecord"]]
    several = pl.col("mixed") | pl.struct("input", "observation").is_duplicated()
    event = pl.coalesce(pl.when(several).then("event"), "eventID")
    occurrences = records.select(
        occurrenceID=identifiers(records, pl.col("occurrenceID")),
        basisOfRecord=pl.Series(bases),
        eventDate=pl.when(stated.str.contains(_PERIOD)).then(stated).otherwise("start"),
        decimalLatitude=pl.col("latitude").round(7),
        decimalLongitude=pl.col("longitude").round(7),
        scientificName="answer",
        taxonRank=pl.when(pl.col("rank").is_in(MAIN_RANKS)).then("rank"),
        **{
            rank: pl.when(pl.col("rank").is_in(ranks[depth:])).then(answers[f"best_{rank}"])
            for depth, rank in enumerate(ranks)
            if rank in MAIN_RANKS[:-1]
        },
        vernacularName=pl.lit(answers.get_column("common_name", default=None), pl.String),
        taxonID=pl.lit(answers.get_column("taxon_key", default=None), pl.String),
        identifiedBy=pl.lit(f"Keyout {model.version}"),
        identificationVerificationStatus=pl.lit("unverified"),
        identificationRemarks=pl.coalesce("problem", pl.format("confidence {}", "confidence")),
        associatedMedia="images",
        occurrenceStatus=pl.lit("present"),
        eventID=event_identifiers(records, event),
        geodeticDatum="datum",
        coordinateUncertaintyInMeters=pl.col("uncertainty").ceil().cast(pl.Int64, strict=False),
        **{term: term for term in copied},
    ).filter(records["rank"].is_not_null())
    unnamed = records.filter(pl.col("rank").is_null())["answer"].fill_null("unreadable")
    if len(unnamed):
        kinds = listing(
            f"{count:,} {kind}" for kind, count in unnamed.value_counts(sort=True).rows()
        )
        say(f"Left out {len(unnamed):,} of {len(records):,} answers that name no taxon: {kinds}.")
    if undated := occurrences["eventDate"].null_count():
        say(
            f"{undated:,} records have no eventDate, which GBIF asks for. Add a column called date."
        )
    if placed := occurrences["decimalLatitude"].count():
        say(f"{placed:,} records have coordinates. Blur those of sensitive species before sharing.")
    return occurrences.cast(pl.String)


def camtrap(
    answers: pl.DataFrame, dataset: Dataset, owners: Ints, model: ModelBundle, dates: str | None
) -> pl.DataFrame:
    """An observation of an event or, where the answer is for one photo or box, of a media file."""
    records = photo_records(dataset, owners, dates, ["deploymentID", "mediaID"])
    records = _with_answers(records, answers, dataset.cropped)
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


def _with_answers(records: pl.DataFrame, answers: pl.DataFrame, cropped: bool) -> pl.DataFrame:
    """A box is an answer of its own, so the `event` that it is in is known to the answers alone."""
    carried = cropped and "observation" in answers.columns
    return records.with_columns(
        *answers.select("answer", "rank", "confidence", "problem", "note"),
        event=(answers if carried else records)["observation"].replace("", None),
    )


def _side(start: pl.Expr, size: pl.Expr) -> pl.Expr:
    return ((start + size).clip(0, 1) - start.clip(0, 1)).round(6).clip(_SMALLEST_SIDE)
