"""One contract for every head: a new one is tested by being added to `HeadName`."""

from typing import get_args

import ndonnx
import numpy as np
import pytest

from keyout.heads.classifier import Classifier, HeadSettings
from keyout.heads.numbers import fit_regression
from keyout.heads.space import MEMORY
from keyout.heads.trees import Trees
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.options import HeadName
from keyout.runtime import Session
from tests.embeddings import RANKS, World


def no_context(vectors):
    return np.zeros((len(vectors), 0), np.float32)


def fitted(world, species, head="discriminant", lineages=None):
    taxonomy = Taxonomy.of(RANKS, [*world.lineages, *(lineages or ())])
    tips = taxonomy.tips_of(lineages or [world.lineages[s] for s in species])
    vectors = world.photos(species)
    return taxonomy, Classifier.fit(
        vectors, no_context(vectors), tips, taxonomy, HeadSettings(head)
    )


def accuracy(world, taxonomy, classifier, species, depth=-1):
    vectors = world.photos(species)
    guesses = classifier(vectors, no_context(vectors))[0].argmax(axis=1)
    pairs = zip(guesses, species, strict=True)
    return np.mean([taxonomy.tips[tip][depth] == world.lineages[s][depth] for tip, s in pairs])


def same_as_a_graph(classifier, vectors):
    """The scores, once the recorded graph has been seen to give them too."""
    scores, nearness = classifier(vectors, no_context(vectors))
    raw = ndonnx.argument(shape=("n", vectors.shape[1]), dtype=ndonnx.float32)
    outputs = dict(zip(("scores", "nearness"), classifier(raw, raw[:, :0]), strict=True))
    found = Session(ndonnx.build({"raw": raw}, outputs).SerializeToString())({"raw": vectors})
    np.testing.assert_allclose(found["scores"], scores, atol=5e-3)
    np.testing.assert_allclose(found["nearness"], nearness, atol=2e-3)
    return scores


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("head", [name for name in get_args(HeadName) if name != "descriptions"])
def test_a_head_learns_and_its_graph_gives_the_same_scores(head, classes):
    world = World(classes + 1, np.random.default_rng(0), noise=0.5)
    species = np.arange(classes).repeat(25)  # the last species has no photo
    taxonomy, classifier = fitted(world, species, head)
    assert accuracy(world, taxonomy, classifier, species) > 0.9

    scores = same_as_a_graph(classifier, world.photos(np.arange(classes + 1)))
    assert world.lineages[-1] not in [taxonomy.tips[tip] for tip in scores.argmax(axis=1)]


def test_whitening_sees_through_variation_that_all_species_share():
    world = World(60, np.random.default_rng(0), noise=0.4)
    plain, poses = world.photos, world.rng.normal(size=(3, 48))
    world.photos = lambda s: np.float32(
        plain(s) + 0.15 * world.rng.normal(size=(len(s), 3)) @ poses
    )
    species = np.arange(60).repeat(4)
    assert accuracy(world, *fitted(world, species), species) > 0.9


def test_photos_labelled_only_to_genus_improve_the_genus():
    world = World(90, np.random.default_rng(0), noise=1.6)
    species = np.arange(90).repeat(8)
    named = world.rng.random(len(species)) < 0.25
    lineages = [
        (*world.lineages[s][:2], world.lineages[s][2] * n)
        for s, n in zip(species, named.tolist(), strict=True)
    ]
    taxonomy, classifier = fitted(world, species, lineages=lineages)
    same_as_a_graph(classifier, world.photos(np.arange(90)))
    using = accuracy(world, taxonomy, classifier, species, depth=1)
    assert using > accuracy(world, *fitted(world, species[named]), species, depth=1) + 0.1


def test_thousands_of_species_fit_in_a_bounded_memory():
    world = World(3000, np.random.default_rng(0), noise=0.4)
    taxonomy, classifier = fitted(world, np.arange(3000).repeat(4))
    assert len(classifier.space.remembered) == MEMORY
    assert accuracy(world, taxonomy, classifier, np.arange(0, 3000, 5)) > 0.9


def test_trees_are_walked_as_scikit_learn_walks_them():
    from sklearn.tree import DecisionTreeClassifier

    rng = np.random.default_rng(0)
    x = np.where(rng.random((300, 4)) < 0.1, np.nan, rng.normal(size=(300, 4))).astype(np.float32)
    learner = DecisionTreeClassifier(random_state=0).fit(x[:200], rng.integers(3, size=200))
    t = learner.tree_
    trees = Trees.of(
        [(t.feature, t.threshold, t.children_left, t.children_right, t.missing_go_to_left)]
    )
    assert np.array_equal(trees.leaves(x)[:, 0], learner.apply(x))


def test_a_regression_recovers_a_number_that_the_embedding_holds():
    vectors = World(5, np.random.default_rng(0), width=8).photos(np.arange(400) % 5)
    values = 100 + 50 * vectors[:, 0]
    regression = fit_regression(vectors[:300], values[:300], np.arange(300), seed=0)
    assert abs(regression(vectors[300:]) - values[300:]).mean() < 0.3 * values.std()


def test_the_svm_names_the_smaller_class_of_a_set_with_fewer_photos_than_features():
    world = World(2, np.random.default_rng(0), width=800, noise=5.0)
    taxonomy, classifier = fitted(world, np.repeat([0, 1], [70, 30]), "svm")
    assert accuracy(world, taxonomy, classifier, np.ones(200, int)) > 0.7
