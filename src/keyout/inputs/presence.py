"""How likely a sample's region is to show the subject. Only the finder leaves any doubt."""

from collections.abc import Sequence

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.inputs.sample import Sample
from keyout.media.sources import Box

PRESENT = 0.3
"""From this probability up, a region is taken to show something."""


def presence_in(samples: Sequence[Sample]) -> Floats:
    """[n]: the probability for each. What a detector took for a person or a vehicle has none."""
    regions = (sample.region for sample in samples)
    shares = [0 if own.detected else 1 if own.presence is None else own.presence for own in regions]
    return np.array(shares, np.float32)


def stand_alone(presence: Floats, observations: Ints) -> Bools:
    """[n]: the regions that their observation's label is true of, even taken on their own.

    An empty frame of a fox's sequence is no fox. But the label says that something is there, so
    the clearest region always counts.
    """
    best = np.zeros(observations.max(initial=-1) + 1, np.float32)
    np.maximum.at(best, observations, presence)
    return presence >= np.minimum(PRESENT, best[observations])


def is_shown(sample: Sample) -> bool:
    """Whether its region is worth giving out. The finder draws a box in an empty frame too."""
    return sample.region.presence is None or sample.region.presence >= PRESENT


def found_box(sample: Sample) -> Box | None:
    """The box that the finder drew, if there is probably something in it."""
    return sample.region.box if (sample.region.presence or 0) >= PRESENT else None
