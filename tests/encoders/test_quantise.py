import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from keyout.encoders import quantise
from keyout.runtime import Session


def test_no_pair_of_weights_can_overflow_sixteen_bits_and_none_is_coarser_than_it_must_be():
    weights = np.random.default_rng(0).standard_t(3, (385, 200)).astype(np.float32)
    integers, step = quantise.integer_weights(weights)
    pairs = np.pad(integers.astype(int), ((0, 1), (0, 0))).reshape(-1, 2, 200)
    for sign in (1, -1):
        assert 255 * (sign * pairs).clip(0).sum(axis=1).max() < 2**15
    assert (abs(integers * step - weights) <= 0.501 * step).all()
    assert abs(integers).max(axis=0).mean() > 100


def model_of(nodes, **constants):
    ends = [[helper.make_tensor_value_info(n, 1, None)] for n in ("pixels", "embedding")]
    tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "loud", *ends, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


@pytest.fixture
def loud_channel():
    """A norm with one channel forty times as loud, and a product that makes little of it."""
    rng, gain = np.random.default_rng(0), np.ones(64, np.float32)
    gain[0] = 40
    weights = rng.normal(size=(64, 32)).astype(np.float32) / gain[:, None]
    nodes = [
        helper.make_node("LayerNormalization", ["pixels", "gain"], ["normed"]),
        helper.make_node("MatMul", ["normed", "weights"], ["embedding"]),
    ]
    return model_of(nodes, gain=gain, weights=weights)


def test_a_loud_channel_does_not_drown_the_others(loud_channel, monkeypatch):
    probes = np.random.default_rng(1).normal(size=(4, 10, 64)).astype(np.float32)
    exact = Session(loud_channel.SerializeToString())({"pixels": probes[3:]})["embedding"]

    def error():
        graph = quantise.quantise(loud_channel, probes[:3])
        assert "MatMul" not in [node.op_type for node in onnx.load_from_string(graph).graph.node]
        return (Session(graph)({"pixels": probes[3:]})["embedding"] - exact).std() / exact.std()

    damped = error()
    monkeypatch.setattr(quantise, "_damping", lambda peaks, _: np.ones_like(peaks))
    assert damped < 0.02 < error() / 4


@pytest.mark.parametrize("operator", ["Gelu", "Identity"])
def test_a_loud_token_does_not_drown_the_others(operator, monkeypatch):
    rng = np.random.default_rng(0)
    nodes = [
        helper.make_node(operator, ["pixels"], ["hidden"]),
        helper.make_node("MatMul", ["hidden", "weights"], ["embedding"]),
    ]
    model = model_of(nodes, weights=rng.normal(size=(64, 32)).astype(np.float32))
    probes = rng.normal(size=(5, 30, 64)).astype(np.float32)
    probes[:, 0] *= 30
    photos = probes[3:].copy()
    photos[1, 5] = 0
    exact = Session(model.SerializeToString())({"pixels": photos})["embedding"][:, 1:]

    def error():
        found = Session(quantise.quantise(model, probes[:3]))({"pixels": photos})["embedding"]
        return (found[:, 1:] - exact).std() / exact.std()

    by_token = error()
    monkeypatch.setattr(quantise, "_UNEVEN", np.inf)
    assert by_token < 0.015 < error() / 4
