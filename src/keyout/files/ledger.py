"""Remember which files Keyout wrote, so that it can tell them from the user's own.

An entry is a hash of a file's name and content. So nothing is added to the file or its folder, and
the entry holds wherever that folder is moved or copied to. The ledger is kept apart from the cache,
which may be cleared at any time. If it is lost, Keyout refuses more often, and no file is at risk.
"""

import hashlib
import logging
import os
import sqlite3
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any, Self

from platformdirs import user_state_path

_SET_UP = (
    "PRAGMA synchronous = OFF",  # sorting makes an entry for each photo
    "CREATE TABLE IF NOT EXISTS written (file BLOB, command TEXT, PRIMARY KEY (file, command))",
    "CREATE TABLE IF NOT EXISTS placed (folder BLOB, path BLOB, digest BLOB, UNIQUE(folder, path))",
    "CREATE INDEX IF NOT EXISTS placed_digest ON placed (digest)",
)


def state_folder() -> Path:
    """Where Keyout keeps what it must remember between runs. `KEYOUT_STATE` moves it."""
    return Path(os.environ.get("KEYOUT_STATE") or user_state_path("keyout", appauthor=False))


def digest_of(path: Path) -> bytes:
    """Stands for a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


class Ledger:
    """The commands that have written each file, and where photos were sorted. Runs may share it."""

    def __enter__(self) -> Self:
        self._path = state_folder() / "written.sqlite"
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=60, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            _warn(self._path, str(error))
            self._database = sqlite3.connect(":memory:")
        for statement in _SET_UP:
            self._run(statement)
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def writers(self, name: str, digest: bytes) -> list[str]:
        """The commands that wrote this content under this name."""
        rows = self._run("SELECT command FROM written WHERE file = ?", _key(name, digest))
        return [command for (command,) in rows]

    def add(self, name: str, digest: bytes, command: str) -> None:
        """Call this before the file appears, so that a crash can't leave it unknown."""
        self._run("INSERT OR IGNORE INTO written VALUES (?, ?)", _key(name, digest), command)

    def placed(self, folder: Path) -> dict[Path, bytes]:
        """The photos that were sorted into `folder`, each with its content at the time."""
        rows = self._run("SELECT path, digest FROM placed WHERE folder = ?", bytes(folder))
        return {folder / os.fsdecode(path): digest for path, digest in rows}

    def placed_elsewhere(self, folder: Path, path: Path, digest: bytes) -> bool:
        """Whether this photo was sorted to the same place in another folder."""
        place = bytes(path.relative_to(folder))
        return bool(self._run("SELECT 1 FROM placed WHERE path = ? AND digest = ?", place, digest))

    def place(self, folder: Path, path: Path, digest: bytes) -> None:
        """As `add`, for a photo that is sorted into `folder`."""
        place = bytes(path.relative_to(folder))
        self._run("INSERT OR REPLACE INTO placed VALUES (?, ?, ?)", bytes(folder), place, digest)

    def unplace(self, folder: Path, path: Path) -> None:
        """From now on, a file at `path` is the user's."""
        place = bytes(path.relative_to(folder))
        self._run("DELETE FROM placed WHERE folder = ? AND path = ?", bytes(folder), place)

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            _warn(self._path, str(error))
            return []


def _key(name: str, digest: bytes) -> bytes:
    """Windows and macOS mind neither a name's case nor how its accents are coded."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return hashlib.sha256(digest + os.fsencode(folded)).digest()[:16]


@cache
def _warn(path: Path, cause: str) -> None:
    logging.getLogger("keyout").warning(
        f"Can't keep the list of written files in {path} ({cause}), so replacing one will need "
        "--overwrite. Delete that file, or set KEYOUT_STATE to another folder."
    )
