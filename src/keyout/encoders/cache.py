"""Embeddings on disk, keyed by the photo's content and the encoder.

The cache is what makes retraining quick and lets a killed run carry on. It is never needed for a
right result: whatever can't be read from it or written to it is computed.
"""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from keyout.progress import say

MAX_BYTES = 4 << 30
"""Room for two million photos under the default encoder. The oldest entries make way."""
_WRITE_EVERY_SECONDS = 1.0


def cache_folder() -> Path:
    """Where embeddings and compiled backbones are kept. `KEYOUT_CACHE` moves it."""
    return Path(os.environ.get("KEYOUT_CACHE") or user_cache_path("keyout", appauthor=False))


class EmbeddingCache:
    """A table of byte strings that threads and processes may share."""

    def __init__(self) -> None:
        self._path = cache_folder() / "embeddings.sqlite"
        self._lock = threading.Lock()
        self._pending: list[tuple[bytes, bytes, int]] = []
        self._written = time.monotonic()
        self._database: sqlite3.Connection | None = None
        with self._guarded():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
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

    def close(self) -> None:
        """Write what is pending."""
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
            if used > MAX_BYTES:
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
                say(f"Going on without the cache in {self._path.parent}: {error}.")
                if self._database:
                    self._database.close()
                self._database = None
                if type(error) is sqlite3.DatabaseError:  # a damaged file: start afresh next time
                    with suppress(OSError):
                        self._path.unlink()
