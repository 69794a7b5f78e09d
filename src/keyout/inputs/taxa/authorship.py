"""Split a scientific name from its authority, by the forms that the codes of nomenclature allow."""

import re
from dataclasses import dataclass

HYBRID = "\u00d7"
YEAR = re.compile(r"\b(?:1[789]|20)\d\d\b")

_MARKERS = {"subsp": "subsp.", "ssp": "subsp.", "var": "var.", "subvar": "subvar."}
_MARKERS |= {"f": "f.", "fo": "f.", "forma": "f."}
"""The ranks below the species, as they are written and as they are shown."""
_PARTICLES = r"de|del|della|den|der|des|di|do|dos|du|da|la|le|ten|ter|van|von|zu|zur|y|ex|et|in|and"
"""Small words before an author's name."""
_LOWER = r"[a-z\u00df-\u00f6\u00f8-\u00ff]"
_NO_EPITHET = rf"(?:(?:{_PARTICLES}) )+[A-Z]|(?:agg|auct|complex|group|sensu)\b"
_EPITHET = rf"(?!{_NO_EPITHET}){_LOWER}(?:{_LOWER}|-)+(?=[ ,]|$)"
_SENSE = re.compile(r" (?:s\. ?(?:l|lat|s|str)\.|sensu (?:lato|stricto))$")
"""Says how widely the name is taken, and is no part of it."""
_SUBGENUS = rf" \([A-Z]{_LOWER}+\)"
_START = re.compile(
    rf"(?P<genus>(?:{HYBRID} ?)?[A-Z]{_LOWER}+)(?= |$)"
    rf"(?:(?:{_SUBGENUS})? (?P<hybrid>{HYBRID} ?|x )?(?P<epithet>{_EPITHET}))?"
)
_BELOW_SPECIES = re.compile(
    rf" (?:(?P<marker>{'|'.join(_MARKERS)})(?:\. ?| ))?(?P<epithet>{_EPITHET})"
)
_BETWEEN_AUTHORS = re.compile(
    r"\b(?:d['\u2019]|et al\b\.?|f\.|fil\.)"
    rf"|{YEAR.pattern}|[()\[\],;&]|(?<![\w.])(?:{_PARTICLES})(?= )"
)


@dataclass(frozen=True)
class ParsedName:
    """A name without its subgenus and authors, and the authors' names."""

    name: str
    authors: tuple[str, ...]
    has_epithet: bool


def parse_name(text: str) -> ParsedName | None:
    """The parts of a name; None if it holds anything but a name and its authorities.

    >>> parse_name("Poa annua L. ssp. exilis (Tomm.) Murb.")
    ParsedName(name='Poa annua subsp. exilis', authors=('L.', 'Tomm.', 'Murb.'), has_epithet=True)
    """
    text = _SENSE.sub("", text)
    if not (start := _START.match(text)):
        return None
    genus, rest = start["genus"], text[start.end() :]
    words = [HYBRID, genus.lstrip(f"{HYBRID} ")] if genus.startswith(HYBRID) else [genus]
    if start["epithet"]:
        words += [HYBRID, start["epithet"]] if start["hybrid"] else [start["epithet"]]
        # After an author, a small word is a subspecies only if a marker says so.
        while (below := _BELOW_SPECIES.match(rest)) or (below := _marked(rest)):
            words += [_MARKERS[below["marker"]]] if below["marker"] else []
            words.append(below["epithet"])
            rest = rest[: below.start()] + rest[below.end() :]
    elif re.match(_SUBGENUS, rest):
        return None
    authors = tuple(_BETWEEN_AUTHORS.sub(" ", rest).split())
    if not all(map(_is_author, authors)) or (rest and not authors):
        return None
    return ParsedName(" ".join(words), authors, bool(start["epithet"]))


def _marked(text: str) -> re.Match[str] | None:
    return next((found for found in _BELOW_SPECIES.finditer(text) if found["marker"]), None)


def _is_author(word: str) -> bool:
    return word[0].isupper() and re.sub(r"[.'\u2019-]", "", word).isalpha()
