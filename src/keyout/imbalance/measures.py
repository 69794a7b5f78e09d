"""Charte and others' measures of imbalance among labels that occur together."""

import numpy as np

from keyout.arrays import Bools, Floats


def imbalance_ratios(labels: Floats) -> Floats:
    """[labels]: IRLbl, the commonest label's count over each label's; NaN for one never seen."""
    counts = np.sum(labels == 1, axis=0)
    return counts.max() / np.where(counts > 0, counts, np.nan)


def mean_ratio(labels: Floats) -> float:
    """MeanIR, over the labels that occur."""
    return float(np.nanmean(imbalance_ratios(labels))) if np.any(labels == 1) else 1.0


def rare_labels(labels: Floats) -> Bools:
    """[labels]: the minority labels, whose IRLbl is above the mean."""
    return imbalance_ratios(labels) > mean_ratio(labels)


def row_scumble(labels: Floats) -> Floats:
    """[rows]: one less the geometric over the arithmetic mean of the IRLbl of a row's labels."""
    present = labels == 1
    ratios = np.nan_to_num(imbalance_ratios(labels), nan=1.0)
    count = np.maximum(present.sum(axis=1), 1)
    geometric, arithmetic = np.exp(present @ np.log(ratios) / count), present @ ratios / count
    return np.where(present.sum(axis=1) > 1, 1 - geometric / np.maximum(arithmetic, 1), 0.0)


def summarise(labels: Floats) -> dict[str, float]:
    """MeanIR, MaxIR, cardinality and SCUMBLE."""
    return {
        "mean_ir": mean_ratio(labels),
        "max_ir": float(np.nanmax(imbalance_ratios(labels))),
        "cardinality": float(np.sum(labels == 1, axis=1).mean()),
        "scumble": float(row_scumble(labels).mean()),
    }
