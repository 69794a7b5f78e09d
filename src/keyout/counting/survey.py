"""What is known of each observation of a survey: the model's guesses, and any label."""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.calibration.decision import DecisionParameters, Prediction
from keyout.calibration.out_of_fold import OutOfFold
from keyout.inputs.taxa.taxonomy import UNSEEN, Taxonomy

_KEPT = 5
"""Guesses for each observation. All of them would be gigabytes for a million observations."""
CERTAIN = 15.0
"""Log-odds that leave no doubt."""


@dataclass(frozen=True)
class Guesses:
    """The part of a prediction that counting needs.

    Attributes:
        tips: [n, few], the best guess and then the likeliest others.
        p: [n, few], their probabilities, supposing a known species.
        right: [n], the log-odds that the best guess is right, on the same supposition.
        known: [n], the log-odds of a known species, if known and unseen were equally common.
        if_unseen: [n, ranks], the log-odds that the best guess is right for an unseen species.
    """

    tips: Ints
    p: Floats
    right: Floats
    known: Floats
    if_unseen: Floats

    @classmethod
    def none(cls, count: int) -> "Guesses":
        """For a model that names no taxa."""
        empty = np.zeros((count, 0), np.float32)
        return cls(empty.astype(np.int32), empty, empty, empty, empty)

    @classmethod
    def of(cls, prediction: Prediction, parameters: DecisionParameters) -> "Guesses":
        """A photo that is unlike any training photo shows no taxon that the model has."""
        p, (slope, offset) = prediction.probabilities, parameters.platt[:, -1]
        is_best = np.arange(p.shape[1]) == prediction.best[:, -1:]
        tips = np.argsort(-(p + is_best), axis=1)[:, :_KEPT]
        related = prediction.similarity >= parameters.floor[0]
        return cls(
            tips=tips.astype(np.int32),
            p=np.take_along_axis(p, tips, axis=1),
            right=prediction.if_known[:, -1] * slope + offset,
            known=np.where(related, prediction.known, -CERTAIN),
            if_unseen=np.where(related[:, None], prediction.if_unseen, -CERTAIN),
        )


@dataclass(frozen=True)
class HeldOut:
    """What the held-out predictions say of a model.

    Attributes:
        shares: [tips], the mix of species that its confidence was calibrated on.
        confused: [pairs, 2], a wrong best guess and the true tip; `times` [pairs] says how often.
        unseen: The share of unseen species that the user expects.
    """

    shares: Floats
    confused: Ints
    times: Ints
    unseen: float

    @classmethod
    def of(cls, taxonomy: Taxonomy, cases: OutOfFold, unseen: float) -> "HeldOut":
        usable = cases.usual() & cases.known & (cases.truth[:, -1] >= 0)
        best, truth = cases.best[usable, -1], cases.truth[usable, -1]
        wrong = np.column_stack([best, truth])[best != truth]
        confused, times = np.unique(wrong, axis=0, return_counts=True)
        tested = np.bincount(truth, minlength=len(taxonomy.tips)) + 1
        return cls(tested / tested.sum(), confused, times, unseen)

    def among(self, places: Ints, count: int) -> "HeldOut":
        """For a taxonomy of `count` tips, in which these have the `places` [tips]."""
        shares = np.full(count, self.shares.mean())
        shares[places] = self.shares
        return HeldOut(shares, places[self.confused], self.times, self.unseen)


@dataclass(frozen=True)
class Survey:
    """The observations to count.

    Attributes:
        truth: [n, ranks], a person's label as the taxonomy's taxa, `UNSEEN` or `BLANK`.
        sampled: [n], true where the label is one of a random sample. The others were picked.
    """

    taxonomy: Taxonomy
    held_out: HeldOut
    guesses: Guesses
    truth: Ints
    sampled: Bools

    def __len__(self) -> int:
        return len(self.truth)

    def columns(self, depth: int) -> Ints:
        """[n]: each label's taxon at a rank. Those that the model lacks come after its last."""
        truth = self.truth[:, depth]
        return np.where(truth == UNSEEN, len(self.taxonomy.names[depth]), truth)
