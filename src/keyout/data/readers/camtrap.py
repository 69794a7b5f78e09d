"""Camtrap DP 1.0 packages: deployments, their media, and what was seen in each photo or event."""

import polars as pl
from pydantic import BaseModel, ConfigDict

from keyout.data.dataset import Dataset
from keyout.data.names import MAIN_RANKS
from keyout.data.readers.darwin_core import by_rank
from keyout.data.readers.packages import Package
from keyout.data.readers.roles import Roles
from keyout.data.readers.tables import finder_for, from_sheet
from keyout.data.sheet_files import parse_sheet
from keyout.data.sheets import Sheet
from keyout.errors import KeyoutError, malformed
from keyout.files import CAMTRAP_DP
from keyout.options import Layout

_TIME = "%Y-%m-%dT%H:%M:%S%.f%#z"
_EVENT = ["deploymentID", "eventID"]


class _Resource(BaseModel):
    name: str = ""
    path: str | list[str] = ""


class _Taxon(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    scientificName: str
    taxonRank: str = ""
    taxonID: str = ""
    vernacularNames: dict[str, str] = {}


class _Descriptor(BaseModel):
    resources: list[_Resource]
    taxonomic: list[_Taxon] = []


def is_camtrap(package: Package) -> bool:
    """Whether it describes itself as a data package of media."""
    return package.has(CAMTRAP_DP) and b'"media"' in package.read(CAMTRAP_DP)


def read_camtrap(package: Package, layout: Layout) -> Dataset:
    """One row for each thing seen in a photo. The event is the observation."""
    with malformed(package.path, "a Camtrap DP package"):
        described = _Descriptor.model_validate_json(package.read(CAMTRAP_DP).decode("utf-8-sig"))
        deployments, media, seen = (
            _table(package, described, name) for name in ("deployments", "media", "observations")
        )
        if "fileMediatype" in media.columns:
            media = media.filter(~pl.col("fileMediatype").str.contains("^(video|audio)/"))
        cells = _labelled(media, seen).join(
            deployments.unique("deploymentID"), "deploymentID", "left", maintain_order="left"
        )
        cells = by_rank(_named(cells, described.taxonomic).fill_null(""))
        kind = pl.col("observationType")
        outside = pl.when(kind.is_in(["blank", "human", "vehicle"])).then(kind)
        cells = cells.with_columns(species=outside.otherwise(pl.col("species")))
        ranks = {rank: rank for rank in MAIN_RANKS if (cells[rank] != "").any()}
        sheet = Sheet.of(str(package.path), cells, first=1)
        image = sheet.column("filePath", "image")
    roles = Roles(image, ranks, "eventID", "deploymentID", annotations=True)
    finder = finder_for(package.path, layout, None if layout.photos else package.photo)
    return from_sheet(sheet, roles, layout, finder)


def _table(package: Package, described: _Descriptor, name: str) -> pl.DataFrame:
    paths = next((own.path for own in described.resources if own.name == name), None)
    if not paths:
        raise KeyoutError(f"{package.path} lists no {name} table. Export it as Camtrap DP 1.0.")
    parts = [paths] if isinstance(paths, str) else paths
    sheets = (parse_sheet(f"{package.path}/{p}", package.read(p), ["deploymentID"]) for p in parts)
    return pl.concat(sheet.cells for sheet in sheets)


def _labelled(media: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """A photo takes its own observations or else its event's, and a person's over a machine's."""
    for optional in ("mediaID", "eventID", "scientificName", "classificationMethod"):
        seen = seen if optional in seen.columns else seen.with_columns(pl.lit("").alias(optional))
    start, end = (
        pl.col(n).str.to_datetime(_TIME, strict=False) for n in ("eventStart", "eventEnd")
    )
    unnamed = pl.format("{} {}", "deploymentID", "eventStart")
    events = seen.filter(pl.col("observationLevel") == "event").with_columns(
        pl.col("eventID").replace("", None).fill_null(unnamed)
    )
    spans = events.group_by(_EVENT, maintain_order=True).agg(start=start.min(), end=end.max())
    times = media.select("mediaID", "deploymentID", at=pl.col("timestamp").str.to_datetime(_TIME))
    during = (
        times.sort("at")
        .join_asof(
            spans.drop_nulls().sort("start"),
            left_on="at",
            right_on="start",
            by="deploymentID",
            check_sortedness=False,
        )
        .filter(pl.col("at") <= pl.col("end"))
        .select("mediaID", *_EVENT)
    )
    inherited = during.join(events.drop("mediaID"), _EVENT, maintain_order="left_right")
    own = seen.filter(pl.col("observationLevel") == "media")
    doubt = (
        4 * (pl.col("observationType") == "unclassified")
        + 2 * (pl.col("classificationMethod") == "machine")
        + (pl.col("observationLevel") == "event")
    )
    event = pl.col("eventID").replace("", None).drop_nulls().first().over("mediaID")
    labels = pl.concat([own, inherited.select(own.columns)]).with_columns(event)
    labels = labels.filter(doubt == doubt.min().over("mediaID")).drop("deploymentID")
    return media.join(labels, "mediaID", "left", maintain_order="left_right")


def _named(cells: pl.DataFrame, taxa: list[_Taxon]) -> pl.DataFrame:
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
