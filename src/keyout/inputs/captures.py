"""Decide when and where each photo was taken: by the input's columns, or else by the photo."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, time
from itertools import pairwise

import numpy as np

from keyout.arrays import Floats
from keyout.inputs.dataset import Dataset
from keyout.inputs.deployments import deployments_of
from keyout.inputs.tables.sheets import heading
from keyout.inputs.tables.values import is_missing, read_degrees, read_times
from keyout.media.metadata import Capture
from keyout.media.photos import capture_of
from keyout.media.sources import folder_of
from keyout.media.times import (
    When,
    can_be_true,
    day_of,
    is_new_year,
    parse_clock,
    parse_time,
    time_in_name,
)
from keyout.progress import track
from keyout.runtime import cores
from keyout.threads import in_order

# The headings of Camtrap DP, Darwin Core, iNaturalist, COCO, Timelapse, camtrapR and ExifTool.
DATES = (
    *("date", "event_date", "observed_on", "timestamp", "datetime", "date_captured"),
    *("date_time_original", "time_observed_at", "capture_date", "date_taken", "photo_date"),
)
CLOCKS = ("time", "event_time", "time_of_day", "capture_time", "time_taken", "photo_time")
_AXES = (("decimallatitude", "latitude", "lat"), ("decimallongitude", "longitude", "lon", "lng"))
_UNCERTAINTIES = (
    *("coordinateUncertaintyInMeters", "coordinateUncertainty", "public_positional_accuracy"),
    *("positional_accuracy", "gps_accuracy", "GPSHPositioningError"),
)
_DATUMS = ("geodeticDatum", "map_datum", "GPSMapDatum")
_AHEAD = 256
_TRIED = 200
"""The photos whose headers are read to learn whether any has a time."""


def captures_of(dataset: Dataset, exif: Sequence[Capture] | None) -> list[Capture]:
    """Each row's time, place and camera. A cell that can't be read, or true, counts as empty.

    Work that reports times or places first calls `stated_times` or `stated_places` with `strict`.

    Args:
        dataset: The photos, with the input's columns.
        exif: What each photo says of itself. If None, it is read from the files' headers.
    """
    captures = read_headers(dataset) if exif is None else exif
    timed = map(_timed, map(_named, captures, dataset.images), stated_times(dataset))
    placed, cameras = _placed(dataset, list(timed)), dataset.cameras
    if not cameras:
        return _without_resets(dataset, placed)
    corrected = list(map(cameras.corrected, placed, deployments_of(dataset)))
    return _without_resets(dataset, corrected)


def has_times(dataset: Dataset) -> bool:
    """Whether the photos have times. Only a few are opened, so that plain ones cost nothing."""
    rows = np.unique(np.linspace(0, len(dataset) - 1, _TRIED).round().astype(np.int64))
    few = dataset.take(rows)
    if any(stated_times(dataset if named_columns(dataset, DATES) else few)):
        return True
    return any(_named(capture_of(own.file), own.image).day for own in few.samples)


def read_headers(dataset: Dataset) -> list[Capture]:
    """What each photo says of itself."""
    with ThreadPoolExecutor(cores()) as pool:
        captures = in_order(pool, capture_of, dataset.sources, _AHEAD)
        return list(track(captures, "Reading capture times", len(dataset)))


def stated_times(dataset: Dataset, *, strict: bool = False) -> list[When | None]:
    """Each row's time by the input's columns. `strict` refuses a cell that is no date, or two."""
    found: list[When | None] = [None] * len(dataset)
    for column in _date_columns(dataset, strict):
        found = [_finer(old, new) for old, new in zip(found, column, strict=True)]
    for name in named_columns(dataset, CLOCKS):
        texts = dataset.texts(name)[0]
        clocks = {text: parse_clock(text) for text in set(texts)}
        for row, whole in enumerate(read_times(texts, None, dataset.dates)):
            day, clock = found[row] or whole, clocks[texts[row]]
            if day and clock is not None:
                found[row] = _finer(found[row], datetime.combine(day, clock))
    return [when if when and can_be_true(when) else None for when in found]


def stated_places(dataset: Dataset, *, strict: bool = False) -> Floats:
    """[n, 2]: latitude and longitude by the input's columns, or NaN. `strict` refuses bad cells."""
    axes = [_axis_columns(dataset, axis) for axis in (0, 1)]
    places = np.full((len(dataset), 2), np.nan)
    for axis, limit in enumerate((90, 180)):
        for name in axes[axis]:
            texts, where = dataset.texts(name)
            gaps = np.isnan(places[:, axis])
            needed = [text if gap else "" for text, gap in zip(texts, gaps, strict=True)]
            first = strict and all(axes) and name == axes[axis][0]
            places[gaps, axis] = read_degrees(needed, where if first else None, limit)[gaps]
            sides = first_given(dataset, [f"{name} ref"])  # ExifTool's column of N, S, E or W
            negative = gaps & np.array([side[:1] in ("S", "W") for side in sides], bool)
            places[negative, axis] = -abs(places[negative, axis])
    places[np.isnan(places).any(axis=1) | (places == 0).all(axis=1)] = np.nan
    return places


def place_axis(column: str) -> int | None:
    """0 for a column of latitudes, 1 for one of longitudes."""
    own = {*words(column), heading(column)}
    if own & {"ref", "error", "accuracy", "uncertainty"}:
        return None
    if "long" in own and own <= {"long", "gps", "dd", "decimal", "deg", heading(column)}:
        return 1
    return next(
        (axis for axis, names in enumerate(_AXES) if own & {*names, f"gps{names[1]}"}), None
    )


def words(column: str) -> list[str]:
    """The words of a heading, such as `gps` and `latitude` of `GPSLatitude`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", column)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def _axis_columns(dataset: Dataset, axis: int) -> list[str]:
    """The usual headings come first. iNaturalist's `private_latitude` is never passed on."""
    others = [name for name in dataset.cells.columns if place_axis(name) == axis]
    names = dict.fromkeys([*named_columns(dataset, _AXES[axis]), *others])
    return [name for name in names if "private" not in words(name)]


def first_given(dataset: Dataset, usual: Sequence[str]) -> list[str]:
    """Each row's first value among the columns with these names, or an empty text."""
    found = [""] * len(dataset)
    for name in named_columns(dataset, usual):
        texts = ("" if is_missing(text) else text for text in dataset.cells[name])
        found = [old or new for old, new in zip(found, texts, strict=True)]
    return found


def named_columns(dataset: Dataset, usual: Sequence[str]) -> list[str]:
    """Those of the input's columns that have one of these names, in the order of the names."""
    columns = {heading(name): name for name in reversed(dataset.cells.columns)}
    return [columns[name] for name in map(heading, usual) if name in columns]


def _date_columns(dataset: Dataset, strict: bool) -> Iterator[list[When | None]]:
    for place, name in enumerate(named_columns(dataset, DATES)):
        texts, where = dataset.texts(name)
        times = read_times(texts, where if strict and not place else None, dataset.dates)
        given = [when for when in times if isinstance(when, datetime)]
        # Spreadsheets and databases write a plain date as its midnight.
        plain = all(when.time() == time.min for when in given)
        yield [when and day_of(when) for when in times] if plain else times
    if len(parts := named_columns(dataset, ("year", "month", "day"))) == 3:
        yield [parse_time("-".join(row)) for row in dataset.cells.select(parts).iter_rows()]


def _finer(old: When | None, new: When | None) -> When | None:
    """The first that was found, unless the other adds the time of day that it lacks."""
    if old is None or new is None:
        return old or new
    if not isinstance(new, datetime) or isinstance(old, datetime):
        return old
    slack = 1 if new.tzinfo else 0  # a time in UTC may fall on the day after the local date
    return new if abs((new.date() - day_of(old)).days) <= slack else old


def _named(capture: Capture, image: str) -> Capture:
    """With the time in its file's name, if it has no other."""
    if capture.day:
        return capture
    when = time_in_name(image.replace("\\", "/").rpartition("/")[2])
    return _timed(capture, when) if when and can_be_true(when) else capture


def _timed(capture: Capture, when: When | None) -> Capture:
    if when is None:
        return capture
    if not isinstance(when, datetime):
        return replace(capture, stated_day=when)
    if when.tzinfo is None and when == capture.time:
        return capture  # which may know the zone too
    return capture.at(when)


def _placed(dataset: Dataset, captures: list[Capture]) -> list[Capture]:
    places = stated_places(dataset)
    errors, datums = (first_given(dataset, names) for names in (_UNCERTAINTIES, _DATUMS))
    for row in np.flatnonzero(~np.isnan(places[:, 0])).tolist():
        latitude, longitude = places[row].tolist()
        captures[row] = replace(
            captures[row],
            latitude=latitude,
            longitude=longitude,
            uncertainty=_metres(errors[row]),
            datum=datums[row] or Capture().datum,
        )
    return captures


def _metres(text: str) -> float | None:
    found = re.fullmatch(r"(\d+(?:[.,]\d\d?|\.\d+)?) ?m?", text)
    return (float(found[1].replace(",", ".")) or None) if found else None


def _without_resets(dataset: Dataset, captures: list[Capture]) -> list[Capture]:
    """A clock that falls back to 1 January from one file to the next is wrong until it is set."""
    if not any(own.time and is_new_year(own.time) for own in captures):
        return captures
    images = dataset.images
    cameras: dict[tuple[str, str], list[tuple[datetime, int]]] = defaultdict(list)
    for row in sorted(range(len(images)), key=lambda row: (len(images[row]), images[row])):
        if clock := captures[row].time:
            cameras[folder_of(dataset.sources[row]), captures[row].camera].append((clock, row))
    for files in cameras.values():
        falls = [(old, new) for (old, _), (new, _) in pairwise(files) if new.date() < old.date()]
        if falls and all(is_new_year(new) for _, new in falls):  # else the names are in no order
            latest = date.min
            for clock, row in files:
                latest = max(latest, clock.date())
                if clock.date() < latest:
                    captures[row] = captures[row].at(None)
    return captures
