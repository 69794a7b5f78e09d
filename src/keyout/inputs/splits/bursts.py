"""Find bursts from the order in which photos were taken: their times, and their file numbers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from keyout.arrays import Floats, Ints
from keyout.inputs.splits.likeness import Looks
from keyout.inputs.splits.numberings import components
from keyout.media.photos import Capture

_BURST_SECONDS = 5
"""A camera trap takes a frame every second or two. Nobody lays out the next specimen so soon."""
_NUMBERED = r"^(?<series>.*?)(?<number>\d{1,15})\)?(?:\.\w+)?$"
_USUAL_STEPS = 3
"""How many usual steps apart two neighbours' numbers may be, as people delete the poor frames."""
_FEWEST_NEIGHBOURS = 10
_NEIGHBOURS_OF_ANY = 0.7, 0.6
"""Neighbours' distances in content and in layout, as shares of any two photos'. Both are about 1 if
the numbers mean nothing. Photos that were only sorted by species differ in layout all the same."""
_SAMPLE = 2048


def timed_bursts(captures: Sequence[Capture], blocks: Ints) -> Ints:
    """[n]: equal for photos of one block [n] that follow each other within a few seconds."""
    instants = pl.Series([capture.instant for capture in captures], dtype=pl.Datetime)
    pairs, gaps = _neighbours(pl.DataFrame({"block": blocks, "number": instants.dt.epoch("s")}))
    return components(pairs[:, gaps <= _BURST_SECONDS], len(blocks))


def numbered_bursts(names: pl.Series, looks: Looks, classes: Ints, blocks: Ints) -> Ints:
    """[n]: equal for runs of like photos, in one folder and block [n], with running numbers.

    Independent photos are often numbered too. So the numbers count only if photos that follow each
    other are clearly more alike than any two of a class [n].
    """
    parts = names.str.extract_groups(_NUMBERED).struct.unnest()
    pairs, steps = _neighbours(parts.with_columns(pl.col("number").cast(pl.Int64), block=blocks))
    if len(steps) < _FEWEST_NEIGHBOURS:
        return np.arange(len(names))
    pairs = pairs[:, steps <= _USUAL_STEPS * max(np.median(steps), 1)]
    distances = _distances(looks, pairs)
    following = np.median(distances, axis=1)
    by_chance = np.median(_distances(looks, _any_pairs(classes)), axis=1)
    if (following >= by_chance * _NEIGHBOURS_OF_ANY).any():
        return np.arange(len(names))
    return components(pairs[:, distances[0] < (following[0] + by_chance[0]) / 2], len(names))


def _neighbours(photos: pl.DataFrame) -> tuple[Ints, Ints]:
    """Pairs [2, any] of rows that follow each other by `number`, all else equal; and the steps."""
    series = [name for name in photos.columns if name != "number"]
    ordered = photos.with_row_index("row").drop_nulls().sort(*series, "number")
    pairs = ordered.select(
        "row", before=pl.col("row").shift().over(series), step=pl.col("number").diff().over(series)
    )
    table = pairs.drop_nulls().cast(pl.Int64).to_numpy().T
    return table[:2], table[2]


def _any_pairs(classes: Ints) -> Ints:
    """[2, any]: a sample of pairs of rows of one class."""
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(len(classes)), classes))
    pairs = np.stack([order[:-1], order[1:]])
    return rng.permutation(pairs[:, classes[pairs[0]] == classes[pairs[1]]], axis=1)[:, :_SAMPLE]


def _distances(looks: Looks, pairs: Ints) -> Floats:
    """[2, any]: in content, and in layout."""
    parts = np.array_split(pairs, pairs.shape[1] // _SAMPLE + 1, axis=1)
    cosines = [
        [np.sum(view(one) * view(other), axis=1) for view in (looks.contents, looks.layouts)]
        for one, other in parts
    ]
    return 1 - np.hstack(cosines)
