"""Which taxa occur where: a list of names, or a matrix of species by region."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keyout.arrays import Bools, Ints
from keyout.data.dataset import Dataset
from keyout.data.names import key, read_name
from keyout.data.sheets import Sheet, heading, read_sheet, read_text
from keyout.data.taxonomy import Taxonomy
from keyout.data.traits import FLAGS
from keyout.errors import KeyoutError, listing

_NAME_COLUMNS = ("species", "scientific_name", "binomial", "name", "taxon", "label")
_CELLS = re.compile(r"[,;\t|]")
_MARKS = {**FLAGS, "x": 1.0, "present": 1.0, "absent": 0.0, "": 0.0}


@dataclass(frozen=True)
class Checklist:
    """`allowed` [regions, tips] says what may occur, and `regions` [n] where each photo is."""

    allowed: Bools
    regions: Ints


def read_checklist(
    path: Path, region: str | None, taxonomy: Taxonomy, dataset: Dataset
) -> Checklist:
    """`region` is one of a matrix's columns, or the dataset's column that names one a row."""
    lines = read_text(path).splitlines()
    plain = {_key(line.strip(' "')) for line in lines}
    # A list's authorities hold commas, so it is taken as lines if that finds as much as cells do.
    cells = {_key(cell.strip(' "')) for line in lines for cell in _CELLS.split(line)}
    if _listed(taxonomy, plain).sum() >= _listed(taxonomy, cells).sum() and not region:
        return _from_list(path, plain, taxonomy, len(dataset))
    sheet = read_sheet(path, _NAME_COLUMNS)
    found = {c: _listed(taxonomy, map(_key, sheet.cells[c])).any() for c in sheet.cells.columns}
    column = sheet.find(_NAME_COLUMNS) or max(found, key=found.__getitem__)
    names = [_key(name) for name in sheet.cells[column]]
    marked = [
        other.name
        for other in sheet.cells.drop(column)
        if other.str.to_lowercase().is_in(list(_MARKS)).all() and other.name.strip()
    ]
    if not marked and not region:
        return _from_list(path, names, taxonomy, len(dataset))
    _from_list(path, names, taxonomy, len(dataset))  # fails if the matrix is of other organisms
    wanted, rows = _regions(sheet, marked, region, dataset)
    covered = _listed(taxonomy, names)
    allowed = np.ones((len(wanted), len(taxonomy.tips)), bool)
    for row, name in zip(allowed, wanted, strict=True):
        if name:  # a matrix says nothing of the species that it has no row for
            marks = zip(names, sheet.cells[name].str.to_lowercase(), strict=True)
            row[:] = _listed(taxonomy, (n for n, mark in marks if _MARKS[mark])) | ~covered
    return Checklist(allowed | taxonomy.empty_frames, rows)


def _from_list(path: Path, names: Iterable[str], taxonomy: Taxonomy, count: int) -> Checklist:
    allowed = _listed(taxonomy, names)
    if not allowed.any():
        examples = listing(filter(None, taxonomy.names[-1]), 3)
        raise KeyoutError(f"{path} lists none of the model's taxa. Spell them like {examples}.")
    return Checklist((allowed | taxonomy.empty_frames)[None], np.zeros(count, np.int64))


def _regions(
    sheet: Sheet, marked: list[str], region: str | None, dataset: Dataset
) -> tuple[list[str], Ints]:
    """The matrix's columns that are needed ("" for none), and which of them each photo uses."""
    columns = {heading(name): name for name in marked} | {"": ""}
    region = region or (marked[0] if len(marked) == 1 else None)
    if region and heading(region) in columns:
        return [columns[heading(region)]], np.zeros(len(dataset), np.int64)
    source = dataset.sheet.find([region] if region else ["region", "country"])
    if source is None:
        raise KeyoutError(
            f"{sheet.name} needs --region: a column of the input, or one of {listing(marked)}."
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
