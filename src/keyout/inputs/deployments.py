"""Deployments: which camera each photo is from, and where and when that camera was out."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np
import polars as pl
from dateutil.relativedelta import relativedelta

from keyout.errors import KeyoutError, listing
from keyout.inputs.cameras import Deployment, read_offset
from keyout.inputs.dataset import Dataset
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.inputs.tables.sheets import Sheet, heading
from keyout.inputs.tables.values import is_missing, read_degrees, read_times
from keyout.media.cameras import without_camera_folders
from keyout.media.sources import folder_of
from keyout.media.times import When

DEPLOYMENT_COLUMNS = tuple(
    name + ending
    for name in ("deployment", "camera", "cam", "trap", "station", "site", "location")
    for ending in ("", "_id", "_name")
)
# The headings of Camtrap DP, camtrapR and Wildlife Insights.
_STARTS = ("start", "deployment_start", "start_date", "setup_date", "setup", "date_set", "from")
_ENDS = ("end", "deployment_end", "end_date", "retrieval_date", "retrieval", "date_retrieved", "to")
_AXES = ("latitude", "decimal_latitude", "lat"), ("longitude", "decimal_longitude", "lon", "long")
_OFFSETS = ("clock_offset", "offset", "time_offset", "time_shift")


def read_deployments(path: Path, order: str | None) -> dict[str, Deployment]:
    """Each row of a table, by its name. `order` says whether dates are written day first."""
    sheet = read_sheet(path, DEPLOYMENT_COLUMNS)
    texts = _column(sheet, _STARTS) + _column(sheet, _ENDS)  # together, to tell days from months
    count = len(sheet.cells)
    times = read_times(texts, lambda row: _where(sheet, row % count), order)
    starts, ends = _moments(sheet, times[:count], "start"), _moments(sheet, times[count:], "end")
    places = np.full((2, len(starts)), np.nan)
    for axis, limit in enumerate((90, 180)):
        if column := sheet.find(_AXES[axis]):
            texts = sheet.cells[column].to_list()
            places[axis] = read_degrees(texts, lambda row: _where(sheet, row), limit)
    found = {}
    for row, name in enumerate(_names(sheet)):
        (start, bare), (end, bare_end) = starts[row], ends[row]
        if end.replace(tzinfo=None) < start.replace(tzinfo=None):
            raise KeyoutError(f"{_where(sheet, row)}: {name} ends before it starts. Mend a date.")
        place = places[:, row].tolist()
        latitude, longitude = (None, None) if np.isnan(place).any() else place
        cells = sheet.cells.row(row, named=True)
        found[name] = Deployment(start, end, bare or bare_end, latitude, longitude, cells)
    return found


def read_offsets(path: Path) -> dict[str, relativedelta]:
    """The clock offset of each deployment that has one in a table."""
    sheet = read_sheet(path, DEPLOYMENT_COLUMNS)
    rows = enumerate(zip(_names(sheet), _column(sheet, _OFFSETS), strict=True))
    return {
        name: read_offset(text, _where(sheet, row))
        for row, (name, text) in rows
        if not is_missing(text)
    }


def deployment_columns(dataset: Dataset) -> list[str]:
    """The input's columns that may name a photo's deployment, the likeliest first."""
    columns = {heading(name): name for name in reversed(dataset.cells.columns)}
    return [columns[name] for name in map(heading, DEPLOYMENT_COLUMNS) if name in columns]


def deployments_of(dataset: Dataset) -> list[str]:
    """Each row's deployment: by a column of the input, or else the folder that holds the photo.

    Any of those columns, or of the photo's folders, that is named in the user's tables comes first.
    """
    known = {name.casefold(): name for name in dataset.cameras.names}

    @cache
    def chosen(origin: str, folder: str, *cells: str) -> str:
        made = without_camera_folders(Path(folder).absolute().parts)[0] if folder else ()
        home = Path(origin).absolute().parts if origin else ()
        home = home if Path(origin).is_dir() else home[:-1]
        inside = made[len(home) :] if home and made[: len(home)] == home else ()
        stated = [cell for cell in cells if not is_missing(cell)]
        runs = ("/".join(made[a:b]) for b in range(len(made), 0, -1) for a in range(b))
        matches = (known[own.casefold()] for own in (*stated, *runs) if own.casefold() in known)
        return next(matches, None) or next(iter(stated), "/".join(inside or made[-1:]))

    folders = (folder_of(own.file) or _parent(own.image) for own in dataset.samples)
    origins = (sample.input for sample in dataset.samples)
    columns = (dataset.cells[name].to_list() for name in deployment_columns(dataset))
    return list(map(chosen, origins, folders, *columns))


def trap_days(deployments: Mapping[str, Deployment]) -> pl.DataFrame:
    """A row for each `deployment` and `day`, and in `days` the share of it that counts."""
    spells = pl.DataFrame(
        [
            (name, own.start.replace(tzinfo=None), own.end.replace(tzinfo=None))
            for name, own in deployments.items()
        ],
        ["deployment", "start", "end"],
        orient="row",
    )
    days = spells.with_columns(day=pl.date_ranges("start", "end")).explode("day")
    midnight = pl.col("day").cast(pl.Datetime)
    until = pl.min_horizontal("end", midnight + pl.duration(days=1))
    out = until - pl.max_horizontal("start", midnight)
    return days.select("deployment", "day", days=out / pl.duration(days=1))


def _parent(image: str) -> str:
    return "/".join(PureWindowsPath(image).parts[:-1])


def _names(sheet: Sheet) -> list[str]:
    names, seen = _column(sheet, DEPLOYMENT_COLUMNS), set()
    for row, name in enumerate(names):
        if not name or name.casefold() in seen:
            problem = f"{name} is there twice" if name else "the deployment has no name"
            raise KeyoutError(
                f"{_where(sheet, row)}: {problem}. Give each spell of each camera a name of its "
                "own, the same as its folder's."
            )
        seen.add(name.casefold())
    if not names:
        raise KeyoutError(f"{sheet.name} has no rows. Add one for each deployment.")
    return [name.replace("\\", "/") for name in names]


def _moments(sheet: Sheet, times: list[When | None], what: str) -> list[tuple[datetime, bool]]:
    """Each with whether it was a bare date, which spreadsheets write as its midnight."""
    bare = all(not isinstance(own, datetime) or own.timetz() == time.min for own in times)
    found = []
    for row, when in enumerate(times):
        if when is None:
            raise KeyoutError(f"{_where(sheet, row)}: there is no {what} date. Add it.")
        if isinstance(when, datetime) and not bare:
            found.append((when, False))
        else:
            found.append((datetime.combine(when, time(12)), True))
    return found


def _column(sheet: Sheet, usual: Sequence[str]) -> list[str]:
    if (name := sheet.find(usual)) is None:
        raise KeyoutError(
            f"{sheet.name} needs a column called {usual[0]}. "
            f"Its columns are: {listing(sheet.cells.columns, 30)}."
        )
    return sheet.cells[name].to_list()


def _where(sheet: Sheet, row: int) -> str:
    return f"{sheet.name}, row {sheet.rows[row]}"
