"""The held-out evidence that a model keeps, from which any promise can be set."""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.calibration.confidence import Odds
from keyout.calibration.posterior import Posterior

USUAL, LONE_PHOTOS, NO_CONTEXT = range(3)
"""The settings of trials: as in the training data; each photo alone; with the context missing."""
USES = 3
STRANGERS, LOCAL = USES, 2 * USES
"""Added to the setting of unseen trials for which the promise must also hold on their own: those of
a whole genus or family, and those of a local sample."""


@dataclass(frozen=True)
class PredictionGroups:
    """Where each trial came from: [n] each. `row` is its first photo, `label` its true class."""

    row: Ints
    label: Ints
    group: Ints
    specimen: Ints
    setting: Ints


@dataclass(frozen=True)
class OutOfFold:
    """Labelled photos and observations, each read by a model that had not seen it.

    Attributes:
        truth, best: [n, ranks] taxa; p: [n, ranks]; similarity: [n]; the rest of `Odds`.
        known: [n], false where the model had no photo of the species.
        cluster: [n], equal where errors come together: an occasion or, below zero, an unseen
            species.
        specimen: [n], equal for trials of one animal.
        setting: [n], the use of the model that a trial stands for. The promise holds in each.
    """

    truth: Ints
    best: Ints
    p: Floats
    similarity: Floats
    odds_known: Floats
    odds_if_known: Floats
    odds_if_unseen: Floats
    known: Bools
    cluster: Ints
    specimen: Ints
    setting: Ints

    @classmethod
    def of(
        cls, reading: Posterior, odds: Odds, truth: Ints, known: Bools, witnesses: PredictionGroups
    ) -> "OutOfFold":
        """Trials of these readings. Photos of one unseen species tend to fail together."""
        species = np.unique(witnesses.label, return_inverse=True)[1]
        return cls(
            truth.astype(np.int32),
            reading.best.astype(np.int32),
            reading.p,
            reading.similarity,
            odds.known,
            odds.if_known,
            odds.if_unseen,
            known,
            np.where(known, witnesses.group, -1 - species).astype(np.int32),
            witnesses.specimen.astype(np.int32),
            witnesses.setting.astype(np.int8),
        )

    @property
    def odds(self) -> Odds:
        return Odds(self.odds_known, self.odds_if_known, self.odds_if_unseen)

    def weights(self, unseen: float) -> Floats:
        """[n]: weights under which the unseen trials make up the share `unseen`."""
        known, others = self.known.sum(), (~self.known).sum()
        return np.where(self.known, 1.0, unseen / (1 - unseen) * max(known, 1) / max(others, 1))
