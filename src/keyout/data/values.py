"""Read numbers and dates as people type them, and refuse to guess where that could mislead."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import TypeVar

import numpy as np
from dateutil import parser

from keyout.arrays import Floats
from keyout.errors import KeyoutError

T = TypeVar("T")
Where = Callable[[int], str]
"""Names a row and its column for a message."""

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
_GROUPING = re.compile(r"(?<=\d)[ '\u2019](?=\d{3})")
_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:\{group}\d{{3}})+|\d+)(?:\{point}\d*)?|\{point}\d+)"
        r"(?:e[+-]?\d{1,2})?",
        re.IGNORECASE,
    )
    for point, group in (".,", ",.")
}
_DATE = re.compile(
    r"\d{4}([-/.:])\d\d?\1\d|\d\d?([-/.])\d\d?\2\d\d|\d\d?[ .-]+[^\W\d]{3,9}[ .,-]+\d\d"
    r"|[^\W\d]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4}"
)
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def is_missing(text: str) -> bool:
    """Whether a cell that should hold a number, a date or a 0/1 says that there is none."""
    return text.casefold() in _MISSING


def look_like_numbers(texts: Sequence[str]) -> bool:
    """Whether a column is numeric, a stray typo aside. Codes such as 007 are not."""
    given = _given(texts)
    if any(re.fullmatch(r"0\d+", text) for text in given):
        return False
    return _mostly([any(_number(text, point) is not None for point in ".,") for text in given])


def look_like_dates(texts: Sequence[str]) -> bool:
    """Whether a column holds dates, a stray typo aside."""
    return _mostly([bool(_DATE.search(text)) for text in _given(texts)])


def read_numbers(texts: Sequence[str], where: Where) -> Floats:
    """[n]: the numbers, NaN where missing. The column as a whole shows its decimal mark."""
    point, comma = ({text: _number(text, mark) for text in _given(texts)} for mark in ".,")
    if None not in point.values() and not any("," in text for text in point):
        comma = point  # 1.234 with no comma in sight
    found = _one_reading(texts, point, comma, where, "a number", "Write 1234 or 1.234.")
    return np.array([found.get(text, np.nan) for text in texts], float)


def read_dates(texts: Sequence[str], where: Where, order: str | None) -> list[date | None]:
    """The dates, None where missing. Unless given, the order must show in the column as a whole."""
    orders = [order or "day-first", order or "month-first"]
    one, other = ({text: _date(text, o == "day-first") for text in _given(texts)} for o in orders)
    remedy = "Add --dates day-first or --dates month-first, or write dates as 2024-03-31."
    found = _one_reading(texts, one, other, where, "a date", remedy)
    return [found.get(text) for text in texts]


def read_times(texts: Sequence[str]) -> list[datetime]:
    """Those of the texts that are times in ISO 8601, earliest first."""
    times = []
    for text in texts:
        with suppress(ValueError, OverflowError):
            times.append(parser.isoparse(text.replace(" ", "T", 1)))
    return sorted(times, key=lambda time: time.replace(tzinfo=time.tzinfo or UTC))


def _given(texts: Sequence[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if not is_missing(text)]


def _mostly(votes: list[bool]) -> bool:
    return bool(votes) and 2 * sum(votes) > len(votes)


def _one_reading(
    texts: Sequence[str],
    one: dict[str, T | None],
    other: dict[str, T | None],
    where: Where,
    kind: str,
    remedy: str,
) -> dict[str, T | None]:
    """Of two ways to read a column, the one that fits every cell."""
    misfits = [[text for text, value in way.items() if value is None] for way in (one, other)]
    if all(misfits):
        text = min(misfits, key=len)[0]
        raise KeyoutError(
            f"{where(texts.index(text))}: {text!r} is not {kind} like the others. "
            "Mend it, or leave it empty."
        )
    if not any(misfits) and one != other:
        text = next(text for text in one if one[text] != other[text])
        raise KeyoutError(
            f"{where(texts.index(text))}: {text!r} could be {one[text]} or {other[text]}. {remedy}"
        )
    return other if misfits[0] else one


def _number(text: str, point: str) -> float | None:
    text = _GROUPING.sub("", unicodedata.normalize("NFKC", text).replace("\u2212", "-"))
    if not _NUMBER[point].fullmatch(text):
        return None
    return float(text.replace("," if point == "." else ".", "").replace(point, "."))


def _date(text: str, day_first: bool) -> date | None:
    if re.fullmatch(r"[1-6]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days
        return _SPREADSHEET_EPOCH + timedelta(int(text[:5]))
    try:
        if parts := re.match(r"(\d{4})[-/.:]?(\d\d?)[-/.:]?(\d\d?)(?!\d)", text):
            year, month, day = map(int, parts.groups())
            return date(year, month, day) if len(parts[0]) >= 8 else None
        if not _DATE.search(text):
            return None
        parts = re.match(r"(\d\d?)([-/.])(\d\d?)\2\d", text)
        day_first |= bool(parts and parts[2] == ".")  # dots are written day-first everywhere
        found = parser.parse(
            text, default=datetime(2000, 1, 1), dayfirst=day_first, ignoretz=True
        ).date()
    except (ValueError, OverflowError):
        return None
    # dateutil quietly swaps day and month when the order that it was given doesn't fit.
    return found if not parts or found.day == int(parts[1 if day_first else 3]) else None
