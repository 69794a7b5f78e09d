"""Read DINOv2 from the safetensors that transformers saves, with NumPy alone."""

import math
import re
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

import ml_dtypes  # noqa: F401 - gives NumPy the bfloat16 that some checkpoints are saved in
import numpy as np
import safetensors.numpy

from keyout.arrays import Floats
from keyout.encoders.checkpoints import Checkpoint
from keyout.encoders.dinov2 import READOUTS, Block, Dinov2, Mlp, Readout
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.layers import LayerNorm, Linear, PatchEmbedding
from keyout.errors import KeyoutError, malformed

_PREFIX = re.compile(r"^dinov2(_with_registers)?\.")
"""Comes before every name in the checkpoint of a classifier."""
_ATTENTION = {
    "query": ("attention.query", "q_proj"),
    "key": ("attention.key", "k_proj"),
    "value": ("attention.value", "v_proj"),
    "output": ("output.dense", "o_proj"),
}
"""The names of each layer on the hub, and in transformers from version 5."""


def load_dinov2(checkpoint: Checkpoint, rows: int, columns: int) -> Dinov2:
    """The network for photos that are so many patches high and wide."""
    config = checkpoint.settings("config.json")
    with malformed(f"The backbone {checkpoint.name}", "DINOv2"):
        stored = _read(checkpoint)
        patches = PatchEmbedding(*_pair(stored, "embeddings.patch_embeddings.projection"))
        positions = stored["embeddings.position_embeddings"]
        tokens: list[Floats] = [stored["embeddings.cls_token"] + positions[:, :1]]
        if registers := config["model_type"] == "dinov2_with_registers":
            tokens.append(stored["embeddings.register_tokens"])
        return Dinov2(
            patches,
            np.concatenate(tokens, axis=1),
            _resized(positions[0, 1:], rows, columns, antialias=registers)[None],
            tuple(_block(stored, n, config) for n in range(config["num_hidden_layers"])),
            LayerNorm(*_pair(stored, "layernorm"), config["layer_norm_eps"]),
        )


def load_readout(checkpoint: Checkpoint, request: EncoderRequest) -> tuple[Readout, int]:
    """The network that `request` asks for, and the side of its square, in whole patches' pixels."""
    readout = READOUTS[request.readout]
    patch = checkpoint.settings("config.json").get("patch_size", 14)
    side = round(request.size / patch) if request.size else readout.USUAL_PATCHES
    return readout(**vars(load_dinov2(checkpoint, side, side))), side * patch


def with_tuned(network: Readout, weights: bytes) -> Readout:
    """`network`, with the arrays that fine-tuning changed. They are named by their fields."""
    tuned = safetensors.numpy.load(weights)

    def changed(part: Any, path: str) -> Any:
        if isinstance(part, tuple):
            return tuple(changed(item, f"{path}.{n}") for n, item in enumerate(part))
        if is_dataclass(part) and not isinstance(part, type):
            return replace(part, **{n: changed(v, f"{path}.{n}") for n, v in vars(part).items()})
        return tuned.pop(path).astype(np.float32) if path in tuned else part

    network = changed(network, "network")
    if tuned:
        raise KeyoutError(f"The tuned weights don't fit their backbone ({min(tuned)}). Retrain.")
    return network


def _read(checkpoint: Checkpoint) -> dict[str, Floats]:
    """Every array in single precision, from the one file or else from its shards."""
    if not any(checkpoint.folder.glob("model*.safetensors")):
        raise checkpoint.incomplete()
    index = checkpoint.settings("model.safetensors.index.json")
    files = set(index["weight_map"].values()) if index else {"model.safetensors"}
    return {
        _PREFIX.sub("", name): values.astype(np.float32, copy=False)
        for file in files
        for name, values in safetensors.numpy.load_file(checkpoint.folder / file).items()
    }


def _pair(stored: Mapping[str, Floats], name: str) -> tuple[Floats, Floats]:
    """A layer's weight and bias. One that was saved with no bias adds nothing."""
    weight = stored[f"{name}.weight"]
    return weight, stored.get(f"{name}.bias", np.zeros(len(weight), np.float32))


def _block(stored: Mapping[str, Floats], number: int, config: Mapping[str, Any]) -> Block:
    at, heads = f"encoder.layer.{number}", config["num_attention_heads"]

    def attention(part: str) -> Linear:
        older, newer = (f"{at}.attention.{name}" for name in _ATTENTION[part])
        return Linear(*_pair(stored, newer if f"{newer}.weight" in stored else older))

    query = attention("query")
    fc1, fc2 = (Linear(*_pair(stored, f"{at}.mlp.{name}")) for name in ("fc1", "fc2"))
    return Block(
        norm1=LayerNorm(*_pair(stored, f"{at}.norm1"), config["layer_norm_eps"]),
        norm2=LayerNorm(*_pair(stored, f"{at}.norm2"), config["layer_norm_eps"]),
        mlp=Mlp(fc1, _scaled(fc2, stored[f"{at}.layer_scale2.lambda1"])),
        query=_scaled(query, np.array((len(query.bias) // heads) ** -0.5, np.float32)),
        key=attention("key"),
        value=attention("value"),
        output=_scaled(attention("output"), stored[f"{at}.layer_scale1.lambda1"]),
        heads=heads,
    )


def _scaled(linear: Linear, factor: Floats) -> Linear:
    return Linear(linear.weight * factor[..., None], linear.bias * factor)


def _resized(positions: Floats, rows: int, columns: int, antialias: bool) -> Floats:
    """Position embeddings [side * side, hidden] for another grid: [rows * columns, hidden]."""
    side = math.isqrt(len(positions))
    down, across = (_bicubic(side, count, antialias) for count in (rows, columns))
    grid = np.einsum(
        "ry,cx,yxh->rch", down, across, positions.reshape(side, side, -1), optimize=True
    )
    return grid.reshape(rows * columns, -1).astype(np.float32)


def _bicubic(old: int, new: int, antialias: bool) -> Floats:
    """[new, old]: the weights of PyTorch's bicubic interpolation, which DINOv2 was trained with.

    Its plain form repeats the edge. Its antialiased form, for the models with registers, has a
    softer kernel that widens when it shrinks and is cut off at the edge.
    """
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    if antialias:
        weights = _cubic((np.arange(old) - centres) / max(old / new, 1), -0.5)
        return weights / weights.sum(axis=1, keepdims=True)
    taps = np.arange(-2, old + 2)
    return _cubic(taps - centres, -0.75) @ np.eye(old)[taps.clip(0, old - 1)]


def _cubic(distance: Floats, a: float) -> Floats:
    """Keys' convolution kernel."""
    x = abs(distance)
    near = (a + 2) * x**3 - (a + 3) * x**2 + 1
    far = a * (x**3 - 5 * x**2 + 8 * x - 4)
    return np.select([x <= 1, x < 2], [near, far])
