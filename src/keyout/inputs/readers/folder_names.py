"""What a folder's name says about it, taken alone."""

import re
from enum import Enum, auto
from functools import lru_cache

from keyout.inputs.taxa.names import is_outside, read_name
from keyout.inputs.taxa.vocabulary import ORGANISMS, SORTING, STAGES

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|spring|summer|autumn|winter)"
)
_DAY = re.compile(
    r"(?:19|20)\d\d(?:[ .]?[01]\d(?:[ .]?[0-3]\d)?(?:[ t].*)?)?|\d\d?[ .]\d\d?[ .](?:19|20)?\d\d"
    rf"|[ \d]*{_MONTH}[ \d,]*|(?:day|week|month|year|visit|survey|round|season|check) ?\d+"
)
_SITE = re.compile(
    r"(?:site|station|camera|cam|plot|transect|location|locality|deployment|standort|sitio)"
    r"(?: .+|\d.*|[a-z]\d*)|(?:trap|card|sd|ct|st|loc|grid|area|zone|pond|lake|reef|tank)"
    r"(?: ?[a-z]?\d.*| [a-z])|.+ (?:site|station|cam|camera|plot|transect)(?: ?\d+)?"
    r"|(?:north|south)? ?(?:east|west)|north|south"
)
_CLASS_CODE = re.compile(
    r"(?:.+ )?(?:m?sp|species|morpho\w*|otu|class|taxon|type)\.? ?(?:\d+|[a-z])"
)
_NUMBERED = re.compile(r"(?:.*\D)?\d+[a-z]?|(?:specimen|individual|observation|sequence|event) .+")


class Kind(Enum):
    """What a folder seems to hold."""

    ORGANISM = auto()
    SITE = auto()
    DAY = auto()
    NUMBERED = auto()
    """`fish-1`, `K3` or `007`: a specimen, a site or a class."""
    SORTED = auto()
    """`best` or `female`: some of the photos of the folder above."""
    PLAIN = auto()
    """Anything else: `Gadwall` or `Oakwood`."""


@lru_cache(maxsize=1 << 17)
def kind_of(folder: str) -> Kind:
    """The kind that this name usually means.

    >>> [kind_of(name).name for name in ("red_fox", "SiteA", "2024-05-01", "fish-1", "Oakwood")]
    ['ORGANISM', 'SITE', 'DAY', 'NUMBERED', 'PLAIN']
    """
    words = _words(folder)
    text = " ".join(words)
    if not words:
        return Kind.PLAIN
    if words[-1] in ORGANISMS or is_outside(text) or _CLASS_CODE.fullmatch(text):
        return Kind.ORGANISM
    if all(word in SORTING or word in STAGES for word in words) or not read_name(folder).text:
        return Kind.ORGANISM if read_name(folder).above else Kind.SORTED
    patterns = ((_DAY, Kind.DAY), (_SITE, Kind.SITE), (_NUMBERED, Kind.NUMBERED))
    return next((kind for pattern, kind in patterns if pattern.fullmatch(text)), Kind.PLAIN)


def names_organisms(folder: str) -> bool:
    """Whether a folder is named for organisms, one or many: `deer` or `Ducks`."""
    last = "".join(_words(folder)[-1:])
    return bool(ORGANISMS & {last, last.removesuffix("s"), last.removesuffix("es")})


def _words(folder: str) -> list[str]:
    return re.sub(r"[_-]", " ", folder).casefold().split()
