"""Compile a backbone to an ONNX graph that runs without PyTorch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch

from keyout.arrays import unit
from keyout.data.synthetic import probe_photos
from keyout.encoders.backbones import Backbone, Mirrored
from keyout.encoders.checkpoints import Checkpoint
from keyout.encoders.encoder import Encoder, EncoderRequest, EncoderSpec
from keyout.encoders.quantise import quantise
from keyout.progress import say
from keyout.runtime import Session

_EXPORTED = "keyout_output"
_FAITHFUL = 0.7
"""The least mean cosine, about their centre, between int8 and exact embeddings of the probes.

Flat drawings are the hardest case: a network that scores 0.87 on them scores 0.99 on photos.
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
    graph = quantise(model, probes) if request.precision == "int8" else None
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
