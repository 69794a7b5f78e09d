"""Turn a PyTorch backbone into an ONNX graph."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx
import torch

from keyout.encoders.backbones import Backbone, Mirrored

_EXPORTED = "keyout_output"


def export(backbone: Backbone, mirror: bool) -> onnx.ModelProto:
    """The graph from `pixels` [1, size, size, 3] to `embedding` [1, width]."""
    network = Mirrored(backbone).eval() if mirror else backbone
    example = torch.zeros(1, backbone.size, backbone.size, 3, dtype=torch.uint8)
    with _hushed():
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["pixels"],
            output_names=[_EXPORTED],
            opset_version=20,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    # The exporter may have called a value of its own "embedding", after the operator that made it.
    names = {"embedding": "looked_up", _EXPORTED: "embedding"}
    for node in graph.node:
        for ends in (node.input, node.output):
            ends[:] = [names.get(name, name) for name in ends]
    values: list[Any] = [*graph.initializer, *graph.output]
    for value in values:
        value.name = names.get(value.name, value.name)
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output]
    for part in parts:
        part.ClearField("metadata_props")  # stack traces, with this user's paths in them
    return model


@contextmanager
def _hushed() -> Iterator[None]:
    """The exporter gives advice that is meant for us, not for the user."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
