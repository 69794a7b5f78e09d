"""The photos with no label that training may learn from, and which of them each fold may see."""

from dataclasses import dataclass, replace

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.inputs.splits.folds import Fold
from keyout.inputs.splits.groups import OCCASION_KINDS
from keyout.inputs.splits.numberings import cross


@dataclass(frozen=True)
class Unlabelled:
    """None of these shows a specimen that is labelled.

    Attributes:
        vectors: [m, width] embeddings of length one.
        specimens: [m], equal within an observation or a burst.
        occasions: [kinds, m], the observation, individual, video, day and site of each, or -1.
        labelled_occasions: [kinds, n], those of the training set's rows, numbered alike.
    """

    vectors: Floats
    specimens: Ints
    occasions: Ints
    labelled_occasions: Ints

    @property
    def is_unplaced(self) -> bool:
        """Whether none of them says where or when it is from."""
        return bool(len(self.vectors) and (self.occasions[-OCCASION_KINDS:] < 0).all())

    def take(self, rows: Bools) -> "Unlabelled":
        """These rows alone."""
        return replace(
            self,
            vectors=self.vectors[rows],
            specimens=self.specimens[rows],
            occasions=self.occasions[:, rows],
        )

    def apart_from(self, fold: Fold, tips: Ints) -> Bools:
        """[m]: those from no occasion that the fold tests as a new one. `tips` is [n].

        Where all photos are from one site, every fold learns from that site, and so may these.
        """
        apart = np.ones(len(self.vectors), bool)
        known = np.isin(tips[fold.test], tips[fold.train])
        for own, labelled in zip(self.occasions, self.labelled_occasions, strict=True):
            with_class = cross(labelled[: len(tips)], tips)
            learnt = np.where(
                known,
                np.isin(with_class[fold.test], with_class[fold.train]),
                np.isin(labelled[fold.test], labelled[fold.train]),
            )
            apart &= (own < 0) | ~np.isin(own, labelled[fold.test[~learnt]])
        return apart
