"""Tell the columns that a model must not hold: exact places, people, and how to reach them.

Models are passed around. They keep each value of a category or tag, and quantiles of a number.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from keyout.arrays import Floats
from keyout.errors import KeyoutError
from keyout.inputs.captures import place_axis, words
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.privacy_words import (
    ADDRESS_HEADINGS,
    FIELD_WORDS,
    GIVEN_NAMES,
    MEASURE_HEADINGS,
    PEOPLE_HEADINGS,
    PLACE_HEADINGS,
    REGION_HEADINGS,
    TRAIT_HEADINGS,
)
from keyout.inputs.tables.values import any_numbers, is_missing, look_like_dates, look_like_numbers

Secret = Literal["coordinates", "people's names", "addresses"]

_REMEDIES: dict[Secret, str] = {
    "coordinates": "Give a place to --context in two columns called latitude and longitude, which "
    "are then rounded. If this is a measurement, put its unit in the heading, as in length_mm.",
    "people's names": "Leave it out. If these are no people, write them as codes, such as A and B, "
    "under another heading.",
    "addresses": "Leave it out, or put a habitat or a region in its place.",
}
_COORDINATES = re.compile(
    r"""\d[.,]\d{3,}[^\d.]{1,8}\d{1,3}[.,]\d{3}                  # a latitude and a longitude
      | \d\.\d{2,}\s*[,;NS]\D{0,5}\d{1,3}\.\d\d
      | \d\s*(?:°|º|deg)\s*\d[\d.,]*\s*['\u2032\u2019]          # degrees and minutes
      | ^\d[\d.,\s:°]{4,}[NSEW]$ | ^[NSEW]\s?\d+[.,\s:°]\d\d
      | \b\d{6,7}(?:\.\d+)?[\sEWNSm,;]{1,5}\d{6,7}(?!\d)         # an easting and a northing
      | ^(?:\d\d?[C-X]\s?[A-Z]{2}|[HNOST][A-Z])\s?(?:\d{3}\s?\d{3}|\d{4}\s?\d{4}|\d{5}\s?\d{5})$
      | \b[2-9CFGHJMPQRVWX]{4,8}\+[2-9CFGHJMPQRVWX]{2}           # a plus code
      | ///\w+\.\w+\.\w+""",
    re.VERBOSE,
)
_ADDRESS = re.compile(
    r"""\w@[\w-]+\.\w | orcid\.org
      | ^(?:\+|00)\d[\d\s()./-]{8,}$ | ^\(?0?\d{2,4}\)?[\s.-]\d{3,4}[\s.-]\d{4}$
      | ^0\d{3,4}\s?\d{6}$
      | \b\d+[a-z]?,?\s(?:[\w.'-]+\s){1,3}
        (?:street|st|road|rd|avenue|ave|lane|ln|drive|dr|close|court|way|boulevard|blvd|terrace)\b
      | \b\d+,?\s(?:rue|avenue|chemin|boulevard|impasse)\s
      | \b(?:calle|rua|via|avenida|ulica)\s\D{3,30}\s\d
      | \w(?:stra(?:ss|ß)e|str\.|straat|laan|weg|gasse|gatan|vägen|veien|gata|vej|gade|katu)\s\d
      | \bp\.?\s?o\.?\sbox\s\d | (?-i:\b[A-Z]{1,2}\d[A-Z\d]?\s\d[A-Z]{2}\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_INITIALS = re.compile(r"[^\W\d_]\.|(?:[^\W\d_]\.?){2,3}\.|(?:dr|mr|mrs|ms|prof)\.?", re.IGNORECASE)
_PARTICLES = frozenset(
    {"van", "von", "de", "der", "den", "da", "del", "di", "du", "le", "la", "al"}
)
_FINE, _FINEST = 3, 4
"""Decimals of a degree that give a place to about 100 m, and to 10 m."""
_ONE_REGION = 5.0
"""Degrees. A survey's coordinates vary little for their size, which measurements seldom do."""
_GRID_METRES = (1e4, 2e7)
"""The eastings and northings of UTM and of national grids lie between these."""


def secret_in(dataset: Dataset, column: str) -> Secret | None:
    """What the column would give away, by its heading or its values. A 0/1 flag gives nothing."""
    values, heading = _values(dataset, column), set(words(column))
    if place_axis(column) is not None:
        return "coordinates"
    if {value.casefold() for value in values} <= {*"01yn", "yes", "no", "true", "false"}:
        return None
    if look_like_numbers(values):
        return _secret_number(dataset, column)
    if any(map(_ADDRESS.search, values)):
        return "addresses"
    if look_like_dates(values) and all(len(re.findall(r"[^\W\d]{4,}", v)) < 2 for v in values):
        return None
    if any(map(_COORDINATES.search, values)):
        return "coordinates"
    if _are_people(values, heading):
        return "people's names"
    return None if heading & (TRAIT_HEADINGS | REGION_HEADINGS) else _secret_heading(column)


def refuse_secret(dataset: Dataset, column: str) -> None:
    """Raise if a model must not hold the column."""
    if secret := secret_in(dataset, column):
        raise KeyoutError(
            f"The column {column!r} seems to hold {secret}, which anyone with the model file "
            f"could read. {_REMEDIES[secret]}"
        )


def _values(dataset: Dataset, column: str) -> list[str]:
    return [text for text in dataset.cells[column].unique() if not is_missing(text)]


def _secret_heading(column: str) -> Secret | None:
    parts = words(column)
    heading = {*parts, "".join(parts)}
    if heading & PLACE_HEADINGS:
        return "coordinates"
    if heading & ADDRESS_HEADINGS:
        return "addresses"
    return "people's names" if heading & PEOPLE_HEADINGS else None


def _secret_number(dataset: Dataset, column: str) -> Secret | None:
    """Coordinates keep to a region, or come in pairs. A heading may vouch for a measurement."""
    heading = set(words(column))
    if heading & {"easting", "northing", "utm"}:  # their unit is often in the heading too
        return "coordinates"
    if (secret := _secret_heading(column)) == "addresses":
        return secret
    if _is_measure(column):
        return None
    if secret == "coordinates":
        return secret
    columns = dataset.cells.columns
    place = columns.index(column)
    beside = [*columns[max(place - 1, 0) : place], *columns[place + 1 : place + 2]]
    partners = [_numbers(dataset, name) for name in beside if not _is_measure(name)]
    own = _numbers(dataset, column)
    if _in_one_region(own):
        return "coordinates"
    kinds: list[Callable[[Floats], bool]] = [_are_degrees, _are_grid_metres]
    if any(kind(own) and kind(other) for kind in kinds for other in partners):
        shares = all(((v >= 0) & (v <= 1)).all() for v in (own, *partners) if _are_degrees(v))
        return None if shares and _are_degrees(own) else "coordinates"
    return None


def _is_measure(column: str) -> bool:
    heading = set(words(column))
    return bool(heading & MEASURE_HEADINGS) and not heading & {"x", "y", "north", "east"}


def _numbers(dataset: Dataset, column: str) -> Floats:
    """The distinct numbers. Zero and -9999 often stand for none."""
    values = _values(dataset, column)
    numbers = any_numbers(values) if look_like_numbers(values) else np.zeros(0)
    return numbers[(numbers != 0) & (numbers != -9999)]


def _are_degrees(numbers: Floats, decimals: int = _FINEST) -> bool:
    # Single precision writes 3.52 as 3.51999998, which has no more decimals than it had.
    finer = ~np.isclose(numbers, numbers.round(decimals - 1), rtol=2e-7, atol=0)
    return 2 * finer.sum() > len(numbers) and bool(np.median(abs(numbers)) <= 180)


def _are_grid_metres(numbers: Floats) -> bool:
    low, high = _GRID_METRES
    return bool(2 * np.sum((low <= abs(numbers)) & (abs(numbers) <= high)) > len(numbers))


def _in_one_region(numbers: Floats) -> bool:
    if not len(numbers):
        return False
    low, middle, high = np.quantile(numbers, [0.1, 0.5, 0.9]).tolist()
    narrow = high - low <= abs(middle) / 5
    if _are_grid_metres(numbers):
        return narrow
    return narrow and abs(middle) > 1 and high - low <= _ONE_REGION and _are_degrees(numbers, _FINE)


def _are_people(values: Sequence[str], heading: set[str]) -> bool:
    """One sure name is enough. Likely ones must be the most, under a heading of no trait."""
    parts = {part.strip() for value in values for part in re.split("[;|&/]| and ", value)} - {""}
    names = [re.findall(r"[^\W\d_]+(?:['\u2019-][^\W\d_]+)*\.?", part) for part in parts]
    sure = sum(map(_has_name, names))
    if heading & REGION_HEADINGS:  # some places are named after people
        return 2 * sure > len(names)
    plain = [name for name, part in zip(names, parts, strict=True) if not re.search(r"[\d:]", part)]
    likely = 0 if heading & TRAIT_HEADINGS else sum(map(_may_be_name, plain))
    return bool(sure) or 2 * likely >= max(len(names), 1)


def _has_name(text: list[str]) -> bool:
    """A given name or initials, beside what could be a surname. `E. coli` is neither."""
    text = [word for word in text if word not in _PARTICLES]
    for first, second in pairwise(text):
        for one, other in ((first, second), (second, first)):
            known = one.casefold() in GIVEN_NAMES or _INITIALS.fullmatch(one)
            if known and one[0].isupper() and _may_be_surname(other):
                return True
    return False


def _may_be_name(text: list[str]) -> bool:
    text = [word for word in text if word not in _PARTICLES]
    if any(word.casefold() in FIELD_WORDS for word in text) or len(text) > 4:
        return False
    if any(word.casefold().rstrip(".") in GIVEN_NAMES for word in text):
        return True
    return len(text) > 1 and all(word[0].isupper() for word in text) and any(map(str.istitle, text))


def _may_be_surname(word: str) -> bool:
    return len(word.rstrip(".")) > 1 and word[0].isupper() and word.casefold() not in FIELD_WORDS
