import numpy as np
import pytest

from keyout.heads.self_training import NO_GUESS, guess_classes
from tests.embeddings import World

KNOWN = np.arange(12)


@pytest.fixture
def world():
    return World(16, np.random.default_rng(0), noise=0.6)


def test_most_photos_of_known_species_get_their_own_and_unseen_species_get_none(world):
    labelled, truth = KNOWN.repeat(3), np.arange(16).repeat(12)
    guesses = guess_classes(world.photos(labelled), 10 * labelled, world.photos(truth))
    known, guessed = np.isin(truth, KNOWN), guesses != NO_GUESS
    assert guessed[known].mean() > 0.6
    assert (guesses == 10 * truth)[known & guessed].mean() > 0.95
    assert guessed[~known].mean() < 0.25


def test_labels_reach_bursts_whose_frames_are_nearest_to_each_other(world):
    labelled, truth = KNOWN.repeat(3), KNOWN.repeat(6)
    photos = world.photos(labelled, 8), labelled.repeat(8), world.photos(truth, 8)
    specimens = np.arange(len(labelled)).repeat(8), np.arange(len(truth)).repeat(8)
    assert np.mean(guess_classes(*photos, specimens) == truth.repeat(8)) > 0.6
    assert np.mean(guess_classes(*photos) == truth.repeat(8)) < 0.2


@pytest.mark.parametrize(
    ("labelled", "unlabelled"), [([], [0]), ([0, 0], [0, 1]), ([0, 1], []), ([0, 1], [1])]
)
def test_the_fewest_photos_give_no_wrong_guess(labelled, unlabelled, world):
    labelled, truth = np.array(labelled, int), np.array(unlabelled, int)
    guesses = guess_classes(world.photos(labelled), labelled, world.photos(truth))
    assert ((guesses == NO_GUESS) | (guesses == truth)).all()
