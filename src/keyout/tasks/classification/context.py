"""Prepare context for training: a prior for each column, and a refusal of any that is the label."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from keyout.arrays import Floats, Ints
from keyout.calibration.prior import ColumnPrior, tune_prior
from keyout.errors import KeyoutError
from keyout.inputs.labels.targets import Target
from keyout.inputs.splits.folds import Fold, plain_folds
from keyout.tasks.training_set import TrainingSet

_GIVES_AWAY = 0.98
_FEWEST_TO_JUDGE = 10
_MOST_TO_JUDGE = 1000


def fit_priors(training_set: TrainingSet, target: Target) -> tuple[ColumnPrior, ...]:
    """One prior for each context column, counted over observations."""
    if not training_set.columns:
        return ()
    firsts = training_set.one_each(training_set.fitted(target.shown >= 0))
    tips, count = target.shown[firsts], len(target.taxonomy.tips)
    folds = plain_folds(tips, training_set.grouping.groups[firsts], 5, training_set.rng())
    priors = []
    for index, column in enumerate(training_set.columns):
        values = training_set.context[firsts, index]
        if np.isnan(values[:, 0]).all():
            raise KeyoutError(
                f"No photo has a value for the context {column.name!r}. Leave it out."
            )
        priors.append(tune_prior(column, values, tips, count, folds))
        if (share := _share_given_away(priors[-1], values, tips, folds)) >= _GIVES_AWAY:
            raise KeyoutError(
                f"The context {column.name!r} alone predicts the {target.taxonomy.ranks[-1]} of "
                f"{share:.0%} of the specimens, so it is most likely the label in disguise. "
                "Leave it out of --context."
            )
    return tuple(priors)


def _share_given_away(
    prior: ColumnPrior, values: Floats, tips: Ints, folds: Sequence[Fold]
) -> float:
    """The column's own accuracy on held-out groups, averaged over classes so that none dominates.

    A value seen before predicts the class it was seen with, which exposes identifiers; a new value
    is judged by the prior, which exposes measurements.
    """
    right: dict[int, list[bool]] = defaultdict(list)
    for fold in folds:
        seen: dict[bytes, Counter[int]] = defaultdict(Counter)
        for row in fold.train:
            seen[values[row].tobytes()][tips[row]] += 1
        test = fold.test[np.isin(tips[fold.test], tips[fold.train])][:_MOST_TO_JUDGE]
        guesses = prior.refit(values[fold.train], tips[fold.train])(values[test]).argmax(axis=1)
        for row, guess in zip(test, guesses, strict=True):
            before = seen[values[row].tobytes()].most_common(1)
            right[tips[row]].append((before[0][0] if before else guess) == tips[row])
    if len(right) < 2 or sum(map(len, right.values())) < _FEWEST_TO_JUDGE:
        return 0.0
    return float(np.mean([np.mean(hits) for hits in right.values()]))
