"""Observations that clearly hold more than one species."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from keyout.arrays import Floats
from keyout.calibration.decision import DecisionParameters
from keyout.pipeline.predictor import Engine, Scores

_CHANCE_DOUBT = 0.2
"""The most doubt allowed in a frame, shared among an observation's frames: the more of them there
are, the likelier one is to be confidently wrong."""


def split_mixed(
    engine: Engine, scores: Scores, parameters: Sequence[DecisionParameters]
) -> tuple[Floats, list[str]]:
    """The photos [observations, photos] to answer from, and each observation's other species.

    Averaging frames of two species would name neither. So where frames on their own clearly name
    different species, the answer comes from the frames of the commonest, and the rest are listed.
    """
    members, taxon = scores.readable, engine.parts.manifest.taxon
    also = [""] * len(members)
    several = np.flatnonzero(members.sum(axis=1) > 1)
    if taxon is None or not len(several):
        return members, also
    taxonomy = taxon.taxonomy
    frames = engine.decide(
        scores, np.eye(members.shape[1], dtype=np.float32), parameters
    ).predictions[0]
    tips = frames.best[:, -1]
    named = (frames.depth == len(taxonomy.ranks) - 1) & taxonomy.species[tips]
    for observation in several:
        own = members[observation] > 0
        views = len(np.unique(np.round(frames.signals[own & named], 2), axis=0))
        clear = own & named & (1 - frames.confidence[:, -1] <= _CHANCE_DOUBT / max(views, 1))
        found = [tip for tip, _ in Counter(tips[clear].tolist()).most_common()]
        if len(found) > 1:
            members[observation] = own & (tips == found[0])
            also[observation] = "; ".join(taxonomy.names[-1][tip] for tip in found[1:])
    return members, also
