"""How much likelier or rarer each taxon is in a given context: p(taxon | context) / p(taxon).

Each column's values are spread over bins, and each bin counts the taxa seen in it. The ratio is the
count seen over the count expected, both padded so that thin evidence says little and none says
nothing. That needs no iteration, so it suits 7 species and 17,000 alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from keyout.arrays import Array, Floats, Ints, dot, namespace, weights
from keyout.inputs.context import ContextColumn
from keyout.inputs.splits.folds import Fold

_KNOTS, _SEASONS, _MOST_BINS = 24, 24, 256
_FINEST_CELL = 0.25
"""Degrees. A model holds nothing finer about where a species was found."""
_WIDTHS = {"category": (1.0,), "place": (0.7, 2.0, 6.0, 18.0, 54.0)}
_USUAL_WIDTHS = (0.7, 1.5, 3.0)
"""In bins. Ranges run from one wood to a continent, so places get a wider choice."""
_PADDINGS = (0.1, 0.3, 1.0, 3.0)
_TUNING_SCORES = 4_000_000


@dataclass(frozen=True)
class Bins:
    """Spreads one column's values over bins.

    Attributes:
        knots: For a number, its quantiles: it is binned by rank, so its unit doesn't matter.
        centres: [bins, dimensions], in the coordinates that `points` gives.
        width: The spread of a value over its neighbouring bins, in the same coordinates.
    """

    kind: str
    knots: Floats
    centres: Floats
    width: float

    @classmethod
    def fit(cls, kind: str, values: Floats, width: float = 1.0) -> "Bins":
        """Bins that cover `values` [n, 2]; `width` is in bins."""
        known = values[~np.isnan(values[:, 0])]
        known = known if len(known) else np.zeros((1, 2), np.float32)
        centres: Array
        knots, step = np.zeros(0, np.float32), 1.0
        if kind == "category":
            centres, width = _commonest(known[:, :1]), 0.1
        elif kind == "number":
            knots = np.unique(np.quantile(known[:, 0], np.linspace(0, 1, _KNOTS), method="nearest"))
            knots = knots if len(knots) > 1 else np.append(knots, 2 * abs(knots) + 1)
            centres, width = np.arange(len(knots))[:, None], width * len(knots) / _KNOTS
        elif kind == "season":
            centres, step = _points(kind, knots, np.arange(_SEASONS)[:, None] / _SEASONS), 0.26
        else:
            cell = _FINEST_CELL
            while len(cells := np.unique(known // cell, axis=0)) > _MOST_BINS:
                cell *= 1.5
            centres, step = _points(kind, knots, (cells + 0.5) * cell), math.radians(cell)
        return cls(kind, knots, np.asarray(centres, np.float32), width * step)

    def __call__(self, values: Array) -> Array:
        """[n, bins], of length one so an equal value counts once; zero if missing or remote."""
        xp = namespace(values)
        offsets = _points(self.kind, self.knots, values)[:, None, :] - weights(values, self.centres)
        distances = xp.sum(offsets * offsets, axis=2) / (2 * self.width**2)
        near = xp.where(xp.isnan(distances), 0.0, xp.exp(-xp.minimum(distances, 50.0)))
        return near / xp.sqrt(xp.sum(near * near, axis=1, keepdims=True) + 1e-3)

    def coded(self, values: Array) -> Array:
        """[n, any]: the values as features for trees, NaN where missing."""
        return self(values) if self.kind == "category" else _points(self.kind, self.knots, values)


@dataclass(frozen=True)
class ColumnPrior:
    """One column's counts [bins, tips] of observations, and each tip's share of all of them."""

    bins: Bins
    counts: Floats
    frequency: Floats
    padding: float

    @classmethod
    def fit(
        cls, bins: Bins, padding: float, values: Floats, tips: Ints, count: int
    ) -> "ColumnPrior":
        """Count `tips` [n], one an observation, by their `values` [n, 2]."""
        from scipy.sparse import csr_array  # slow to import, and identifying never fits

        distinct, which = np.unique(np.nan_to_num(values, nan=-1e30), axis=0, return_inverse=True)
        seen = csr_array((np.ones(len(tips), np.float32), (tips, which)), (count, len(distinct)))
        counts = (seen @ bins(np.where(distinct == -1e30, np.nan, distinct))).T
        given = np.bincount(tips[~np.isnan(values[:, 0])], minlength=count)
        return cls(bins, counts, given / max(given.sum(), 1), padding)

    def refit(self, values: Floats, tips: Ints) -> "ColumnPrior":
        """The same settings, counted over other observations."""
        return self.fit(self.bins, self.padding, values, tips, len(self.frequency))

    def __call__(self, values: Array) -> Array:
        """[n, tips]: the logarithm of the ratio."""
        xp = namespace(values)
        seen = dot(self.bins(values), weights(values, self.counts))
        expected = xp.sum(seen, axis=1, keepdims=True) * weights(values, self.frequency)
        return xp.log((seen + self.padding) / (expected + self.padding))


def tune_prior(
    column: ContextColumn, values: Floats, tips: Ints, count: int, folds: Sequence[Fold]
) -> ColumnPrior:
    """The width and padding under which the column alone best predicts held-out observations."""
    widths = _WIDTHS.get(column.kind, _USUAL_WIDTHS)
    candidates = [
        ColumnPrior.fit(Bins.fit(column.kind, values, width), padding, values, tips, count)
        for width, padding in product(widths, _PADDINGS)
    ]

    def log_loss(prior: ColumnPrior) -> float:
        total = 0.0
        for fold in folds:
            test = fold.test[: max(1, _TUNING_SCORES // (count * len(folds)))]
            odds = np.exp(prior.refit(values[fold.train], tips[fold.train])(values[test]))
            odds *= np.bincount(tips[fold.train], minlength=count) + 0.5
            total -= np.log(odds[np.arange(len(test)), tips[test]] / odds.sum(axis=1)).sum()
        return total

    return min(candidates, key=log_loss)


def code_context(priors: Sequence[ColumnPrior], context: Array) -> Array:
    """[n, any]: `context` [n, columns, 2] as features for the heads that join it to the photo."""
    coded = [prior.bins.coded(context[:, index, :]) for index, prior in enumerate(priors)]
    return namespace(context).concat([context[:, :0, 0], *coded], axis=1)


def _points(kind: str, knots: Floats, values: Array) -> Array:
    """Values as points whose distances make sense: a season on a circle, a place on a sphere."""
    xp, first = namespace(values), values[:, :1]
    if kind == "number":
        passed = (first - weights(values, knots[:-1])) / weights(values, np.diff(knots))
        rank = xp.sum(xp.clip(passed, 0.0, 1.0), axis=1, keepdims=True)
        return xp.where(xp.isnan(first), first, rank)
    if kind == "season":
        return xp.concat([xp.cos(math.tau * first), xp.sin(math.tau * first)], axis=1)
    if kind == "place":
        north, east = first * (math.pi / 180), values[:, 1:] * (math.pi / 180)
        ring = xp.cos(north)
        return xp.concat([ring * xp.cos(east), ring * xp.sin(east), xp.sin(north)], axis=1)
    return first


def _commonest(codes: Floats) -> Floats:
    levels, counts = np.unique(codes, axis=0, return_counts=True)
    return levels[np.sort(np.argsort(-counts, kind="stable")[: 4 * _MOST_BINS])]
