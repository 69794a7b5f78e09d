import numpy as np
import pytest
from sklearn import metrics

from keyout.assess.metrics import average_precision, interval, macro_f1, surely_positive
from keyout.assess.open_set import Curve
from keyout.calibration.logistic import auroc


def test_figures_agree_with_scikit_learn_ties_included():
    rng = np.random.default_rng(0)
    positive = rng.random(500) < 0.3
    scores = np.round(positive + rng.normal(size=500), 1)
    assert auroc(scores, positive) == pytest.approx(metrics.roc_auc_score(positive, scores))
    expected = metrics.average_precision_score(positive, scores)
    assert average_precision(scores, positive) == pytest.approx(expected)
    truth, guesses = rng.integers(5, size=(2, 200))
    assert macro_f1(truth, guesses) == pytest.approx(
        metrics.f1_score(truth, guesses, average="macro")
    )


def test_open_set_rates_are_those_of_two_normal_curves():
    known = np.arange(200_000) % 2 == 0
    curve = Curve.of(np.random.default_rng(0).normal(2.0 * known), known, known)
    assert curve.equal_error_rate == pytest.approx(0.1587, abs=0.004)
    assert curve.false_positives_at_95 == pytest.approx(0.3612, abs=0.006)


@pytest.mark.parametrize(("groups", "each"), [(200, 1), (20, 30)])
def test_intervals_cover_the_truth_though_errors_come_in_groups(groups, each):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(400):
        group = np.arange(groups).repeat(each)
        low, high = interval(rng.random(len(group)) < rng.beta(4, 1, groups)[group], group)
        covered.append(low <= 0.8 <= high)
        widths.append(high - low)
    assert np.mean(covered) > 0.92
    assert np.mean(widths) < 0.2


def test_a_clear_gain_on_each_of_two_days_is_not_called_chance():
    days = np.repeat([0, 1], 20)
    assert surely_positive(np.repeat([0.6, 0.8], 20), days)
    assert not surely_positive(np.repeat([-0.1, 0.3], 20), days)
