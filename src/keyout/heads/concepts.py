"""A head on the similarities to descriptions alone, which can say what each trait counted for.

Similarities are linear in the embedding, so in a head that sees both, a trait's share is arbitrary.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keyout.arrays import NEVER, Bools, Floats, Ints, softmax
from keyout.heads.zero_shot import ANY, ZeroShotHead
from keyout.inputs.labels.prompts import Description


@dataclass(frozen=True)
class ConceptHead:
    """A linear head.

    Attributes:
        texts: [descriptions, width]; centre: [width], the mean training photo.
        species: [descriptions], the tip of the taxonomy that each holds for, or `ANY`.
        weights: [descriptions, tips]; bias: [tips]
    """

    texts: Floats
    centre: Floats
    species: Ints
    weights: Floats
    bias: Floats

    @classmethod
    def untrained(cls, zero_shot: ZeroShotHead) -> "ConceptHead":
        """The head that the descriptions make on their own."""
        weights = zero_shot.scale * np.max(
            [zero_shot.averaging(own) for own in np.unique(zero_shot.species)], axis=0
        )
        return cls(
            zero_shot.texts,
            0 * zero_shot.texts[0],
            zero_shot.species,
            weights,
            np.where(weights.any(axis=0), 0.0, NEVER),
        )

    @classmethod
    def fit(cls, zero_shot: ZeroShotHead, raw: Floats, tips: Ints, species: Ints) -> "ConceptHead":
        """Fit to photos of these `tips` [n] and `species` [n]."""
        from sklearn.linear_model import LogisticRegression

        if len(np.unique(tips)) < 2:
            return cls.untrained(zero_shot)
        photos, weights = zero_shot.photos(raw), np.zeros((len(zero_shot.texts), zero_shot.count))
        head = cls(
            zero_shot.texts,
            photos.mean(axis=0),
            zero_shot.species,
            weights,
            np.full(zero_shot.count, NEVER),
        )
        evidence = head.evidence(photos, species)
        spread = evidence.std() + 1e-9
        found = LogisticRegression(max_iter=1000).fit(evidence / spread, tips)
        sides = np.array([[-0.5], [0.5]]) if len(found.classes_) == 2 else 1
        weights[:, found.classes_] = (sides * found.coef_).T / spread
        head.bias[found.classes_] = (sides * found.intercept_[:, None])[:, 0]
        return head

    def applies(self, species: Ints) -> Bools:
        """[n, descriptions]. Where a species has no words of its own, all apply."""
        own = self.species == species[:, None]
        return own | (self.species == ANY) | ~own.any(axis=1, keepdims=True)

    def evidence(self, photos: Floats, species: Ints) -> Floats:
        """[n, descriptions]: how much better each fits than usual, and than the others do."""
        applies, fit = self.applies(species), (photos - self.centre) @ self.texts.T
        return (fit - np.mean(fit, axis=1, where=applies, keepdims=True)) * applies

    def probabilities(self, evidence: Floats) -> Floats:
        """[n, tips]"""
        return softmax(evidence @ self.weights + self.bias)

    def contributions(self, evidence: Floats, one: Ints, other: Ints) -> Floats:
        """[n, descriptions]: what each adds to the log-odds of the tips `one` against `other`."""
        return evidence * (self.weights[:, one] - self.weights[:, other]).T


def by_trait(descriptions: Sequence[Description], contributions: Floats) -> dict[str, Floats]:
    """Columns [n, descriptions] summed into one [n] for each trait."""
    columns = defaultdict(list)
    for number, own in enumerate(descriptions):
        columns[own.trait].append(number)
    return {trait: contributions[:, own].sum(axis=1) for trait, own in columns.items()}
