"""What is known of an input's observations, kept up as they are embedded and labelled."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from keyout.active.learner import ABSENT, OPEN, SET_ASIDE, Hints, LabellingState
from keyout.active.names import Label, Names, is_within, label_in
from keyout.active.observations import Sighting, rows_by_observation
from keyout.active.points import Points
from keyout.arrays import Bools, Floats
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import presence_in
from keyout.inputs.sample import Sample

_HINTS = 5


class LabellingSession:
    """Observations go by their numbers in the dataset.

    Attributes:
        rows: Each observation's rows.
        sightings: Those that have been looked at.
        labels: [n], a person's class; `SET_ASIDE` if they gave it none, and otherwise `OPEN`.
        readable, skipped: [n] each.
        refused: The classes that each was taken out of.
    """

    def __init__(self, dataset: Dataset, names: Names) -> None:
        self.dataset, self.names, self.rows = dataset, names, rows_by_observation(dataset)
        size = len(self.rows)
        self.sightings: dict[int, Sighting] = {}
        self.labels = np.full(size, OPEN)
        self.readable, self.skipped = np.zeros(size, bool), np.zeros(size, bool)
        self.refused: dict[int, frozenset[int]] = defaultdict(frozenset)
        self._points, self._hints = Points(size), Hints.none(size, _HINTS)

    @property
    def is_embedded(self) -> bool:
        """Whether every observation has been looked at."""
        return len(self.sightings) == len(self.rows)

    @property
    def waiting(self) -> Bools:
        """[n]: those that can be shown, and have no decision yet."""
        return self.readable & (self.labels == OPEN)

    def add(self, seen: Sequence[tuple[Sighting, Floats]]) -> None:
        """Take in observations that have been embedded."""
        readable = [(sighting, vector) for sighting, vector in seen if sighting.regions]
        numbers = np.array([sighting.number for sighting, _ in readable], np.int64)
        last = len(self.sightings) + len(seen) == len(self.rows)
        self._points.add(numbers, np.array([vector for _, vector in readable]), last=last)
        for sighting, _ in readable:
            self._hint(sighting)
        self.readable[numbers] = True
        self.sightings |= {sighting.number: sighting for sighting, _ in seen}

    def set_label(self, number: int, label: Label | None) -> None:
        """An empty label is a decision with no name, and None is no decision."""
        no_class = OPEN if label is None else SET_ASIDE
        self.labels[number] = self.names.add(label) if label else no_class

    def given_label(self, number: int) -> Label:
        """The input's own."""
        labels = self.dataset.labels
        rows = (labels.row(row, named=True) for row in self.rows[number] if labels.width)
        return max((label_in(row, labels.columns) for row in rows), key=len, default={})

    def listed_label(self, number: int) -> Label:
        """The same, if it is a table's. A folder's name may be that of a site or a day."""
        return self.given_label(number) if self.dataset.samples[self.rows[number][0]].row else {}

    def frames(self, number: int) -> list[list[Sample]]:
        """The regions of each frame, as far as they are known yet."""
        sighting = self.sightings.get(number)
        given = [self.dataset.samples[row] for row in self.rows[number]]
        frames: dict[object, list[Sample]] = defaultdict(list)
        for own in (sighting.regions if sighting else ()) or given:
            frames[own.part, own.row, own.image, own.second].append(own)
        return list(frames.values())

    def clearest(self, number: int) -> tuple[int, Sample]:
        """The frame that shows the subject best, and its region that does."""
        regions = [(frame, own) for frame, found in enumerate(self.frames(number)) for own in found]
        return regions[int(presence_in([own for _, own in regions]).argmax())]

    def counts(self) -> dict[int, int]:
        """How many observations each class in use has, the oldest class first."""
        counts = np.bincount(self.labels[self.labels >= 0]).tolist()
        return {number: own for number, own in zip(count(), counts) if own}

    def evidence(self) -> LabellingState:
        """A copy, for the learner. A genus is not learnt beside its own species."""
        used = {own: self.names.labels[own] for own in self.counts()}
        deepest = self.names.ranks[-1]
        vague = [
            own
            for own, label in used.items()
            if deepest not in label and any(is_within(other, label) for other in used.values())
        ]
        labels = np.where(np.isin(self.labels, vague), SET_ASIDE, self.labels)
        labels[~self.readable | (self.skipped & self.waiting)] = ABSENT
        return LabellingState(self._points.values, labels, self._hints, dict(self.refused))

    def _hint(self, sighting: Sighting) -> None:
        number, names, hints = sighting.number, self.names, self._hints
        likely = [
            (own, p)
            for name, p in sighting.alternatives[:_HINTS]
            if (own := names.find(name)) is not None
        ]
        hints.firm[number] = bool(likely) and sighting.answer == sighting.alternatives[0][0]
        if not likely and (given := self.listed_label(number)):
            likely, hints.firm[number] = [(names.add(given), 1.0)], True
        for place, (own, p) in enumerate(likely):
            hints.classes[number, place], hints.probabilities[number, place] = own, p
