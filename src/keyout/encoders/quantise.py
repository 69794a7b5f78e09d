"""Rewrite a graph's matrix products in 8-bit integers.

Activations are scaled as each photo runs. So no sample of the user's photos is needed, and the
graph is the same whatever they train on.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from keyout.arrays import Floats, Ints
from keyout.runtime import Session

_OUTLYING = 150
"""The range of a layer's input, in units of a typical token's spread, from which it stays in fp32.

Larger transformers keep a few huge values in a few tokens. Eight bits spent on covering those leave
none for the rest: one such layer, at 700, ruins DINOv2-base, whose other layers stay under 90.
"""
_MIGRATED = 0.6
"""How much of a loud channel's range moves into the weights (SmoothQuant; Xiao and others, 2023).

Anything from 0.5 to 0.7 does about as well on the reef fish's training photos.
"""
_QUIETEST = 0.3
"""A channel may be quiet in the probes alone, so none counts as under this share of the median."""
_UNEVEN = 2.0
"""How much louder than a typical token the loudest must be for each to get a step of its own.

That takes time. In DINOv2-small it picks the third of such layers that make most of the noise.
"""
_GELU_FLOOR, _GELU_ZERO = 0.17, 32
"""How far GELU goes below zero, and the codes kept for that. DINOv2's typical token peaks at about
seven times as much, and so fills the rest."""


def quantise(
    model: onnx.ModelProto, probes: Ints, like: onnx.ModelProto | None = None
) -> bytes | None:
    """`model` in int8, or None if it has no product to gain from that. Convolutions don't.

    `like` is another graph with the same matrices. The `probes` then go through that one, so that
    the two get the same integers, which a file need hold only once.
    """
    rough = onnx.ModelProto()
    rough.CopyFrom(model)
    graph = _Graph(rough.graph)
    if not graph.products:
        return None
    source = like or model
    measured = _Graph(source.graph)
    found = _loudness(source, list(measured.products), probes)
    by_matrices = {measured.digest(name): loudness for name, loudness in found.items()}
    for name in graph.products:
        if loudness := by_matrices.get(graph.digest(name)):
            graph.rewrite(name, loudness)
    graph.finish()
    return rough.SerializeToString()


def integer_weights(weights: Floats) -> tuple[Ints, Floats]:
    """Weights [inputs, outputs] as int8, and the step [outputs] of each column.

    Processors without VNNI add the products of two neighbouring inputs in sixteen bits. With inputs
    up to 255, that can't overflow while the two weights add up to 128 at most, so every processor
    computes the same integers. It is half a bit finer than holding each weight to 64.
    """
    pairs = np.add.reduceat(weights, np.arange(0, len(weights), 2))
    step = np.maximum(abs(weights).max(axis=0), abs(pairs).max(axis=0)).clip(1e-12) / 127
    return np.round(weights / step).astype(np.int8), step


class _Coded(NamedTuple):
    """The names of a value in eight bits: it is `(codes - zero) * step`."""

    codes: str
    step: str
    zero: str


@dataclass(frozen=True)
class _Loudness:
    """How large a value gets in the probes.

    Attributes:
        peaks: [channels], the greatest size of each.
        unevenness: The peak of a photo's loudest token, in units of a typical token's.
    """

    peaks: Floats
    unevenness: float


class _Graph:
    """A graph under change.

    Attributes:
        products: For each value that is multiplied by constant matrices, the nodes that do so.
    """

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._instead: dict[str, list[NodeProto]] = {}
        self.products: dict[str, list[NodeProto]] = defaultdict(list)
        for node in graph.node:
            weights = self._constants.get(node.input[1]) if node.op_type == "MatMul" else None
            if weights and len(weights.dims) == 2:
                self.products[node.input[0]].append(node)

    def digest(self, name: str) -> bytes:
        """Stands for the matrices that multiply the value `name`, whatever they are called."""
        matrices = (self._read(node.input[1]).tobytes() for node in self.products[name])
        return hashlib.sha256(b"".join(matrices)).digest()

    def rewrite(self, name: str, loudness: _Loudness) -> None:
        """Put in int8 the products of the value `name`."""
        products, maker, peaks = self.products[name], self._makers.get(name), loudness.peaks
        matrices = [self._read(node.input[1]) for node in products]
        multiply = self._whole_product
        if maker and self._is_plain_norm(maker, len(peaks)):  # its gain takes the damping for free
            damping = _damping(peaks, matrices)
            norm = self._damped(maker, damping)
            nodes, coded = _coded_whole(norm.output[0])
            nodes.insert(0, norm)
            matrices = [matrix * damping[:, None] for matrix in matrices]
        elif loudness.unevenness > _UNEVEN:
            nodes, coded = self._coded_by_token(name, len(peaks))
            multiply = self._token_product
        else:
            nodes, coded = _coded_whole(name)
        for node, matrix in zip(products, matrices, strict=True):
            self._instead[node.output[0]] = nodes + multiply(coded, matrix, node.output[0])
            nodes = []

    def finish(self) -> None:
        """Put the new nodes in, and drop whatever no output needs any more."""
        graph, kept = self._graph, []
        needed = {output.name for output in graph.output}
        for node in reversed([n for old in graph.node for n in self._replaced(old)]):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(_inputs(node))
        constants = [tensor for tensor in graph.initializer if tensor.name in needed]
        graph.CopyFrom(
            helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, constants)
        )

    def _replaced(self, node: NodeProto) -> list[NodeProto]:
        return self._instead.get(node.output[0], [node])

    def _damped(self, norm: NodeProto, damping: Floats) -> NodeProto:
        name = norm.output[0]
        gains = [self._add(f"{name}/{n}", self._read(n) / damping) for n in norm.input[1:]]
        damped = helper.make_node(norm.op_type, [norm.input[0], *gains], [f"{name}/damped"])
        damped.attribute.extend(norm.attribute)
        return damped

    def _coded_by_token(self, name: str, width: int) -> tuple[list[NodeProto], _Coded]:
        """With a step for each token, so that a few loud ones leave the rest their precision."""
        nodes: list[NodeProto] = []

        def apply(operator: str, *inputs: str | Floats | Ints, **attributes: Any) -> str:
            result = f"{name}/{len(nodes)}"
            names = [
                own if isinstance(own, str) else self._add(f"{result}/{number}", own)
                for number, own in enumerate(inputs)
            ]
            nodes.append(helper.make_node(operator, names, [result], **attributes))
            return result

        if name in self._makers and self._makers[name].op_type == "Gelu":
            sizes, zero, finest = name, _GELU_ZERO, _GELU_FLOOR / _GELU_ZERO
        else:
            sizes, zero, finest = apply("Abs", name), 128, 1e-12
        peak = apply("ReduceMax", sizes, np.array([-1]))
        step = apply("Div", peak, np.array(255 - zero, np.float32))
        step = apply("Max", step, np.array(finest, np.float32))
        zero_code = self._add(f"{name}/zero", np.array(zero, np.uint8))
        # QuantizeLinear takes its steps along one axis, so the tokens become the rows of a matrix.
        steps = apply("Reshape", step, np.array([-1]))
        zeros = apply("Expand", zero_code, apply("Shape", steps))
        rows = apply("Reshape", name, np.array([-1, width]))
        codes = apply("QuantizeLinear", rows, steps, zeros, axis=0)
        return nodes, _Coded(apply("Reshape", codes, apply("Shape", name)), step, zero_code)

    def _whole_product(self, coded: _Coded, matrix: Floats, result: str) -> list[NodeProto]:
        """Standard operators, in the pattern that ONNX Runtime fuses into one."""
        nodes, floats, steps = self._integer_product(coded, matrix, result)
        return [
            *nodes,
            helper.make_node("Mul", [coded.step, steps], [f"{result}/scale"]),
            helper.make_node("Mul", [floats, f"{result}/scale"], [result]),
        ]

    def _token_product(self, coded: _Coded, matrix: Floats, result: str) -> list[NodeProto]:
        nodes, floats, steps = self._integer_product(coded, matrix, result)
        return [
            *nodes,
            helper.make_node("Mul", [floats, steps], [f"{result}/scaled"]),
            helper.make_node("Mul", [f"{result}/scaled", coded.step], [result]),
        ]

    def _integer_product(
        self, coded: _Coded, matrix: Floats, result: str
    ) -> tuple[list[NodeProto], str, str]:
        """Its nodes, and the names of the unscaled sums and of each column's step."""
        integers, own_step = integer_weights(matrix)
        weights = self._add(f"{result}/weights", integers)
        sums, floats = f"{result}/sums", f"{result}/floats"
        nodes = [
            helper.make_node("MatMulInteger", [coded.codes, weights, coded.zero], [sums]),
            helper.make_node("Cast", [sums], [floats], to=onnx.TensorProto.FLOAT),
        ]
        return nodes, floats, self._add(f"{result}/steps", own_step)

    def _is_plain_norm(self, node: NodeProto, width: int) -> bool:
        return node.op_type == "LayerNormalization" and all(
            name in self._constants and self._constants[name].dims == [width]
            for name in node.input[1:]
        )

    def _read(self, name: str) -> Floats:
        return numpy_helper.to_array(self._constants[name])

    def _add(self, name: str, values: Floats | Ints) -> str:
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name


def _coded_whole(name: str) -> tuple[list[NodeProto], _Coded]:
    """With one step for all of a photo's tokens."""
    coded = _Coded(*(f"{name}/{part}" for part in _Coded._fields))
    return [helper.make_node("DynamicQuantizeLinear", [name], coded)], coded


def _loudness(model: onnx.ModelProto, names: list[str], probes: Ints) -> dict[str, _Loudness]:
    """For those of the values that eight bits can hold."""
    outputs = len(model.graph.output)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = Session(model.SerializeToString())
    del model.graph.output[outputs:]
    peaks, unevenness = defaultdict(list), defaultdict(list)
    for number, probe in enumerate(probes):
        values = session({"pixels": probe[None]})
        if not number:
            names = [name for name in names if not _is_outlying(values[name])]
        for name in names:
            sizes = abs(values[name]).reshape(-1, values[name].shape[-1])
            tokens = sizes.max(axis=1).clip(1e-12)
            peaks[name].append(sizes.max(axis=0))
            unevenness[name].append(tokens.max() / np.sqrt(np.mean(tokens**2)))
    return {n: _Loudness(np.max(peaks[n], axis=0), float(np.mean(unevenness[n]))) for n in names}


def _is_outlying(values: Floats) -> bool:
    return bool(np.ptp(values) > _OUTLYING * np.median(values.std(axis=-1)))


def _damping(peaks: Floats, matrices: list[Floats]) -> Floats:
    """[inputs]: what to divide each channel by, so that a few loud ones don't set the step."""
    stacked = np.hstack(matrices)
    weight = np.sqrt(np.mean(np.square(stacked / abs(stacked).max(axis=0).clip(1e-12)), axis=1))
    loudness, weight = (x.clip(_QUIETEST * np.median(x) + 1e-12) for x in (peaks, weight))
    return (loudness**_MIGRATED / weight ** (1 - _MIGRATED)).astype(np.float32)


def _inputs(node: NodeProto) -> Iterator[str]:
    """With those that the branches of an `If` or a `Loop` take from outside."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _inputs(inner)
