"""The estimator, on simulated models whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest

from keyout.counting.estimator import Estimator
from keyout.counting.survey import Guesses, HeldOut, Survey
from keyout.inputs.taxa.taxonomy import BLANK, UNSEEN, Taxonomy

TAXONOMY = Taxonomy.of(("genus", "species"), [(g, f"{g} {s}") for g in "ABC" for s in "xy"])
MIX = np.array([0.6, 0.01, 0.2, 0.07, 0.02, 0.0, 0.1])
"""The last share is of a species that the model lacks."""


def survey(size, checked, seed, mistaken=0.0, mix=MIX):
    """A calibrated model, but sure that the share `mistaken` of species 2 is species 3."""
    rng = np.random.default_rng(seed)
    species = rng.choice(7, size, p=mix)
    looks = np.where((species == 2) & (rng.random(size) < mistaken), 3, species)
    odds = np.exp(2.5 * (rng.normal(size=(size, 7)) + 2.5 * np.eye(7)[looks]))
    p = odds[:, :6] / odds[:, :6].sum(axis=1, keepdims=True)
    tips = np.argsort(-p, axis=1)[:, :5]
    p = np.take_along_axis(p, tips, axis=1)
    right = np.log(p[:, 0] / (1 - p[:, 0] + 1e-12))
    known = np.log(odds[:, :6].mean(axis=1) / odds[:, 6])
    guesses = Guesses(tips, p, right, known, np.full((size, 2), -3.0))
    sampled = np.arange(size) < checked
    truth = np.vstack([TAXONOMY.taxa, [UNSEEN, UNSEEN]])[species]
    held_out = HeldOut(np.full(6, 1 / 6), np.zeros((0, 2), int), np.zeros(0, int), 0.1)
    labels = np.where(sampled[:, None], truth, BLANK)
    return Survey(TAXONOMY, held_out, guesses, labels, sampled), species


@pytest.mark.parametrize(("checked", "mistaken"), [(0, 0.0), (100, 0.0), (100, 0.4)])
def test_intervals_hold_and_counts_beat_a_tally(checked, mistaken):
    holds, errors, tallied = [], [], []
    for seed in range(40):
        own, species = survey(500, checked, seed, mistaken)
        counts, true = Estimator(own).counts()[-1], np.bincount(species, minlength=7)
        holds.append((counts.low[0] <= true) & (true <= counts.high[0]))
        errors.append(abs(counts.count[0] - true))
        tallied.append(abs(np.bincount(own.guesses.tips[:, 0], minlength=7) - true))
        assert (counts.low >= counts.seen).all()
    assert np.mean(holds) >= 0.93
    assert np.mean(holds, axis=0).min() >= (0.75 if mistaken else 0.85)
    assert np.mean(errors) < 0.4 * np.mean(tallied)


def test_a_large_sample_corrects_a_mistake_that_the_model_is_sure_of():
    shortfalls = []
    for seed in range(10):
        own, species = survey(5000, 2000, seed, mistaken=0.4)
        shortfalls.append((species == 2).sum() - Estimator(own).counts()[-1].count[0, 2])
    assert abs(np.mean(shortfalls)) < 20  # of about 240 that were mistaken and not checked


def test_a_sample_gives_far_less_error_and_width_than_it_would_alone():
    errors, alone, widths, plain = [], [], [], []
    for seed in range(20):
        own, species = survey(500, 100, seed)
        counts, true = Estimator(own).counts()[-1], np.bincount(species, minlength=7)
        errors.append(abs(counts.count[0] - true))
        alone.append(abs(5 * counts.seen[0] - true))
        widths.append(counts.high - counts.low)
        plain.append(2 * 1.96 * np.sqrt(true * (1 - true / 500) * 4))
    assert np.mean(errors) < 0.5 * np.mean(alone)
    assert np.mean(widths) < 0.7 * np.mean(plain)


def test_a_survey_that_is_all_labelled_is_counted_exactly():
    own, species = survey(200, 200, 0)
    estimator = Estimator(own)
    counts = estimator.counts()[-1]
    for figures in (counts.count, counts.low, counts.high):
        assert figures[0].tolist() == np.bincount(species, minlength=7).tolist()
    assert estimator.more_to_check(0.01) == 0


def test_picked_labels_count_for_themselves_only():
    own, species = survey(1000, 1000, 0, mistaken=0.5)
    picked = np.flatnonzero((species == 2) & (own.guesses.tips[:, 0] == 3))[:20]
    none = replace(own, truth=np.full_like(own.truth, BLANK), sampled=np.zeros(1000, bool))
    some = replace(none, truth=np.where(np.isin(range(1000), picked)[:, None], own.truth, BLANK))
    before, after = (Estimator(one).counts()[-1].count[0, 2] for one in (none, some))
    assert after - before == pytest.approx(20, abs=2)


def test_ranks_and_groups_add_up():
    own, _ = survey(900, 150, 1)
    estimator, groups = Estimator(own), np.arange(900) % 3
    genera, species = estimator.counts()
    assert species.count.sum() == pytest.approx(900, abs=0.5)
    assert genera.count.sum() == pytest.approx(900, abs=0.5)
    assert (genera.count[0, :3] >= species.count[0, :6].reshape(3, 2).sum(axis=1) - 0.1).all()
    by_group = estimator.counts(groups)[-1].count
    assert by_group.sum(axis=0) == pytest.approx(species.count[0], abs=0.5)
    assert by_group.sum(axis=1) == pytest.approx(300, abs=0.5)


def test_intervals_hold_for_sites_with_different_species():
    holds = []
    for seed in range(15):
        own, species = survey(800, 160, seed)
        elsewhere = np.random.default_rng(seed).random(800) < 0.2
        sites = np.where(elsewhere & (species != 3), 2, species >= 2)
        counts = Estimator(own).counts(sites)[-1]
        true = np.bincount(sites * 7 + species, minlength=21).reshape(3, 7)
        holds.append((counts.low <= true) & (true <= counts.high))
    assert np.mean(holds) >= 0.93


def test_a_label_at_the_genus_is_certain_there_and_narrows_the_species():
    own, species = survey(300, 300, 2, mix=np.array([0.5, 0.5, 0, 0, 0, 0, 0]))
    own.truth[:, 1] = BLANK
    genera, counts = Estimator(own).counts()
    assert genera.low[0, 0] == genera.high[0, 0] == 300
    assert counts.count[0, 2:6].sum() == 0
    assert counts.low[0, 0] <= (species == 0).sum() <= counts.high[0, 0]


def test_checking_as_many_more_as_it_says_gives_about_the_precision():
    more = Estimator(survey(3000, 100, 3)[0]).more_to_check(0.06)
    assert 100 < more < 2800
    counts = Estimator(survey(3000, 100 + more, 3)[0]).counts()[-1]
    margins = ((counts.high - counts.low) / 2 / counts.count.clip(1))[0, [0, 2, 3]]
    assert 0.04 < margins.max() < 0.08
