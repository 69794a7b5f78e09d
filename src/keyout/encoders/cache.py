"""Embeddings on disk, keyed by the photo's content and the encoder.

The cache is what makes retraining quick and lets a killed run carry on. It is never needed for a
right result: whatever can't be read from it or written to it is computed.
"""

import hashlib
import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from keyout.errors import KeyoutError
from keyout.progress import say

_GIGABYTES = 4
"""Room for a million photos under the default encoder."""
FOLDERS = ("encoders", "tuning", "runtime")
_IN_USE_SECONDS = 24 * 3600
_WRITE_EVERY_SECONDS = 1.0


def cache_folder() -> Path:
    """Where embeddings and compiled backbones are kept. `KEYOUT_CACHE` moves it."""
    return Path(os.environ.get("KEYOUT_CACHE") or user_cache_path("keyout", appauthor=False))


def cache_cap() -> int:
    """The bytes that embeddings may take, and the `FOLDERS` too. `KEYOUT_CACHE_GB` sets it."""
    written = os.environ.get("KEYOUT_CACHE_GB") or _GIGABYTES
    try:
        return int(float(written) * 2**30)
    except (ValueError, OverflowError):
        raise KeyoutError(f"KEYOUT_CACHE_GB is {written!r}. Set it to a number.") from None


def cache_key(*parts: object) -> str:
    """A name for whatever is made from these bytes and plain values."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(
            hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest()
        )
    return digest.hexdigest()[:24]


def size_of(path: Path) -> int:
    """The bytes in a file or folder; none if it has gone."""
    total = 0
    for file in (path, *path.rglob("*")):
        with suppress(OSError):
            total += file.stat().st_size if file.is_file() else 0
    return total


def remove(path: Path) -> None:
    """Delete a file or folder of the cache, unless another run holds on to it."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def trim_folders() -> None:
    """Drop the oldest encoders and checkpoints that are over the cap, but none of the last day."""
    with suppress(OSError):
        entries = [entry for name in FOLDERS for entry in cache_folder().glob(f"{name}/*")]
        room = cache_cap()
        for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime):
            room -= size_of(entry)
            if room < 0 and time.time() - entry.stat().st_mtime > _IN_USE_SECONDS:
                remove(entry)


class EmbeddingCache:
    """A table of byte strings that threads and processes may share."""

    def __init__(self) -> None:
        self.path = cache_folder() / "embeddings.sqlite"
        self._cap = cache_cap()
        self._lock = threading.Lock()
        self._pending: list[tuple[bytes, bytes, int]] = []
        self._written = time.monotonic()
        self._database: sqlite3.Connection | None = None
        with self._guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            self._database.executescript(
                "PRAGMA synchronous = OFF;"  # each entry carries a checksum
                "CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB, checksum INTEGER)"
            )

    def get(self, key: bytes) -> bytes | None:
        """The value stored under `key`, unless it is absent or damaged."""
        with self._guarded():
            if self._database:
                query = "SELECT value, checksum FROM entries WHERE key = ?"
                for value, checksum in self._database.execute(query, (key,)).fetchall():
                    if isinstance(value, bytes) and zlib.crc32(key + value) == checksum:
                        return value
        return None

    def put(self, key: bytes, value: bytes) -> None:
        """Store `value`. It reaches the disk within about a second."""
        with self._guarded():
            self._pending.append((key, value, zlib.crc32(key + value)))
            if time.monotonic() - self._written > _WRITE_EVERY_SECONDS:
                self._write()

    def count(self) -> int:
        """How many values there are."""
        with self._guarded():
            if self._database:
                return self._database.execute("SELECT count(*) FROM entries").fetchone()[0]
        return 0

    def clear(self) -> None:
        """Forget everything, and give the space back. Other runs may go on using the file."""
        with self._guarded():
            if self._database:
                self._database.executescript("DELETE FROM entries; VACUUM")

    def flush(self) -> None:
        """Write what is pending."""
        with self._guarded():
            self._write()

    def close(self) -> None:
        """Write what is pending, and let go of the file."""
        with self._guarded():
            self._write()
            if self._database:
                self._database.close()
                self._database = None

    def _write(self) -> None:
        pending, self._pending, self._written = self._pending, [], time.monotonic()
        if not self._database or not pending:
            return
        with self._database as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", pending)
            (used,) = database.execute(
                "SELECT (page_count - freelist_count) * page_size"
                " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            ).fetchone()
            if used > self._cap:
                oldest = "SELECT rowid FROM entries ORDER BY rowid LIMIT ?"
                database.execute(
                    f"DELETE FROM entries WHERE rowid IN ({oldest})", (2 * len(pending),)
                )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (OSError, sqlite3.Error) as error:
                say(f"Going on without the cache in {self.path.parent}: {error}.")
                if self._database:
                    self._database.close()
                self._database = None
                if type(error) is sqlite3.DatabaseError:  # a damaged file: start afresh next time
                    with suppress(OSError):
                        self.path.unlink()
