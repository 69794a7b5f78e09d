"""The table that a review's decisions are kept in, which `train` and `calibrate` read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from keyout.errors import KeyoutError
from keyout.files import Output, Writer, locked
from keyout.files.ledger import digest_of
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.splits.assignment import REVIEWED_AS
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.outputs.tables import write_table

Key = tuple[str, ...]
"""A photo's path, and its box if it has one."""
Record = dict[str, str]


def is_review(path: Path) -> bool:
    """Whether a file is a review's table, which a later review adds to."""
    try:
        return _is_review(_read(path))
    except KeyoutError:
        return False


class Decisions:
    """The file is the only state, so a server that is killed loses nothing.

    Several reviews may share it, as each reads and rewrites it under one lock.

    Attributes:
        rows: As of the last `refresh`.
    """

    def __init__(self, file: Output, ranks: Sequence[str]) -> None:
        self.path, self._ranks = file.path, ranks
        # The table is shared under every name, and only ever written with all that it held.
        self._file = Output(file.path.resolve(), Writer("serve"), same_kind=self._was_read)
        self.rows: dict[Key, Record] = {}
        self._made: dict[Key, Record] = {}
        self._replaced: dict[Key, Record | None] = {}
        self._version = b""
        with locked(self._file.path):
            if file.writer.overwrite and not is_review(self.path):
                self._version = self._digest()
            self._take_in()

    def refresh(self) -> None:
        """Take in what another review, or the user's spreadsheet, has written."""
        with locked(self._file.path):
            self._take_in()

    def add(self, records: Mapping[Key, Record]) -> None:
        """Write these, in place of any earlier decisions on the same photos."""
        with locked(self._file.path):
            self._take_in()
            replaced = {photo: self.rows.get(photo) for photo in records}
            self._write({**self.rows, **records})
        self._replaced |= replaced
        self._made |= records

    def undo(self, photos: Sequence[Key]) -> None:
        """Put back what the last decision on each of these replaced."""
        with locked(self._file.path):
            self._take_in()
            if any(map(self._is_overruled, photos)):
                raise KeyoutError("Someone has decided on this since, so it can't be undone here.")
            rows = self.rows | {photo: self._replaced.get(photo) for photo in photos}
            self._write({photo: record for photo, record in rows.items() if record})
        self._replaced |= dict.fromkeys(photos)

    def _is_overruled(self, photo: Key) -> bool:
        made, now = self._made.get(photo), self.rows.get(photo)
        if not made or not now:
            return False
        # A spreadsheet's guard against formulas may have put an apostrophe before a name.
        return any(made[rank].lstrip("'") != now.get(rank, "").lstrip("'") for rank in self._ranks)

    def _take_in(self) -> None:
        if (version := self._digest()) == self._version:
            return
        table = _read(self.path)
        if version and not _is_review(table):
            raise KeyoutError(
                f"{self.path} is no longer a review's table. Put it back, or move it."
            )
        rows = table.to_dicts()
        self.rows = {(own["image"], *filter(None, map(own.get, BOX_COLUMNS))): own for own in rows}
        self._version = version

    def _write(self, rows: dict[Key, Record]) -> None:
        names = "image", *self._ranks, REVIEWED_AS, *(name for own in rows.values() for name in own)
        write_table(pl.DataFrame(list(rows.values()), dict.fromkeys(names, pl.String)), self._file)
        self.rows, self._version = rows, self._digest()

    def _was_read(self, _: Path) -> bool:
        return self._digest() == self._version

    def _digest(self) -> bytes:
        """Not its time and size, which two writes in quick succession may leave the same."""
        return digest_of(self.path) if _has_content(self.path) else b""


def _read(path: Path) -> pl.DataFrame:
    return read_sheet(path, ["image"]).cells if _has_content(path) else pl.DataFrame()


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _is_review(table: pl.DataFrame) -> bool:
    return {"image", REVIEWED_AS} <= set(table.columns)
