"""Camtrap DP 1.0 packages: deployments, their media, and what was seen in each photo or event."""

from dataclasses import replace

import polars as pl
from pydantic import BaseModel, ConfigDict

from keyout.errors import KeyoutError, malformed
from keyout.files import CAMTRAP_DP
from keyout.inputs.dataset import Dataset
from keyout.inputs.licences import LICENCE
from keyout.inputs.readers.camtrap_events import EVENT, photos_of_events
from keyout.inputs.readers.darwin_core import SOUND, by_rank, unused_names
from keyout.inputs.readers.packages import Package
from keyout.inputs.readers.roles import ColumnRoles
from keyout.inputs.readers.tables import from_sheet, locator_for
from keyout.inputs.tables.sheet_files import parse_sheet
from keyout.inputs.tables.sheets import Sheet, counted
from keyout.inputs.taxa.names import MAIN_RANKS
from keyout.options import InputOptions

_MISSING = ("NA", "NaN", "nan")
"""Beside an empty cell, the `missingValues` of the standard's table schemas."""
_REQUIRED = {
    "deployments": ("deploymentID",),
    "media": ("mediaID", "deploymentID", "timestamp", "filePath"),
    "observations": (
        "deploymentID",
        "eventStart",
        "eventEnd",
        "observationLevel",
        "observationType",
    ),
}
_OPTIONAL = {
    "deployments": ("deploymentStart",),
    "media": ("fileMediatype", "captureMethod"),
    "observations": ("mediaID", "eventID", "scientificName", "classificationMethod"),
}
_VOCABULARIES = ("observationLevel", "observationType", "classificationMethod", "fileMediatype")


class _Resource(BaseModel):
    name: str = ""
    path: str | list[str] = ""


class _Licence(BaseModel):
    scope: str = ""
    name: str = ""
    path: str = ""


class _ListedTaxon(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    scientificName: str
    taxonRank: str = ""
    taxonID: str = ""
    vernacularNames: dict[str, str] = {}


class _Descriptor(BaseModel):
    resources: list[_Resource]
    licenses: list[_Licence] = []
    taxonomic: list[_ListedTaxon] = []


def is_camtrap(package: Package) -> bool:
    """Whether it describes itself as a data package of media."""
    return package.has(CAMTRAP_DP) and b'"media"' in package.read(CAMTRAP_DP)


def read_camtrap(package: Package, input_options: InputOptions) -> Dataset:
    """One row for each thing seen in a photo. The event is the observation."""
    name = str(package.path)
    with malformed(name, "a Camtrap DP package"):
        described = _Descriptor.model_validate_json(package.read(CAMTRAP_DP).decode("utf-8-sig"))
        deployments, media, seen = (_table(package, described, table) for table in _REQUIRED)
        _check_keys(media, seen)
        is_sound = media.cells["fileMediatype"].str.contains("^audio/")
        is_sound |= media.cells["filePath"].str.contains(SOUND)
        if is_sound.all():
            raise KeyoutError(f"{name} lists no photos or videos. Check its media table.")
        photos = replace(
            media, cells=media.cells.filter(~is_sound), rows=media.rows.filter(~is_sound)
        )
        cells, unused = _labelled(photos, _with_event_ids(seen), deployments, input_options.dates)
        placed = photos.cells["deploymentID"].is_in(deployments.cells["deploymentID"].implode())
        cells = cells.join(
            deployments.cells.unique("deploymentID", keep="first"),
            "deploymentID",
            "left",
            maintain_order="left",
        )
        cells = by_rank(_named(cells, described.taxonomic).fill_null(""))
    notes = [
        *counted(name, "sounds are left out", media.cells["filePath"].filter(is_sound)),
        *counted(seen.name, "observations match no photo, and are left out", unused),
        *counted(
            name, "photos are of unlisted deployments", photos.cells["filePath"].filter(~placed)
        ),
        *unused_names(name, cells),
    ]
    kind = pl.col("observationType")
    outside = pl.when(kind.is_in(["blank", "human", "vehicle"])).then(kind)
    cells = cells.with_columns(species=outside.otherwise(pl.col("species")))
    for licence in (own for own in described.licenses if own.scope == "media"):
        cells = cells.with_columns(pl.lit(licence.name or licence.path).alias(LICENCE))
    ranks = {rank: rank for rank in MAIN_RANKS if (cells[rank] != "").any()}
    roles = ColumnRoles("filePath", ranks, "eventID", "deploymentID", annotations=True)
    locator = locator_for(
        package.path, input_options, None if input_options.photos else package.photo
    )
    return from_sheet(Sheet.of(name, cells, 1, notes), roles, input_options, locator)


def _table(package: Package, described: _Descriptor, name: str) -> Sheet:
    """One of the three tables, with every column that is used here, spelt as the standard does."""
    paths = next((own.path for own in described.resources if own.name == name), None)
    if not paths:
        raise KeyoutError(f"{package.path} lists no {name} table. Export it as Camtrap DP 1.0.")
    parts = [
        parse_sheet(f"{package.path}/{path}", package.read(path), ["deploymentID"])
        for path in ([paths] if isinstance(paths, str) else paths)
    ]
    cells = pl.concat(part.cells for part in parts)
    for column in (*_REQUIRED[name], *_OPTIONAL[name]):
        if written := parts[0].find([column]):
            cells = cells.rename({written: column})
        elif column in _OPTIONAL[name]:
            cells = cells.with_columns(pl.Series(column, [""] * len(cells), pl.String))
        else:
            raise KeyoutError(
                f"{parts[0].name} has no column {column}. Export it as Camtrap DP 1.0."
            )
    cells = cells.select(pl.all().replace(_MISSING, ""))
    cells = cells.with_columns(
        pl.selectors.by_name(_VOCABULARIES, require_all=False).str.to_lowercase()
    )
    return Sheet(parts[0].name, cells, pl.concat(part.rows for part in parts))


def _check_keys(media: Sheet, seen: Sheet) -> None:
    """Either fault would give a photo another's label, or none."""
    for row in (~media.cells["mediaID"].is_first_distinct()).arg_true()[:1]:
        raise KeyoutError(
            f"{media.name}, row {media.rows[row]}: the mediaID {media.cells['mediaID'][row]!r} "
            "is that of an earlier row too. Give each file its own."
        )
    for row in (~seen.cells["observationLevel"].is_in(["media", "event"])).arg_true()[:1]:
        raise KeyoutError(
            f"{seen.name}, row {seen.rows[row]}, column observationLevel: write media or event."
        )


def _with_event_ids(seen: Sheet) -> Sheet:
    """An event that has no ID is known by its deployment and its start."""
    unnamed = (pl.col("observationLevel") == "event") & (pl.col("eventID") == "")
    event = pl.when(unnamed).then(pl.format("{} {}", "deploymentID", "eventStart"))
    return replace(seen, cells=seen.cells.with_columns(eventID=event.otherwise("eventID")))


def _labelled(
    photos: Sheet, seen: Sheet, deployments: Sheet, dates: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """A photo takes its own observations or else its event's, and a person's over a machine's.

    Also returns the rows of the observations that no photo could take.
    """
    level = pl.col("observationLevel")
    observations = seen.cells.with_columns(_row=seen.rows)
    own = observations.filter(level == "media").join(
        photos.cells, "mediaID", "semi", maintain_order="left"
    )
    inherited = photos_of_events(photos, seen, deployments, dates).join(
        observations.filter(level == "event").drop("mediaID"), EVENT, maintain_order="left_right"
    )
    labels = pl.concat([own, inherited.select(own.columns)])
    unused = seen.rows.filter(~seen.rows.is_in(labels["_row"].implode()))
    # A photo that names its event is of no other that happens to overlap it.
    named = pl.col("eventID").filter((level == "media") & (pl.col("eventID") != "")).first()
    is_named = (level == "event") & (pl.col("eventID") == named)
    labels = labels.filter(((level == "media") | is_named | ~is_named.any()).over("mediaID"))
    doubt = (
        4 * (pl.col("observationType") == "unclassified")
        + 2 * (pl.col("classificationMethod") == "machine")
        + (level == "event")
    )
    event = pl.col("eventID").replace("", None).drop_nulls().first().over("mediaID")
    labels = labels.with_columns(event).filter(doubt == doubt.min().over("mediaID"))
    cells = photos.cells.join(
        labels.drop("deploymentID", "_row"), "mediaID", "left", maintain_order="left_right"
    )
    return cells, [f"row {row}" for row in unused]


def _named(cells: pl.DataFrame, taxa: list[_ListedTaxon]) -> pl.DataFrame:
    columns = ["scientificName", "taxonRank", "taxonID", "vernacularName", *MAIN_RANKS[:-1]]
    rows = []
    for taxon in taxa:
        common = taxon.vernacularNames.get("eng") or next(iter(taxon.vernacularNames.values()), "")
        fields = taxon.model_dump() | {"vernacularName": common}
        rows.append([str(fields.get(column) or "") for column in columns])
    known = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    return cells.join(
        known.unique("scientificName", keep="first"),
        "scientificName",
        "left",
        maintain_order="left",
    )
