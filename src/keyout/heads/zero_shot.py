"""Descriptions as evidence: on their own, or beside the embedding for any head."""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import NEVER, Array, Floats, Ints, dot, namespace, unit, weights
from keyout.heads.space import NEARNESS, class_means

ANY = -1
"""The species of a description that holds for all, and the class of one that is of none."""
_MOST_MEANS = 1024


@dataclass(frozen=True)
class ZeroShotHead:
    """Embedded descriptions.

    Attributes:
        start: Where the image-text encoder's part of an embedding starts.
        texts: [descriptions, width]
        tips, species: [descriptions], the class that each describes, and in which species.
        count: The number of tips.
        scale: From cosines to log-odds.
    """

    start: int
    texts: Floats
    tips: Ints
    species: Ints
    count: int
    scale: float

    @property
    def columns(self) -> Ints:
        """As `Classifier.columns`: -1 for a tip that has no description."""
        return np.where(np.isin(np.arange(self.count), self.tips), np.arange(self.count), -1)

    def photos(self, raw: Array) -> Array:
        """The part of the embeddings that shares its space with the texts."""
        return unit(raw[:, self.start : self.start + self.texts.shape[1]])

    def similarities(self, raw: Array) -> Array:
        """[n, descriptions]"""
        return dot(self.photos(raw), weights(raw, self.texts.T))

    def averaging(self, species: int) -> Floats:
        """[descriptions, tips]: takes the mean over each class's descriptions for one species."""
        applies = np.isin(self.species, (species, ANY))[:, None] & (
            self.tips[:, None] == np.arange(self.count)
        )
        return applies / applies.sum(axis=0).clip(1)

    def __call__(self, raw: Array, context: Array) -> tuple[Array, Array]:
        """Scores and nearness from the descriptions alone. Every species' words get a hearing."""
        xp, similarities = namespace(raw), self.similarities(raw)
        by_species = []
        for species in np.unique(self.species[self.species != ANY]).tolist() or [ANY]:
            mean = self.averaging(species)
            absent = weights(raw, np.where(mean.any(axis=0), 0, NEVER))
            by_species.append(dot(similarities, weights(raw, self.scale * mean)) + absent)
        stacked = xp.stack(by_species, axis=0)
        top = xp.max(stacked, axis=0)
        scores = top + xp.log(xp.sum(xp.exp(stacked - top), axis=0))
        nearest = xp.max(similarities, axis=1)
        return scores, xp.stack([nearest, nearest, *[0 * nearest] * (len(NEARNESS) - 2)], axis=1)


@dataclass(frozen=True)
class PromptFeatures:
    """Follows an embedding with its similarity to every description and every class's mean.

    Every description is there for every photo, so nothing depends on the photo's label.
    """

    zero_shot: ZeroShotHead
    means: Floats
    centre: Floats
    factor: Floats

    @classmethod
    def fit(
        cls, zero_shot: ZeroShotHead, raw: Floats, classes: Ints, specimens: Ints
    ) -> tuple["PromptFeatures", Floats]:
        """The joining, and the training photos joined."""
        photos, counts = zero_shot.photos(raw), np.bincount(classes)
        units = np.unique(np.column_stack([classes, specimens]), axis=0, return_inverse=True)[
            1
        ].ravel()
        sums, own = class_means(photos, classes) * counts[:, None], np.bincount(units)
        means, to_means = photos[:0], photos[:, :0]
        if len(counts) <= _MOST_MEANS and (own[units] < counts[classes]).all():
            # A photo is far closer to a mean that it is part of, so its specimen is left out.
            means = unit(sums).astype(np.float32)
            others = unit(sums[classes] - (class_means(photos, units) * own[:, None])[units])
            to_means = photos @ means.T
            to_means[np.arange(len(raw)), classes] = np.sum(photos * others, axis=1)
        evidence = np.hstack([zero_shot.similarities(raw), to_means])
        # All the evidence together gets as much spread as the embedding has.
        factor = np.sqrt(raw.var(axis=0).sum() / evidence.shape[1]) / (evidence.std(axis=0) + 1e-6)
        joined = cls(zero_shot, means, evidence.mean(axis=0), factor)
        return joined, joined._beside(raw, evidence)

    def __call__(self, raw: Array) -> Array:
        targets = weights(raw, np.vstack([self.zero_shot.texts, self.means]).T)
        return self._beside(raw, dot(self.zero_shot.photos(raw), targets))

    def _beside(self, raw: Array, evidence: Array) -> Array:
        evidence = (evidence - weights(raw, self.centre)) * weights(raw, self.factor)
        return unit(namespace(raw).concat([raw, evidence], axis=1))
