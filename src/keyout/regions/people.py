"""Which photos may show a person or a vehicle, erring towards saying that they do."""

from collections.abc import Iterable, Iterator

import numpy as np

from keyout.arrays import Floats
from keyout.media.sources import Source
from keyout.regions.contract import Embed
from keyout.regions.finder import Finder
from keyout.regions.maps import KIND, SUBJECT

LEAST = 0.25
"""A photo with this score is kept out. Of 600 of VOC's training photos with a person, the lowest
scored 0.57; the finder was fitted on those, so the limit is set at under half of that."""
MEASURED = (
    "In tests it missed none of 600 everyday photos with a person, but 4 in 100 people pasted "
    "large on a camera trap's frame, and 13 in 100 pasted small."
)
"""From `benchmarks.people`."""


def people_scores(photos: Iterable[Source], finder: Finder, embed: Embed) -> Iterator[float]:
    """Each photo's score. One that can't be looked at might show anything, and scores 1."""
    for photo in embed([finder.encoder], photos):
        yield 1.0 if photo.embedding is None else _score(photo.embedding.reshape(finder.shape))


def _score(patches: Floats) -> float:
    """The highest probability, in any patch, of lying in the box of something that is no animal.

    Boxes would not do: a person in the background seldom gets one.
    """
    patches = patches.astype(np.float64)
    kinds = np.exp(patches[:, KIND])
    no_animal = 1 - kinds[:, 0] / kinds.sum(axis=1)
    return float(np.max(no_animal / (1 + np.exp(-patches[:, SUBJECT]))))
