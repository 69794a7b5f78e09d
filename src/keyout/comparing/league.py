"""Set methods, or models, against each other on the same photos."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from keyout.arrays import Floats, Ints
from keyout.assess.metrics import macro_f1, mean_average_precision
from keyout.inputs.labels.targets import Labels
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.pipeline.training import TrainingResult
from keyout.tasks.flag import FittedFlags
from keyout.tasks.number import FittedNumbers

_BLOCKS = 40


@dataclass(frozen=True)
class MethodResult:
    """A method's held-out results, at the row of each observation's first photo.

    Attributes:
        truth, best: [n, ranks of every task]; the truth is `BLANK` where it was not tested.
        predicted: [n, flags + numbers], NaN where there is none.
        costs: Seconds to fit a fold, milliseconds to embed a photo, and megabytes.
    """

    truth: Ints
    best: Ints
    predicted: Floats
    costs: Floats

    @classmethod
    def of(cls, rows: int, result: TrainingResult, costs: Floats) -> "MethodResult":
        """From what training found."""
        sides = [np.zeros((2, rows, 0), np.int64)]
        for scored in (own.held_out_answers(own.task.promise) for own in result.classifications):
            sides.append(np.full((2, rows, scored.truth.shape[1]), BLANK))
            sides[-1][:, scored.row] = np.where(scored.fair, scored.truth, BLANK), scored.best
        truth, best = np.concatenate(sides, axis=2)
        traits = (own for own in result.fitted if isinstance(own, FittedFlags | FittedNumbers))
        predicted = np.hstack([np.zeros((rows, 0)), *(own.held_out.predicted for own in traits)])
        return cls(truth, best, predicted, costs)


def league(results: Mapping[str, MethodResult], labels: Labels, groups: Ints) -> pl.DataFrame:
    """One row a method, the best first. `behind` is its lag on the first figure that it is `by`."""
    every = np.arange(len(groups))
    rows = {name: _figures(result, labels, every) for name, result in results.items()}
    first = next(iter(rows.values()))
    deepest = [rank for target in labels.targets for rank in reversed(target.taxonomy.ranks)]
    by = next(name for name in (*deepest, *first) if first.get(name) is not None)
    order = sorted(rows, key=lambda name: -rows[name][by])

    def lag(name: str, some: Ints) -> float:
        ours, theirs = (_figures(results[n], labels, some)[by] for n in (name, order[0]))
        return np.nan if ours is None else theirs - ours

    table = []
    for name in order:
        behind, low, high = jackknife(partial(lag, name), groups)
        verdict = "best" if name == order[0] else "worse" if low > 0 else "within noise"
        costs = zip(("fit_s", "photo_ms", "size_mb"), results[name].costs.round(1), strict=True)
        paired = {"by": by, "behind": behind, "behind_low": low, "behind_high": high}
        table.append({"method": name, **rows[name], **paired, "verdict": verdict, **dict(costs)})
    return pl.DataFrame(table).fill_nan(None)


def jackknife(figure: Callable[[Ints], float], groups: Ints) -> tuple[float, float, float]:
    """A `figure` of some rows, with its 95% interval from leaving out whole groups in turn."""
    block = np.unique(groups, return_inverse=True)[1] % _BLOCKS
    whole = figure(np.arange(len(groups)))
    without = np.array([figure(np.flatnonzero(block != b)) for b in range(block.max() + 1)])
    freedom = np.sum(~np.isnan(without)) - 1
    if freedom < 1:
        return whole, -1.0, 1.0
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(freedom * np.nanvar(without)))
    return whole, whole - reach, whole + reach


def _figures(result: MethodResult, labels: Labels, rows: Ints) -> dict[str, Any]:
    found: dict[str, Any] = {}
    ranks = [rank for target in labels.targets for rank in target.taxonomy.ranks]
    pairs = {}
    for rank, truth, best in zip(ranks, result.truth[rows].T, result.best[rows].T, strict=True):
        truth, best = pairs[rank] = truth[truth != BLANK], best[truth != BLANK]
        found[rank] = float(np.mean(truth == best)) if len(truth) else None
    if labels.targets:
        own = [rank for rank in labels.targets[0].taxonomy.ranks if found[rank] is not None]
        found["total"] = float(np.mean([found[rank] for rank in own])) if own else None
        found["macro_f1"] = macro_f1(*pairs[own[-1]]) if own else None
    flags, predicted = list(labels.traits.flags.values()), result.predicted[rows]
    if flags:
        found["map"] = mean_average_precision(predicted[:, : len(flags)], np.array(flags).T[rows])
    numbers = zip(labels.traits.numbers.items(), predicted[:, len(flags) :].T, strict=True)
    for (name, values), estimates in numbers:
        error = np.nanmean((estimates - values[rows]) ** 2)
        found[f"{name}_r2"] = float(1 - error / np.nanvar(values))
    return found
