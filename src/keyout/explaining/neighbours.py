"""The training photos that are most like one photo."""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Floats, unit
from keyout.inputs.dataset import Dataset
from keyout.inputs.taxa.lineages import deepest
from keyout.media.sources import Source

_NEIGHBOURS = 6


@dataclass(frozen=True)
class Neighbour:
    """A training photo that is like the one explained."""

    source: Source
    image: str
    label: str
    similarity: float


@dataclass(frozen=True)
class TrainingPhotos:
    """The training photos, embedded."""

    dataset: Dataset
    vectors: Floats

    def nearest(self, vector: Floats) -> list[Neighbour]:
        """By the cosine about the photos' centre, which leaves out what all of them share."""
        readable = np.flatnonzero(self.vectors.any(axis=1))
        centre = self.vectors[readable].mean(axis=0)
        cosines = unit(self.vectors[readable] - centre) @ unit(vector[None] - centre)[0]
        found = []
        for place in np.argsort(-cosines)[:_NEIGHBOURS]:
            one = self.dataset.take(readable[[place]])
            label = deepest(one.lineages[0])
            found.append(Neighbour(one.sources[0], one.images[0], label, float(cosines[place])))
        return found
