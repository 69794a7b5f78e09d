"""Figures for flags and numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keyout.arrays import Floats, Ints
from keyout.assess.metrics import average_precision, surely_positive
from keyout.imbalance.measures import imbalance_ratios, rare_labels, summarise
from keyout.model.bundle import Flag, Number


def flag_figures(flags: Sequence[Flag], labels: Floats, p: Floats, groups: Ints) -> dict[str, Any]:
    """Each flag's figures and their means, from `labels` and `p` [n, flags]. NaN is passed over."""
    each: dict[str, dict[str, Any]] = {}
    if not np.any(labels == 1):
        return {"each": each}
    ratios, rare = imbalance_ratios(labels), rare_labels(labels)
    for j, flag in enumerate(flags):
        rows = ~np.isnan(labels[:, j] + p[:, j])
        truth, own = labels[rows, j] == 1, p[rows, j]
        if not truth.any():
            continue
        said, base = own >= flag.threshold, float(truth.mean())
        hits = int(np.sum(said & truth))
        each[flag.name] = {
            "positives": int(truth.sum()),
            "imbalance_ratio": float(ratios[j]),
            "rare": bool(rare[j]),
            "threshold": flag.threshold,
            "accuracy": float(np.mean(said == truth)),
            "average_precision": average_precision(own, truth),
            "guessing": base,
            "beats_guessing": surely_positive(
                (base - truth) ** 2 - (own - truth) ** 2, groups[rows]
            ),
            "precision": hits / int(said.sum()) if said.any() else None,
            "recall": hits / int(truth.sum()),
            "f1": 2 * hits / int(said.sum() + truth.sum()),
        }
    every = list(each.values())
    return {
        **_means(every),
        "common": _means([figures for figures in every if not figures["rare"]]),
        "rare": _means([figures for figures in every if figures["rare"]]),
        "imbalance": summarise(labels),
        "each": each,
    }


def number_figures(
    number: Number, values: Floats, predicted: Floats, groups: Ints
) -> dict[str, Any]:
    """How far off the predictions are, beside always guessing the median."""
    rows = ~np.isnan(values + predicted)
    if not rows.any():
        return {"tested": 0}
    errors, guessed = abs(values - predicted)[rows], abs(values[rows] - np.median(values[rows]))
    return {
        "tested": int(rows.sum()),
        "mean_error": float(errors.mean()),
        "guessing": float(guessed.mean()),
        "beats_guessing": surely_positive(guessed - errors, groups[rows]),
        "reach": number.reach,
        "coverage": float(np.mean(errors <= number.reach)),
    }


def _means(flags: list[dict[str, Any]]) -> dict[str, Any]:
    def mean(name: str) -> float | None:
        return float(np.mean([figures[name] for figures in flags])) if flags else None

    return {"count": len(flags), "map": mean("average_precision"), "macro_f1": mean("f1")}
