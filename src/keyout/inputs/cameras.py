"""What the user knows of the cameras: where and when each was out, and how wrong its clock was."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, time, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil.relativedelta import relativedelta

from keyout.errors import KeyoutError
from keyout.media.metadata import Capture
from keyout.media.times import parse_zone

_UNITS = {"y": "years", "mo": "months", "d": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_AMOUNT = re.compile(
    r"(\d+(?:\.\d+)?) ?(y|mo|d|h|m|s)(?:ears?|nths?|ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)? ?"
)


@dataclass(frozen=True)
class Deployment:
    """One camera at one place for one spell.

    Attributes:
        start, end: True times, which no clock offset applies to. A bare date stands for its noon.
        whole_days: Whether the table gave bare dates, so that a photo of either day is inside.
        cells: Its row of the table, by heading.
    """

    start: datetime
    end: datetime
    whole_days: bool
    latitude: float | None
    longitude: float | None
    cells: dict[str, str]

    @property
    def earliest(self) -> datetime:
        """The first moment at which the camera may have been out."""
        return self.start.replace(hour=0, minute=0, second=0) if self.whole_days else self.start

    @property
    def latest(self) -> datetime:
        """The last such moment."""
        return self.end.replace(hour=23, minute=59, second=59) if self.whole_days else self.end

    def holds(self, clock: datetime) -> bool:
        """Whether the camera may have been out at this local time."""
        return self.earliest.replace(tzinfo=None) <= clock <= self.latest.replace(tzinfo=None)


@dataclass(frozen=True)
class Cameras:
    """The deployments by name, and the clocks.

    Attributes:
        offset: What to add to every time, unless `offsets` has one for its deployment.
    """

    deployments: Mapping[str, Deployment] = field(default_factory=dict)
    offset: relativedelta = field(default_factory=relativedelta)
    offsets: Mapping[str, relativedelta] = field(default_factory=dict)
    zone: tzinfo | None = None

    def __bool__(self) -> bool:
        return bool(self.names or self.offset or self.zone)

    @property
    def names(self) -> list[str]:
        """Every deployment that the user's tables speak of."""
        return [*self.deployments, *self.offsets]

    def corrected(self, capture: Capture, deployment: str) -> Capture:
        """With the true time, and its deployment's place if it has none of its own.

        A time with no zone is taken to be in ours. One with its own is converted to ours.
        """
        if capture.latitude is None and (own := self.deployments.get(deployment)):
            capture = replace(capture, latitude=own.latitude, longitude=own.longitude)
        if capture.time and capture.time.date() == capture.day:
            capture = replace(capture, stated_day=None)  # or it would outrank the true time
        if offset := self.offsets.get(deployment, self.offset):
            day = capture.stated_day
            if day:
                day = (datetime.combine(day, time(12)) + offset).date()
            later = capture.time and capture.time + offset
            capture = replace(capture, time=later, stated_day=day)
        if self.zone is None or capture.time is None:
            return capture
        return capture.at(self.in_zone(capture.time.replace(tzinfo=parse_zone(capture.zone))))

    def in_zone(self, when: datetime) -> datetime:
        """The same moment in our zone, if we have one."""
        if self.zone is None:
            return when
        return when.astimezone(self.zone) if when.tzinfo else when.replace(tzinfo=self.zone)


def read_offset(text: str, where: str) -> relativedelta:
    """An offset as `+1h`, `-2d 3h 30m`, `1y` or `-01:30:00`. `where` points a message at it.

    >>> read_offset("-1:30", "--clock-offset")
    relativedelta(hours=-1, minutes=-30)
    """
    written = text.strip().lower().replace("\u2212", "-")
    size = written.lstrip("+- ")
    if clock := re.fullmatch(r"(\d+):(\d\d)(?::(\d\d))?", size):
        size = "{}h{}m{}s".format(*clock.groups("0"))
    amounts = _AMOUNT.findall(size)
    uneven = any("." in number and unit in ("y", "mo") for number, unit in amounts)
    if size != "0" and (not amounts or uneven or _AMOUNT.sub("", size)):
        raise KeyoutError(
            f"{where}: can't read {text!r} as a clock offset. Give what to add to the camera's "
            "time, with its units, such as +1h, -30m or +1y 2d."
        )
    offset = relativedelta(**{_UNITS[unit]: float(number) for number, unit in amounts})  # type: ignore[arg-type]
    return -offset if written.startswith("-") else offset


def read_zone(text: str) -> tzinfo:
    """A zone by its name, which brings its summer time, or by its offset from UTC."""
    try:
        if re.fullmatch(r"(?i)z|utc|gmt|(utc|gmt)?[+-]\d\d?(:?\d\d)?", text):
            zone = parse_zone(text)
            assert zone
            return zone
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise KeyoutError(
            f"There is no time zone {text!r}. Give an offset such as UTC+1, or a name such as "
            "Europe/Vienna if the cameras' clocks were changed for summer time."
        ) from None
