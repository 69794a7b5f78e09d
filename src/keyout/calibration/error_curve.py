"""The error to expect among the answers at each threshold, from out-of-fold predictions.

Counting the errors above a threshold gives a staircase. In a small set it has two or three steps,
and one unlucky photo decides where the threshold goes. The confidences predict a smooth curve, and
all the errors together show by what factor that is too low. So the estimate is the prediction times
that factor, giving way to the plain count as the errors above the threshold become many.
"""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, Ints

_EXTRA_ERRORS = 1.0
"""In specimens. With no error seen, one is still expected among as many again."""
_TINY = 1e-9


@dataclass(frozen=True)
class Caution:
    """How the estimate guards against a threshold being chosen where errors happen to be few.

    Attributes:
        trust: The number of predicted errors at which the count weighs as much as the prediction.
        known, unseen: The standard errors that are added for each kind of case.
    """

    trust: float
    known: float
    unseen: float


@dataclass(frozen=True)
class WeightedCases:
    """The cases that one threshold decides, as they occur in one scenario: [n] each.

    Attributes:
        step: The last of the candidate thresholds that each passes.
        doubt: The probability of an error that the model gave.
        cluster, specimen: As in `OutOfFold`.
        weight: A known case weighs one.
    """

    step: Ints
    doubt: Floats
    wrong: Bools
    cluster: Ints
    specimen: Ints
    weight: Floats

    def specimens(self, steps: int) -> Floats:
        """[steps]: how many independent specimens are answered at each threshold."""
        return np.minimum(self._answered(self.specimen, self.weight, steps), 1).sum(axis=0)

    def error(self, steps: int, caution: Caution, cases_per_specimen: float) -> Floats:
        """[steps]: the share of the answers that is expected to be wrong, with its margin."""
        given_by_cluster = self._answered(self.cluster, self.weight, steps)
        wrong_by_cluster = self._answered(self.cluster, self.weight * self.wrong, steps)
        given = np.maximum(given_by_cluster.sum(axis=0), _TINY)
        counted = wrong_by_cluster.sum(axis=0)
        predicted = _from_above(np.bincount(self.step, self.weight * self.doubt, steps))

        factor = (counted[0] + _EXTRA_ERRORS * cases_per_specimen) / max(predicted[0], _TINY)
        trust = caution.trust * cases_per_specimen
        expected = predicted * (counted + trust * factor) / (predicted + trust)

        excess = wrong_by_cluster - given_by_cluster * counted / given
        multiples = np.where(np.unique(self.cluster) >= 0, caution.known, caution.unseen)
        return (expected + np.linalg.norm(multiples[:, None] * excess, axis=0)) / given

    def _answered(self, units: Ints, weight: Floats, steps: int) -> Floats:
        """[distinct units, steps]: the weight that each threshold lets through."""
        names, rows = np.unique(units, return_inverse=True)
        table = np.bincount(rows * steps + self.step, weight, len(names) * steps)
        return _from_above(table.reshape(-1, steps))


def _from_above(table: Floats | Ints) -> Floats:
    """Running sums from the last column back: what passes each threshold."""
    return table[..., ::-1].cumsum(axis=-1)[..., ::-1]
