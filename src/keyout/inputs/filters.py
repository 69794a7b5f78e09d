"""`--where`: keep the rows that meet some conditions."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from keyout.arrays import Bools
from keyout.errors import KeyoutError, listing
from keyout.inputs.dataset import Dataset
from keyout.inputs.licences import PHOTO_LICENCE, RECORD_LICENCE, short_licence
from keyout.inputs.tables.sheets import heading
from keyout.inputs.tables.values import look_like_dates, read_dates, read_numbers

_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def filtered(dataset: Dataset, conditions: Sequence[str]) -> Dataset:
    """The rows that meet all `conditions`. An input that lacks a condition's column passes it."""
    kept, notes = np.ones(len(dataset), bool), []
    for condition in conditions:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise KeyoutError(
                f"--where {condition!r} is no condition. Write it like lifeStage=adult."
            )
        name, sign, wanted = parts.groups()
        is_licence = heading(name) in map(heading, PHOTO_LICENCE)
        column = _licences(dataset) if is_licence else dataset.column(name, "where")
        meets, passes = _meets(dataset, column, sign, wanted), _lacks(dataset, column)
        if is_licence:
            passes &= ~_published(dataset)
            unlicensed = (column == "").to_numpy() & ~passes
            meets &= ~unlicensed
            if unlicensed.any():
                notes.append(
                    f"{unlicensed.sum():,} photos state no licence of their own, and are left out."
                )
        if not meets.any():
            common = listing(map(repr, column.value_counts(sort=True).to_series()), 8)
            raise KeyoutError(f"No row meets {condition}. That column holds {common}.")
        if passes.any():
            notes.append(f"{passes.sum():,} rows are kept as their input says nothing of {name}.")
        kept &= meets | passes
    if not kept.any():
        raise KeyoutError(f"No row meets {' and '.join(conditions)} at once. Leave one out.")
    note = f"{kept.sum():,} of {len(dataset):,} rows meet {' and '.join(conditions)}."
    return replace(dataset.take(np.flatnonzero(kept)), notes=(*dataset.notes, *notes, note))


def _licences(dataset: Dataset) -> pl.Series:
    """Each photo's own licence, or "" where it states none."""
    sheet = dataset.sheet
    columns = [pl.col(own).replace("", None) for n in PHOTO_LICENCE if (own := sheet.find([n]))]
    if columns and (found := sheet.cells.select(pl.coalesce(columns)).to_series()).count():
        return found.fill_null("")
    remedy = "Add a column photo_license, or leave the condition out."
    if sheet.has(RECORD_LICENCE):
        remedy = (
            f"Its {RECORD_LICENCE} is that of each record, whose photos may have another. A GBIF "
            "download with multimedia has each photo's; or add a column photo_license."
        )
    raise KeyoutError(f"{sheet.name} gives no licence for any photo. {remedy}")


def _lacks(dataset: Dataset, column: pl.Series) -> Bools:
    """The rows of inputs that have no value in this column, while some other input has."""
    parts = pl.Series([sample.part for sample in dataset.samples])
    having = parts.filter(column != "").unique()
    return ~parts.is_in(having.implode()).to_numpy() & (len(having) > 0)


def _published(dataset: Dataset) -> Bools:
    """The rows that are not the user's own photos, and so need a licence."""
    published = pl.Series(dataset.images).str.contains("(?i)^https?://").to_numpy()
    if column := dataset.sheet.find([RECORD_LICENCE]):
        published = published | ~_lacks(dataset, dataset.cells[column])
    return published


def _meets(dataset: Dataset, column: pl.Series, sign: str, wanted: str) -> Bools:
    texts = column.to_list()

    def where(row: int) -> str:
        return f"{dataset.where(row)}, column {column.name!r}"

    if sign not in _ORDER:
        values = {_plain(value) for value in (wanted, *wanted.split(","))}
        matches = {text: _plain(text) in values for text in set(texts)}
        meets = np.array([matches[text] for text in texts]) ^ (sign == "!=")
    elif look_like_dates([wanted]):
        (limit,) = read_dates([wanted], lambda _: "--where", dataset.dates)
        meets = np.array(
            [
                bool(day and limit and _ORDER[sign](day, limit))
                for day in read_dates(texts, where, dataset.dates)
            ]
        )
    else:
        meets = _ORDER[sign](
            read_numbers(texts, where), read_numbers([wanted], lambda _: "--where")
        )
    return meets


def _plain(value: str) -> str:
    """Letter case and punctuation aside; a Creative Commons licence in any of its spellings."""
    value = short_licence(value.strip().strip("'\""))
    return value if value[:1] == "-" else heading(value)
