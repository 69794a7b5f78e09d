"""Any timm, transformers or open_clip model as one kind of network: bytes in, an embedding out."""

from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from keyout.encoders.checkpoints import Checkpoint, fetch
from keyout.encoders.dinov2 import AttentionReader, SceneReader, SubjectReader
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.scratch import SCRATCH_SIZE, untrained
from keyout.errors import KeyoutError, first_line
from keyout.options import FROM_SCRATCH

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone(nn.Module):
    """Maps sRGB bytes [batch, size, size, 3] to embeddings of length one [batch, width]."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self, network: nn.Module, size: int, mean: Sequence[float], spread: Sequence[float]
    ) -> None:
        super().__init__()
        self.network, self.size = network, size
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, -1, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(spread).view(1, -1, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        scaled = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.spread
        return nn.functional.normalize(self.network(scaled), dim=1)


class Mirrored(nn.Module):
    """Averages over a photo and its mirror image, so that which way an animal faces is lost."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, pixels: Tensor) -> Tensor:
        both = self.backbone(torch.cat([pixels, pixels.flip(2)]))
        return nn.functional.normalize(both.unflatten(0, (2, -1)).sum(dim=0), dim=1)


def load_backbone(checkpoint: Checkpoint, request: EncoderRequest) -> Backbone:
    """The network, for photos of the size that is asked for or else of its own usual size."""
    if checkpoint.name in FROM_SCRATCH:
        size = request.size or SCRATCH_SIZE
        return Backbone(untrained(checkpoint.name, size), size, *_IMAGENET).eval()
    load = {"timm": _from_timm, "transformers": _from_transformers, "open_clip": _from_open_clip}
    loader = load[checkpoint.library]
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
    processor = checkpoint.settings("preprocessor_config.json")
    scale = processor.get("image_mean", _IMAGENET[0]), processor.get("image_std", _IMAGENET[1])
    if model.config.model_type in ("dinov2", "dinov2_with_registers"):
        patch = model.config.patch_size
        readers = {"subject": SubjectReader, "scene": SceneReader, "attention": AttentionReader}
        reader = readers[request.readout]
        size = patch * (round(size / patch) if size else reader.USUAL_PATCHES)
        return Backbone(reader(model.eval(), size), size, *scale)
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
