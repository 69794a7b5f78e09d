"""The promise is statistical, so it is tested over many seeded draws of synthetic embeddings."""

from dataclasses import replace

import numpy as np
import pytest

from keyout.calibration.confidence import Outcomes, fit_confidence
from keyout.calibration.posterior import SIGNALS
from keyout.calibration.promise import Promise, fit_thresholds, similarity_floor
from keyout.inputs.splits.folds import plain_folds
from keyout.options import MethodOptions
from tests.embeddings import World, answer, train_taxon


def draw(seed, species=40, each=8, frames=1, noise=0.75):
    world = World(species + species // 2, np.random.default_rng(seed), noise=noise)
    training_set, target = world.training_set(np.arange(species).repeat(each), frames)
    return world, train_taxon(training_set, target)


def outcomes(world, trained, promise=None, frames=1, unseen=None):
    """Answers given [ranks], wrong answers [ranks], and the share of known ones named."""
    taxonomy, promise = trained.task.taxonomy, promise or trained.task.promise
    parameters = fit_thresholds(
        taxonomy,
        trained.task.out_of_fold,
        promise,
        trained.task.parameters.floor[0],
        trained.task.parameters.platt,
    )
    known, rng = taxonomy.species.sum(), world.rng
    novel = rng.random(1000) < (promise.unseen if unseen is None else unseen)
    species = np.where(
        novel, rng.integers(known, len(world.lineages), 1000), rng.integers(known, size=1000)
    )
    prediction = answer(trained, world.photos(species, frames), frames, parameters)
    wrong = prediction.best != taxonomy.match([world.lineages[s] for s in species])
    given = prediction.depth[:, None] == np.arange(3)
    return given.sum(axis=0), (given & wrong).sum(axis=0), given[~novel, -1].mean()


def pooled(draws, **options):
    given, wrong, named = zip(*(outcomes(*one, **options) for one in draws), strict=True)
    return np.sum(wrong, axis=0) / np.maximum(np.sum(given, axis=0), 1), np.mean(named)


@pytest.fixture(scope="module")
def draws():
    return [draw(seed) for seed in range(20)]


@pytest.mark.parametrize(("max_error", "least_named"), [(0.02, 0.4), (0.05, 0.75), (0.1, 0.9)])
def test_the_error_at_each_rank_is_what_was_allowed(draws, max_error, least_named):
    errors, named = pooled(draws, promise=Promise(max_error, 0.1))
    assert errors.max() <= max_error
    assert named > least_named


def test_the_promise_holds_up_to_the_share_of_unseen_species_asked_for():
    many = [draw(seed) for seed in range(120)]  # so many unseen make each draw's error vary widely
    for unseen in (0.0, 0.4):
        assert pooled(many, promise=Promise(0.05, 0.4), unseen=unseen)[0].max() <= 0.05


def test_the_promise_holds_with_ten_species():
    errors, named = pooled([draw(seed, species=10) for seed in range(40)])
    assert errors.max() <= 0.05
    assert named > 0.5


def vague_draw(seed, photographed):
    """Sixty species with three named photos each. The first `photographed` have five more."""
    world = World(90, np.random.default_rng(seed), noise=0.75)
    species = np.append(np.arange(60).repeat(3), np.arange(photographed).repeat(5))
    training_set, target = world.training_set(species, vague=range(180, len(species)))
    return world, train_taxon(training_set, target)


@pytest.mark.parametrize("photographed", [60, 70])
def test_photos_labelled_only_to_genus_do_not_stop_species_being_named(photographed):
    errors, named = pooled([vague_draw(seed, photographed) for seed in range(15)])
    assert errors.max() <= 0.05
    assert named > 0.25


@pytest.mark.parametrize("half_seen", [True, False])
def test_half_seen_species_that_look_surest_do_not_make_a_stranger_look_known(half_seen):
    rng, known = np.random.default_rng(0), np.arange(600) < 300
    signals = rng.normal(size=(600, len(SIGNALS)))
    signals[~known, :4] += 1
    signals[known, SIGNALS.index("neighbour")] += 1
    p, always = np.full((600, 1), 0.9), np.ones((600, 1), bool)
    outcomes = Outcomes(p, signals, always, always, known, np.ones(600), np.arange(600), half_seen)
    model = fit_confidence(outcomes, "combined")[0]
    usual, stranger = model(p[:2], np.outer([0, -3], np.ones(len(SIGNALS)))).known
    assert (stranger < usual) == half_seen


def test_a_few_genera_keep_the_promise_when_the_unseen_species_are_of_other_genera():
    given, wrong = np.zeros((2, 3))
    for seed in range(20):
        world = World(90, np.random.default_rng(seed), noise=1.2)
        genera = np.array([genus for _, genus, _ in world.lineages])
        names, sizes = np.unique(genera, return_counts=True)
        own = np.isin(genera, names[sizes >= 3][:6])
        trained = train_taxon(*world.training_set(np.flatnonzero(own).repeat(8)))
        species = world.rng.choice(90, 500, p=np.where(own, 0.9 / own.sum(), 0.1 / (~own).sum()))
        prediction = answer(trained, world.photos(species))
        truth = trained.task.taxonomy.match([world.lineages[s] for s in species])
        answered = prediction.depth[:, None] == np.arange(3)
        given += answered.sum(axis=0)
        wrong += (answered & (prediction.best != truth)).sum(axis=0)
    assert (wrong <= 0.05 * given).all(), (wrong, given)
    assert given.sum() > 5000


def test_ten_frames_of_one_pose_are_not_ten_witnesses(draws):
    assert pooled(draws[:10], frames=10)[0].max() <= 0.05


@pytest.mark.parametrize("frames", [1, 5])
def test_a_model_trained_on_bursts_keeps_its_promise_at_any_size(frames):
    errors, named = pooled([draw(seed, species=25, frames=3) for seed in range(12)], frames=frames)
    assert errors.max() <= 0.05
    assert named > 0.4


def test_the_check_fails_if_no_species_are_withheld(monkeypatch):
    monkeypatch.setattr("keyout.tasks.training_set.open_folds", lambda _, *rest: plain_folds(*rest))
    assert pooled([draw(seed) for seed in range(8)])[0].max() > 0.08


def test_the_check_fails_if_folds_split_an_observation():
    def leaky(seed):
        world = World(40, np.random.default_rng(seed), noise=1.1)
        training_set, target = world.training_set(np.arange(25).repeat(4), frames=4)
        apart = training_set.grouping.copies
        grouping = replace(training_set.grouping, specimens=apart, groups=apart)
        return world, train_taxon(
            replace(training_set, observations=apart, grouping=grouping), target
        )

    leaked = [leaky(seed) for seed in range(6)]
    assert pooled(leaked, promise=Promise(0.05, 0.0))[0].max() > 0.07


def test_the_check_fails_if_thresholds_ignore_unseen_species(draws):
    assert pooled(draws, promise=Promise(0.05, 0.0), unseen=0.1)[0].max() > 0.07


def test_confidence_and_known_p_mean_what_they_say(draws):
    stated, true = [], []
    for world, trained in draws:
        species = np.append(world.rng.integers(40, size=450), world.rng.integers(40, 60, 50))
        prediction = answer(trained, world.photos(species))
        truth = trained.task.taxonomy.match([world.lineages[s] for s in species])
        stated.append(np.column_stack([prediction.confidence, prediction.known_p]))
        true.append(np.column_stack([prediction.best == truth, species < 40]))
    for p, hits in zip(np.concatenate(stated).T, np.concatenate(true).T, strict=True):
        gaps = np.bincount((p * 10).astype(int), p - hits)
        assert abs(gaps).sum() / len(p) < 0.04


def test_a_handful_of_specimens_earns_no_answers_however_easy():
    world, trained = draw(0, species=6, each=3, noise=0.1)
    assert outcomes(world, trained)[0].sum() == 0


def test_a_rare_class_keeps_the_promise_on_its_own():
    said = wrong = 0
    for seed in range(20):
        world = World(2, np.random.default_rng(seed), width=16, noise=0.55)
        trained = train_taxon(
            *world.training_set(np.repeat([0, 1], [950, 50]), method=MethodOptions(folds=5))
        )
        species = np.repeat([0, 1], [1900, 100])
        prediction = answer(trained, world.photos(species))
        rare = trained.task.taxonomy.tips.index(world.lineages[1])
        named = (prediction.depth == 2) & (prediction.best[:, 2] == rare)
        said, wrong = said + named.sum(), wrong + (named & (species == 0)).sum()
    assert said > 0.4 * 20 * 100
    assert wrong / said <= 0.05


def test_a_fixed_threshold_is_held_against_the_softmax(draws):
    world, trained = draws[0]
    promise, parameters = Promise(0.05, 0.1, threshold=0.65), trained.task.parameters
    parameters = fit_thresholds(
        trained.task.taxonomy, trained.task.out_of_fold, promise, -1, parameters.platt
    )
    prediction = answer(trained, world.photos(np.arange(60)), parameters=parameters)
    assert np.array_equal(prediction.depth == 2, prediction.probabilities.max(axis=1) >= 0.65)


def test_sixty_specimens_show_five_percent():
    assert Promise(0.05, 0).specimens_needed == 59


def test_junk_among_the_training_photos_does_not_lower_the_bar_for_unrelated_ones():
    genuine = np.linspace(0.8, 0.88, 200)
    assert similarity_floor(genuine) == 0.8
    assert 0.55 < similarity_floor(np.append(genuine, [0.2, 0.3])) < 0.8


def test_held_out_observations_are_split_between_species_as_identify_splits_them():
    world = World(30, np.random.default_rng(0), noise=0.4)
    training_set, target = world.training_set(np.arange(20).repeat(8), frames=5)
    # In every tenth observation a second animal fills the last two frames.
    visited = np.arange(0, 800, 50)
    visitors, tips = (visited // 40 + 7) % 20, target.tips.copy()
    for frame in (3, 4):
        training_set.vectors[visited + frame] = world.photos(visitors)
        tips[visited + frame] = target.tips[40 * visitors]
    fitted = train_taxon(training_set, replace(target, tips=tips))
    answers = fitted.held_out_answers(fitted.task.promise)
    mixed = np.isin(answers.row, visited) & answers.fair[:, -1]
    assert np.mean((answers.depth[mixed] == 2) & answers.right[mixed, -1]) > 0.8
