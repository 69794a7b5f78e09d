"""A whole Camtrap DP package: deployments, media and observations, with their description."""

import json
import mimetypes
import re
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.files import CAMTRAP_DP, Output
from keyout.inputs.captures import first_given
from keyout.inputs.dataset import Dataset
from keyout.inputs.taxa.names import MAIN_RANKS
from keyout.outputs.tables import write_table
from keyout.pipeline.identification import Identifications
from keyout.pipeline.records import require_times
from keyout.progress import say

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_TABLES = "deployments", "media", "observations"
# The standard asks for every one of these columns, in this order.
_DEPLOYMENT_COLUMNS = (
    *("deploymentID", "locationID", "locationName", "latitude", "longitude"),
    *("coordinateUncertainty", "deploymentStart", "deploymentEnd", "setupBy", "cameraID"),
    *("cameraModel", "cameraDelay", "cameraHeight", "cameraDepth", "cameraTilt", "cameraHeading"),
    *("detectionDistance", "timestampIssues", "baitUse", "featureType", "habitat"),
    *("deploymentGroups", "deploymentTags", "deploymentComments"),
)
_MEDIA_COLUMNS = (
    *("mediaID", "deploymentID", "captureMethod", "timestamp", "filePath", "filePublic"),
    *("fileName", "fileMediatype", "exifData", "favorite", "mediaComments"),
)


def is_package(path: Path) -> bool:
    """Whether an output is a package's description, as opposed to one table."""
    return path.suffix.lower() == ".json"


def check_package(dataset: Dataset, file: Output) -> None:
    """Refuse, before the long part, what would make a package that is not valid."""
    deployments = dataset.cameras.deployments
    if file.path.name != CAMTRAP_DP:
        raise KeyoutError(f"A package is a folder. Give one with --output, in place of {file}.")
    if not deployments:
        raise KeyoutError("A Camtrap DP package lists the cameras. Add --deployments TABLE.")
    if unplaced := [name for name, own in deployments.items() if own.latitude is None]:
        raise KeyoutError(
            f"Camtrap DP needs every deployment's place. Give {listing(unplaced)} a latitude and "
            "a longitude in the table of deployments."
        )
    if dataset.cameras.zone is None:
        raise KeyoutError("Camtrap DP needs the cameras' time zone. Add --timezone, as in UTC+1.")
    require_times(dataset, "A Camtrap DP package")
    for name in _TABLES:
        _table_file(file, name)


def write_package(identified: Identifications, observations: pl.DataFrame, file: Output) -> None:
    """Photos with no time can't be listed, and so are left out with their observations."""
    dataset, media = identified.dataset, _media(identified)
    timed = media.filter(pl.col("timestamp").str.contains("T"))
    listed = pl.col("mediaID").is_null() | pl.col("mediaID").is_in(timed["mediaID"].implode())
    observations = observations.filter(listed, pl.col("eventStart").is_not_null())
    tables = _deployments(dataset), timed, observations
    for name, table in zip(_TABLES, tables, strict=True):
        write_table(table, _table_file(file, name))
    description = _description(identified, observations, file.path.absolute().parent.name)
    with file.open() as stream:
        stream.write(json.dumps(description, indent=2, ensure_ascii=False).encode())
    if untimed := len(media) - len(timed):
        say(f"Left out {untimed:,} photos with no time of day, which Camtrap DP needs.")
    say(
        f"Before you publish, put your own contributors, licences and project in {file}, whose "
        "samplingDesign and captureMethod are only defaults. The cameras' places are exact."
    )


def _table_file(description: Output, name: str) -> Output:
    return description.writer.claim(description.path.with_name(f"{name}.csv"))


def _deployments(dataset: Dataset) -> pl.DataFrame:
    """The table's own columns are passed on where they have the standard's names."""
    rows = [
        {name: own.cells.get(name) or None for name in _DEPLOYMENT_COLUMNS}
        | {
            "deploymentID": deployment,
            "latitude": str(own.latitude),
            "longitude": str(own.longitude),
            "deploymentStart": own.earliest.isoformat(timespec="seconds"),
            "deploymentEnd": own.latest.isoformat(timespec="seconds"),
        }
        for deployment, own in dataset.cameras.deployments.items()
    ]
    return pl.DataFrame(rows, dict.fromkeys(_DEPLOYMENT_COLUMNS, pl.String))


def _media(identified: Identifications) -> pl.DataFrame:
    dataset, sightings = identified.dataset, identified.sightings
    assert sightings is not None
    paths = [_relative(sample.image, sample.input) for sample in dataset.samples]
    given = pl.Series(first_given(dataset, ["mediaID"])).replace("", None)
    media = sightings.select(
        mediaID=pl.coalesce(given, pl.Series(dataset.images)),
        deploymentID="deployment",
        timestamp="iso",
        filePath=pl.Series(paths),
        filePublic=pl.lit("false"),
        fileName=pl.Series([PureWindowsPath(path).name for path in paths]),
        fileMediatype=pl.Series(map(_media_type, paths)),
    ).unique("mediaID", keep="first", maintain_order=True)
    empty = {name: None for name in _MEDIA_COLUMNS if name not in media.columns}
    return media.with_columns(**empty).select(_MEDIA_COLUMNS).cast(pl.String)


def _relative(image: str, origin: str) -> str:
    """The standard allows no path that starts at a root, or goes up from the package."""
    if "://" in image:
        return image
    path = PureWindowsPath(image)
    if origin and path.is_relative_to(origin):
        path = path.relative_to(origin)
    return re.sub(r"^([A-Za-z]:|[./~])+", "", path.as_posix())


def _media_type(path: str) -> str:
    kind = mimetypes.guess_type(path)[0] or ""
    return kind if kind.startswith(("image/", "video/")) else "image/jpeg"


def _description(
    identified: Identifications, observations: pl.DataFrame, title: str
) -> dict[str, Any]:
    deployments = identified.dataset.cameras.deployments.values()
    ranks = dict(identified.table.select("answer", "rank").unique().iter_rows())
    names = observations["scientificName"].drop_nulls().unique().sort()
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "contributors": [{"title": f"Keyout {identified.model.version}", "role": "contributor"}],
        "project": {
            "title": title,
            "samplingDesign": "opportunistic",
            "captureMethod": ["activityDetection"],
            "individualAnimals": False,
            "observationLevel": observations["observationLevel"].unique().sort().to_list(),
        },
        "spatial": {
            "type": "MultiPoint",
            "coordinates": [[own.longitude, own.latitude] for own in deployments],
        },
        "temporal": {
            "start": min(own.start.date() for own in deployments).isoformat(),
            "end": max(own.end.date() for own in deployments).isoformat(),
        },
        "taxonomic": [
            {"scientificName": name}
            | ({"taxonRank": ranks[name]} if ranks.get(name) in MAIN_RANKS else {})
            for name in names
        ],
        "resources": [
            {
                "name": name,
                "path": f"{name}.csv",
                "profile": "tabular-data-resource",
                "format": "csv",
                "mediatype": "text/csv",
                "encoding": "utf-8",
                "schema": f"{_STANDARD}/{name}-table-schema.json",
            }
            for name in _TABLES
        ],
    }
