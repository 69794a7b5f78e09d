"""Decide when and where each photo was taken: by the input's columns, or else by the photo."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, time

import numpy as np

from keyout.arrays import Floats
from keyout.data.dataset import Dataset
from keyout.data.photos import Capture, capture_of
from keyout.data.sheets import heading
from keyout.data.times import When, can_be_true, day_of, parse_clock, parse_time
from keyout.data.values import read_degrees, read_times
from keyout.errors import KeyoutError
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
_AHEAD = 256


def captures_of(
    dataset: Dataset, exif: Sequence[Capture] | None, dates: str | None
) -> list[Capture]:
    """Each row's time, place and camera. A cell that can't be read, or true, counts as empty.

    Work that reports times or places first calls `stated_times` or `stated_places` with `strict`.

    Args:
        dataset: The photos, with the input's columns.
        exif: What each photo says of itself. If None, it is read from the files' headers.
        dates: `day-first` or `month-first`, if the user said which.
    """
    rows = zip(
        read_headers(dataset) if exif is None else exif,
        stated_times(dataset, dates),
        stated_places(dataset).tolist(),
        strict=True,
    )
    return [_placed(_timed(own, when), *place) for own, when, place in rows]


def read_headers(dataset: Dataset) -> list[Capture]:
    """What each photo says of itself."""
    with ThreadPoolExecutor(cores()) as pool:
        captures = in_order(pool, capture_of, dataset.sources, _AHEAD)
        return list(track(captures, "Reading capture times", len(dataset)))


def stated_times(dataset: Dataset, dates: str | None, *, strict: bool = False) -> list[When | None]:
    """Each row's time by the input's columns. `strict` refuses a cell that is no date, or two."""
    found: list[When | None] = [None] * len(dataset)
    for column in _date_columns(dataset, dates, strict):
        found = [_finer(old, new) for old, new in zip(found, column, strict=True)]
    for name in _named(dataset, CLOCKS):
        texts = dataset.texts(name)[0]
        clocks = {text: parse_clock(text) for text in set(texts)}
        for row, whole in enumerate(read_times(texts, None, dates)):
            day, clock = found[row] or whole, clocks[texts[row]]
            if day and clock is not None:
                found[row] = _finer(found[row], datetime.combine(day, clock))
    return [when if when and can_be_true(when) else None for when in found]


def stated_places(dataset: Dataset, *, strict: bool = False) -> Floats:
    """[n, 2]: latitude and longitude by the input's columns, or NaN. `strict` refuses bad cells."""
    axes = [_axis_columns(dataset, axis) for axis in (0, 1)]
    if strict and any(axes) and not all(axes):
        raise KeyoutError(f"{dataset.sheet.name} needs both a latitude and a longitude column.")
    places = np.full((len(dataset), 2), np.nan)
    for axis, limit in enumerate((90, 180)):
        for name in axes[axis]:
            texts, where = dataset.texts(name)
            gaps = np.isnan(places[:, axis])
            needed = [text if gap else "" for text, gap in zip(texts, gaps, strict=True)]
            first = strict and name == axes[axis][0]
            places[gaps, axis] = read_degrees(needed, where if first else None, limit)[gaps]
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
    names = dict.fromkeys([*_named(dataset, _AXES[axis]), *others])
    return [name for name in names if "private" not in words(name)]


def _named(dataset: Dataset, usual: Sequence[str]) -> list[str]:
    columns = {heading(name): name for name in reversed(dataset.cells.columns)}
    return [columns[name] for name in map(heading, usual) if name in columns]


def _date_columns(dataset: Dataset, dates: str | None, strict: bool) -> Iterator[list[When | None]]:
    for place, name in enumerate(_named(dataset, DATES)):
        texts, where = dataset.texts(name)
        times = read_times(texts, where if strict and not place else None, dates)
        given = [when for when in times if isinstance(when, datetime)]
        # Spreadsheets and databases write a plain date as its midnight.
        plain = all(when.time() == time.min for when in given)
        yield [when and day_of(when) for when in times] if plain else times
    if len(parts := _named(dataset, ("year", "month", "day"))) == 3:
        yield [parse_time("-".join(row)) for row in dataset.cells.select(parts).iter_rows()]


def _finer(old: When | None, new: When | None) -> When | None:
    """The first that was found, unless the other adds the time of day that it lacks."""
    if old is None or new is None:
        return old or new
    if not isinstance(new, datetime) or isinstance(old, datetime):
        return old
    slack = 1 if new.tzinfo else 0  # a time in UTC may fall on the day after the local date
    return new if abs((new.date() - day_of(old)).days) <= slack else old


def _timed(capture: Capture, when: When | None) -> Capture:
    if when is None:
        return capture
    if not isinstance(when, datetime):
        return replace(capture, stated_day=when)
    if when.tzinfo is None and when == capture.time:
        return capture  # which may know the zone too
    return capture.at(when)


def _placed(capture: Capture, latitude: float, longitude: float) -> Capture:
    if np.isnan(latitude):
        return capture
    return replace(capture, latitude=latitude, longitude=longitude)
