"""Read one label: which name it is, however it was spelt, and whether it is a name at all."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

LINNAEAN_RANKS = (
    *("kingdom", "phylum", "subphylum", "superclass", "class", "subclass"),
    *("superorder", "order", "suborder", "superfamily", "family", "subfamily", "tribe"),
    *("genus", "species", "subspecies"),
)
MAIN_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")

# The endings that the zoological and botanical codes, and custom among ichthyologists, prescribe.
_ENDINGS = {"family": ("idae", "aceae"), "order": ("iformes", "ales"), "subfamily": ("inae",)}

_NO_NAME = re.compile(r"unknown|unidentified|undetermined|indet\.?|spp?\.?|\?+|-+", re.IGNORECASE)
_DOUBT = re.compile(
    r"(?:(?P<above>\S+) )?(?:(?:spp?|indet|gen\. sp)\.?|(?:cf|aff|nr)(?:\. ?| ).+|cf\.?)"
    r"|(?:unknown|unidentified|indet\.?) (?P<after>\S+)",
    re.IGNORECASE,
)
_EPITHET = r"[a-z][a-z-]+"
_LATIN = re.compile(
    rf"(?P<name>[A-Z][a-z]+(?: [x\u00d7])? {_EPITHET}(?: (?:subsp|ssp|var|f)\.)?(?: {_EPITHET})??)"
    r"(?P<authority> \(?(?:(?:de|van|von|der|du|la) |d')*[^\W\d_a-z].*)?"
)
_AUTHORED = re.compile(r"(?P<name>[A-Z][a-z]+) \(?[^\W\d_a-z][^\d]*, ?(?:1[789]|20)\d\d\)?")
# An authority has a year or an abbreviation, which "Brown trout (Juvenile)" has not.
_CITATION = re.compile(r"\b(?:1[789]|20)\d\d\b|^\D*\w\.\D*$")
_INFRASPECIFIC = re.compile(r" (?:subsp|ssp|var|f)\. [a-z]")
_LATIN_GENUS = re.compile(r"[A-Z][a-z]{1,}(?:[aeiosx]|um|on|er|ur|ar|or|en|il|ol|al)")
_LATIN_EPITHET = re.compile(r"[a-z-]+(?:[aeiosxu]|um|on|er|or|ar|ur)")


@dataclass(frozen=True, slots=True)
class Name:
    """A label, understood.

    Attributes:
        text: The name as it will be shown; empty where the label names nothing at its rank.
        above: The higher taxon that a label such as `Salmo sp.` does name.
    """

    text: str = ""
    above: str = ""


@lru_cache(maxsize=1 << 17)
def read_name(label: str) -> Name:
    """Tidy a label. Scientific names lose their authority; anything else stays as written.

    >>> read_name("Salmo_trutta Linnaeus, 1758"), read_name("Salmo cf. trutta")
    (Name(text='Salmo trutta', above=''), Name(text='', above='Salmo'))
    """
    written = " ".join(unicodedata.normalize("NFC", label).split())
    spaced = " ".join(written.replace("_", " ").split())
    if not spaced or _NO_NAME.fullmatch(spaced):
        return Name()
    if doubt := _DOUBT.fullmatch(spaced):
        above = doubt["above"] or doubt["after"] or ""
        return Name(above=above if above[:1].isupper() else "")
    if latin := _LATIN.fullmatch(spaced):
        authority = latin["authority"] or ""
        if authority and _CITATION.search(authority) and not _INFRASPECIFIC.search(authority):
            return Name(latin["name"])
        if not authority and is_binomial(spaced):
            return Name(spaced)
    if authored := _AUTHORED.fullmatch(spaced):
        return Name(authored["name"])
    return Name(written)


def key(name: str) -> str:
    """What the spellings of one name have in common."""
    return " ".join(name.replace("_", " ").split()).casefold()


def label_key(label: str) -> str:
    """The `key` of the name in a label; of the label itself, if it names nothing."""
    return key(read_name(label).text or label)


def is_outside(name: str) -> bool:
    """Whether a label says that the photo holds no taxon, as most of a camera trap's do."""
    return name.strip().casefold() in ("blank", "empty", "human", "vehicle")


def is_binomial(name: str) -> bool:
    """Whether `name` reads as a capitalised Latin genus and an epithet."""
    genus, epithet, *_ = [*name.split(), "", ""]
    return bool(_LATIN_GENUS.fullmatch(genus) and _LATIN_EPITHET.fullmatch(epithet))


def mostly_binomials(names: Iterable[str]) -> bool:
    """Whether these are scientific names. One alone can't tell: `Canada goose` looks Latin."""
    tidy = {key(name): name for name in sorted({read_name(n).text for n in names}, reverse=True)}
    phrases = [
        name for name in tidy.values() if name and not (is_uninomial(name) or is_outside(name))
    ]
    return bool(phrases) and sum(map(is_binomial, phrases)) >= 0.7 * len(phrases)


def mixes_ranks(labels: Collection[str]) -> bool:
    """Whether these are scientific names of which some stop short: `Salmo`, or `Salmo sp.`."""
    names = [read_name(label) for label in labels]
    return mostly_binomials(labels) and any(
        n.above or is_uninomial(n.text) for n in names if not is_outside(n.text)
    )


def is_uninomial(name: str) -> bool:
    """Whether `name` is one capitalised word, as a genus or a family is."""
    return name.isalpha() and name.istitle()


def rank_by_ending(name: str) -> str | None:
    """The rank that a name's ending reveals, if any."""
    return next((rank for rank, ends in _ENDINGS.items() if name.endswith(ends)), None)
