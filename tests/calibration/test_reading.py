import numpy as np
import pytest

from keyout.calibration.pooling import batches
from keyout.calibration.posterior import SIGNALS, Evidence, PosteriorModel
from keyout.calibration.prior import Bins, ColumnPrior
from keyout.heads.space import NEARNESS
from keyout.inputs.taxa.taxonomy import Taxonomy

TREE = Taxonomy.of(("genus", "species"), [("A", "a1"), ("A", "a2"), ("A", "a3"), ("B", "b1")])


def read(probabilities, taxonomy=TREE, allowed=None, similarity=1.0, context=None, **reader):
    """The reading of one observation, from each of its photos' probabilities."""
    scores = np.log(np.float32(probabilities))
    nearness = np.ones((len(scores), len(NEARNESS)), np.float32)
    nearness[:, 0] = similarity
    allowed = np.array([allowed or [True] * scores.shape[1]])
    context = np.zeros((1, 0, 2)) if context is None else np.float32([[context]])
    evidence = Evidence(scores, nearness, np.ones((1, len(scores)), np.float32), context, allowed)
    return PosteriorModel(taxonomy, 1.0, np.zeros(scores.shape[1]), **reader)(evidence, 0.5)


def prior(kind, values, tips):
    values = np.float32(values)
    return ColumnPrior.fit(Bins.fit(kind, values), 1.0, values, np.array(tips), max(tips) + 1)


def test_best_guesses_form_one_lineage_even_where_the_ranks_would_disagree():
    reading = read([[0.26, 0.22, 0.22, 0.3]])
    assert reading.best.tolist() == [[0, 0]]
    np.testing.assert_allclose(reading.p, [[0.7, 0.26]], atol=1e-5)


def test_a_checklist_changes_the_guess_without_making_it_look_surer():
    reading = read([[0.9, 0.06, 0.02, 0.02]], allowed=[False, True, True, True])
    assert reading.best.tolist() == [[0, 1]]
    np.testing.assert_allclose(reading.p, [[0.98, 0.06]], atol=1e-5)


def test_repeating_a_frame_changes_nothing():
    once, often = (read([[0.6, 0.2, 0.1, 0.1]] * count) for count in (1, 10))
    np.testing.assert_allclose(often.p, once.p, atol=1e-5)
    np.testing.assert_allclose(often.signals, once.signals, atol=1e-4)


def test_the_published_pooling_is_the_mean_probability():
    frames = [[0.7, 0.1, 0.1, 0.1], [0.1, 0.5, 0.2, 0.2]]
    pooled = read(frames, pooling="probabilities").probabilities
    np.testing.assert_allclose(pooled, [[0.4, 0.3, 0.15, 0.15]], atol=1e-5)


def test_empty_frames_never_outvote_an_animal():
    taxonomy = Taxonomy.of(("label",), [("blank",), ("deer",), ("fox",)])
    empty, fox = [0.98, 0.01, 0.01], [0.2, 0.1, 0.7]
    assert read([empty] * 9 + [fox], taxonomy).best.tolist() == [[2]]
    assert read([empty] * 9, taxonomy).best.tolist() == [[0]]


def test_frames_of_something_else_never_outvote_an_animal():
    frames = [[0.97, 0.01, 0.01, 0.01]] * 9 + [[0.1, 0.1, 0.1, 0.7]]
    assert read(frames, similarity=[0.1] * 9 + [0.9]).best.tolist() == [[1, 3]]


def test_context_settles_a_doubt_but_a_clear_photo_wins():
    places = prior("place", [[60, 10]] * 500 + [[-30, 150]] * 1500, [0] * 500 + [1, 2, 3] * 500)
    options = {"priors": (places,), "prior_weights": (1.0,), "context": [-30, 150]}
    assert read([[0.6, 0.38, 0.01, 0.01]], **options).best[0, 1] == 1
    clear = read([[0.999, 0.0008, 0.0001, 0.0001]], **options)
    assert clear.best[0, 1] == 0
    assert clear.fit[0, 0] < np.log(0.05)


@pytest.mark.parametrize(
    ("kind", "one", "other", "near_one"),
    [
        ("season", [0.99, 0], [0.5, 0], [0.01, 0]),
        ("place", [10, 179.9], [10, 100], [10, -179.9]),
        ("category", [0, 0], [1, 0], [0, 0]),
        ("number", [5, 0], [900, 0], [-40, 0]),
    ],
)
def test_a_prior_knows_what_is_near_and_says_nothing_of_a_missing_value(kind, one, other, near_one):
    fitted = prior(kind, [one] * 30 + [other] * 30, [0] * 30 + [1] * 30)
    near, missing = fitted(np.float32([near_one, [np.nan, np.nan]]))
    assert near[0] > 0.5
    assert near[1] < -1.5
    assert missing.tolist() == [0, 0]


def test_batches_never_cut_an_observation():
    observations = np.random.default_rng(0).integers(40, size=1000)
    cut = list(batches(observations))
    assert len(cut) > 1
    assert sorted(np.concatenate([batch.rows for batch in cut])) == list(range(1000))
    assert np.concatenate([observations[batch.firsts] for batch in cut]).tolist() == list(range(40))


def test_different_views_are_told_from_copies_of_one_frame():
    one, other = [0.6, 0.2, 0.1, 0.1], [0.4, 0.2, 0.3, 0.1]
    copies, views = (read([one, second]).signals[0] for second in (one, other))
    assert copies[SIGNALS.index("variety")] < 1e-5 < 0.1 < views[SIGNALS.index("variety")]
