"""Compile a backbone to an ONNX graph with 8-bit weights."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from keyout.arrays import unit
from keyout.data.synthetic import probe_photos
from keyout.encoders.backbones import Backbone, Checkpoint
from keyout.encoders.encoder import Encoder, EncoderRequest, EncoderSpec
from keyout.progress import say
from keyout.runtime import Session

_EXPORTED = "keyout_output"
_FAITHFUL = 0.7
"""The least mean cosine, about their centre, between int8 and exact embeddings of the probes.

Flat drawings are the hardest case: a network that scores 0.87 on them scores 0.99 on photos.
"""


def compile_encoder(backbone: Backbone, checkpoint: Checkpoint, request: EncoderRequest) -> Encoder:
    """The graph of `backbone`, in int8 if that was asked for and the network can bear it."""
    probes = np.stack([np.asarray(photo) for photo in probe_photos(backbone.size)])
    with torch.no_grad():
        exact = backbone(torch.from_numpy(probes)).numpy()
    with _hushed():
        model = _export(backbone, torch.from_numpy(probes[:1]))
        graph = _quantise(model) if request.precision == "int8" else None
    if graph is not None:
        session = Session(graph)
        rough = np.concatenate([session({"pixels": p[None]})["embedding"] for p in probes])
        centre = exact.mean(axis=0)
        if np.sum(unit(rough - centre) * unit(exact - centre), axis=1).mean() < _FAITHFUL:
            say(f"{checkpoint.name} loses too much in int8, so it will run in fp32.")
            graph = None
    used = "int8" if graph else "fp32"
    spec = EncoderSpec(
        checkpoint.name, checkpoint.revision, backbone.size, exact.shape[1], request.readout, used
    )
    return Encoder(spec, graph or model.SerializeToString())


def _export(backbone: Backbone, example: torch.Tensor) -> onnx.ModelProto:
    program = torch.onnx.export(
        backbone,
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


def _quantise(model: onnx.ModelProto) -> bytes | None:
    """Weights in int8; activations are scaled for each photo as it runs.

    That needs no sample of photos, so the graph is the same whatever the user trains on. Weights
    keep to seven bits, as processors without VNNI would overflow on eight: every processor then
    computes the same integers. Convolutions gain nothing from it and stay as they are.
    """
    constants = {tensor.name for tensor in model.graph.initializer}
    if not any(n.op_type == "MatMul" and n.input[1] in constants for n in model.graph.node):
        return None
    with tempfile.TemporaryDirectory() as folder:
        exact, rough = Path(folder, "exact.onnx"), Path(folder, "rough.onnx")
        onnx.save(model, exact)
        quantize_dynamic(
            exact,
            rough,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
        return rough.read_bytes()


@contextmanager
def _hushed() -> Iterator[None]:
    """The exporter and the quantiser give advice that is meant for us, not for the user."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
