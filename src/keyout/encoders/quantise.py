"""Rewrite a graph's matrix products in 8-bit integers.

Activations are scaled for each photo as it runs. So no sample of the user's photos is needed, and
the graph is the same whatever they train on.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator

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
    found = _peaks(source, list(measured.products), probes)
    by_matrices = {measured.digest(name): peaks for name, peaks in found.items()}
    for name in graph.products:
        if (peaks := by_matrices.get(graph.digest(name))) is not None:
            graph.rewrite(name, peaks)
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

    def rewrite(self, name: str, peaks: Floats) -> None:
        """Put in int8 the products of the value `name`, whose channels reach these `peaks`."""
        products, maker = self.products[name], self._makers.get(name)
        matrices = [self._read(node.input[1]) for node in products]
        nodes, source, damping = [], name, np.ones(len(peaks), np.float32)
        if maker and self._is_plain_norm(maker, len(peaks)):  # its gain takes the damping for free
            source, damping = f"{name}/damped", _damping(peaks, matrices)
            gains = [self._add(f"{name}/{n}", self._read(n) / damping) for n in maker.input[1:]]
            nodes.append(helper.make_node(maker.op_type, [maker.input[0], *gains], [source]))
            nodes[-1].attribute.extend(maker.attribute)
        coded = [f"{name}/{part}" for part in ("codes", "step", "zero")]
        nodes.append(helper.make_node("DynamicQuantizeLinear", [source], coded))
        for node, matrix in zip(products, matrices, strict=True):
            nodes += self._integer_product(coded, matrix * damping[:, None], node.output[0])
            self._instead[node.output[0]], nodes = nodes, []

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

    def _integer_product(self, coded: list[str], matrix: Floats, result: str) -> list[NodeProto]:
        """Standard operators, in the pattern that ONNX Runtime fuses into one."""
        (codes, step, zero), (integers, own_step) = coded, integer_weights(matrix)
        weights = self._add(f"{result}/weights", integers)
        steps = self._add(f"{result}/steps", own_step)
        sums, floats, scale = (f"{result}/{part}" for part in ("sums", "floats", "scale"))
        return [
            helper.make_node("MatMulInteger", [codes, weights, zero], [sums]),
            helper.make_node("Cast", [sums], [floats], to=onnx.TensorProto.FLOAT),
            helper.make_node("Mul", [step, steps], [scale]),
            helper.make_node("Mul", [floats, scale], [result]),
        ]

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


def _peaks(model: onnx.ModelProto, names: list[str], probes: Ints) -> dict[str, Floats]:
    """The greatest size of each channel, for those of the values that eight bits can hold."""
    outputs = len(model.graph.output)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = Session(model.SerializeToString())
    del model.graph.output[outputs:]
    peaks: dict[str, Floats] = {}
    for number, probe in enumerate(probes):
        values = session({"pixels": probe[None]})
        if not number:
            names = [name for name in names if not _is_outlying(values[name])]
        for name in names:
            own = abs(values[name]).reshape(-1, values[name].shape[-1]).max(axis=0)
            peaks[name] = np.maximum(peaks.get(name, own), own)
    return peaks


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
