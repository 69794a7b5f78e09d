"""Small sets spend the error that is allowed, and no more."""

from dataclasses import replace

import numpy as np
import pytest

from keyout.arrays import concatenate, rows_of
from keyout.calibration.out_of_fold import Origin
from keyout.calibration.promise import NEVER_NAMED, Promise, fit_thresholds
from keyout.inputs.labels.targets import Target
from keyout.inputs.taxa.taxonomy import Taxonomy
from tests.calibration.test_promise import draw, pooled
from tests.embeddings import World, answer, train_taxon


@pytest.fixture(scope="module")
def ten_species():
    return [draw(seed, species=10) for seed in range(100, 160)]


def test_eighty_specimens_spend_most_of_the_error_allowed(ten_species):
    errors, named = pooled(ten_species)
    assert 0.03 < errors.max() <= 0.05
    assert named > 0.63


@pytest.mark.parametrize(("max_error", "unseen"), [(0.05, 0.25), (0.05, 0.4), (0.1, 0.4)])
def test_ten_species_without_a_look_alike_do_not_vouch_for_many_unseen(
    ten_species, max_error, unseen
):
    assert pooled(ten_species, promise=Promise(max_error, unseen))[0].max() <= max_error


def test_a_true_taxonomy_loses_no_answers():
    ranked, flat = [], []
    for seed in range(12):
        world = World(8, np.random.default_rng(seed), noise=1.0)
        training_set, target = world.training_set(np.arange(8).repeat(15))
        names = [target.taxonomy.tips[tip][-1:] for tip in target.tips]
        bare = Taxonomy.of(("species",), names)
        photos = world.photos(np.arange(8).repeat(50))
        for shares, own in ((ranked, target), (flat, Target(bare, *[bare.tips_of(names)] * 2))):
            depth = answer(train_taxon(training_set, own), photos).depth
            shares.append(np.mean(depth == len(own.taxonomy.ranks) - 1))
    assert np.mean(flat) > 0.3
    assert np.mean(ranked) > np.mean(flat) - 0.05


def test_one_plainly_new_species_in_a_local_sample_does_not_silence_the_model():
    task = draw(0)[1].task
    held, parameters = task.out_of_fold, task.parameters
    plainest = held.cluster[np.where(held.known, np.inf, held.odds_known).argmin()]
    local = rows_of(held, (held.cluster == plainest) & held.usual() & (held.odds_known < 0))
    both = concatenate([held, replace(local, origin=np.full_like(local.origin, Origin.LOCAL))])
    found = fit_thresholds(task.taxonomy, both, task.promise, parameters.floor[0], parameters.platt)
    assert parameters.thresholds[-1] < NEVER_NAMED
    assert found.thresholds[-1] == pytest.approx(parameters.thresholds[-1], abs=0.01)
