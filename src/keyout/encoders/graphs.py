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

from keyout.arrays import Ints, unit
from keyout.data.synthetic import probe_photos
from keyout.encoders.backbones import Backbone, Mirrored
from keyout.encoders.checkpoints import Checkpoint
from keyout.encoders.encoder import Encoder, EncoderRequest, EncoderSpec
from keyout.progress import say
from keyout.runtime import Session

_EXPORTED = "keyout_output"
_FAITHFUL = 0.7
"""The least mean cosine, about their centre, between int8 and exact embeddings of the probes.

Flat drawings are the hardest case: a network that scores 0.87 on them scores 0.99 on photos.
"""
_OUTLYING = 150
"""The range of a layer's input, in units of a typical token's spread, from which it stays in fp32.

Larger transformers keep a few huge values in a few tokens. Eight bits spent on covering those leave
none for the rest: one such layer, at 700, ruins DINOv2-base, whose other layers stay under 90.
"""


def compile_encoder(
    backbone: Backbone, checkpoint: Checkpoint, request: EncoderRequest, weights: bytes = b""
) -> Encoder:
    """The graph of `backbone`, in int8 if that was asked for and the network can bear it.

    `weights` are what fine-tuning changed in it, if anything.
    """
    probes = np.stack([np.asarray(photo) for photo in probe_photos(backbone.size)])
    network = Mirrored(backbone).eval() if request.mirror else backbone
    with torch.no_grad():
        exact = network(torch.from_numpy(probes)).numpy()
    with _hushed():
        model = _export(network, torch.from_numpy(probes[:1]))
        graph = _quantise(model, probes[:1]) if request.precision == "int8" else None
    if graph is not None:
        session = Session(graph)
        rough = np.concatenate([session({"pixels": p[None]})["embedding"] for p in probes])
        centre = exact.mean(axis=0)
        if np.sum(unit(rough - centre) * unit(exact - centre), axis=1).mean() < _FAITHFUL:
            say(f"{checkpoint.name} loses too much in int8, so it will run in fp32.")
            graph = None
    spec = EncoderSpec(
        backbone=checkpoint.name,
        revision=checkpoint.revision,
        size=backbone.size,
        width=exact.shape[1],
        readout=request.readout,
        precision="int8" if graph else "fp32",
        mirror=request.mirror,
        licence=checkpoint.licence,
        tuned=bool(weights),
        text=checkpoint.has_text_side and not weights,
    )
    return Encoder(spec, graph or model.SerializeToString(), weights, request.folder)


def _export(backbone: torch.nn.Module, example: torch.Tensor) -> onnx.ModelProto:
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


def _quantise(model: onnx.ModelProto, probe: Ints) -> bytes | None:
    """Weights in int8; activations are scaled for each photo as it runs.

    That needs no sample of photos, so the graph is the same whatever the user trains on. Weights
    keep to seven bits, as processors without VNNI would overflow on eight: every processor then
    computes the same integers. Convolutions gain nothing from it and stay as they are.
    """
    constants = {tensor.name for tensor in model.graph.initializer}
    products = [n for n in model.graph.node if n.op_type == "MatMul" and n.input[1] in constants]
    if not products:
        return None
    outlying = _outlying(model, {node.input[0] for node in products}, probe)
    with tempfile.TemporaryDirectory() as folder:
        exact, rough = Path(folder, "exact.onnx"), Path(folder, "rough.onnx")
        onnx.save(model, exact)
        quantize_dynamic(
            exact,
            rough,
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=[node.name for node in products if node.input[0] in outlying],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
        return rough.read_bytes()


def _outlying(model: onnx.ModelProto, names: set[str], probe: Ints) -> set[str]:
    """Which of the values with these `names` eight bits can't hold."""
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(names))
    values = Session(model.SerializeToString())({"pixels": probe})
    del model.graph.output[1:]
    return {n for n in names if np.ptp(values[n]) > _OUTLYING * np.median(values[n].std(axis=-1))}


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
