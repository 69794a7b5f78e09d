import re
from dataclasses import replace

import numpy as np
import pytest

from keyout.calibration.drift import batch_warnings
from keyout.calibration.remedies import best_remedies
from keyout.inputs.labels.targets import Target
from keyout.inputs.taxa.taxonomy import Taxonomy
from tests.embeddings import World, answer, train_taxon


def remedies_for(task):
    return best_remedies(task.taxonomy, task.out_of_fold, task.promise, task.parameters)


def with_flat_labels(world, species):
    training_set, _ = world.training_set(species)
    taxonomy = Taxonomy.of(["label"], [(f"S{own:02}",) for own in species])
    return train_taxon(training_set, Target(taxonomy, species, species))


@pytest.fixture(scope="module")
def weak():
    world = World(30, np.random.default_rng(0), noise=1.1)
    return world, train_taxon(*world.training_set(np.arange(30).repeat(12)))


def test_the_figure_for_another_promise_is_what_that_promise_then_names(weak):
    world, fitted = weak
    remedies = remedies_for(fitted.task)
    assert len(remedies) == 2
    assert remedies[0].answered >= remedies[1].answered
    exact = [own for own in remedies if "extrapolated" not in own.sentence]
    assert exact
    for remedy in exact:
        option, value = re.search(r"--(\S+) ([\d.]+)", remedy.sentence).groups()
        promise = replace(fitted.task.promise, **{option.replace("-", "_"): float(value)})
        parameters = fitted.task.promising(promise).parameters
        new = answer(fitted, world.photos(np.arange(30).repeat(30)), parameters=parameters)
        assert np.mean(new.depth == 2) == pytest.approx(remedy.answered, abs=0.1)


def test_a_model_that_names_most_specimens_gets_no_advice():
    world = World(5, np.random.default_rng(0), noise=0.2)
    assert remedies_for(train_taxon(*world.training_set(np.arange(5).repeat(40))).task) == []


def test_flat_labels_with_twins_are_told_to_add_a_taxonomy():
    world = World(6, np.random.default_rng(0), noise=0.3)
    world.means[1], world.means[3] = world.means[0], world.means[2]
    best = remedies_for(with_flat_labels(world, np.arange(6).repeat(40)).task)[0]
    assert re.search("(S00 and S01|S02 and S03) share.*--taxonomy.*extrapolated", best.sentence)


def test_too_few_clear_specimens_are_told_to_add_more():
    world = World(4, np.random.default_rng(0), noise=0.2)
    remedies = remedies_for(with_flat_labels(world, np.arange(4).repeat(16)).task)
    assert any(re.match("Twice the specimens.*extrapolated", own.sentence) for own in remedies)


def test_known_species_at_a_new_place_are_not_said_to_be_unseen(weak):
    world, fitted = weak
    task, photos = fitted.task, world.photos(np.arange(30).repeat(10))
    elsewhere = photos + 0.15 * world.rng.standard_normal(photos.shape[1], np.float32)
    elsewhere /= np.linalg.norm(elsewhere, axis=1, keepdims=True)
    usual, moved = (
        batch_warnings(task.out_of_fold, task.promise, own.similarity, own.known)
        for own in (answer(fitted, photos), answer(fitted, elsewhere))
    )
    assert usual == []
    (warning,) = moved
    assert "calibrate" in warning.partition("--unseen")[0]
