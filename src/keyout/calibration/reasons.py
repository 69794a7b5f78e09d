"""What to say where the deepest rank is not named: which names it may be, and why none is given."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from keyout.arrays import Array, Bools, Ints, look_up, namespace
from keyout.calibration.candidates import LONGEST, chances, found_empty, merits
from keyout.calibration.decision import Prediction
from keyout.inputs.taxa.taxonomy import Taxonomy

NO_REASON = -1
_FEWEST_SPECIMENS = 3
"""Under this, a held-out specimen was told from at most one other of its species."""
_SCARCE = 1 / 3
"""A species is scarce too with under this share of the median species' specimens."""
_PLENTY = 10


class Reason(Enum):
    """Graphs give a reason by its place here, so add at the end."""

    NO_ANIMAL = "no animal was found"
    UNRELATED = "unlike any training photo"
    MAYBE_EMPTY = "may be an empty frame"
    RULED_OUT = "looks like a species that the checklist rules out"
    MAYBE_NEW = "may be a species that the model never saw"
    LOOK_ALIKES = "looks like more than one species"
    FEW_SPECIMENS = "too few training specimens"


@dataclass(frozen=True)
class DoubtParameters:
    """What follows from the promise: [1] each. These are inputs of the decision graph.

    Attributes:
        least_merit: From which a name is listed.
        sure: A confidence that would keep the promise, if enough specimens had borne it out.
    """

    least_merit: Array
    sure: Array


@dataclass(frozen=True)
class Doubt:
    """What the decision graph gives for a taxon, beside its `Prediction`.

    Attributes:
        chances: [observations, tips], on the scale of the best guess's confidence.
        candidates: [observations, tips], the merits of the names that are listed, and else 0.
        why: [observations], the place of a `Reason`, or `NO_REASON`.
    """

    chances: Array
    candidates: Array
    why: Array


def scarce_tips(specimens: Ints) -> Bools:
    """[tips]: which have too few training `specimens` [tips], outright or beside the others."""
    usual = np.median(specimens)
    return specimens < np.clip(_SCARCE * usual, _FEWEST_SPECIMENS, _PLENTY)


@dataclass(frozen=True)
class DoubtModel:
    """Lists the candidates and picks the reason. `scarce` [tips] is from `scarce_tips`."""

    taxonomy: Taxonomy
    scarce: Bools

    def __call__(
        self, prediction: Prediction, allowed: Array, floor: Array, parameters: DoubtParameters
    ) -> Doubt:
        xp, taxonomy = namespace(prediction.p), self.taxonomy
        merit = merits(taxonomy, prediction, allowed)
        listed = (merit >= parameters.least_merit) & (merit > 0)
        length = xp.sum(xp.astype(listed, xp.float32), axis=1)

        unnamed = prediction.depth < len(taxonomy.ranks) - 1
        empty, unrelated = found_empty(prediction.known), prediction.similarity < floor
        tip, confidence = prediction.best[:, -1], prediction.confidence[:, -1]
        possible = xp.sum(xp.where(allowed, prediction.probabilities, 0.0), axis=1)
        # The chance of an error has two parts: a new species, and another known one.
        new, mistaken = 1 - prediction.known_p, prediction.known_p - confidence
        tests = [
            (empty, Reason.NO_ANIMAL),
            (unrelated, Reason.UNRELATED),
            (look_up(taxonomy.blank, tip), Reason.MAYBE_EMPTY),
            (possible < 0.5, Reason.RULED_OUT),
            (confidence >= parameters.sure, Reason.FEW_SPECIMENS),
            (new > mistaken, Reason.MAYBE_NEW),
            (look_up(self.scarce, tip), Reason.FEW_SPECIMENS),
            (length > 1, Reason.LOOK_ALIKES),
        ]
        why = xp.asarray(list(Reason).index(Reason.FEW_SPECIMENS))
        for applies, reason in reversed(tests):  # the first that applies is given
            why = xp.where(applies, list(Reason).index(reason), why)
        has_list = unnamed & ~empty & ~unrelated & (length <= LONGEST)
        return Doubt(
            chances=chances(taxonomy, prediction),
            candidates=xp.where(listed & has_list[:, None], merit, 0.0),
            why=xp.where(unnamed, why, NO_REASON),
        )
