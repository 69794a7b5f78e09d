"""Which photos a Camtrap DP event holds: those of its deployment from its start to its end."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

import polars as pl

from keyout.errors import KeyoutError
from keyout.inputs.tables.sheets import Sheet
from keyout.inputs.tables.values import read_times
from keyout.media.times import parse_time

EVENT = ["deploymentID", "eventID"]


@dataclass(frozen=True, slots=True)
class _Photo:
    id: str
    time: datetime
    is_time_lapse: bool


@dataclass(frozen=True, slots=True)
class _Event:
    id: str
    start: datetime
    end: datetime


def photos_of_events(
    media: Sheet, seen: Sheet, deployments: Sheet, dates: str | None
) -> pl.DataFrame:
    """The `mediaID`, `deploymentID` and `eventID` of each photo in each event."""
    events: dict[str, list[_Event]] = defaultdict(list)
    photos: dict[str, list[_Photo]] = defaultdict(list)
    is_event = seen.cells["observationLevel"] == "event"
    if is_event.any():
        seen = Sheet(seen.name, seen.cells.filter(is_event), seen.rows.filter(is_event))
        starts, ends = (_times(seen, column, dates) for column in ("eventStart", "eventEnd"))
        for place, event, start, end in zip(*seen.cells[EVENT], starts, ends, strict=True):
            if start:
                events[place].append(_Event(event, start, end or start))
        columns = media.cells["deploymentID", "mediaID", "captureMethod"]
        times = _times(media, "timestamp", dates)
        for place, photo, method, time in zip(*columns, times, strict=True):
            if time:
                photos[place].append(_Photo(photo, time, method == "timeLapse"))
    started = dict(deployments.cells["deploymentID", "deploymentStart"].rows())
    rows = []
    for place, own in events.items():
        zones = _possible_zones(photos[place], own, started.get(place, ""))
        pairs = max((_pairs(photos[place], own, zone) for zone in zones), key=len)
        rows += [(photo, place, event) for photo, event in pairs]
    return pl.DataFrame(rows, dict.fromkeys(("mediaID", *EVENT), pl.String), orient="row")


def _times(sheet: Sheet, column: str, dates: str | None) -> list[datetime | None]:
    """None for an empty cell."""

    def where(row: int) -> str:
        return f"{sheet.name}, row {sheet.rows[row]}, column {column}"

    texts, times = sheet.cells[column].to_list(), []
    for row, time in enumerate(read_times(texts, where, dates)):
        if time is not None and not isinstance(time, datetime):
            raise KeyoutError(
                f"{where(row)}: {texts[row]!r} has no time of day. Write 2024-03-31T14:30:00+02:00."
            )
        times.append(time)
    return times


def _possible_zones(photos: list[_Photo], events: list[_Event], started: str) -> list[tzinfo]:
    """A time that lost its offset was local or UTC. The zone that fits the most photos is right."""
    times = [own.time for own in photos] + [time for e in events for time in (e.start, e.end)]
    if len({time.tzinfo is None for time in times}) == 1:
        return [UTC]
    zones = (getattr(time, "tzinfo", None) for time in (parse_time(started), *times))
    return list(dict.fromkeys([*filter(None, zones), UTC]))


def _pairs(photos: list[_Photo], events: list[_Event], zone: tzinfo) -> list[tuple[str, str]]:
    """The IDs of each photo and event that meet, where times without an offset are in `zone`.

    Events may overlap. One of a single instant, as a time-lapse photo has, keeps its photo alone.
    """

    def second(time: datetime) -> int:
        return int(time.replace(tzinfo=time.tzinfo or zone).timestamp())

    spans: dict[str, list[int]] = defaultdict(list)
    for event in events:
        spans[event.id] += second(event.start), second(event.end)
    photos = sorted(photos, key=lambda photo: second(photo.time))
    seconds = [second(photo.time) for photo in photos]
    instants: dict[str, list[str]] = defaultdict(list)
    longer: dict[str, list[str]] = defaultdict(list)
    for name, span in sorted(spans.items(), key=lambda item: min(item[1])):
        start, end = min(span), max(span)
        held = photos[bisect_left(seconds, start) : bisect_right(seconds, end)]
        if start == end:
            held = [photo for photo in held if photo.is_time_lapse] or held
        for photo in held:
            (instants if start == end else longer)[photo.id].append(name)
    return [(photo, event) for photo, own in (longer | instants).items() for event in own]
