"""A review's decisions, kept in a table that `train` and `calibrate` read."""

import threading
from collections import Counter
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from keyout.assess.metrics import interval
from keyout.data.boxes import BOX_COLUMNS
from keyout.data.corrections import REMOVE
from keyout.data.listing import path_from
from keyout.data.names import key, read_name
from keyout.data.photos import Photo, within
from keyout.data.sheets import read_sheet
from keyout.data.splits import REMOVED, REVIEWED_AS, SPOT_CHECK
from keyout.data.taxonomy import Taxonomy
from keyout.errors import KeyoutError
from keyout.files import check_output
from keyout.output.tables import write_table
from keyout.report.pictures import encoded
from keyout.web.queue import Item, Queue

_Key = tuple[str, ...]
"""A photo's path, and its box if it has one."""


class Review:
    """The table is the only state, so a server that is killed loses nothing."""

    def __init__(self, queue: Queue, taxonomy: Taxonomy, table: Path) -> None:
        self.dataset, self._queue, self._taxonomy, self._table = (
            queue.dataset,
            queue,
            taxonomy,
            table,
        )
        self._lock = threading.Lock()
        self._keys = [self._key_of(row) for row in range(len(queue.dataset))]
        self._lineages = {
            key(name): taxonomy.tips[first][: depth + 1]
            for depth, (names, bounds) in enumerate(
                zip(taxonomy.names, taxonomy.bounds, strict=True)
            )
            for name, first in zip(names, bounds, strict=False)
            if name
        }
        answered = [
            number for number, item in enumerate(queue.items) if item.depth >= 0 and not item.learnt
        ]
        self._sample: list[int] = (
            [] if queue.suspects else np.random.default_rng(0).permutation(answered).tolist()
        )
        self._rows: dict[_Key, dict[str, str]] = {}
        self._replaced: dict[_Key, dict[str, str] | None] = {}
        self._version: object = None
        check_output(table)
        self._refresh()

    def upcoming(self, spot_check: bool, skip: int) -> dict[str, Any]:
        """The next group that has undecided items, after `skip` such groups."""
        with self._lock:
            self._refresh()
            decided = {n for n, item in enumerate(self._queue.items) if self._row_of(item)}
            if spot_check:  # passing over what was reviewed by doubt would leave the easy ones
                groups = (
                    [n]
                    for n in self._sample
                    if self._row_of(self._queue.items[n]).get(REVIEWED_AS) != SPOT_CHECK
                )
            else:
                groups = ([n for n in group if n not in decided] for group in self._queue.groups)
            numbers = next(
                islice(filter(None, groups), min(skip, len(self._queue.items)), None), []
            )
            items = [self._queue.items[number] for number in numbers]
            votes = Counter[str]()
            for item in items:
                votes.update({name: 1 / (1 + place) for place, name in enumerate(item.guesses)})
            first = [items[0].answer] if spot_check and items else []
            return {
                "items": [
                    {
                        "item": n,
                        "photos": own.rows[:8],
                        "answer": own.answer,
                        "remark": own.remark,
                        "name": self.dataset.index["image"][own.rows[0]],
                    }
                    for n, own in zip(numbers, items, strict=True)
                ],
                "guesses": list(dict.fromkeys(first + [name for name, _ in votes.most_common()]))[
                    :5
                ],
                "decided": len(decided),
                "total": len(self._queue.items),
                "table": self._table.name,
                "spot_check": self._found() if self._sample else None,
            }

    def decide(self, numbers: list[int], name: str, spot_check: bool) -> int:
        """Write the decision, and say for how many photos. Only then does it count as made."""
        if not all(0 <= number < len(self._queue.items) for number in numbers):
            raise KeyoutError("There is no such item. Reload the page.")
        if spot_check and (len(numbers) > 1 or numbers[0] not in self._sample):
            raise KeyoutError("A spot check takes one of the model's answers at a time.")
        name, ranks = " ".join(name.split()), self._taxonomy.ranks
        how = SPOT_CHECK if spot_check else "group" if len(numbers) > 1 else "one"
        labels = dict(zip(ranks, self._lineage(name), strict=False))
        if name.casefold() == REMOVE:
            how, labels = REMOVED, {}
        with self._lock:
            self._refresh()
            rows = dict(self._rows)
            for item in (self._queue.items[number] for number in numbers):
                for row in item.rows:
                    own = self._keys[row]
                    if not name:
                        rows.pop(own, None)
                        rows |= {own: before} if (before := self._replaced.pop(own, None)) else {}
                    else:
                        self._replaced[own] = rows.get(own)
                        rows[self._keys[row]] = self._record(
                            row, item, dict.fromkeys(ranks, "") | labels, how
                        )
            columns = dict.fromkeys(
                ("image", *ranks, REVIEWED_AS, *(n for own in rows.values() for n in own)),
                pl.String,
            )
            write_table(pl.DataFrame(list(rows.values()), columns), self._table)
            self._rows, self._version = rows, self._stamp()
        return sum(len(self._queue.items[number].rows) for number in numbers)

    def picture(self, row: int, side: int) -> bytes:
        """A JPEG of one photo."""
        return encoded(Photo(self.dataset.sources[row]).pixels(within(side)))

    def _lineage(self, name: str) -> tuple[str, ...]:
        """A new name is of the deepest rank, under its genus if the model knows that."""
        read = read_name(name)
        if known := self._lineages.get(key(read.text or read.above)):
            return known
        if read.above and "genus" in self._taxonomy.ranks:
            return (*[""] * self._taxonomy.ranks.index("genus"), read.above)
        if name and not read.text:
            raise KeyoutError(f"{name!r} names no taxon. Type a name, or skip the photo.")
        above = self._lineages.get(key(read.text.partition(" ")[0]), ())
        ranks = len(self._taxonomy.ranks)
        return (*(above if len(above) == ranks - 1 else [""] * (ranks - 1)), read.text)

    def _record(self, row: int, item: Item, labels: dict[str, str], how: str) -> dict[str, str]:
        image, *box = self._keys[row]
        record = (
            {"image": image}
            | labels
            | {REVIEWED_AS: how}
            | dict(zip(BOX_COLUMNS, box, strict=False))
        )
        if len(item.rows) > 1:
            record["observation"] = self._keys[item.rows[0]][0]
        if occasion := self.dataset.index["occasion"][row]:
            record["occasion"] = occasion
        return record | {
            "model_said": item.answer,
            "reviewed_at": datetime.now(UTC).isoformat(timespec="seconds"),
        }

    def _found(self) -> dict[str, Any]:
        """The error among the spot-checked answers. Labels too vague to judge by are left out."""
        wrong = []
        for item in (self._queue.items[number] for number in self._sample):
            row = self._row_of(item)
            if row.get(REVIEWED_AS) == SPOT_CHECK:
                said = self._lineages[key(item.answer)]
                pairs = [
                    (key(a), key(row.get(rank, "")))
                    for a, rank in zip(said, self._taxonomy.ranks, strict=False)
                ]
                differs = any(a != b for a, b in pairs if a and b) or (
                    not pairs[-1][1] and bool(row.get(self._taxonomy.ranks[-1]))
                )
                wrong += [differs] if differs or pairs[-1][1] else []
        span = interval(np.array(wrong), np.arange(len(wrong))) if wrong else None
        return {"checked": len(wrong), "wrong": sum(wrong), "interval": span}

    def _row_of(self, item: Item) -> dict[str, str]:
        return self._rows.get(self._keys[item.rows[0]], {})

    def _key_of(self, row: int) -> _Key:
        source = self.dataset.sources[row]
        path = path_from(self._table.parent, source) or self.dataset.index["image"][row]
        return path, *map(str, getattr(source, "box", ()))

    def _stamp(self) -> object:
        status = self._table.stat() if self._table.exists() else None
        return status and (status.st_mtime_ns, status.st_size)

    def _refresh(self) -> None:
        """Take in what an earlier review, or the user's spreadsheet, has written."""
        if (stamp := self._stamp()) == self._version:
            return
        rows = read_sheet(self._table, ["image"]).cells.to_dicts() if stamp else []
        if any("image" not in row or REVIEWED_AS not in row for row in rows[:1]):
            raise KeyoutError(f"{self._table} is not a review's table. Choose another --output.")
        self._rows = {(own["image"], *filter(None, map(own.get, BOX_COLUMNS))): own for own in rows}
        self._version = stamp
