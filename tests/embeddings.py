"""Synthetic embeddings with a taxonomy's structure, for tests that need thousands of photos."""

import numpy as np

from keyout.arrays import unit
from keyout.calibration.posterior import Evidence
from keyout.inputs.labels.targets import Target
from keyout.inputs.splits.groups import Grouping
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.options import MethodOptions, TrainOptions
from keyout.tasks.classification.training import train_classification
from keyout.tasks.taxon import Taxon
from keyout.tasks.training_set import TrainingSet

RANKS = ("family", "genus", "species")


class World:
    """Species whose looks drift from their genus's, as each genus's does from its family's."""

    def __init__(self, count, rng, width=48, noise=1.0):
        self.rng, self.noise = rng, noise
        genus = rng.integers(max(count // 3, 1), size=count)
        family = rng.integers(max(count // 12, 2), size=count)[genus]
        self.lineages = [
            (f"F{f}", f"G{g}", f"S{s}") for s, (f, g) in enumerate(zip(family, genus, strict=True))
        ]
        shifts = rng.standard_normal((3, max(count, 2), width), np.float32)
        spread = rng.uniform(0.25, 0.75, (count, 1)).astype(np.float32)  # some are look-alikes
        self.means = (
            1 + 0.7 * shifts[0, family] + 0.6 * shifts[1, genus] + spread * shifts[2, :count]
        )

    def photos(self, species, frames=1):
        """Embeddings of one specimen of each of `species`, in nearly identical frames."""
        vectors = self.rng.standard_normal((len(species), self.means.shape[1]), np.float32)
        vectors *= self.noise * self.rng.uniform(0.6, 1.5, (len(species), 1))
        vectors += self.means[species]
        if frames > 1:
            vectors = vectors.repeat(frames, axis=0)
            vectors += 0.2 * self.rng.standard_normal(vectors.shape, np.float32)
        return unit(vectors)

    def training_set(self, species, frames=1, method=None, vague=(), **training):
        """The material and target for one specimen of each of `species`.

        The photos in the rows `vague` are labelled only to genus.
        """
        lineages = [self.lineages[s] for s in np.repeat(species, frames)]
        for row in vague:
            lineages[row] = (*lineages[row][:2], "")
        taxonomy = Taxonomy.of(RANKS, lineages)
        tips = taxonomy.tips_of(lineages)
        specimens = np.arange(len(species)).repeat(frames)
        training_set = TrainingSet(
            vectors=self.photos(species, frames),
            observations=specimens,
            grouping=Grouping(np.arange(len(tips)), specimens, specimens, "", ""),
            columns=(),
            context=np.zeros((len(tips), 0, 2), np.float32),
            training=TrainOptions(**training),
            method=method or MethodOptions(),
        )
        return training_set, Target(taxonomy, tips, tips)


def train_taxon(training_set, target):
    return train_classification(Taxon, training_set, target)


def answer(trained, vectors, frames=1, parameters=None):
    """The verdict on each run of `frames` embeddings."""
    context = np.zeros((len(vectors), 0, 2), np.float32)
    scores, nearness = trained.scores(vectors, context)
    members = np.eye(len(vectors) // frames, dtype=np.float32).repeat(frames, axis=1)
    evidence = Evidence(
        scores, nearness, members, context[::frames], np.ones((1, scores.shape[1]), bool)
    )
    return trained.calibration.decision(evidence, parameters or trained.task.parameters)
