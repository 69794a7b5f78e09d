"""Any timm, transformers or open_clip model as one kind of network: bytes in, an embedding out."""

from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from keyout.encoders.checkpoints import IMAGENET, Checkpoint, fetch
from keyout.encoders.dinov2_weights import load_readout
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.layers import by_channel, mirrored, normalise, standardise
from keyout.encoders.scratch import SCRATCH_SIZE, untrained
from keyout.errors import KeyoutError, first_line
from keyout.options import FROM_SCRATCH


class Backbone(nn.Module):
    """Maps sRGB bytes [batch, size, size, 3] to embeddings of length one [batch, width]."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self, network: nn.Module, size: int, mean: Sequence[float], spread: Sequence[float]
    ) -> None:
        super().__init__()
        self.network, self.size = network, size
        self.register_buffer("mean", torch.from_numpy(by_channel(mean)))
        self.register_buffer("spread", torch.from_numpy(by_channel(spread)))

    def forward(self, pixels: Tensor) -> Tensor:
        return normalise(self.network(standardise(pixels, self.mean, self.spread)))


class Mirrored(nn.Module):
    """A backbone that averages over a photo and its mirror image."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, pixels: Tensor) -> Tensor:
        return mirrored(self.backbone, pixels)


class Trainable(nn.Module):
    """A network that is written as dataclasses of arrays, with those as PyTorch's parameters."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self._kind, self._fields = type(layer), list(vars(layer))
        for name, value in vars(layer).items():
            if isinstance(value, np.ndarray):
                value = nn.Parameter(torch.from_numpy(value))
            elif isinstance(value, tuple):
                value = nn.ModuleList(map(Trainable, value))
            elif is_dataclass(value):
                value = Trainable(value)
            setattr(self, name, value)

    def forward(self, *inputs: Any, **options: Any) -> Any:
        layer = self._kind(**{name: getattr(self, name) for name in self._fields})
        return layer(*inputs, **options)


def load_backbone(checkpoint: Checkpoint, request: EncoderRequest) -> Backbone:
    """The network, for photos of the size that is asked for or else of its own usual size."""
    if checkpoint.name in FROM_SCRATCH:
        size = request.size or SCRATCH_SIZE
        return Backbone(untrained(checkpoint.name, size), size, *IMAGENET).eval()
    load = {"timm": _from_timm, "transformers": _from_transformers, "open_clip": _from_open_clip}
    loader = _from_dinov2 if checkpoint.is_dinov2 else load[checkpoint.library]
    try:
        backbone = loader(checkpoint, request).eval()
        with torch.no_grad():
            backbone(torch.zeros(1, backbone.size, backbone.size, 3, dtype=torch.uint8))
    except KeyoutError:
        raise
    except Exception as error:  # any model on the hub may be named, so anything may go wrong
        raise KeyoutError(
            f"{checkpoint.name} does not work as an image backbone ({first_line(error)}). "
            "Choose another backbone, or another size."
        ) from error
    return backbone


def rebuild(encoder: Encoder, folder: str | None = None) -> Backbone:
    """The network that an encoder's graph was made from, with its tuned weights.

    A model keeps no path, so one made from a `folder` must be told where that is.
    """
    spec = encoder.spec
    backbone = load_backbone(fetch(origin(encoder, folder), spec.revision), spec.request)
    return with_weights(backbone, encoder.weights) if encoder.weights else backbone


def origin(encoder: Encoder, folder: str | None) -> str:
    """What to fetch an encoder's backbone by. A folder's name must not be looked up on the hub."""
    spec = encoder.spec
    if not (folder or encoder.folder or spec.revision or spec.backbone in FROM_SCRATCH):
        raise KeyoutError(
            f"This needs the backbone {spec.backbone}, which came from a folder. "
            "Give that to explain as --backbone, or leave out --device."
        )
    return folder or encoder.folder or spec.backbone


def with_weights(backbone: Backbone, weights: bytes) -> Backbone:
    """`backbone`, with some of its weights replaced from safetensors."""
    if strange := backbone.load_state_dict(safetensors.torch.load(weights), strict=False)[1]:
        raise KeyoutError(f"The tuned weights don't fit their backbone ({strange[0]}). Retrain.")
    return backbone


def _from_dinov2(checkpoint: Checkpoint, request: EncoderRequest) -> Backbone:
    network, size = load_readout(checkpoint, request)
    return Backbone(Trainable(network), size, *checkpoint.pixel_statistics)


def _from_open_clip(checkpoint: Checkpoint, request: EncoderRequest) -> Backbone:
    tower = checkpoint.open_clip_model(request.size).visual
    usual = tower.preprocess_cfg
    return Backbone(tower, tower.image_size[-1], usual["mean"], usual["std"])


def _from_timm(checkpoint: Checkpoint, request: EncoderRequest) -> Backbone:
    import timm

    size = request.size
    source = f"local-dir:{checkpoint.folder}"
    network = timm.create_model(source, pretrained=True, num_classes=0)
    usual = network.pretrained_cfg
    if size and usual.get("fixed_input_size"):
        network = timm.create_model(source, pretrained=True, num_classes=0, img_size=size)
    return Backbone(network, size or usual["input_size"][-1], usual["mean"], usual["std"])


def _from_transformers(checkpoint: Checkpoint, request: EncoderRequest) -> Backbone:
    size = request.size
    model, untrained_weights = checkpoint.transformers_model()
    scale = checkpoint.pixel_statistics
    tower = getattr(model, "vision_model", model)
    usual = getattr(tower.config, "image_size", 224)
    trained_pooler = not any("pooler" in key for key in untrained_weights)
    network = _Pooled(tower, trained_pooler, resized=size not in (None, usual))
    if projection := getattr(model, "visual_projection", None):  # into the space of the text
        return Backbone(nn.Sequential(network, projection), size or usual, *scale)
    return Backbone(network, size or usual, *scale)


class _Pooled(nn.Module):
    """A transformers model's pooled output or, where its pooler is untrained, its class token."""

    def __init__(self, tower: Any, trained_pooler: bool, resized: bool) -> None:
        super().__init__()
        self.tower, self.trained_pooler = tower, trained_pooler
        positions = any("position" in name for name, _ in tower.named_parameters())
        self.options = {"interpolate_pos_encoding": True} if resized and positions else {}

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.tower(pixel_values=pixels, **self.options)
        pooled = getattr(output, "pooler_output", None) if self.trained_pooler else None
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
