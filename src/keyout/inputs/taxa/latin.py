"""Tell scientific names from common ones, and a higher taxon's rank from its name."""

import re
from collections.abc import Iterable

from keyout.inputs.taxa.vocabulary import HIGHER_TAXA, ORGANISMS, QUALIFIERS

# The endings that the zoological and botanical codes, and custom among ichthyologists, prescribe.
_ENDINGS = {
    "phylum": ("phyta", "mycota"),
    "class": ("opsida", "mycetes", "phyceae"),
    "order": ("iformes", "ales"),
    "superfamily": ("oidea",),
    "family": ("idae", "aceae"),
    "subfamily": ("inae", "oideae"),
    "tribe": ("ini", "eae"),
}
_OFTEN_HIGHER = ("ae", "ptera", "poda", "morpha", "morphi", "acea", "oidei", "zoa", "phytina")

_BINOMIAL = re.compile(
    r"(?:\u00d7 )?([A-Z][a-z\u00eb]+) (?:[x\u00d7] )?([a-z][a-z\u00eb-]+)(?: .*)?"
)
_LATIN_ENDING = re.compile(r"(?:[aeiosx]|[^aeo]u|um|[aeo]n|[aeiou]r|[aio]l)$")
_ONLY_LATIN = re.compile(r"(?:[^o]us|um|is|ae|ii|[aeiy]x|ps|ns|ides|odon|ys)$|ae|rh|phy|ch?th")
_SELDOM_LATIN = re.compile(r"w|ee|oo|ck|sh|gh|ou|[^aeiouy](?:le|s)$")

_MOSTLY = 0.7
"""The share of a list that must read as Latin. FishNet's and SnakeCLEF's reach 0.99."""
_MARKED, _FEW = 0.25, 5
"""Spanish and Italian end as Latin does, but a list of more than a few scientific names also has
endings that they lack: over four in five of FishNet's and SnakeCLEF's species have."""


def is_uninomial(name: str) -> bool:
    """Whether `name` is one capitalised word, as a genus or a family is."""
    return name.isalpha() and name.istitle()


def is_everyday(word: str) -> bool:
    """Whether `word` is known from common names."""
    word = word.casefold()
    return word in QUALIFIERS or word in ORGANISMS or word.removesuffix("s") in ORGANISMS


def is_latin_word(word: str) -> bool:
    """Whether `word` is spelt as a genus or an epithet may be."""
    word = word.casefold().replace("\u00eb", "e")
    if not (word.isascii() and word.replace("-", "").isalpha()) or is_everyday(word):
        return False
    if _ONLY_LATIN.search(word):
        return True
    # Names made from people's, such as Woodsia and cookei, keep their spelling.
    foreign = _SELDOM_LATIN.search(word) and not word.endswith(("a", "i"))
    return bool(_LATIN_ENDING.search(word)) and not foreign


def genus_of(name: str) -> str:
    """The genus of a name that is among scientific ones; empty if it is plainly a common name."""
    parts = _BINOMIAL.fullmatch(name)
    if not parts:
        return ""
    genus, epithet = parts.groups()
    if is_everyday(genus) and not epithet.endswith(("iae", "ii", "ensis")):  # Virginia valeriae
        return ""
    if is_everyday(epithet) and not (epithet.endswith("a") and is_latin_word(genus)):  # zebra
        return ""
    latin = is_latin_word(genus) or is_latin_word(epithet) or genus.lower() == epithet
    return genus if latin else ""


def is_binomial(name: str) -> bool:
    """Whether `name` reads as a capitalised Latin genus and an epithet.

    >>> is_binomial("Oncorhynchus kisutch"), is_binomial("Large blue")
    (True, False)
    """
    return bool(genus_of(name)) and (is_surely_latin(name) or all(map(is_latin_word, _parts(name))))


def is_surely_latin(name: str) -> bool:
    """Whether a binomial has something that a Spanish or Italian phrase would not."""
    words = _parts(name) if genus_of(name) else ()
    repeats = len({word.lower() for word in words}) == 1
    return repeats or any(_ONLY_LATIN.search(word) for word in words)


def are_binomials(names: Iterable[str]) -> bool:
    """Whether a list of tidy names of several words each is a list of scientific names."""
    names = list(names)
    latin = [name for name in names if is_binomial(name)]
    if not latin or len(latin) < _MOSTLY * len(names):
        return False
    genera = {genus_of(name) for name in latin}
    return len(genera) <= _FEW or sum(map(is_surely_latin, latin)) >= _MARKED * len(latin)


def rank_of(name: str) -> str | None:
    """The rank above genus that a name is known to have, or that its ending reveals."""
    if not is_uninomial(name) or is_everyday(name) or name.endswith("phales"):  # Pimephales
        return None
    by_ending = (
        rank
        for rank, endings in _ENDINGS.items()
        # Wales is no order: a stem comes before the ending.
        if any(name.endswith(ending) and len(name) > len(ending) + 1 for ending in endings)
    )
    return HIGHER_TAXA.get(name) or next(by_ending, None)


def may_be_higher(name: str) -> bool:
    """Whether a name of unknown rank ends as higher taxa do more often than genera."""
    return name.endswith(_OFTEN_HIGHER)


def _parts(name: str) -> tuple[str, ...]:
    parts = _BINOMIAL.fullmatch(name)
    return parts.groups() if parts else ()
