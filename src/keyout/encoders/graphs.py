"""Compile a backbone to an ONNX graph that runs without PyTorch."""

from collections.abc import Callable
from functools import partial

import ndonnx
import numpy as np
import onnx

from keyout.arrays import Array, Floats, Ints, unit
from keyout.encoders.checkpoints import Checkpoint
from keyout.encoders.dinov2_weights import load_readout, with_tuned
from keyout.encoders.encoder import Encoder, EncoderRequest, EncoderSpec
from keyout.encoders.layers import by_channel, mirrored, normalise, standardise
from keyout.encoders.quantise import quantise
from keyout.extras import require
from keyout.media.drawings import probe_photos
from keyout.progress import say
from keyout.runtime import Session

_FAITHFUL = 0.7
"""The least mean cosine, about their centre, between int8 and exact embeddings of the probes.

Flat drawings are the hardest case: a network that scores 0.87 on them scores 0.99 on photos.
"""


def compile_encoder(
    checkpoint: Checkpoint, request: EncoderRequest, weights: bytes = b""
) -> Encoder:
    """The backbone's graph, in int8 if that was asked for and the network can bear it.

    `weights` are what fine-tuning changed in it, if anything.
    """
    build = record_dinov2 if checkpoint.is_dinov2 else _export_from_torch
    model, size = build(checkpoint, request, weights)
    probes = np.stack([np.asarray(photo) for photo in probe_photos(size)])
    exact = _embeddings(model.SerializeToString(), probes)
    graph = quantise(model, probes) if request.precision == "int8" else None
    if graph is not None:
        rough, centre = _embeddings(graph, probes), exact.mean(axis=0)
        if np.sum(unit(rough - centre) * unit(exact - centre), axis=1).mean() < _FAITHFUL:
            say(f"{checkpoint.name} loses too much in int8, so it will run in fp32.")
            graph = None
    spec = EncoderSpec(
        backbone=checkpoint.name,
        revision=checkpoint.revision,
        size=size,
        width=exact.shape[1],
        readout=request.readout,
        precision="int8" if graph else "fp32",
        mirror=request.mirror,
        licence=checkpoint.licence,
        tuned=bool(weights),
        text=checkpoint.has_text_side and not weights,
    )
    return Encoder(spec, graph or model.SerializeToString(), weights, request.folder)


def record(
    network: Callable[[Array], dict[str, Array]], height: int, width: int
) -> onnx.ModelProto:
    """The graph of a function from `pixels`, bytes [1, height, width, 3], to named arrays."""
    pixels = ndonnx.argument(shape=(1, height, width, 3), dtype=ndonnx.uint8)
    model = ndonnx.build({"pixels": pixels}, network(pixels))
    graph = model.graph
    # `quantise` looks for weights among the initializers, as every other exporter puts them there.
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            node.attribute[0].t.name = node.output[0]
            graph.initializer.append(node.attribute[0].t)
            del graph.node[index]
    return model


def record_dinov2(
    checkpoint: Checkpoint, request: EncoderRequest, weights: bytes
) -> tuple[onnx.ModelProto, int]:
    """The exact graph, with any tuned `weights`; and the side of the square that it takes."""
    network, size = load_readout(checkpoint, request)
    if weights:
        network = with_tuned(network, weights)
    mean, spread = map(by_channel, checkpoint.pixel_statistics)

    def embed(pixels: Array) -> Array:
        return normalise(network(standardise(pixels, mean, spread)))

    whole = partial(mirrored, embed) if request.mirror else embed
    return record(lambda pixels: {"embedding": whole(pixels)}, size, size), size


def _export_from_torch(
    checkpoint: Checkpoint, request: EncoderRequest, weights: bytes
) -> tuple[onnx.ModelProto, int]:
    require({f"the backbone {checkpoint.name}": "torch"})
    from keyout.encoders.backbones import load_backbone, with_weights
    from keyout.encoders.torch_export import export

    backbone = load_backbone(checkpoint, request)
    if weights:
        backbone = with_weights(backbone, weights)
    return export(backbone, request.mirror), backbone.size


def _embeddings(graph: bytes, probes: Ints) -> Floats:
    session = Session(graph)
    return np.concatenate([session({"pixels": probe[None]})["embedding"] for probe in probes])
