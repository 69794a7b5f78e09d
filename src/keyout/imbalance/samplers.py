"""Ways of drawing rows that favour rare labels. Apply them to one fold's training rows only."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from keyout.arrays import Floats, Ints
from keyout.imbalance.measures import mean_ratio, rare_labels, row_scumble

_CLONED = 0.1
"""ML-ROS adds a tenth more rows, as its authors do."""


@dataclass(frozen=True)
class Draw:
    """The rows of one epoch, in order, and the labels to use for each."""

    rows: Ints
    labels: Floats


def unchanged(labels: Floats, rng: np.random.Generator) -> Draw:
    """Every row once."""
    return _shuffled(np.arange(len(labels)), labels, rng)


def ml_ros(labels: Floats, rng: np.random.Generator) -> Draw:
    """Clone rows of each minority label in turn, until it is no longer rare or the room is used."""
    usual = mean_ratio(labels)
    counts = np.sum(labels == 1, axis=0)
    bags = [(j, np.flatnonzero(labels[:, j] == 1)) for j in np.flatnonzero(rare_labels(labels))]
    rows = list(range(len(labels)))
    while bags and len(rows) < len(labels) + int(_CLONED * len(labels)):
        label, bag = bags.pop(0)
        rows.append(rng.choice(bag))
        counts += labels[rows[-1]] == 1
        if counts.max() / counts[label] > usual:
            bags.append((label, bag))
    return _shuffled(np.array(rows), labels[rows], rng)


def remedial(labels: Floats, rng: np.random.Generator) -> Draw:
    """Split each row of above-mean SCUMBLE in two: one with its rare labels, one with the rest."""
    scumble = row_scumble(labels)
    split, rare = scumble > scumble.mean(), rare_labels(labels)
    common_half = np.where(split[:, None] & rare & (labels == 1), 0, labels)
    rare_half = np.where(~rare & (labels == 1), 0, labels)[split]
    rows = np.concatenate([np.arange(len(labels)), np.flatnonzero(split)])
    return _shuffled(rows, np.concatenate([common_half, rare_half]), rng)


def balanced(labels: Floats, rng: np.random.Generator) -> Draw:
    """Take the labels in turn, and a row that has each, so that every batch holds them evenly."""
    present = labels == 1
    bags = [np.flatnonzero(has) for has in (*present.T, ~present.any(axis=1)) if has.any()]
    turns = -(-len(labels) // len(bags))
    drawn = np.column_stack([rng.choice(bag, turns) for bag in bags])
    rows = rng.permuted(drawn, axis=1).ravel()[: len(labels)]
    return Draw(rows, labels[rows])


def _shuffled(rows: Ints, labels: Floats, rng: np.random.Generator) -> Draw:
    order = rng.permutation(len(rows))
    return Draw(rows[order], labels[order])


SAMPLERS: dict[str, Callable[[Floats, np.random.Generator], Draw]] = {
    "none": unchanged,
    "ml-ros": ml_ros,
    "remedial": remedial,
    "balanced": balanced,
}
