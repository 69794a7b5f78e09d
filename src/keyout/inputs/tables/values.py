"""Read numbers and dates as people type them, and refuse to guess where that could mislead."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from typing import TypeVar

import numpy as np

from keyout.arrays import Floats
from keyout.errors import KeyoutError
from keyout.media.times import DATE, When, day_of, parse_time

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
_ANGLE = re.compile(
    r"""(?P<before>[NSEW])?\s*(?P<minus>-)?(?P<degrees>\d+(?:\.\d+)?)
        (?:(?:[°o:\s]|deg)+(?P<minutes>\d+(?:\.\d+)?))?
        (?:['\u2032\u2019:\s]+(?P<seconds>\d+(?:\.\d+)?))?
        (?:[°o'"\u2032\u2019\u201d\s]|deg)*(?P<after>[NSEW]|north|south|east|west)?""",
    re.VERBOSE | re.IGNORECASE,
)
_NO_TIME = re.compile(r"[0 :/.T+Z-]+")
"""What cameras and databases write for a time that they don't have."""
_PART_OF_A_DATE = re.compile(r"(1[5-9]|20)\d\d(-(0[1-9]|1[0-2]))?(/[\d-]+)?")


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
    return _mostly([bool(DATE.search(text)) for text in _given(texts)])


def read_numbers(texts: Sequence[str], where: Where) -> Floats:
    """[n]: the numbers, NaN where missing. The column as a whole shows its decimal mark."""
    point, comma = ({text: _number(text, mark) for text in _given(texts)} for mark in ".,")
    if None not in point.values() and not any("," in text for text in point):
        comma = point  # 1.234 with no comma in sight
    found = _one_reading(texts, point, comma, where, "a number", "Write 1234 or 1.234.")
    return np.array([found.get(text, np.nan) for text in texts], float)


def any_numbers(texts: Sequence[str]) -> Floats:
    """Those of the texts that are numbers, with either decimal mark."""
    points, commas = ([_number(text, mark) for text in texts] for mark in ".,")
    numbers = min(points, commas, key=lambda way: way.count(None))
    return np.array([number for number in numbers if number is not None], float)


def read_times(
    texts: Sequence[str], where: Where | None, order: str | None = None
) -> list[When | None]:
    """The times or dates, None where missing, or where only the year or the month is given.

    Unless it is given, the order of day and month must show in the column as a whole. With no
    `where` to point a message at, the reading that fits most cells is taken and nothing is refused.
    """
    given = [t for t in _given(texts) if not _NO_TIME.fullmatch(t)]
    given = [t for t in given if not _PART_OF_A_DATE.fullmatch(t)]
    one = other = {text: parse_time(text, order != "month-first") for text in given}
    if order is None and not all(text[:4].isdigit() for text in given):
        other = {text: parse_time(text, day_first=False) for text in given}
    if where is None:
        found = max(one, other, key=lambda way: sum(map(bool, way.values())))
    else:
        remedy = "Add --dates day-first or --dates month-first, or write dates as 2024-03-31."
        found = _one_reading(texts, one, other, where, "a date", remedy)
    return [found.get(text) for text in texts]


def read_dates(texts: Sequence[str], where: Where, order: str | None) -> list[date | None]:
    """As `read_times`, with no time of day."""
    return [when and day_of(when) for when in read_times(texts, where, order)]


def read_degrees(texts: Sequence[str], where: Where | None, limit: int) -> Floats:
    """[n]: latitudes or longitudes, as decimals or as `51°30'26"N`; NaN where missing.

    With no `where` to point a message at, what is no such angle counts as missing.
    """
    found = {text: _degrees(text) for text in _given(texts)}
    wrong = [text for text, angle in found.items() if not abs(angle) <= limit]
    if wrong and where:
        raise KeyoutError(
            f"{where(texts.index(wrong[0]))}: {wrong[0]} is not between -{limit} and {limit} "
            "degrees. Mend it, or leave it empty."
        )
    found |= dict.fromkeys(wrong, np.nan)
    return np.array([found.get(text, np.nan) for text in texts], float)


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


def _degrees(text: str) -> float:
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace(",", ".")
    with suppress(ValueError):
        return float(text)
    if not (parts := _ANGLE.fullmatch(text)):
        return np.nan
    numbers = enumerate(parts.group("degrees", "minutes", "seconds"))
    size = sum(float(number or 0) / 60**place for place, number in numbers)
    side = (parts["before"] or parts["after"] or "")[:1].upper()
    return -size if parts["minus"] or side in ("S", "W") else size
