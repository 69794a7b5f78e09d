"""Find the photos that are not independent of each other, so that folds can keep them together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from keyout.arrays import Floats, Ints, unit
from keyout.data.dataset import Dataset, number
from keyout.data.photos import Capture
from keyout.errors import listing

# Cosines of sketches and of embeddings. A resized or recompressed copy passes the first pair, and
# a retouched one or the next frame of a burst the second. Two fish laid out alike on one background
# reach about 0.99 and 0.93, which passes neither.
_COPY, _VARIANT = (0.998, 0.88), (0.98, 0.95)
_WINDOW = 2048
_ORDERINGS = 4
_UNGROUPED = "Nothing groups the photos, so each counts as a specimen of its own."


@dataclass(frozen=True)
class Grouping:
    """Which photos belong together.

    Attributes:
        copies: [n], equal for a photo and its near-duplicates.
        specimens: [n], equal within an observation and its copies: one independent witness.
        groups: [n], equal within an occasion too. A fold holds whole groups.
        description: What was kept together, in a sentence or two.
        occasion: What the occasions are, if they were used.
    """

    copies: Ints
    specimens: Ints
    groups: Ints
    description: str
    occasion: str


def group_photos(dataset: Dataset, captures: Sequence[Capture], copies: Ints) -> Grouping:
    """Join observations, near-duplicates, and occasions from a column or else from EXIF."""
    specimens = join(dataset.observations, copies)
    kept = ["each observation"] if dataset.has_observations else []
    if repeats := len(copies) - len(np.unique(copies)):
        kept.append(f"{repeats:,} near-duplicate photos with their originals")
    occasions, occasion = dataset.index["occasion"], dataset.occasion
    if not occasion:
        days = [f"{c.camera} {c.time.date()}" if c.time else "" for c in captures]
        occasions, occasion = pl.Series(days), "camera and day" if any(days) else ""
    specimens = join(specimens, number(dataset.index["together"]))
    groups = join(specimens, number(occasions))
    remark = ""
    if occasion and not groups.any():
        remark = f" All photos share one {occasion}, so the figures hold for that one alone."
        groups, occasion = specimens, ""
    kept = [f"each {occasion}", *kept] if occasion else kept
    description = f"Folds keep together {listing(kept)}." if kept else _UNGROUPED
    return Grouping(copies, specimens, groups, description + remark, occasion)


def find_copies(vectors: Floats, sketches: Ints) -> Ints:
    """[n]: a number that near-duplicates share.

    Photos are sorted along a few directions and compared within overlapping windows, which is
    exact for a small set and takes linear time for a large one.
    """
    looks = sketches.astype(np.float32)
    looks = unit(looks - looks.mean(axis=1, keepdims=True) + 1e-3)
    directions = np.random.default_rng(0).normal(size=(_ORDERINGS, looks.shape[1]))
    pairs = [np.zeros((2, 0), np.int64)]
    for direction in directions[: 1 if len(looks) <= 2 * _WINDOW else None]:
        order = np.argsort(looks @ direction)
        for start in range(0, len(order), _WINDOW):
            rows, near = order[start : start + _WINDOW], order[start : start + 2 * _WINDOW]
            outlines = np.triu(looks[rows] @ looks[near].T, 1)
            suspects = np.flatnonzero((outlines > _VARIANT[0]).any(axis=1))
            if not len(suspects):
                continue
            rows, outlines = rows[suspects], outlines[suspects]
            contents = unit(vectors[rows]) @ unit(vectors[near]).T
            alike = [(outlines > a) & (contents > b) for a, b in (_COPY, _VARIANT)]
            first, second = np.nonzero(np.logical_or(*alike))
            # A trap's empty frames are all alike, so the pairs are thinned to a link for each.
            local = _components(np.stack([suspects[first], second]), len(near))
            pairs.append(near[_links(local)])
    return _components(np.concatenate(pairs, axis=1), len(looks))


def join(*numberings: Ints) -> Ints:
    """[n]: the finest numbering that keeps together whatever any of these does."""
    return _components(np.hstack([_links(own) for own in numberings]), len(numberings[0]))


def _links(numbering: Ints) -> Ints:
    """[2, n]: each row, and the first row that has its number."""
    _, first, inverse = np.unique(numbering, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(numbering)), first[inverse]])


def _components(pairs: Ints, count: int) -> Ints:
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)
