"""Which of the finder's boxes count. It runs on NumPy, and is recorded for exports."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from keyout.arrays import Array, namespace
from keyout.inputs.presence import PRESENT
from keyout.inputs.sample import HUMAN, VEHICLE
from keyout.regions.detection import Detections

ANSWERS = ("", HUMAN, VEHICLE)
"""For each of the finder's kinds."""
_SURE_OF_KIND, _EVEN_ODDS = 0.9, 0.5


@dataclass(frozen=True)
class BoxChoice:
    """For every box of every frame: [frames, boxes] each.

    Attributes:
        kept: True of a frame's likeliest box, and of any others that probably hold a subject.
        presence: The probability that the subject is in it.
        answer: Its place in `ANSWERS`.
    """

    kept: Array
    presence: Array
    answer: Array


def choose(found: Detections, classes: Collection[str]) -> BoxChoice:
    """A person or a vehicle is answered for here, unless it is among the model's `classes`."""
    xp = namespace(found.presence)
    first = xp.asarray(np.arange(found.probabilities.shape[1]) == 0)
    # A frame is no emptier for a poor box, but of two that aren't empty the better box counts more.
    own = xp.minimum(found.presence[:, None], xp.maximum(found.probabilities, _EVEN_ODDS))
    presence = xp.where(first, own, found.probabilities)
    present = presence >= PRESENT
    ours = xp.asarray(np.array([name not in classes for name in ANSWERS]))
    sure = present[:, :, None] & (found.kinds >= _SURE_OF_KIND) & ours
    answer = xp.sum(xp.where(sure, xp.asarray(np.arange(len(ANSWERS))), 0), axis=2)
    return BoxChoice(first | present, presence, answer)
