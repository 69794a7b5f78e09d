"""Observations that clearly hold more than one species.

Averaging the frames of two species would name neither. So where frames on their own clearly name
different species, the observation is answered from those of the commonest, and the frames of each
other species make a record of their own.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.calibration.decision import Prediction
from keyout.inputs.taxa.taxonomy import Taxonomy

CHANCE_DOUBT = 0.2
"""The most doubt allowed in a frame, shared among an observation's frames: the more of them there
are, the likelier one is to be confidently wrong."""


@dataclass(frozen=True)
class Records:
    """What a batch is answered for: each observation, followed by any other species in it.

    Attributes:
        members: [records, photos], 1 where a photo has a say in the record.
        observation: [records]
        of_photo: [photos], the record that each photo is listed under, whether it has a say or not.
    """

    members: Floats
    observation: Ints
    of_photo: Ints

    @classmethod
    def unsplit(cls, members: Floats, owners: Ints) -> "Records":
        """One record for each observation."""
        return cls(members, np.arange(len(members)), owners)

    @property
    def main(self) -> Bools:
        """[records]: the one that answers for its observation as a whole."""
        return np.diff(self.observation, prepend=-1) > 0


def split_mixed(taxonomy: Taxonomy, members: Floats, owners: Ints, frames: Prediction) -> Records:
    """The records of observations whose photos, each on its own, were predicted as `frames`.

    `members` [observations, photos] marks the readable photos, and `owners` [photos] has the
    observation of every one.
    """
    tips = frames.best[:, -1]
    named = (frames.depth == len(taxonomy.ranks) - 1) & taxonomy.species[tips]
    shows_animal = ~taxonomy.outside[tips] & (frames.confidence[:, 0] > 0)
    rows: list[Bools] = []
    observations, of_photo = [], np.empty_like(owners)
    for observation, own in enumerate(members > 0):
        of_photo[owners == observation] = len(rows)
        clear = _clear_species(frames, own & named)
        mixed = len(clear) > 1
        rows.append(own & (tips == clear[0]) if mixed else own)
        observations.append(observation)
        others = own & ~rows[-1] & shows_animal
        for tip in dict.fromkeys([*clear[1:], *tips[others].tolist()]):
            alike = others & (tips == tip)
            of_photo[alike] = len(rows)
            rows.append(alike & named if (alike & named).any() else alike)
            observations.append(observation)
    return Records(np.array(rows, np.float32), np.array(observations), of_photo)


def _clear_species(frames: Prediction, named: Bools) -> list[int]:
    """The tips that some of the `named` frames show beyond chance doubt, the commonest first."""
    if named.sum() < 2:
        return []
    views = len(np.unique(np.round(frames.signals[named], 2), axis=0))
    clear = named & (1 - frames.confidence[:, -1] <= CHANCE_DOUBT / views)
    return [tip for tip, _ in Counter(frames.best[clear, -1].tolist()).most_common()]
