"""Fit a classifier on the labelled photos and on the surest guesses among the unlabelled ones."""

from dataclasses import dataclass, replace

import numpy as np

from keyout.arrays import Bools, Floats, Ints, rows_of
from keyout.heads.classifier import Classifier, HeadSettings
from keyout.heads.self_training import NO_GUESS, OwnGuesses, guess_classes
from keyout.inputs.splits.folds import Fold
from keyout.inputs.splits.numberings import cross
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.tasks.training_set import TrainingSet

_PARTS = 5
"""The guessed specimens of each class are dealt into so many parts, each left out in turn."""


@dataclass(frozen=True)
class WithGuesses:
    """Photos to fit on: `vectors` is [n, width], and the rest are [n]."""

    vectors: Floats
    tips: Ints
    specimens: Ints
    guessed: Bools

    @classmethod
    def of(cls, training_set: TrainingSet, tips: Ints, fold: Fold) -> "WithGuesses":
        """A fold's training rows, and what can be guessed from those alone."""
        unlabelled, specimens = training_set.unlabelled, training_set.grouping.specimens
        assert unlabelled is not None
        usable = unlabelled.apart_from(fold, tips)
        own, others = specimens[fold.train], unlabelled.specimens[usable] + specimens.max() + 1
        vectors = training_set.vectors[fold.train], unlabelled.vectors[usable]
        guesses = guess_classes(vectors[0], tips[fold.train], vectors[1], (own, others))
        every = cls(
            np.vstack(vectors),
            np.append(tips[fold.train], guesses),
            np.append(own, others),
            np.arange(len(own) + len(others)) >= len(own),
        )
        return rows_of(every, every.tips != NO_GUESS)

    def fit(self, taxonomy: Taxonomy, settings: HeadSettings) -> Classifier:
        """A classifier for photos other than these."""
        examples = self.vectors, self.vectors[:, :0], self.tips
        return Classifier.fit(*examples, taxonomy, settings, self.specimens, self.guessed)

    def fit_for_use(self, taxonomy: Taxonomy, settings: HeadSettings) -> Classifier:
        """The same, but it scores each guessed photo as a classifier that never saw it does."""
        classifier = self.fit(taxonomy, settings)
        if not self.guessed.any():
            return classifier
        vectors = self.vectors[self.guessed]
        parts = np.where(self.guessed, cross(self.tips, self.specimens) % _PARTS, -1)
        learnt = classifier(vectors, vectors[:, :0])
        held_out = learnt[0].copy(), learnt[1].copy()
        for part in np.unique(parts[self.guessed]):
            without = rows_of(self, parts != part).fit(taxonomy, settings)
            rows = parts[self.guessed] == part
            held_out[0][rows], held_out[1][rows] = without(vectors[rows], vectors[rows, :0])
        return replace(classifier, own_guesses=OwnGuesses.of(vectors, learnt, held_out))
