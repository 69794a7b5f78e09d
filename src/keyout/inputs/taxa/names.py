"""Read one label: which name it is, however it was spelt, and whether it is a name at all."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from keyout.inputs.taxa.authorship import HYBRID, YEAR, ParsedName, parse_name
from keyout.inputs.taxa.latin import (
    are_binomials,
    genus_of,
    is_binomial,
    is_latin_word,
    is_uninomial,
)
from keyout.inputs.taxa.vocabulary import NO_TAXON, STAGES

LINNAEAN_RANKS = (
    *("kingdom", "phylum", "subphylum", "superclass", "class", "subclass"),
    *("superorder", "order", "suborder", "superfamily", "family", "subfamily", "tribe"),
    *("genus", "species", "subspecies"),
)
MAIN_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")

_NO_NAME = re.compile(
    r"unknown|unsure|indet\.?|spp?\.?|\?+|[-\u2013\u2014]+|no ?id|unid\.?|tbd|n/a|n\.[ad]\.?"
    r"|(?:un|not (?:yet )?|to be )"
    r"(?:identified|identifiable|determined|sorted|labell?ed|classified|recorded|known)"
    r"|to (?:sort|identify|id|label)|not (?:available|applicable)"
    r"|#(?:n/a|ref!|value!|name\?|div/0!|num!|null!)",  # a spreadsheet's errors
    re.IGNORECASE,
)
_DITTO = re.compile(
    r"-? ?(?:[\"\u201c\u201d\u201e\u2033\u3003]+|['\u2019,]{2}) ?-?|ditt?o\.?|do\.|idem|ibid\.?"
    r"|(?:same )?as above",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"(?:(?P<above>\S+) )?(?:(?:spp?|indet|gen\. sp)\.?|(?:cf|aff|nr)(?:\. ?| ).+|cf\.?)"
    r"|(?:unknown|unidentified|indet\.?) (?P<after>\S+)",
    re.IGNORECASE,
)
_EITHER = re.compile(r"([A-Z][a-z]+) ([a-z]+)(?: ?/ ?[a-z]+)+")
_QUERY = re.compile(r" ?\(\?\)|^\?+ ?| ?\?+(?= |$)")
_CROSS = re.compile(r" [xX] | ?\u00d7 ?")
# What only an authority has. A bare word after a name might as well be a cultivar.
_CITATION = re.compile(r"\d{4}|\w\.|&| (?:ex|et) |Linn(?:aeus|\u00e9)")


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
    if _QUERY.search(written):
        return read_name(_QUERY.sub("", written))
    if doubt := _DOUBT.fullmatch(spaced):
        above = doubt["above"] or doubt["after"] or ""
        return Name(above=above if above[:1].isupper() else "")
    if (either := _EITHER.fullmatch(spaced)) and is_binomial(f"{either[1]} {either[2]}"):
        return Name(above=either[1])
    return Name(_hybrid_formula(spaced) or _scientific(spaced) or written)


def without_author(name: str) -> str:
    """A binomial without the capitalised words after it, which are probably its author's name."""
    parsed = _parse(name)
    bare = parsed and parsed.has_epithet and parsed.name
    initial = len(name.rpartition(" ")[2]) == 1  # as in "Salmo trutta A"
    return bare if bare and is_binomial(bare) and not initial else name


def _parse(text: str) -> ParsedName | None:
    """The parts of a name, if nothing but an authority would be lost with the rest."""
    if STAGES.intersection(re.findall(r"\w+", text.casefold())[1:]) and not YEAR.search(text):
        return None
    return parse_name(text)


def _scientific(text: str) -> str:
    """The plain form of a scientific name; empty for any other label."""
    if " " not in text or not (parsed := _parse(text)):
        return ""
    name = parsed.name
    if parsed.authors and _CITATION.search(text.removeprefix(name)):
        dated = YEAR.search(text) and is_uninomial(name)
        latin = genus_of(name) or (is_uninomial(name) and is_latin_word(name)) or dated
        return name if latin else ""
    return name if not parsed.authors and is_binomial(name) else ""


def _hybrid_formula(text: str) -> str:
    """A cross of two species, with both written out, in alphabetical order."""
    first, *others = _CROSS.split(text)
    if len(others) != 1 or not is_binomial(first := without_author(first)):
        return ""
    genus = genus_of(first)
    second = others[0].removeprefix(f"{genus[0]}. ")
    second = without_author(f"{genus} {second}" if second[:1].islower() else second)
    return f" {HYBRID} ".join(sorted([first, second])) if genus_of(second) else ""


def key(name: str) -> str:
    """What the spellings of one name have in common."""
    words = name.replace("_", " ").casefold().split()
    return " ".join([word for word in words if word not in (HYBRID, "subsp.")] or words)


def label_key(label: str) -> str:
    """The `key` of the name in a label; of the label itself, if it names nothing."""
    return key(read_name(label).text or label)


def is_outside(name: str) -> bool:
    """Whether a label says that the photo holds no taxon, as most of a camera trap's do."""
    return name.strip().casefold() in ("blank", "empty", "human", "vehicle")


def is_ditto(label: str) -> bool:
    """Whether a cell says "the same as above"."""
    return bool(_DITTO.fullmatch(label.strip()))


def mostly_binomials(names: Iterable[str]) -> bool:
    """Whether these are scientific names. One alone can't always tell."""
    tidy = {key(name): name for name in sorted({read_name(n).text for n in names}, reverse=True)}
    return are_binomials(
        name
        for name in tidy.values()
        if name and not (is_uninomial(name) or is_outside(name) or key(name) in NO_TAXON)
    )


def mixes_ranks(labels: Collection[str]) -> bool:
    """Whether these are scientific names of which some stop short: `Salmo`, or `Salmo sp.`."""
    names = [read_name(label) for label in labels]
    return mostly_binomials(labels) and any(
        n.above or is_uninomial(n.text) for n in names if not is_outside(n.text)
    )
