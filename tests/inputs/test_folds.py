import numpy as np
import pytest

from keyout.inputs.splits.folds import open_folds
from keyout.inputs.splits.likeness import find_copies
from keyout.inputs.taxa.taxonomy import Taxonomy
from tests.embeddings import World


@pytest.mark.parametrize("count", [6, 120])
def test_each_photo_is_tried_once_as_known_and_once_as_unseen(count):
    rng = np.random.default_rng(0)
    training_set, target = World(count, rng).training_set(np.arange(count).repeat(4), frames=2)
    groups, tips = training_set.grouping.groups, target.tips
    tried = np.zeros((2, len(tips)), int)
    for fold in open_folds(target.taxonomy, tips, groups, 10, rng):
        assert not set(groups[fold.train]) & set(groups[fold.test])
        known = np.isin(tips[fold.test], tips[fold.train])
        tried[known.astype(int), fold.test] += not fold.strangers
    assert (tried == 1).all()


def test_whole_genera_are_withheld_too():
    rng = np.random.default_rng(0)
    training_set, target = World(300, rng).training_set(np.arange(300).repeat(3))
    genus = target.taxonomy.taxa[target.tips, 1]
    large = np.flatnonzero(np.diff(target.taxonomy.bounds[1]) >= 4)
    folds = open_folds(target.taxonomy, target.tips, training_set.grouping.groups, 10, rng)
    assert any(not np.isin(large, genus[fold.train]).all() for fold in folds)


def test_a_small_set_withholds_each_genus_whole():
    rng, tips = np.random.default_rng(0), np.arange(18).repeat(4)
    taxonomy = Taxonomy.of(("genus", "species"), [(f"G{n // 3}", f"s{n:02}") for n in range(18)])
    folds = open_folds(taxonomy, tips, np.arange(len(tips)), 10, rng)
    withheld = [set(tips[fold.test] // 3) for fold in folds if fold.strangers]
    assert sorted(map(list, withheld)) == [[genus] for genus in range(6)]


def test_copies_are_found_among_more_photos_than_one_window_holds():
    rng = np.random.default_rng(0)
    vectors, sketches = rng.normal(size=(9000, 16)), rng.integers(5, 250, (9000, 144))
    vectors[-50:], sketches[-50:] = vectors[:50], sketches[:50] + rng.integers(-3, 4, (50, 144))
    sketches[100] = sketches[101]  # the same layout, but another animal
    copies = find_copies(vectors, sketches)
    assert np.array_equal(copies[-50:], copies[:50])
    assert len(set(copies)) == 9000 - 50
