"""Which taxa occur where: a list of names, or a matrix of species by region."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from keyout.arrays import Bools, Ints
from keyout.data.dataset import Dataset
from keyout.data.names import key, read_name
from keyout.data.sheet_files import read_sheet, read_text
from keyout.data.sheets import Sheet, heading
from keyout.data.taxonomy import Taxonomy
from keyout.data.traits import FLAGS
from keyout.errors import KeyoutError, listing

_NAME_COLUMNS = ("species", "scientific_name", "binomial", "name", "taxon", "label")
_MARKS = {**FLAGS, "x": 1.0, "present": 1.0, "absent": 0.0, "": 0.0, "na": 1.0, "?": 1.0}
"""What a matrix's cell may hold. A species is not ruled out where its presence is not known."""


@dataclass(frozen=True)
class Checklist:
    """`allowed` [regions, tips] says what may occur, and `regions` [n] where each photo is."""

    allowed: Bools
    regions: Ints


def read_checklist(
    path: Path, region: str | None, taxonomy: Taxonomy, dataset: Dataset
) -> Checklist:
    """`region` is one of a matrix's columns, or the dataset's column that names one a row."""
    lines = [_key(line.strip(' "')) for line in read_text(path).splitlines()]
    try:
        sheet = read_sheet(path, _NAME_COLUMNS)
    except KeyoutError:
        if region:
            raise
        return _from_list(path, lines, taxonomy, len(dataset))  # some authorities hold commas
    deepest = {key(tip[-1]) for tip in taxonomy.tips} - {""}
    matches = {own.name: len(deepest.intersection(map(_key, own))) for own in sheet.cells}
    column = sheet.find(_NAME_COLUMNS) or max(matches, key=matches.__getitem__)
    names = [_key(name) for name in sheet.cells[column]]
    marked = [
        other.name
        for other in sheet.cells.drop(column)
        if other.name.strip()
        and 2 * other.str.to_lowercase().is_in(list(_MARKS)).sum() > len(other)
    ]
    if not region and all((sheet.cells[name] == "").all() for name in marked):
        return _from_list(path, [_key(column), *names, *lines], taxonomy, len(dataset))
    covered = _from_list(path, names, taxonomy, 0).allowed[0]
    wanted, rows = _regions(sheet, marked, region, dataset)
    allowed = np.ones((len(wanted), len(taxonomy.tips)), bool)
    for row, name in zip(allowed, wanted, strict=True):
        if name:  # a matrix says nothing of the species that it has no row for
            row[:] = _listed(taxonomy, compress(names, _present(sheet, name))) | ~covered
    return Checklist(allowed | taxonomy.outside, rows)


def _present(sheet: Sheet, region: str) -> list[float]:
    for row, mark in zip(sheet.rows, sheet.cells[region], strict=True):
        if mark.lower() not in _MARKS:
            raise KeyoutError(
                f"{sheet.name}, row {row}, column {region!r}: write 0 or 1, not {mark!r}."
            )
    return [_MARKS[mark.lower()] for mark in sheet.cells[region]]


def _from_list(path: Path, names: Iterable[str], taxonomy: Taxonomy, count: int) -> Checklist:
    allowed = _listed(taxonomy, names)
    if not allowed.any():
        examples = listing(filter(None, taxonomy.names[-1]), 3)
        raise KeyoutError(f"{path} lists none of the model's taxa. Spell them like {examples}.")
    return Checklist((allowed | taxonomy.outside)[None], np.zeros(count, np.int64))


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


def _key(label: str) -> str:
    name = read_name(label)
    return key(name.text or name.above)


def _listed(taxonomy: Taxonomy, names: Iterable[str]) -> Bools:
    """[tips]: a listed genus or family allows everything in it."""
    listed = set(names) - {""}
    return np.array([not listed.isdisjoint(map(key, tip)) for tip in taxonomy.tips])
