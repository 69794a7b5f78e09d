"""Observations in which the finder sees nothing.

Whether a frame is empty doesn't depend on how like the training photos it is: a scene changes with
the season, and a camera moves. So the finder's word is calibrated on its own, and where it says
that nothing is there, that takes the place of whatever the head made of the background.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from keyout.arrays import NEVER, Array, Bools, Floats, logit, namespace, sigmoid, weights
from keyout.calibration.confidence import Odds
from keyout.calibration.logistic import fit_platt
from keyout.calibration.posterior import SIGNALS, Posterior
from keyout.inputs.presence import PRESENT
from keyout.inputs.taxa.taxonomy import Taxonomy


@dataclass(frozen=True)
class EmptyFrames:
    """Answers for empty observations: `blank` if the taxonomy has that, and else nothing.

    Attributes:
        slope, offset: From the finder's log-odds of nothing being there, to calibrated ones.
            Without examples of empty frames, those are empty in which no box is drawn.
    """

    taxonomy: Taxonomy
    slope: float = 1.0
    offset: float = math.log(PRESENT / (1 - PRESENT))

    @classmethod
    def fit(cls, taxonomy: Taxonomy, presence: Floats, blank: Bools) -> "EmptyFrames":
        """Fit to observations [n] with this highest `presence`, some of them labelled `blank`."""
        if blank.all() or not blank.any():
            return cls(taxonomy)
        return cls(taxonomy, *fit_platt(-logit(presence), blank, np.ones(len(blank))).tolist())

    def odds(self, presence: Array) -> Array:
        """[n]: the log-odds that there is nothing in each observation."""
        return self.offset - self.slope * logit(presence)

    def __call__(self, posterior: Posterior, odds: Odds, presence: Array) -> tuple[Posterior, Odds]:
        """`posterior` and `odds`, overruled for the observations that are probably empty."""
        xp, taxonomy = namespace(presence), self.taxonomy
        of_empty = self.odds(presence)[:, None]
        empty, deepest = (
            of_empty > 0,
            xp.asarray(np.arange(len(taxonomy.ranks)) == len(taxonomy.ranks) - 1),
        )
        never, always = (weights(presence, np.array(own)) for own in (NEVER, -NEVER))
        is_similarity = xp.asarray(np.array(SIGNALS) == "similarity")
        posterior = replace(
            posterior,
            p=xp.where(empty, 0.0, posterior.p),
            signals=xp.where(empty & is_similarity, 1.0, posterior.signals),
        )
        known, if_known = never, never
        if taxonomy.blank.any():
            lineage = xp.asarray(taxonomy.taxa[taxonomy.blank.argmax()])
            p = xp.where(empty & deepest, sigmoid(of_empty), posterior.p)
            posterior = replace(posterior, best=xp.where(empty, lineage, posterior.best), p=p)
            known, if_known = always, of_empty
        return posterior, Odds(
            known=xp.where(empty[:, 0], known, odds.known),
            if_known=xp.where(empty, if_known, odds.if_known),
            if_unseen=xp.where(empty, never, odds.if_unseen),
        )
