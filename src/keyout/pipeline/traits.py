"""Train the traits that are not categories: 0/1 flags, and numbers."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from keyout.arrays import Array, Floats, Ints, shared_weights, sigmoid, weights
from keyout.calibration.logistic import fit_platt
from keyout.heads.numbers import Regression, fit_regression
from keyout.inputs.labels.traits import Traits, rarest_label
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.model.bundle import Flag, Number
from keyout.progress import track
from keyout.tasks.training_set import TrainingSet

if TYPE_CHECKING:
    from keyout.heads.neural import Network

_FOLDS = 5


@dataclass(frozen=True)
class TrainedFlags:
    """All flags, under one network.

    Attributes:
        platt: [2, flags], the slope and offset that calibrate the network's log-odds.
        labels: [n, flags]; held_out: [n, flags] probabilities, NaN where a row was never held out.
    """

    flags: tuple[Flag, ...]
    network: "Network"
    platt: Floats
    labels: Floats
    held_out: Floats

    def __call__(self, raw: Array) -> Array:
        """[n, flags]: calibrated log-odds."""
        return self.network(raw) * weights(raw, self.platt[0]) + weights(raw, self.platt[1])


@dataclass(frozen=True)
class TrainedNumber:
    """One numeric trait, with its `values` [n] and `held_out` predictions [n]."""

    number: Number
    regression: Regression
    values: Floats
    held_out: Floats


def train_flags(training_set: TrainingSet, traits: Traits) -> TrainedFlags:
    """Fit the network, then give each flag a calibration and a threshold from held-out rows."""
    from keyout.heads.neural import fit_flags

    labels = traits.flag_table()

    def fit(vectors: Floats, rows: Ints) -> "Network":
        hidden, seed = training_set.training.head == "mlp", training_set.training.seed
        return fit_flags(vectors[rows], labels[rows], hidden, training_set.method, seed)

    strata = rarest_label(labels)
    folds = training_set.plain_folds(strata, _FOLDS)
    logits = np.full(labels.shape, np.nan)
    for fold in track(folds, "Cross-validating the 0/1 traits", len(folds)):
        vectors = training_set.seen_in(fold)
        logits[fold.test] = fit(vectors, fold.train)(vectors[fold.test])
    weight = shared_weights(training_set.grouping.specimens)
    judged = ~np.isnan(labels + logits)
    platt = np.column_stack(
        [
            fit_platt(logits[rows, j], labels[rows, j] == 1, weight[rows])
            for j, rows in enumerate(judged.T)
        ]
    )
    held_out = sigmoid(logits * platt[0] + platt[1])
    flags = tuple(
        Flag(name, _threshold(held_out[rows, j], labels[rows, j]), traits.tags.get(name, ""))
        for j, (name, rows) in enumerate(zip(traits.flags, judged.T, strict=True))
    )
    network = fit(training_set.vectors, training_set.fitted(strata != BLANK))
    return TrainedFlags(flags, network, platt, labels, held_out)


def train_number(training_set: TrainingSet, name: str, values: Floats) -> TrainedNumber:
    """Fit a regression, with a conformal interval from its held-out errors."""
    groups, seed = training_set.grouping.groups, training_set.training.seed

    def fit(vectors: Floats, rows: Ints) -> Regression:
        return fit_regression(vectors[rows], values[rows], groups[rows], seed)

    given = ~np.isnan(values)
    held_out = np.full(len(values), np.nan)
    for fold in training_set.plain_folds(np.where(given, 0, BLANK), _FOLDS):
        vectors = training_set.seen_in(fold)
        held_out[fold.test] = fit(vectors, fold.train)(vectors[fold.test])
    judged = ~np.isnan(held_out)
    specimens = len(np.unique(training_set.grouping.specimens[judged]))
    rank = min(specimens, math.ceil((1 - training_set.training.max_error) * (specimens + 1)))
    errors = abs(values - held_out)[judged]
    reach = (
        np.quantile(errors, rank / specimens, method="higher") if rank else np.ptp(values[given])
    )
    number = Number(name, float(reach), rank / (specimens + 1))
    return TrainedNumber(
        number, fit(training_set.vectors, training_set.fitted(given)), values, held_out
    )


def _threshold(p: Floats, labels: Floats) -> float:
    """For calibrated probabilities, F1 peaks at half its own best value (Lipton and others, 2014).

    That is steadier than the best cut itself, which a rare label's few rows put almost anywhere.
    """
    if not labels.any():
        return 0.5
    hits = np.cumsum(labels[np.argsort(-p)])
    return float(np.max(2 * hits / (np.arange(1, len(p) + 1) + labels.sum())) / 2)
