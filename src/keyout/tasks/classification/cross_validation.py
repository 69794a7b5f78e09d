"""Score each photo with a classifier that never saw it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.calibration.out_of_fold import Use
from keyout.calibration.pooling import batches
from keyout.calibration.posterior import Evidence
from keyout.calibration.prior import ColumnPrior, code_context
from keyout.heads.classifier import Classifier, HeadSettings, fit_scorer
from keyout.heads.zero_shot import ZeroShotHead
from keyout.inputs.labels.targets import Target
from keyout.inputs.splits.folds import Fold
from keyout.progress import track
from keyout.tasks.classification.self_training import WithGuesses
from keyout.tasks.training_set import TrainingSet

_MOST_SCORES = 250_000_000
"""A gigabyte. Past it a sample of the observations is scored, which is still many thousands."""
_MOST_CASES = 40_000
_CHUNK = 2048


@dataclass(frozen=True)
class FoldScores:
    """One fold's test photos.

    Attributes:
        rows: [photos]; scores: [photos, tips]; nearness: [photos, any]
        bare_scores: The scores with the context missing. Most heads give the same.
        known: [tips], whether the fold had photos to learn each label from.
        priors: The context priors, counted over the fold's training rows.
        strangers: As in `Fold`.
    """

    rows: Ints
    scores: Floats
    bare_scores: Floats
    nearness: Floats
    known: Bools
    priors: tuple[ColumnPrior, ...]
    strangers: bool

    def evidence(
        self, training_set: TrainingSet, use: Use = Use.USUAL
    ) -> Iterator[tuple[Evidence, Ints]]:
        """Batches of cases for one use, each case with the row of its first photo."""
        units = self.rows if use == Use.LONE_PHOTOS else training_set.observations[self.rows]
        scores, context = self.scores, training_set.context
        if use == Use.NO_CONTEXT:
            scores, context = self.bare_scores, context * np.nan
        allowed = np.ones((1, len(self.known)), bool)
        # On its own, an empty frame of a fox's sequence is no test of knowing foxes.
        shown = np.broadcast_to(training_set.eligible.shows_subject, len(context))[self.rows]
        cases = np.flatnonzero(shown | (use != Use.LONE_PHOTOS))
        for batch in batches(units[cases]):
            own, firsts = cases[batch.rows], self.rows[cases[batch.firsts]]
            presence = (
                None if training_set.presence is None else training_set.presence[self.rows[own]]
            )
            photos = scores[own], self.nearness[own], batch.members
            yield Evidence(*photos, context[firsts], allowed, presence), firsts


def score_folds(
    training_set: TrainingSet,
    target: Target,
    folds: Sequence[Fold],
    settings: HeadSettings,
    priors: Sequence[ColumnPrior],
) -> list[FoldScores]:
    """Fit and score every fold."""
    taxonomy = target.taxonomy
    joined = priors if settings.joins_context else ()
    coded, blank = (code_context(joined, training_set.context * factor) for factor in (1, np.nan))
    room = min(_MOST_CASES, _MOST_SCORES // len(taxonomy.tips))
    share = room / max(1, sum(len(fold.test) for fold in folds))
    scored = training_set.rng().random(training_set.observations.max(initial=0) + 1) < share
    held = []
    for fold in track(folds, f"Cross-validating {taxonomy.ranks[-1]}", len(folds)):
        rows, train = fold.test[scored[training_set.observations[fold.test]]], fold.train
        if not len(rows):
            continue
        vectors = training_set.seen_in(fold)
        examples = vectors[train], coded[train], target.tips[train]
        classifier = (
            WithGuesses.of(training_set, target.tips, fold).fit(taxonomy, settings)
            if settings.self_training
            else fit_scorer(*examples, taxonomy, settings, training_set.grouping.specimens[train])
        )
        scores, nearness = _score(classifier, vectors[rows], coded[rows])
        bare = _score(classifier, vectors[rows], blank[rows])[0] if coded.size else scores
        present = np.append(0, np.cumsum(classifier.columns >= 0))
        known = present[taxonomy.spans[:, 1]] > present[taxonomy.spans[:, 0]]
        firsts = training_set.one_each(train)
        refitted = tuple(
            prior.refit(training_set.context[firsts, index], target.shown[firsts])
            for index, prior in enumerate(priors)
        )
        held.append(FoldScores(rows, scores, bare, nearness, known, refitted, fold.strangers))
    return held


def _score(
    classifier: Classifier | ZeroShotHead, vectors: Floats, coded: Floats
) -> tuple[Floats, Floats]:
    chunks = (slice(start, start + _CHUNK) for start in range(0, len(vectors), _CHUNK))
    scores, nearness = zip(*(classifier(vectors[c], coded[c]) for c in chunks), strict=True)
    return np.concatenate(scores), np.concatenate(nearness)
