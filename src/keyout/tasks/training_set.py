"""What every part of training works from, and which photos may play which part in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.heads.zero_shot import ZeroShotHead
from keyout.inputs.context import ContextColumn
from keyout.inputs.labels.targets import Target
from keyout.inputs.splits.folds import Fold, open_folds, plain_folds, withholding_folds
from keyout.inputs.splits.groups import Grouping
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.options import MethodOptions, TrainOptions
from keyout.tasks.unlabelled import Unlabelled


@dataclass(frozen=True)
class Eligibility:
    """What each photo may be used for: [n] each, or True for every photo.

    Attributes:
        fitted: Heads may learn from it.
        tested: It may be scored as a photo of a known class.
        withheld: It may stand for a species that was never seen.
        shows_subject: It shows what its label says. If not, it is scored, and teaches nothing.
    """

    fitted: Bools | bool = True
    tested: Bools | bool = True
    withheld: Bools | bool = True
    shows_subject: Bools | bool = True


@dataclass(frozen=True)
class TrainingSet:
    """The readable photos.

    Attributes:
        vectors: [n, width] embeddings of length one.
        observations: [n]
        context: [n, columns, 2], the same for all photos of an observation.
        folds: The folds to use, where they are not to be dealt.
        withhold: Whether species may be withheld, to stand for unseen ones.
        zero_shot_heads: The descriptions that bear on each target, by the target's number.
        presence: [n], where the rows are regions that the finder drew: how likely each is to
            show the subject.
    """

    vectors: Floats
    observations: Ints
    grouping: Grouping
    columns: tuple[ContextColumn, ...]
    context: Floats
    training: TrainOptions
    method: MethodOptions
    eligible: Eligibility = Eligibility()
    folds: tuple[Fold, ...] = ()
    withhold: bool = True
    zero_shot_heads: Mapping[int, ZeroShotHead] = field(default_factory=dict)
    presence: Floats | None = None
    unlabelled: Unlabelled | None = None

    def rng(self) -> np.random.Generator:
        """A generator that starts afresh from the user's seed."""
        return np.random.default_rng(self.training.seed)

    def take(self, rows: Ints) -> "TrainingSet":
        """With these rows, of which any may come several times."""
        grouping = self.grouping
        eligible = (
            np.broadcast_to(own, len(self.vectors))[rows] for own in vars(self.eligible).values()
        )

        def among(old_rows: Ints) -> Ints:
            return np.flatnonzero(np.isin(rows, old_rows))

        return replace(
            self,
            vectors=self.vectors[rows],
            observations=self.observations[rows],
            grouping=replace(
                grouping,
                copies=grouping.copies[rows],
                specimens=grouping.specimens[rows],
                groups=grouping.groups[rows],
            ),
            context=self.context[rows],
            eligible=Eligibility(*eligible),
            folds=tuple(Fold(among(fold.train), among(fold.test)) for fold in self.folds),
        )

    def one_each(self, rows: Ints) -> Ints:
        """Of these rows, the first of each observation."""
        return rows[np.unique(self.observations[rows], return_index=True)[1]]

    def fitted(self, labelled: Bools) -> Ints:
        """The rows to fit on, of those that are `labelled` [n]."""
        return np.flatnonzero(labelled & self.eligible.fitted & self.eligible.shows_subject)

    def seen_in(self, fold: Fold) -> Floats:
        """[n, width]: the embeddings that a fold works with."""
        return self.vectors if fold.vectors is None else fold.vectors

    def plain_folds(self, classes: Ints, count: int) -> list[Fold]:
        """Folds over the rows whose class [n] is not `BLANK`."""
        labelled = classes != BLANK
        if not labelled.any():
            return []
        classes = np.where(self.eligible.fitted, classes, BLANK)
        folds = self.folds or plain_folds(classes, self.grouping.groups, count, self.rng())
        fitted, tested = labelled & self.eligible.fitted, labelled & self.eligible.tested
        return _narrowed(folds, fitted & self.eligible.shows_subject, [tested] * len(folds))

    def open_folds(self, target: Target) -> list[Fold]:
        """Folds that also withhold species."""
        taxonomy, count, eligible = target.taxonomy, self.method.folds, self.eligible
        tips = np.where(eligible.fitted, target.tips, BLANK)
        if self.folds:
            folds = [*self.folds, *withholding_folds(taxonomy, tips, count, self.rng())]
        else:
            folds = open_folds(taxonomy, tips, self.grouping.groups, count, self.rng())
        known = (np.isin(target.tips, tips[fold.train]) for fold in folds)
        tested = [
            np.where(own, eligible.tested, eligible.withheld) & (target.tips != BLANK)
            for own in known
        ]
        return _narrowed(folds, (tips != BLANK) & eligible.shows_subject, tested)


def _narrowed(folds: Sequence[Fold], fitted: Bools, tested: Sequence[Bools]) -> list[Fold]:
    narrowed = (
        replace(fold, train=fold.train[fitted[fold.train]], test=fold.test[own[fold.test]])
        for fold, own in zip(folds, tested, strict=True)
    )
    return [fold for fold in narrowed if fold.usable]
