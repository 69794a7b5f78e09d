"""Score each photo with a classifier that never saw it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.data.folds import Fold
from keyout.data.labels import Target
from keyout.decide.pooling import Batch, batches
from keyout.decide.prior import ColumnPrior, code_context
from keyout.decide.reading import Evidence
from keyout.heads.classifier import Classifier, Recipe
from keyout.progress import track
from keyout.training.material import Material

_MOST_SCORES = 250_000_000
"""A gigabyte. Past it a sample of the observations is scored, which is still many thousands."""
_MOST_TRIALS = 40_000
_CHUNK = 2048


@dataclass(frozen=True)
class HeldOut:
    """One fold's test photos.

    Attributes:
        rows: [photos]; scores: [photos, tips]; nearness: [photos, any]
        known: [tips], whether the fold had photos to learn each label from.
        priors: The context priors, counted over the fold's training rows.
    """

    rows: Ints
    scores: Floats
    nearness: Floats
    known: Bools
    priors: tuple[ColumnPrior, ...]

    def evidence(self, material: Material, pooled: bool) -> Iterator[tuple[Evidence, Ints]]:
        """Batches of observations, or of lone photos, each with the row of its first photo."""
        units = material.observations[self.rows] if pooled else np.arange(len(self.rows))
        allowed = np.ones((1, len(self.known)), bool)
        batch: Batch
        for batch in batches(units):
            firsts = self.rows[batch.firsts]
            scores, nearness = self.scores[batch.rows], self.nearness[batch.rows]
            yield (
                Evidence(scores, nearness, batch.members, material.context[firsts], allowed),
                firsts,
            )


def hold_out(
    material: Material,
    target: Target,
    folds: Sequence[Fold],
    recipe: Recipe,
    priors: Sequence[ColumnPrior],
) -> list[HeldOut]:
    """Fit and score every fold."""
    taxonomy, vectors = target.taxonomy, material.vectors
    coded = code_context(priors if recipe.joins_context else (), material.context)
    room = min(_MOST_TRIALS, _MOST_SCORES // len(taxonomy.tips))
    share = room / max(1, sum(len(fold.test) for fold in folds))
    scored = material.rng().random(material.observations.max() + 1) < share
    held = []
    for fold in track(folds, f"Cross-validating {taxonomy.ranks[-1]}", len(folds)):
        rows, train = fold.test[scored[material.observations[fold.test]]], fold.train
        if not len(rows):
            continue
        classifier = Classifier.fit(
            vectors[train], coded[train], target.tips[train], taxonomy, recipe
        )
        chunks = np.array_split(rows, 1 + len(rows) // _CHUNK)
        results = [classifier(vectors[chunk], coded[chunk]) for chunk in chunks]
        scores, nearness = (np.concatenate(part) for part in zip(*results, strict=True))
        present = np.append(0, np.cumsum(classifier.columns >= 0))
        known = present[taxonomy.spans[:, 1]] > present[taxonomy.spans[:, 0]]
        firsts = material.one_each(train)
        refitted = tuple(
            prior.refit(material.context[firsts, index], target.shown[firsts])
            for index, prior in enumerate(priors)
        )
        held.append(HeldOut(rows, scores, nearness, known, refitted))
    return held
