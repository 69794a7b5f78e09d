"""The table that a review's decisions are kept in, which `train` and `calibrate` read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from keyout.data.boxes import BOX_COLUMNS
from keyout.data.sheet_files import read_sheet
from keyout.data.splits import REVIEWED_AS
from keyout.errors import KeyoutError
from keyout.output.tables import write_table

Key = tuple[str, ...]
"""A photo's path, and its box if it has one."""
Record = dict[str, str]


class Decisions:
    """The file is the only state, so a server that is killed loses nothing.

    Attributes:
        rows: As of the last `refresh`.
    """

    def __init__(self, path: Path, ranks: Sequence[str]) -> None:
        self.path, self._ranks = path, ranks
        self.rows: dict[Key, Record] = {}
        self._replaced: dict[Key, Record | None] = {}
        self._version: object = None
        self.refresh()

    def refresh(self) -> None:
        """Take in what an earlier review, or the user's spreadsheet, has written."""
        if (stamp := self._stamp()) == self._version:
            return
        rows = read_sheet(self.path, ["image"]).cells.to_dicts() if stamp else []
        if any("image" not in row or REVIEWED_AS not in row for row in rows[:1]):
            raise KeyoutError(f"{self.path} is not a review's table. Choose another --output.")
        self.rows = {(own["image"], *filter(None, map(own.get, BOX_COLUMNS))): own for own in rows}
        self._version = stamp

    def add(self, records: Mapping[Key, Record]) -> None:
        """Write these, in place of any earlier decisions on the same photos."""
        self.refresh()
        replaced = {photo: self.rows.get(photo) for photo in records}
        self._write({**self.rows, **records})
        self._replaced |= replaced

    def undo(self, photos: Sequence[Key]) -> None:
        """Put back what the last decision on each of these replaced."""
        self.refresh()
        rows = self.rows | {photo: self._replaced.get(photo) for photo in photos}
        self._write({photo: record for photo, record in rows.items() if record})
        self._replaced |= dict.fromkeys(photos)

    def _write(self, rows: dict[Key, Record]) -> None:
        names = "image", *self._ranks, REVIEWED_AS, *(name for own in rows.values() for name in own)
        write_table(pl.DataFrame(list(rows.values()), dict.fromkeys(names, pl.String)), self.path)
        self.rows, self._version = rows, self._stamp()

    def _stamp(self) -> object:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_mtime_ns, status.st_size)
