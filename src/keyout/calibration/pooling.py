"""Make one piece of evidence out of an observation's photos.

Evidence is averaged, never added: ten frames of one pose then count exactly as one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from keyout.arrays import Array, Floats, Ints, namespace

BATCH = 128
_LEAST_WEIGHT = 1e-4
"""What a frame counts for if the finder is sure that it is empty."""


@dataclass(frozen=True)
class Batch:
    """Whole observations.

    Attributes:
        rows: [photos], each observation's together.
        members: [observations, photos], 1 where the photo is the observation's.
    """

    rows: Ints
    members: Floats

    @classmethod
    def of(cls, rows: Ints, observations: Ints) -> "Batch":
        """Of these rows, given every row's observation."""
        own = observations[rows]
        return cls(rows, (np.unique(own)[:, None] == own).astype(np.float32))

    @property
    def owners(self) -> Ints:
        """[photos]: the observation of each, counted within this batch."""
        return self.members.argmax(axis=0)

    @property
    def firsts(self) -> Ints:
        """[observations]: the row of each one's first photo."""
        return self.rows[self.members.argmax(axis=1)]


def batch_rows(observations: Ints) -> Iterator[Ints]:
    """Cut rows into runs of about `BATCH` photos, in the order of their observations."""
    order = np.argsort(observations, kind="stable")
    ordered, start = observations[order], 0
    while start < len(order):
        stop = int(np.searchsorted(ordered, ordered[start : start + BATCH][-1], side="right"))
        yield order[start:stop]
        start = stop


def batches(observations: Ints) -> Iterator[Batch]:
    """The same runs, as batches."""
    return (Batch.of(rows, observations) for rows in batch_rows(observations))


def singly(count: int) -> Iterator[tuple[slice, Floats]]:
    """Runs of `count` photos, each with the `members` that make every photo its own observation.

    All at once, those would grow with the square of a long observation.
    """
    for start in range(0, count, BATCH):
        size = min(BATCH, count - start)
        yield slice(start, start + size), np.eye(size, dtype=np.float32)


def by_presence(members: Array, presence: Array) -> Array:
    """`members`, with each photo weighed by its probability [photos] of a subject, squared."""
    return members * (presence * presence + _LEAST_WEIGHT)


def shares(members: Array, *preferences: Array) -> Array:
    """[observations, photos]: the weights of a mean over each observation's photos.

    Each of the `preferences` [photos] narrows the mean to the photos that meet it, in every
    observation that has one. That is how empty frames are kept from outvoting an animal.
    """
    xp = namespace(members)
    for preferred in preferences:
        narrowed = members * xp.astype(preferred, xp.float32)
        members = xp.where(xp.sum(narrowed, axis=1, keepdims=True) > 0, narrowed, members)
    return members / xp.maximum(xp.sum(members, axis=1, keepdims=True), _LEAST_WEIGHT)
