"""Load any timm or transformers model as one kind of network: bytes in, an embedding out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from keyout.encoders.dinov2 import SceneReader, SubjectReader
from keyout.encoders.encoder import EncoderRequest
from keyout.errors import KeyoutError, first_line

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


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on this machine. Only safetensors are read: other weights are pickles."""

    name: str
    revision: str
    folder: Path

    def settings(self, file: str) -> dict[str, Any]:
        """One of the checkpoint's JSON files; empty if it has none by that name."""
        path = self.folder / file
        return json.loads(path.read_bytes()) if path.exists() else {}


def fetch(name: str) -> Checkpoint:
    """Find a backbone in a local folder, or download it."""
    if Path(name).is_dir():
        return Checkpoint(Path(name).resolve().name, "", Path(name))
    from huggingface_hub import snapshot_download

    repository = name.removeprefix("hf-hub:") if "/" in name else _timm_repository(name)
    try:
        wanted = ["config.json", "preprocessor_config.json", "model*.safetensors*"]
        folder = Path(snapshot_download(repository, allow_patterns=wanted))
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise KeyoutError(
            f"Can't download the backbone {name} ({first_line(error)}). Check its name and your "
            "connection, or give --backbone a folder that holds a copy."
        ) from error
    return Checkpoint(repository, folder.name, folder)


def load_backbone(checkpoint: Checkpoint, request: EncoderRequest) -> Backbone:
    """The network, for photos of the size that is asked for or else of its own usual size."""
    config = checkpoint.settings("config.json")
    if not config or not any(checkpoint.folder.glob("*.safetensors")):
        raise KeyoutError(
            f"The backbone {checkpoint.name} lacks config.json or model.safetensors. "
            "Give a timm or transformers model saved as safetensors."
        )
    load = _from_timm if "pretrained_cfg" in config else _from_transformers
    try:
        backbone = load(checkpoint, request).eval()
        with torch.no_grad():
            backbone(torch.zeros(1, backbone.size, backbone.size, 3, dtype=torch.uint8))
    except Exception as error:  # any model on the hub may be named, so anything may go wrong
        raise KeyoutError(
            f"{checkpoint.name} does not work as an image backbone ({first_line(error)}). "
            "Choose another backbone, or another size."
        ) from error
    return backbone


def _timm_repository(name: str) -> str:
    import timm

    try:
        return timm.models.get_pretrained_cfg(name, allow_unregistered=False).hf_hub_id or name
    except RuntimeError:
        return name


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
    import transformers

    size = request.size
    transformers.logging.set_verbosity_error()  # a classifier's unused head is no news
    transformers.logging.disable_progress_bar()
    model, loading = transformers.AutoModel.from_pretrained(
        checkpoint.folder,
        use_safetensors=True,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )
    processor = checkpoint.settings("preprocessor_config.json")
    scale = processor.get("image_mean", _IMAGENET[0]), processor.get("image_std", _IMAGENET[1])
    if model.config.model_type in ("dinov2", "dinov2_with_registers"):
        patch = model.config.patch_size
        reader = {"subject": SubjectReader, "scene": SceneReader}[request.readout]
        size = patch * (round(size / patch) if size else reader.USUAL_PATCHES)
        return Backbone(reader(model.eval(), size), size, *scale)
    tower = getattr(model, "vision_model", model)
    usual = getattr(tower.config, "image_size", 224)
    trained_pooler = not any("pooler" in key for key in loading["missing_keys"])
    network = _Pooled(tower, trained_pooler, resized=size not in (None, usual))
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
