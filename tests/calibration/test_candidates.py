from dataclasses import replace

import numpy as np
import pytest

from keyout.arrays import NEVER
from keyout.calibration.candidates import LONGEST
from keyout.calibration.reasons import NO_REASON, Reason
from tests.embeddings import World, answer, train_taxon

KNOWN = 30


def trained_on(species, seed, noise=1.0):
    world = World(KNOWN + 10, np.random.default_rng(seed), noise=noise)
    fitted = train_taxon(*world.training_set(species))
    names = fitted.task.taxonomy.names[-1]
    return world, fitted, np.array([names.index(f"S{own}") for own in range(KNOWN)])


def doubt_of(fitted, prediction, task=None, allowed=None):
    task = task or fitted.task
    allowed = np.ones((1, KNOWN), bool) if allowed is None else allowed
    return fitted.doubt_model(prediction, allowed, task.parameters.floor, task.doubt_parameters)


def share(doubt, reason):
    return np.mean(doubt.why[doubt.why != NO_REASON] == list(Reason).index(reason))


@pytest.fixture(scope="module")
def models():
    return [trained_on(np.arange(KNOWN).repeat(12), seed) for seed in range(4)]


@pytest.fixture
def predicted(models):
    world, fitted, _ = models[0]
    return fitted, answer(fitted, world.photos(np.arange(KNOWN).repeat(20)))


@pytest.mark.parametrize("max_error", [0.03, 0.1])
def test_lists_miss_the_truth_about_as_often_as_is_allowed(models, max_error):
    misses, species = [], np.arange(KNOWN).repeat(40)
    for world, fitted, tips in models:
        task = fitted.task.promising(replace(fitted.task.promise, max_error=max_error))
        prediction = answer(fitted, world.photos(species), parameters=task.parameters)
        listed = doubt_of(fitted, prediction, task).candidates > 0
        misses += list(~listed[np.arange(len(species)), tips[species]][listed.any(axis=1)])
    assert len(misses) > 500
    assert max_error / 4 < np.mean(misses) < 1.25 * max_error


def test_only_what_is_not_named_has_a_reason_and_a_list_led_by_its_best_guess(predicted):
    fitted, prediction = predicted
    doubt, named = doubt_of(fitted, prediction), prediction.depth == 2
    lengths = (doubt.candidates > 0).sum(axis=1)
    assert 0 < named.sum() < len(named)
    assert ((doubt.why == NO_REASON) == named).all()
    assert not lengths[named].any()
    assert 1 < lengths.max() <= LONGEST
    assert (doubt.candidates.argmax(axis=1) == prediction.best[:, -1])[lengths > 0].all()


def test_no_rival_stands_above_the_best_guess_and_all_fit_within_a_known_species(predicted):
    fitted, prediction = predicted
    chances = doubt_of(fitted, prediction).chances
    assert np.array_equal(chances.max(axis=1), prediction.confidence[:, -1])
    assert (chances.sum(axis=1) <= prediction.known_p + 1e-4).all()


def test_unseen_species_are_called_new_more_often_than_known_ones(models):
    world, fitted, _ = models[0]
    known, unseen = (
        doubt_of(fitted, answer(fitted, world.photos(species.repeat(30))))
        for species in (np.arange(KNOWN), np.arange(KNOWN, KNOWN + 10))
    )
    assert share(unseen, Reason.MAYBE_NEW) > share(known, Reason.MAYBE_NEW) + 0.1
    assert share(known, Reason.LOOK_ALIKES) > 0.3


def test_an_unrelated_photo_and_an_empty_frame_are_told_apart_and_get_no_list(models):
    world, fitted, _ = models[0]
    unrelated = answer(fitted, -world.photos(np.arange(KNOWN)))
    empty = replace(unrelated, known=np.full(KNOWN, NEVER))
    for prediction, reason in ((unrelated, Reason.UNRELATED), (empty, Reason.NO_ANIMAL)):
        doubt = doubt_of(fitted, prediction)
        assert share(doubt, reason) == 1
        assert not doubt.candidates.any()


def test_what_a_checklist_rules_out_is_never_listed_and_is_given_as_the_reason(predicted):
    fitted, prediction = predicted
    allowed = np.arange(KNOWN)[None] % 2 == 0
    doubt = doubt_of(fitted, prediction, allowed=allowed)
    assert not doubt.candidates[:, ~allowed[0]].any()
    assert share(doubt, Reason.RULED_OUT) > 0.2


def test_a_clear_photo_that_a_small_set_cannot_vouch_for_blames_the_specimens():
    world = World(4, np.random.default_rng(0), noise=0.2)
    fitted = train_taxon(*world.training_set(np.arange(4).repeat(3)))
    prediction = answer(fitted, world.photos(np.arange(4).repeat(10)))
    doubt = doubt_of(fitted, prediction, allowed=np.ones((1, 4), bool))
    assert share(doubt, Reason.FEW_SPECIMENS) > 0.7
