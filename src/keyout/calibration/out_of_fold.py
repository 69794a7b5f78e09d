"""The out-of-fold predictions that a model keeps, from which any promise can be set."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.calibration.confidence import Odds
from keyout.calibration.posterior import Posterior


class Use(IntEnum):
    """How a model may be used. The promise holds for each use on its own."""

    USUAL = 0
    """With observations and context as the training photos had them."""
    LONE_PHOTOS = 1
    NO_CONTEXT = 2


class Origin(IntEnum):
    """Where a case of an unseen species came from. The promise holds for each on its own."""

    FOLDS = 0
    """Withheld from one of the usual folds, as every known case was."""
    STRANGERS = 1
    """Withheld with its whole genus or family."""
    LOCAL = 2
    """Found in the sample that `calibrate` was given."""


@dataclass(frozen=True)
class Cases:
    """The observations and lone photos that were predicted: [n] each.

    Attributes:
        row: The first photo of each.
        group, specimen: As `Grouping` numbers them.
    """

    row: Ints
    group: Ints
    specimen: Ints
    use: Ints
    origin: Ints


@dataclass(frozen=True)
class Merits:
    """What sets the length of the lists of candidates: [n] each.

    Attributes:
        truth_merit: The true name's. A list holds it if the threshold is no higher.
        surplus_merit: That of the first name too many. There is a list if the threshold is higher.
    """

    truth_merit: Floats
    surplus_merit: Floats


@dataclass(frozen=True)
class OutOfFold:
    """Labelled cases, each predicted by a model that had not seen it.

    Attributes:
        truth, best: [n, ranks] taxa; p: [n, ranks]; similarity: [n]; the rest of `Odds`.
        known: [n], false where the model had no photo of the species.
        cluster: [n], equal where errors come together: an occasion or, below zero, an unseen
            species.
        specimen, use, origin: [n], as in `Cases`.
        truth_merit, surplus_merit: [n], as in `Merits`.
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
    use: Ints
    origin: Ints
    truth_merit: Floats
    surplus_merit: Floats

    @classmethod
    def of(
        cls,
        cases: Cases,
        posterior: Posterior,
        odds: Odds,
        truth: Ints,
        known: Bools,
        labels: Ints,
        merits: Merits,
    ) -> "OutOfFold":
        """`labels` [n] tell the unseen species apart, as each one's photos fail together."""
        species = np.unique(labels, return_inverse=True)[1]
        return cls(
            truth=truth.astype(np.int32),
            best=posterior.best.astype(np.int32),
            p=posterior.p,
            similarity=posterior.similarity,
            odds_known=odds.known,
            odds_if_known=odds.if_known,
            odds_if_unseen=odds.if_unseen,
            known=known,
            cluster=np.where(known, cases.group, -1 - species).astype(np.int32),
            specimen=cases.specimen.astype(np.int32),
            use=cases.use.astype(np.int8),
            origin=cases.origin.astype(np.int8),
            truth_merit=merits.truth_merit,
            surplus_merit=merits.surplus_merit,
        )

    @property
    def odds(self) -> Odds:
        return Odds(self.odds_known, self.odds_if_known, self.odds_if_unseen)

    @property
    def specimens(self) -> int:
        """How many independent specimens of known species were tested."""
        return len(np.unique(self.specimen[self.known]))

    def usual(self, use: Use = Use.USUAL) -> Bools:
        """[n]: the cases of one use that came from the usual folds."""
        return (self.use == use) & (self.origin == Origin.FOLDS)

    def settings(self) -> list[Bools]:
        """For each use and origin: its unseen cases, and the use's known."""
        pairs = np.unique(np.column_stack([self.origin, self.use]), axis=0)
        return [
            (self.use == use) & (self.origin == np.where(self.known, Origin.FOLDS, origin))
            for origin, use in pairs
        ]

    def weights(self, unseen: float) -> Floats:
        """[n]: weights under which the unseen cases make up the share `unseen`."""
        known, others = self.known.sum(), (~self.known).sum()
        return np.where(self.known, 1.0, unseen / (1 - unseen) * max(known, 1) / max(others, 1))
