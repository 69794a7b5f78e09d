"""Every value here was worked by hand from the formula."""

from math import log, nan, sqrt
from typing import get_args

import autograd
import numpy as np
import pytest
import torch

from keyout.heads.neural import fit_flags
from keyout.imbalance.losses import Loss, as_logits
from keyout.imbalance.measures import imbalance_ratios, summarise
from keyout.imbalance.samplers import SAMPLERS
from keyout.options import LossName, MethodOptions, SamplerName

P = torch.tensor([[0.8, 0.4, 0.1, 0.7]])
Y = torch.tensor([[1.0, 0.0, 0.0, nan]])
MISSED, FALSE = -log(0.8), -log(0.6) - log(0.9)
LABELS = np.array([[1, 0, 0], [1, 0, nan], [1, 1, 0], [1, 1, 1]])


def tolerant(p):
    return log(1 + (p / (1 - p)) ** 5) / 5


@pytest.mark.parametrize(
    ("name", "frequency", "expected"),
    [
        ("plain", 0.2, (MISSED + FALSE) / 4),
        ("balanced", 0.2, 0.7 * MISSED / 1 + 0.3 * FALSE / 2),
        ("weighted", 0.2, 2 * (0.7 * MISSED + 0.3 * FALSE) / 4),
        ("focal", 0.2, (0.2**2 * MISSED - 0.4**2 * log(0.6) - 0.1**2 * log(0.9)) / 4),
        ("dice", 0.2, 1 - (2 * 0.8 + 1) / (1 + 1.3 + 1)),
        ("asymmetric", 0.2, (MISSED - 0.35**4 * log(0.65) - 0.05**4 * log(0.95)) / 4),
        ("adjusted", 0.2, (log(1 + 1) + log(1 + 1 / 6) + log(1 + 1 / 36)) / 4),
        ("distribution", 0.5, (0.1 + 0.999089) * (MISSED + tolerant(0.4) + tolerant(0.1)) / 4),
    ],
)
def test_a_loss_has_its_value_and_a_blank_has_no_gradient(name, frequency, expected):
    logits = P.logit().requires_grad_()
    loss = Loss(name, np.full(4, frequency, np.float32), positive_weight=0.7)
    value = loss(logits, Y)
    assert value.item() == pytest.approx(expected, rel=1e-4)
    value.backward()
    assert logits.grad[0, 3] == 0
    by_autograd = autograd.grad(loss)(P.logit().numpy(), Y.numpy())
    np.testing.assert_allclose(by_autograd, logits.grad, atol=1e-6)


def test_an_empty_side_adds_nothing_to_the_balanced_loss():
    value = Loss("balanced", np.ones(4, np.float32), 0.7)(P.logit(), Y * 0)
    assert value.item() == pytest.approx(0.3 * (-log(0.2) + FALSE) / 3)


def test_two_outputs_a_label_are_a_softmax():
    outputs = torch.tensor([[0.3, 1.2, -1.0, -2.0]])
    expected = outputs.view(1, 2, 2).softmax(dim=2)[:, :, 1]
    torch.testing.assert_close(as_logits(outputs, "softmax").sigmoid(), expected)


def test_the_measures_of_imbalance():
    assert imbalance_ratios(LABELS).tolist() == [1, 2, 4]
    scumble = ((1 - sqrt(2) / 1.5) + (1 - 2 / (7 / 3))) / 4
    expected = {"mean_ir": 7 / 3, "max_ir": 4, "cardinality": 7 / 4, "scumble": scumble}
    assert summarise(LABELS) == pytest.approx(expected)


def test_ml_ros_adds_a_tenth_more_rows_all_with_a_rare_label():
    labels = np.repeat([[1, 0], [1, 1]], [97, 3], axis=0).astype(float)
    labels = np.column_stack([labels, np.ones((100, 20))])
    sample = SAMPLERS["ml-ros"](labels, np.random.default_rng(0))
    assert (len(sample.rows), sample.labels[:, 1].sum()) == (110, 13)


def test_remedial_splits_rows_that_mix_rare_and_common_labels():
    sample = SAMPLERS["remedial"](LABELS, np.random.default_rng(0))
    assert sorted(sample.labels[sample.rows == 3].tolist()) == [[0, 0, 1], [1, 1, 0]]
    assert np.count_nonzero(sample.rows < 2) == 2


def test_balanced_batches_hold_each_label_equally():
    labels = np.repeat(np.eye(3), [80, 8, 2], axis=0)
    sample = SAMPLERS["balanced"](labels, np.random.default_rng(0))
    assert sample.labels[:30].sum(axis=0).tolist() == [10, 10, 10]


@pytest.mark.parametrize(
    "method",
    [
        *(MethodOptions(loss=loss) for loss in get_args(LossName)),
        *(MethodOptions(sampler=sampler, outputs="softmax") for sampler in get_args(SamplerName)),
    ],
    ids=lambda method: f"{method.loss}-{method.sampler}-{method.outputs}",
)
def test_every_loss_and_sampler_trains_a_head_that_ranks_well(method):
    raw = np.random.default_rng(0).normal(size=(400, 6)).astype(np.float32)
    # Dice rewards silence on a row with no label, so the last label makes sure that each has one.
    labels = np.float32(np.column_stack([raw[:, :3] > [0, 0.5, 1], raw[:, 0] <= 0]))
    scores = fit_flags(raw[:300], labels[:300], False, method, seed=0)(raw[300:])
    assert all(np.corrcoef(scores[:, j], raw[300:, j])[0, 1] > 0.7 for j in range(3))
