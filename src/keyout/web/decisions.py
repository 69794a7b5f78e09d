"""The table that decisions are kept in, which `train`, `calibrate` and `identify` read."""

import codecs
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from keyout.errors import KeyoutError
from keyout.files import Output, Writer, locked
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.labels.corrections import VERDICT
from keyout.inputs.splits.assignment import REVIEWED_AS, WHOLE_SET
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.inputs.taxa.lineages import with_ranks
from keyout.inputs.taxa.names import LINNAEAN_RANKS
from keyout.outputs.tables import as_csv, write_table

Key = tuple[str, ...]
"""A photo's path; its box, if it has one; and for a finding of an audit, its kind and column."""
Record = dict[str, str]
"""The cells of a row that are not empty."""
Changes = Mapping[Key, Record | None]
"""None stands for no row."""
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")


class Conflict(KeyoutError):
    """The page was out of date, and nothing was changed."""


def is_review(path: Path) -> bool:
    """Whether a file is a review's table, which a later review adds to."""
    try:
        return _is_review(_read(path))
    except KeyoutError:
        return False


def key_of(record: Mapping[str, str]) -> Key:
    """What a row is a decision on."""
    finding = ("kind", "column") if record.get(VERDICT) else ()
    return tuple(filter(None, map(record.get, ("image", *BOX_COLUMNS, *finding))))


def now() -> Record:
    """The cell that dates a decision."""
    return {"reviewed_at": datetime.now(UTC).isoformat(timespec="seconds")}


class Decisions:
    """The file is the only state, so a server that is killed loses nothing.

    A new decision is appended, so that its cost does not grow with the table. Several runs may
    share the file, as each reads and writes it under one lock.

    Attributes:
        rows: As of the last `refresh` or change.
        ranks: The columns that hold names.
        readings: Goes up whenever something else has written the file.
    """

    def __init__(self, file: Output, ranks: Sequence[str] = ()) -> None:
        self.path, self.ranks, self.readings = file.path, list(ranks), 0
        # The table is shared under every name, and only ever written with all that it held.
        self._file = Output(file.path.resolve(), Writer("label"), same_kind=self._was_read)
        self.rows: dict[Key, Record] = {}
        self._columns: list[str] = []
        self._may_append = False
        self._history: dict[str, tuple[Changes, Changes]] = {}
        self._version: object = None
        with locked(self._file.path):
            if file.writer.overwrite and not is_review(self.path):
                self._version = self._version_now()
            self._take_in()

    def refresh(self) -> None:
        """Take in what another run, or the user's spreadsheet, has written."""
        if self._version_now() != self._version:
            with locked(self._file.path):
                self._take_in()

    def change(self, changes: Changes) -> str:
        """Write these, unless their rows have changed since `refresh`. Gives a token for `undo`."""
        before = {photo: self.rows.get(photo) for photo in changes}
        self._replace(before, changes)
        token = secrets.token_hex(8)
        self._history[token] = before, changes
        return token

    def undo(self, token: str) -> list[Key]:
        """Put back what a change replaced, and say of which photos."""
        if token not in self._history:
            raise KeyoutError("Keyout has been restarted since. Change it under Labelled instead.")
        before, changes = self._history[token]
        self._replace(changes, before)
        del self._history[token]
        return list(changes)

    def _replace(self, old: Changes, new: Changes) -> None:
        with locked(self._file.path):
            self._take_in()
            if any(_meaning(self.rows.get(photo)) != _meaning(own) for photo, own in old.items()):
                raise Conflict("Someone has decided on this since, in another tab or program.")
            added = {photo: own for photo, own in new.items() if own and photo not in self.rows}
            if len(added) < len(new) or not self._append(added):
                self._write({photo: own for photo, own in {**self.rows, **new}.items() if own})
            self._version = self._version_now()

    def _append(self, records: dict[Key, Record]) -> bool:
        """False if the table must be written anew: for a new column, or to mark it as UTF-8."""
        known = set(self._columns)
        if not (self._may_append and all(known.issuperset(own) for own in records.values())):
            return False
        lines = as_csv(self._table(records), header=False)
        with self._file.path.open("r+b", buffering=0) as stream:
            if not lines.isascii() and stream.read(3) != codecs.BOM_UTF8:
                return False
            end, content = stream.seek(0, os.SEEK_END), lines.encode()
            if stream.write(content) != len(content):
                stream.truncate(end)
                raise OSError("the disk is full")
            os.fsync(stream.fileno())
        self.rows |= records
        return True

    def _write(self, rows: dict[Key, Record]) -> None:
        used = dict.fromkeys(name for own in rows.values() for name in own)
        self._add_ranks([name for name in used if name in LINNAEAN_RANKS])
        self._columns = list(
            dict.fromkeys(["image", *self.ranks, REVIEWED_AS, *self._columns, *used])
        )
        self._may_append = False
        write_table(self._table(rows), self._file)
        self.rows, self._may_append = rows, True

    def _table(self, rows: dict[Key, Record]) -> pl.DataFrame:
        cells = {name: [own.get(name) for own in rows.values()] for name in self._columns}
        return pl.DataFrame(cells, dict.fromkeys(cells, pl.String))

    def _take_in(self) -> None:
        if (version := self._version_now()) == self._version:
            return
        table = _read(self.path)
        if version and not _is_review(table):
            raise KeyoutError(
                f"{self.path} is no longer a review's table. Put it back, or move it."
            )
        records = (
            {name: _FORMULA_GUARD.sub("", cell) for name, cell in row.items() if cell}
            for row in table.iter_rows(named=True)
        )
        self.rows, self._columns = {key_of(own): own for own in records}, table.columns
        if version:
            named = [name for name in table.columns if name in (*LINNAEAN_RANKS, "label")]
            self._add_ranks(named or table.columns[1 : table.columns.index(REVIEWED_AS)])
        # A spreadsheet may have saved it with semicolons, or in another encoding.
        self._version, self._may_append = version, False
        self.readings += 1

    def _add_ranks(self, ranks: Sequence[str]) -> None:
        new = [rank for rank in ranks if rank not in self.ranks]
        higher = [rank for rank in new if rank in LINNAEAN_RANKS[:-1] and "species" in self.ranks]
        self.ranks = with_ranks(self.ranks, higher) + [rank for rank in new if rank not in higher]

    def _was_read(self, _: Path) -> bool:
        return self._version_now() == self._version

    def _version_now(self) -> tuple[int, ...] | None:
        """Appending changes the size, and writing anew makes another file, however quickly."""
        if not _has_content(self.path):
            return None
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _meaning(record: Record | None) -> Record:
    return {name: cell for name, cell in (record or {}).items() if name != WHOLE_SET}


def _read(path: Path) -> pl.DataFrame:
    return read_sheet(path, ["image"]).cells if _has_content(path) else pl.DataFrame()


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _is_review(table: pl.DataFrame) -> bool:
    return {"image", REVIEWED_AS} <= set(table.columns)
