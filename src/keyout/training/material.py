"""What every part of training works from."""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Floats, Ints
from keyout.data.context import ContextColumn
from keyout.data.groups import Grouping
from keyout.options import Method, Training


@dataclass(frozen=True)
class Material:
    """The readable photos.

    Attributes:
        vectors: [n, width] embeddings of length one.
        observations: [n]
        context: [n, columns, 2], the same for all photos of an observation.
    """

    vectors: Floats
    observations: Ints
    grouping: Grouping
    columns: tuple[ContextColumn, ...]
    context: Floats
    training: Training
    method: Method

    def rng(self) -> np.random.Generator:
        """A generator that starts afresh from the user's seed."""
        return np.random.default_rng(self.training.seed)

    def one_each(self, rows: Ints) -> Ints:
        """Of these rows, the first of each observation."""
        return rows[np.unique(self.observations[rows], return_index=True)[1]]
