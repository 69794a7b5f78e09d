"""`--where`: keep the rows that meet some conditions."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keyout.arrays import Bools
from keyout.data.dataset import Dataset
from keyout.data.sheets import heading
from keyout.data.values import look_like_dates, read_dates, read_numbers
from keyout.errors import KeyoutError, listing

_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LICENCE = re.compile(
    r"https?://creativecommons\.org/(?:licenses/([a-z-]+)|publicdomain/zero)/.*"
    r"|(cc.*?)[ _-]\d[._]\d"
)


def filtered(dataset: Dataset, conditions: Sequence[str], dates: str | None) -> Dataset:
    """The rows that meet all `conditions`. An input that lacks a condition's column passes it."""
    kept = np.ones(len(dataset), bool)
    for condition in conditions:
        kept &= _meets(dataset, condition, dates)
    if not kept.any():
        raise KeyoutError(f"No row meets {' and '.join(conditions)} at once. Leave one out.")
    note = f"{kept.sum():,} of {len(dataset):,} rows meet {' and '.join(conditions)}."
    return replace(dataset.take(np.flatnonzero(kept)), notes=(*dataset.notes, note))


def _meets(dataset: Dataset, condition: str, dates: str | None) -> Bools:
    if not (parts := _CONDITION.fullmatch(condition)):
        raise KeyoutError(f"--where {condition!r} is no condition. Write it like lifeStage=adult.")
    name, sign, wanted = parts.groups()
    column = dataset.column(name, "where")
    texts = column.to_list()

    def where(row: int) -> str:
        return f"{dataset.where(row)}, column {name!r}"

    if sign not in _ORDER:
        values = {_plain(value) for value in (wanted, *wanted.split(","))}
        matches = {text: _plain(text) in values for text in set(texts)}
        meets = np.array([matches[text] for text in texts]) ^ (sign == "!=")
    elif look_like_dates([wanted]):
        (limit,) = read_dates([wanted], lambda _: "--where", dates)
        meets = np.array(
            [
                bool(day and limit and _ORDER[sign](day, limit))
                for day in read_dates(texts, where, dates)
            ]
        )
    else:
        meets = _ORDER[sign](
            read_numbers(texts, where), read_numbers([wanted], lambda _: "--where")
        )
    parts_with_values = dataset.index["part"].filter(column != "").unique().to_list()
    silent = ~dataset.index["part"].is_in(parts_with_values).to_numpy()
    if not meets.any():
        common = listing(map(repr, column.value_counts(sort=True).to_series()), 8)
        raise KeyoutError(f"No row meets {condition}. That column holds {common}.")
    return meets | (silent & bool(parts_with_values))


def _plain(value: str) -> str:
    """Letter case and punctuation aside; a Creative Commons licence in any of its spellings."""
    value = value.strip().strip("'\"").casefold()
    if licence := _LICENCE.fullmatch(value):
        value = licence[2] or f"cc{licence[1] or 0}"
    return value if value[:1] == "-" else heading(value)
