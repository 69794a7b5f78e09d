"""Which taxa occur where: a list of names, or a matrix of species by region."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from keyout.arrays import Bools, Ints
from keyout.errors import KeyoutError, listing
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.traits import FLAGS
from keyout.inputs.tables.sheet_files import BINARY_SUFFIXES, read_sheet, read_text
from keyout.inputs.tables.sheets import Sheet, heading
from keyout.inputs.taxa.latin import is_binomial
from keyout.inputs.taxa.names import key, read_name
from keyout.inputs.taxa.taxonomy import Taxonomy

_EPITHET_COLUMNS = ("species", "specificEpithet", "epithet")
_NAME_COLUMNS = (
    *(*_EPITHET_COLUMNS, "scientific_name", "binomial", "name", "taxon", "label"),
    *("genus", "family"),
)
_UNKNOWN = ("na", "n/a", "#n/a", "nan", "?")
_MARKS = {**FLAGS, "x": 1.0, "present": 1.0, "absent": 0.0, "": 0.0, **dict.fromkeys(_UNKNOWN, 1.0)}
"""What a matrix's cell may hold. A species is not ruled out where its presence is not known."""
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_SEPARATORS = re.compile(r'[,;:|\t()\[\]"*]| [-\u2013\u2014] |^\W+|^\d+[.)]? ')
_TYPO_LIKENESS = 0.8
"""One slip in five letters: a swap in `Esox lucius` passes, and `Salmo salar` for `trutta` not."""


@dataclass(frozen=True)
class Checklist:
    """What may occur where.

    Attributes:
        allowed: [regions, tips], what may occur.
        regions: [n], where each photo is.
        notes: What the user should check, likely misspellings first.
    """

    allowed: Bools
    regions: Ints
    notes: tuple[str, ...] = ()


class _Names:
    """Looks a checklist's entries up among a model's taxa."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self.tips: dict[str, list[int]] = defaultdict(list)
        self.shown: dict[str, str] = {}
        self.deepest: set[str] = set()
        for tip, (*above, last) in enumerate(taxonomy.tips):
            own = [last, _species_of(last)]
            if above and taxonomy.ranks[-2] == "genus":
                own.append(_with_genus(above[-1], last) if last else "")
            self.deepest.update(map(key, filter(None, own)))
            for name in set(above + own) - {""}:
                self.tips[key(name)].append(tip)
                self.shown[key(name)] = name

    def find(self, entry: str) -> set[str]:
        """The keys of the taxa that an entry names. A family in brackets after one names none."""
        whole, *parts = _readings(entry)
        if whole in self.tips:
            return {whole}
        return self.deepest.intersection(parts) or self.tips.keys() & parts[:1]

    def listed(self, entries: Iterable[str]) -> Bools:
        """[tips]: a listed genus or family allows everything in it."""
        listed = np.zeros(len(self.taxonomy.tips), bool)
        for name in {name for entry in set(entries) for name in self.find(entry)}:
            listed[self.tips[name]] = True
        return listed

    def nearest(self, entry: str) -> tuple[float, str]:
        """How like an entry the likest taxon is, from 0 to 1, and its key."""
        from rapidfuzz import distance, process

        scorer = distance.OSA.normalized_similarity
        found = (
            process.extractOne(own, self.tips.keys(), scorer=scorer)
            for own in set(_readings(entry))
        )
        return max((likeness, name) for name, likeness, _ in filter(None, found))


def read_checklist(
    path: Path, region: str | None, taxonomy: Taxonomy, dataset: Dataset
) -> Checklist:
    """`region` is one of a matrix's columns, or the dataset's column that names one a row."""
    names, is_text = _Names(taxonomy), path.suffix.lower() not in BINARY_SUFFIXES
    lines = read_text(path).splitlines() if is_text else []
    try:
        sheet = read_sheet(path, _NAME_COLUMNS)
    except KeyoutError:
        if region or not is_text:
            raise
        return _from_list(path, _entries(lines), names, len(dataset))  # authorities hold commas
    column, entries = _name_column(sheet, names)
    marked = [
        other.name
        for other in sheet.cells.drop(column)
        if other.name.strip() and 2 * _marks(other).count() > len(other)
    ]
    if not region and all((sheet.cells[name] == "").all() for name in marked):
        if not any(map(sheet.has, _NAME_COLUMNS)):  # what passed for a header is part of the list
            first = lines[: sheet.rows[0] - 1] if entries else lines
            entries = [*_entries(first if is_text else [column]), *entries]
        return _from_list(path, entries, names, len(dataset))
    covered = _covered(path, entries, names)
    wanted, rows = _regions(sheet, marked, region, dataset)
    allowed = np.ones((len(wanted), len(taxonomy.tips)), bool)
    for row, name in zip(allowed, wanted, strict=True):
        if name:  # a matrix says nothing of the species that it has no row for
            row[:] = names.listed(compress(entries, _present(sheet, name))) | ~covered
    notes = _unmatched(path, entries, names, covered, "it is allowed everywhere")
    return Checklist(allowed | taxonomy.outside, rows, (*notes, *sheet.notes))


def _entries(lines: Iterable[str]) -> list[str]:
    """A name a line, unless a line lists several species."""
    entries = []
    for line in lines:
        species = [part for part in map(str.strip, re.split("[,;]", line)) if is_binomial(part)]
        entries += species if len(species) > 1 else [line.strip(' \t,;"')]
    return [entry for entry in entries if heading(entry) not in map(heading, _NAME_COLUMNS)]


def _name_column(sheet: Sheet, names: _Names) -> tuple[str, list[str]]:
    """The column that names the most of the model's taxa, and its entries."""
    columns = {own.name: own.to_list() for own in sheet.cells}
    if (genus := sheet.find(["genus"])) and (epithet := sheet.find(_EPITHET_COLUMNS)):
        columns[epithet] = list(map(_with_genus, columns[genus], columns[epithet]))
    usual = [column for name in _NAME_COLUMNS if (column := sheet.find([name]))]

    found = {
        column: {name for entry in set(entries) for name in names.find(entry)}
        for column, entries in columns.items()
    }
    species = {column: len(own & names.deepest) for column, own in found.items()}
    if any(species.values()):
        best = max([own for own in usual if species[own]] or columns, key=species.__getitem__)
    else:  # a list of genera or families
        best = usual[0] if usual else max(columns, key=lambda column: len(found[column]))
    return best, columns[best]


def _with_genus(genus: str, species: str) -> str:
    """The whole name, where the genus and the epithet have a column each."""
    if not genus or key(species).startswith(f"{key(genus)} ") or is_binomial(species):
        return species
    epithet = species.removeprefix(f"{genus[0]}.").strip()
    return f"{genus.rstrip('.')} {epithet}".strip()


def _species_of(name: str) -> str:
    """Of `Salmo trutta fario`, or of a name with a remark after it, `Salmo trutta`."""
    species = " ".join(name.split()[:2]).capitalize()
    return species if is_binomial(species) else ""


def _readings(entry: str) -> list[str]:
    """The keys that an entry may stand for: itself, itself without brackets, then its parts."""
    plain = unicodedata.normalize("NFKC", entry)
    bare = _BRACKETS.sub(" ", plain).strip(" .")
    parts = [part.strip(" .") for part in _SEPARATORS.split(plain)]
    texts = [entry, bare, *parts, *map(_species_of, (bare, *parts))]
    return [key(name.text or name.above) for name in map(read_name, texts)]


def _from_list(path: Path, entries: Sequence[str], names: _Names, count: int) -> Checklist:
    allowed = _covered(path, entries, names)
    notes = _unmatched(path, entries, names, allowed, "it is ruled out")
    return Checklist((allowed | names.taxonomy.outside)[None], np.zeros(count, np.int64), notes)


def _covered(path: Path, entries: Sequence[str], names: _Names) -> Bools:
    covered = names.listed(entries)
    if not covered.any():
        examples = listing(filter(None, names.taxonomy.names[-1]), 3)
        raise KeyoutError(f"{path} lists none of the model's taxa. Spell them like {examples}.")
    return covered


def _unmatched(
    path: Path, entries: Sequence[str], names: _Names, covered: Bools, outcome: str
) -> tuple[str, ...]:
    """Every likely misspelling; and a few of the rest, as a region has many taxa a model lacks."""
    nearest = {
        entry: names.nearest(entry)
        for entry in dict.fromkeys(entries)
        if any(_readings(entry)) and not names.find(entry)
    }
    typos, others = [], []
    for entry in sorted(nearest, key=nearest.__getitem__, reverse=True):
        likeness, name = nearest[entry]
        if likeness >= _TYPO_LIKENESS and not covered[names.tips[name]].all():
            typos.append(f"{entry!r} for {names.shown[name]}")
        else:
            others.append(f"{entry} (nearest: {names.shown[name]})")
    notes = []
    if typos:
        notes.append(
            f"{path} may have misspelt {', '.join(typos)}. "
            f"Until a taxon is spelt as in the model, {outcome}."
        )
    if others:
        notes.append(
            f"{len(others):,} names in {path} are not in the model, and so can't be answers: "
            f"{listing(others, 5)}."
        )
    return tuple(notes)


def _marks(cells: pl.Series) -> pl.Series:
    """1 or 0 for each cell, or null where it is no mark."""
    texts = cells.str.normalize("NFKC").str.to_lowercase()
    numbers = texts.str.replace(",", ".").cast(pl.Float64, strict=False)
    marks = texts.replace_strict(_MARKS, default=numbers, return_dtype=pl.Float64)
    return marks.set(~marks.is_in([0.0, 1.0]).fill_null(False), None)


def _present(sheet: Sheet, region: str) -> list[float]:
    marks = _marks(sheet.cells[region])
    for row in marks.is_null().arg_true()[:1]:
        raise KeyoutError(
            f"{sheet.name}, row {sheet.rows[row]}, column {region!r}: "
            f"write 0 or 1, not {sheet.cells[region][row]!r}."
        )
    return marks.to_list()


def _regions(
    sheet: Sheet, marked: list[str], region: str | None, dataset: Dataset
) -> tuple[list[str], Ints]:
    """The matrix's columns that are needed ("" for none), and which of them each photo uses."""
    columns = {heading(name): name for name in marked} | {"": ""}
    if region and heading(region) in columns:
        return [columns[heading(region)]], np.zeros(len(dataset), np.int64)
    source = dataset.sheet.find([region] if region else ["region", "country"])
    if source is None:
        raise KeyoutError(
            f"{sheet.name} needs --region: a column of the input, or one of {listing(marked)}. "
            "If it is a plain list, remove those columns."
        )
    texts, where = dataset.texts(source)
    wanted, first, rows = np.unique(
        list(map(heading, texts)), return_index=True, return_inverse=True
    )
    for name, row in zip(wanted, first, strict=True):
        if name not in columns:
            raise KeyoutError(
                f"{where(row)}: {sheet.name} has no region {texts[row]!r}. Mend it, or empty it."
            )
    return [columns[name] for name in wanted], rows
