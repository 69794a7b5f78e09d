"""Learning from unlabelled embeddings gains, and leaves the figures and the promise honest."""

from dataclasses import replace

import numpy as np

from keyout.arrays import unit
from keyout.heads.classifier import HeadSettings
from keyout.inputs.splits.folds import Fold
from keyout.tasks.classification.cross_validation import score_folds
from keyout.tasks.classification.self_training import WithGuesses
from keyout.tasks.unlabelled import Unlabelled
from tests.embeddings import World, train_taxon

KNOWN = np.arange(20)


def with_unlabelled(training_set, vectors):
    occasions = np.zeros((0, len(vectors)), int), np.zeros((0, len(training_set.vectors)), int)
    unlabelled = Unlabelled(vectors, np.arange(len(vectors)), *occasions)
    return replace(training_set, unlabelled=unlabelled)


def tips_of(world, target, species):
    return target.taxonomy.tips_of([world.lineages[own] for own in species])


def test_unlabelled_photos_cut_the_error_though_some_are_of_unseen_species():
    world = World(26, np.random.default_rng(0), noise=0.9)
    training_set, target = world.training_set(KNOWN.repeat(3))
    others, truth = world.photos(np.arange(26).repeat(30)), KNOWN.repeat(50)
    photos = world.photos(truth)

    def error(given):
        scores, _ = train_taxon(given, target).scores(photos, np.zeros((len(photos), 0, 2)))
        return np.mean(scores.argmax(axis=1) != tips_of(world, target, truth))

    assert error(with_unlabelled(training_set, others)) < 0.8 * error(training_set)


def test_no_held_out_label_reaches_its_fold_through_the_guesses():
    rng = np.random.default_rng(0)
    training_set, target = World(20, rng).training_set(KNOWN.repeat(5))
    noise = unit(rng.standard_normal(training_set.vectors.shape, np.float32))
    near = unit(noise.repeat(3, axis=0) + 0.03 * rng.standard_normal((300, 48), np.float32))
    training_set = with_unlabelled(replace(training_set, vectors=noise), near)
    folds = training_set.plain_folds(target.tips, 5)
    assert WithGuesses.of(training_set, target.tips, folds[0]).guessed.sum() > 200
    scored = score_folds(training_set, target, folds, HeadSettings(self_training=True), ())
    right = [fold.scores.argmax(axis=1) == target.tips[fold.rows] for fold in scored]
    assert np.concatenate(right).mean() < 0.15


def test_a_guessed_photo_is_scored_like_a_new_one_and_new_ones_as_they_were():
    world = World(20, np.random.default_rng(0), width=256, noise=1.5)
    training_set, target = world.training_set(KNOWN.repeat(3))
    others, new = (world.photos(KNOWN.repeat(10)) for _ in range(2))
    every = Fold(np.arange(60), np.arange(0))
    photos = WithGuesses.of(with_unlabelled(training_set, others), target.tips, every)
    plain, for_use = (
        fit(target.taxonomy, HeadSettings()) for fit in (photos.fit, photos.fit_for_use)
    )

    def sureness(classifier, vectors):
        scores, nearness = classifier(vectors, vectors[:, :0])
        return np.array([scores.max(axis=1).mean(), nearness[:, 0].mean()])

    usual = sureness(plain, new)
    np.testing.assert_allclose(sureness(for_use, new), usual)
    np.testing.assert_allclose(sureness(for_use, others), usual, rtol=0.15)
    assert (sureness(plain, others) > 1.3 * usual).all()


def test_a_fold_sees_no_photo_from_an_occasion_that_it_tests_as_new():
    tips, fold = np.array([0, 1, 0, 1]), Fold(np.array([0, 1]), np.array([2, 3]))
    videos, one_site = [0, 1, 2, -1], [0, 0, 0, 0]
    others = np.array([[0, 2, 3, -1], one_site])
    unlabelled = Unlabelled(np.eye(4), np.arange(4), others, np.array([videos, one_site]))
    assert unlabelled.apart_from(fold, tips).tolist() == [True, False, True, True]
