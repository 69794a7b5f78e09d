"""Stay under the amount that a site allows to be downloaded, counting every run of this user's."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from keyout.errors import KeyoutError
from keyout.files.ledger import state_folder

_HOUR, _DAY = 60, 24 * 60
"""Minutes, which is what downloads are counted by."""
_USED = 0.95
"""The share of a limit that is used. The rest is for headers, and the user's own browsing."""


class UsedUp(Exception):
    """There is no room until `minutes` have passed, under the `daily` limit or the hourly one."""

    def __init__(self, minutes: int, daily: bool) -> None:
        super().__init__(minutes, daily)
        self.minutes, self.daily = minutes, daily


@dataclass(frozen=True)
class Allowance:
    """The bytes that a `site` allows in any hour, and in any day."""

    site: str
    hourly: float
    daily: float

    @contextmanager
    def spending(self, most: float) -> Iterator[bytearray]:
        """Set `most` bytes aside, or raise `UsedUp`. Only those put in the buffer stay counted."""
        content = bytearray()
        with self._counts() as counts:
            self._check(counts, most)
            self._add(counts, started := _minute(), most)
        try:
            yield content
        finally:
            with self._counts() as counts:
                self._add(counts, started, -most)
                self._add(counts, _minute(), len(content))

    def _check(self, counts: sqlite3.Connection, wanted: float) -> None:
        now = _minute()
        counts.execute("DELETE FROM spent WHERE minute < ?", [now - _DAY])
        query = "SELECT minute, bytes FROM spent WHERE site = ? ORDER BY minute DESC"
        latest_first = counts.execute(query, [self.site]).fetchall()
        for span, limit in ((_DAY, self.daily), (_HOUR, self.hourly)):
            room = limit * _USED - wanted
            for minute, spent in latest_first:
                room -= spent
                if room < 0 and minute >= now - span:
                    raise UsedUp(minute + span + 1 - now, daily=span == _DAY)

    def _add(self, counts: sqlite3.Connection, minute: int, size: float) -> None:
        counts.execute(
            "INSERT INTO spent VALUES (?, ?, ?) "
            "ON CONFLICT (site, minute) DO UPDATE SET bytes = bytes + excluded.bytes",
            [self.site, minute, size],
        )

    @contextmanager
    def _counts(self) -> Iterator[sqlite3.Connection]:
        """One transaction, so that threads and other runs can't take the same room."""
        path = state_folder() / "downloaded.sqlite"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=60)) as counts, counts:
                counts.execute("BEGIN IMMEDIATE")
                counts.execute(
                    "CREATE TABLE IF NOT EXISTS spent "
                    "(site TEXT, minute INTEGER, bytes REAL, PRIMARY KEY (site, minute))"
                )
                yield counts
        except (OSError, sqlite3.Error) as error:
            raise KeyoutError(
                f"Can't count what comes from {self.site} in {path} ({error}), and too much gets "
                "you blocked. Delete that file, or set KEYOUT_STATE to another folder."
            ) from error


INATURALIST = Allowance("iNaturalist", hourly=5e9, daily=24e9)
"""Its API Recommended Practices say that more "may result in a permanent block"."""


def allowance_of(host: str) -> Allowance | None:
    """iNaturalist's photos are at static.inaturalist.org, and in a bucket that has its name."""
    return INATURALIST if "inaturalist" in host else None


def _minute() -> int:
    return int(time.time() // 60)
