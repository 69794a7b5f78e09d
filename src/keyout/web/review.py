"""A review: what to show next, what a decision means, and what the spot check has found."""

import threading
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np

from keyout.assess.metrics import interval
from keyout.errors import KeyoutError
from keyout.files import Output
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.labels.corrections import REMOVE
from keyout.inputs.listing import path_from
from keyout.inputs.splits.assignment import REMOVED, REVIEWED_AS, SPOT_CHECK
from keyout.inputs.taxa.lineages import Lineage
from keyout.inputs.taxa.names import key, read_name
from keyout.media.photos import Photo, within
from keyout.report.pictures import encoded, with_boxes
from keyout.web.decisions import Decisions, Key, Record
from keyout.web.queue import Item, Queue

_PHOTOS_SHOWN, _NAMES_OFFERED = 8, 5


class Review:
    """Items are known by their number in the queue."""

    def __init__(self, queue: Queue, table: Output) -> None:
        taxonomy = queue.taxonomy
        self.dataset, self._queue, self._ranks = queue.dataset, queue, taxonomy.ranks
        self._decisions, self._lock = Decisions(table, taxonomy.ranks), threading.Lock()
        self._lineages = {
            key(name): taxonomy.tips[taxonomy.bounds[depth][taxon]][: depth + 1]
            for depth, names in enumerate(taxonomy.names)
            for taxon, name in enumerate(names)
            if name
        }
        self._items_of: dict[Key, list[int]] = defaultdict(list)
        for number, item in enumerate(queue.items):
            self._items_of[self._key(item.rows[0])].append(number)
        fair = [number for number in range(len(queue.items)) if self._may_check(number)]
        self._sample: list[int] = np.random.default_rng(0).permutation(fair).tolist()

    def upcoming(self, spot_check: bool, skip: int) -> dict[str, Any]:
        """The next group that has undecided items, after `skip` such groups."""
        with self._lock:
            self._decisions.refresh()
            rows = self._decisions.rows.items()
        decided = {n: record for photo, record in rows for n in self._items_of.get(photo, ())}
        checked = {n: own for n, own in decided.items() if own.get(REVIEWED_AS) == SPOT_CHECK}
        if spot_check:  # passing over what was reviewed by doubt would leave the easy ones
            groups = ([number] for number in self._sample if number not in checked)
        else:
            groups = ([n for n in group if n not in decided] for group in self._queue.groups)
        total = len(self._queue.items)
        numbers = next(islice(filter(None, groups), min(skip, total), None), [])
        return {
            "items": list(map(self._shown, numbers)),
            "guesses": self._guesses([self._queue.items[n] for n in numbers], spot_check),
            "decided": len(decided),
            "total": total,
            "table": self._decisions.path.name,
            "spot_check": self._found(checked) if self._sample else None,
        }

    def decide(self, numbers: list[int], name: str, spot_check: bool) -> int:
        """Write the decision, and say for how many photos. Only then does it count as made."""
        if not all(0 <= number < len(self._queue.items) for number in numbers):
            raise KeyoutError("There is no such item. Reload the page.")
        if spot_check and (len(numbers) > 1 or not self._may_check(numbers[0])):
            raise KeyoutError("A spot check takes one of the model's answers at a time.")
        name = " ".join(name.split())
        how = SPOT_CHECK if spot_check else "group" if len(numbers) > 1 else "one"
        labels = dict(zip(self._ranks, self._lineage(name), strict=False))
        if name.casefold() == REMOVE:
            how, labels = REMOVED, {}
        decision = dict.fromkeys(self._ranks, "") | labels | {REVIEWED_AS: how}
        items = [self._queue.items[number] for number in numbers]
        records = {
            self._key(row): self._record(row, item, decision) for item in items for row in item.rows
        }
        with self._lock:
            if name:
                self._decisions.add(records)
            else:
                self._decisions.undo(list(records))
        return sum(len(item.rows) for item in items)

    def picture(self, row: int, side: int) -> bytes:
        """A JPEG of one photo."""
        photo = Photo(self.dataset.sources[row]).pixels(within(side))
        return encoded(with_boxes(photo, self._queue.boxes.get(row, ())))

    def _may_check(self, number: int) -> bool:
        item = self._queue.items[number]
        return item.depth >= 0 and not (item.learnt or self._queue.suspects)

    def _shown(self, number: int) -> dict[str, Any]:
        item = self._queue.items[number]
        return {
            "item": number,
            "photos": item.rows[:_PHOTOS_SHOWN],
            "answer": item.answer,
            "remark": item.remark,
            "name": self.dataset.images[item.rows[0]],
        }

    def _guesses(self, items: list[Item], spot_check: bool) -> list[str]:
        votes = Counter[str]()
        for item in items:
            votes.update({name: 1 / (1 + place) for place, name in enumerate(item.guesses)})
        names = [item.answer for item in items if spot_check]
        names += [name for name, _ in votes.most_common()]
        return list(dict.fromkeys(names))[:_NAMES_OFFERED]

    def _lineage(self, name: str) -> Lineage:
        """A new name is of the deepest rank, under its genus if the model knows that."""
        read, higher = read_name(name), len(self._ranks) - 1
        if known := self._lineages.get(key(read.text or read.above)):
            return known
        if read.above and "genus" in self._ranks:
            return (*[""] * self._ranks.index("genus"), read.above)
        if name and not read.text:
            raise KeyoutError(f"{name!r} names no taxon. Type a name, or skip the photo.")
        above = self._lineages.get(key(read.text.partition(" ")[0]), ())
        return (*(above if len(above) == higher else [""] * higher), read.text)

    def _record(self, row: int, item: Item, decision: Record) -> Record:
        image, *box = self._key(row)
        record = {"image": image} | decision | dict(zip(BOX_COLUMNS, box, strict=False))
        if len(item.rows) > 1:
            record["observation"] = self._key(item.rows[0])[0]
        if occasion := self.dataset.samples[row].occasion:
            record["occasion"] = occasion
        now = datetime.now(UTC).isoformat(timespec="seconds")
        return record | {"model_said": item.answer, "reviewed_at": now}

    def _found(self, checked: dict[int, Record]) -> dict[str, Any]:
        """The error among the spot-checked answers."""
        judgements = (
            self._is_wrong(n, record) for n, record in checked.items() if self._may_check(n)
        )
        wrong = [decision for decision in judgements if decision is not None]
        span = interval(np.array(wrong), np.arange(len(wrong))) if wrong else None
        return {"checked": len(wrong), "wrong": sum(wrong), "interval": span}

    def _is_wrong(self, number: int, record: Record) -> bool | None:
        """None where the label is too vague to judge the answer by."""
        said = [key(name) for name in self._lineages[key(self._queue.items[number].answer)]]
        true = [key(record.get(rank, "")) for rank in self._ranks]
        if any(a != b for a, b in zip(said, true, strict=False) if a and b):
            return True
        if true[len(said) - 1]:
            return False
        return True if true[-1] else None  # a new species, or a blank, belongs to no known taxon

    def _key(self, row: int) -> Key:
        source = self.dataset.sources[row]
        path = path_from(self._decisions.path.parent, source) or self.dataset.images[row]
        return path, *map(str, getattr(source, "box", ()))
