"""The one parser of dates and times, whether they come from a cell or from a photo's metadata."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from dateutil import parser

When = datetime | date
"""A time, which has a zone only if its text gave one; or a date, where the text gave no more."""

DATE = re.compile(
    r"\d{4}([-/.:])\d\d?\1\d|\d\d?([-/.])\d\d?\2\d\d|\d\d?[ .-]+[^\W\d]{3,9}[ .,-]+\d\d"
    r"|[^\W\d]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? (?:[\d:]{8} )?\d{4}"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.:](\d\d?)[-/.:](\d\d?)(?!\d)")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?=\D|$|\d{6}(?!\d))")
_CLOCK = re.compile(
    r"""(?P<hour>\d\d?) (?: [:h.-](?P<minute>\d\d) (?:[:.-](?P<second>\d\d)(?![:\d]))?
                          | (?P<minute2>\d\d)(?P<second2>\d\d)?
                          | (?=\s*[ap]\.?m) )
        (?:[.,](?P<fraction>\d+))?
        \s*(?:(?P<half>[ap])\.?m\.?)?
        \s*(?P<zone>(?:z|utc|gmt)?(?:[+-]\d\d?(?::?\d\d)?)?)(?![\w:])""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_A_NAME = re.compile(
    r"""(?<!\d) (?P<year>(?:199|20\d)\d) (?P<mark>[-_.]?) (?P<month>\d\d) (?P=mark) (?P<day>\d\d)
        (?: (?:[-_T\ ]{0,2}|\ at\ ) (?P<hour>\d\d|(?<=\ )\d) [-_.h:]? (?P<minute>\d\d) [-_.m:]?
            (?P<second>\d\d) (?:\d{3})? (?:\s?(?P<half>[apAP])[mM]\b)? )? (?!\d)""",
    re.VERBOSE,
)
"""With seconds or with no time of day: four digits after a date are usually a serial number."""
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# Where the clocks of cameras, spreadsheets and operating systems start when nobody sets them.
_EPOCHS = (_SPREADSHEET_EPOCH, *(datetime(year, 1, 1) for year in (1904, 1970, 1980, 2000)))
_AFTER_EPOCH = timedelta(days=31)
_AHEAD = timedelta(days=2)
"""Time zones put the clocks of the world up to 26 hours apart."""


def parse_time(text: str, day_first: bool = True) -> When | None:
    """What the text says, or None. `day_first` is the order to read `03/04/2024` in.

    >>> parse_time("2024:03:31 14:30:00+02:00").isoformat()
    '2024-03-31T14:30:00+02:00'
    """
    try:
        return _count(text) or _written(text.strip(), day_first)
    except (ValueError, OverflowError):
        return None


def parse_clock(text: str) -> time | None:
    """A time of day: `14:30`, `2:30 PM`, `1430`, a spreadsheet's share of a day, or a date's."""
    if re.fullmatch(r"0[.,]\d{3,}", text):
        return _after_epoch(text).time()
    if DATE.search(text):
        when = parse_time(text) or parse_time(text, day_first=False)
        return when.timetz() if isinstance(when, datetime) else None
    with suppress(ValueError):
        return _clock(_CLOCK.match(text))
    return None


def time_in_name(name: str) -> When | None:
    """The time in a file's name, if that has a date with its year first.

    >>> time_in_name("IMG_20240331_143005.jpg").isoformat()
    '2024-03-31T14:30:05'
    """
    if found := _IN_A_NAME.search(name):
        with suppress(ValueError):
            day = date(*map(int, found.group("year", "month", "day")))
            if found["hour"] is None:
                # Eight digits alone are as likely to be a catalogue number.
                return day if found["mark"] else None
            hour, minute, second = (int(found[n] or 0) for n in ("hour", "minute", "second"))
            if found["half"]:
                hour = hour % 12 + (12 if found["half"] in "pP" else 0)
            return datetime.combine(day, time(hour, minute, second))
    return None


def day_of(when: When) -> date:
    """The date alone."""
    return when.date() if isinstance(when, datetime) else when


def can_be_true(when: When) -> bool:
    """False for the future, and for what a clock shows soon after it was reset."""
    if day_of(when) > date.today() + _AHEAD:
        return False
    if not isinstance(when, datetime):
        return when not in (epoch.date() for epoch in _EPOCHS if epoch.year < 1980)
    clock = when.replace(tzinfo=None)
    if clock.year < 1000 or (is_new_year(clock) and clock.hour % 12 == 0 and clock.minute < 5):
        return False
    return not any(epoch <= clock < epoch + _AFTER_EPOCH for epoch in _EPOCHS)


def is_new_year(when: When) -> bool:
    """Many cameras restart at 0:00 or 12:00 on 1 January of the year in which they were made."""
    return (when.month, when.day) == (1, 1)


def _count(text: str) -> When | None:
    """A spreadsheet's count of days, or Unix's count of seconds or milliseconds."""
    if re.fullmatch(r"[1-6]\d{4}", text):
        return _after_epoch(text).date()
    if re.fullmatch(r"[1-6]\d{4}[.,]\d+", text):
        return _after_epoch(text)
    if re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", text):
        return datetime.fromtimestamp(float(f"{text[:10]}.{text[10:].lstrip('.')}"), UTC)
    return None


def _after_epoch(days: str) -> datetime:
    seconds = timedelta(float(days.replace(",", "."))).total_seconds()
    return _SPREADSHEET_EPOCH + timedelta(seconds=round(seconds))


def _written(text: str, day_first: bool) -> When | None:
    if parts := _YEAR_FIRST.match(text) or _COMPACT.match(text):
        day = date(*map(int, parts.groups()))
        clock = _clock(_CLOCK.match(text[parts.end() :].lstrip("Tt_,:- ")))
    elif DATE.search(text):
        start = re.search(r"(?<![\d:+-])\d\d?(?::\d\d|h\d\d|\s*[ap]\.?m)", text, re.IGNORECASE)
        found = _CLOCK.match(text, start.start()) if start else None
        rest = text.replace(found[0], " ", 1) if found else text
        day = _day(rest.partition("(")[0], day_first)  # browsers add the zone's name in brackets
        clock = _clock(found)
    else:
        return None
    return day if clock is None else datetime.combine(day, clock)


def _day(text: str, day_first: bool) -> date:
    parts = re.match(r"(\d\d?)([-/.])(\d\d?)\2\d", text)
    day_first |= bool(parts and parts[2] == ".")  # dots are written day-first everywhere
    found = parser.parse(text, default=datetime(2000, 1, 1), dayfirst=day_first, ignoretz=True)
    # dateutil quietly swaps day and month when the order that it was given doesn't fit.
    if parts and found.day != int(parts[1 if day_first else 3]):
        raise ValueError(text)
    return found.date()


def _clock(found: re.Match[str] | None) -> time | None:
    if found is None:
        return None
    hour = int(found["hour"])
    if found["half"] and hour <= 12:
        hour = hour % 12 + (12 if found["half"] in "pP" else 0)
    minute = int(found["minute"] or found["minute2"] or 0)
    second = int(found["second"] or found["second2"] or 0)
    micro = int((found["fraction"] or "").ljust(6, "0")[:6])
    if (hour, minute, second) == (24, 0, 0):
        return time(23, 59, 59)
    return time(hour, minute, second, micro, parse_zone(found["zone"]))


def parse_zone(text: str) -> timezone | None:
    """`Z`, `UTC` or an offset from that; None for an empty text."""
    if offset := re.search(r"([+-])(\d\d?):?(\d\d)?$", text):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(size if offset[1] == "+" else -size)
    return UTC if text else None
