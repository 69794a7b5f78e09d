"""A table in which every cell is text, as it was written."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.inputs.tables.limits import check_cells


@dataclass(frozen=True)
class Sheet:
    """A table of text.

    Attributes:
        name: What to call it in a message.
        cells: The columns, with "" for an empty cell.
        rows: The number that a spreadsheet shows beside each row.
        notes: What was left out or understood in reading it, a sentence each.
    """

    name: str
    cells: pl.DataFrame
    rows: pl.Series
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, cells: pl.DataFrame, first: int, notes: Sequence[str] = ()) -> "Sheet":
        """A sheet whose rows are numbered from `first`."""
        return cls(name, cells, pl.int_range(first, first + len(cells), eager=True), tuple(notes))

    @classmethod
    def of_records(
        cls, name: str, records: Sequence[dict[str, Any]], notes: Sequence[str] = ()
    ) -> "Sheet":
        """A sheet with a column for every key that has a plain value."""
        plain = str | int | float
        keys = dict.fromkeys(k for own in records for k, v in own.items() if isinstance(v, plain))
        check_cells(name, len(keys) * len(records))
        texts = {
            k: [str(v) if isinstance(v := own.get(k), plain) else "" for own in records]
            for k in keys
        }
        return cls.of(name, tidy_cells(pl.DataFrame(texts)), 1, notes)

    def has(self, *names: str) -> bool:
        """Whether all of these are columns here, in any letter case."""
        return set(map(heading, names)) <= set(map(heading, self.cells.columns))

    def column(self, wanted: str, option: str) -> str:
        """The column that the user means by `wanted`, which came from `--option`."""
        found = self.find([wanted])
        if found is None:
            raise KeyoutError(
                f"{self.name} has no column {wanted!r} for --{option}. "
                f"Its columns are: {listing(self.cells.columns, 30)}."
            )
        return found

    def find(self, usual: Sequence[str]) -> str | None:
        """The first of the `usual` names that is a column here, in any letter case."""
        columns = self.cells.columns
        for name in usual:
            alike = [column for column in columns if heading(column) == heading(name)]
            if len(alike) > 1 and any(
                not self.cells[c].equals(self.cells[alike[0]]) for c in alike
            ):
                raise KeyoutError(f"{self.name} has several columns named {name!r}. Keep one.")
            if alike:
                return alike[0]
        return None


def heading(name: str) -> str:
    """What the spellings of a column's name have in common."""
    return "".join(letter for letter in name.casefold() if letter not in " _-\u00a0\u200b")


def tidy_cells(cells: pl.DataFrame) -> pl.DataFrame:
    """Every cell as text with no space round it, and "" where it is empty."""
    return cells.select(pl.all().cast(pl.String).fill_null("").str.strip_chars())


def counted(name: object, what: str, found: Collection[object]) -> list[str]:
    """A note of how many things `what` is true of, with the first few; no note if there is none."""
    return [f"{name}: {len(found):,} {what}: {listing(found, 3)}."] if len(found) else []
