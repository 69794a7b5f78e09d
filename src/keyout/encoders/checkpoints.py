"""Find a pretrained model's files, and open them with the library that made them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keyout.errors import KeyoutError, first_line
from keyout.extras import require
from keyout.options import FROM_SCRATCH

_OPEN_CLIP = "open_clip_config.json"
_SETTINGS = ["config.json", "preprocessor_config.json", "README.md", _OPEN_CLIP]
_TOKENISER = ["tokenizer*", "special_tokens_map.json", "vocab.*", "merges.txt", "*.model"]
_PINNED = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-large": "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c",
    "facebook/dinov2-with-registers-small": "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
}
"""The commits that the benchmarks were measured on, so that a change on the hub changes nothing."""
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""The mean and spread of each channel that most networks were trained with."""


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

    @property
    def library(self) -> str:
        """Which of timm, transformers and open_clip reads it."""
        config = self.settings("config.json")
        if config and any(self.folder.glob("model*.safetensors")):
            return "timm" if "pretrained_cfg" in config else "transformers"
        if self.settings(_OPEN_CLIP) and (self.folder / "open_clip_model.safetensors").exists():
            return "open_clip"
        raise self.incomplete()

    def incomplete(self) -> KeyoutError:
        """The error for a checkpoint that has no weights that Keyout reads."""
        return KeyoutError(
            f"The backbone {self.name} lacks config.json or model.safetensors. "
            "Give a timm, transformers or open_clip model saved as safetensors."
        )

    @property
    def is_dinov2(self) -> bool:
        """Whether `dinov2.py` computes it. The giant model has another kind of MLP."""
        config = {} if self.name in FROM_SCRATCH else self.settings("config.json")
        return (
            config.get("model_type") in ("dinov2", "dinov2_with_registers")
            and config.get("hidden_act", "gelu") == "gelu"
            and not config.get("use_swiglu_ffn")
        )

    @property
    def extra(self) -> str | None:
        """The extra that has the library to read it, as far as its settings tell."""
        if self.is_dinov2:
            return None
        is_open_clip = self.settings(_OPEN_CLIP) and not self.settings("config.json")
        return "clip" if is_open_clip else "torch"

    @property
    def pixel_statistics(self) -> tuple[Sequence[float], Sequence[float]]:
        """The mean and spread of each channel, from 0 to 1, that a transformers model expects."""
        processor = self.settings("preprocessor_config.json")
        return processor.get("image_mean", IMAGENET[0]), processor.get("image_std", IMAGENET[1])

    @property
    def licence(self) -> str:
        """As its model card states it; empty if it does not."""
        if self.name in FROM_SCRATCH:
            return "none: it was trained from nothing"
        card = self.folder / "README.md"
        stated = card.is_file() and re.search(
            r"^license: *(\S+)", card.read_text("utf-8", "replace"), re.M
        )
        return (
            stated[1].strip("'\"")
            if stated
            else self.settings("config.json").get("pretrained_cfg", {}).get("license", "")
        )

    @property
    def has_text_side(self) -> bool:
        """Whether it was trained to match photos with words."""
        if self.name in FROM_SCRATCH:
            return False
        return self.library == "open_clip" or "text_config" in self.settings("config.json")

    def transformers_model(self) -> tuple[Any, list[str]]:
        """The model, and the names of the weights that the files lack."""
        import torch
        import transformers

        transformers.logging.set_verbosity_error()  # a classifier's unused head is no news
        transformers.logging.disable_progress_bar()
        model, loading = transformers.AutoModel.from_pretrained(
            self.folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
        return model.eval(), list(loading["missing_keys"])

    def open_clip_model(self, size: int | None = None) -> Any:
        """The model with both its towers."""
        require({f"the backbone {self.name}": "clip"})
        import open_clip

        return open_clip.create_model(f"local-dir:{self.folder}", force_image_size=size).eval()


def fetch(name: str, revision: str = "", *, text: bool = False, weights: bool = True) -> Checkpoint:
    """Find a backbone in a local folder, or download it; with `text`, its tokeniser too.

    Without `weights` it is a few kilobytes, which tell what kind of network it is.
    """
    if name in FROM_SCRATCH:
        return Checkpoint(name, "", Path())
    if Path(name).is_dir():
        return Checkpoint(Path(name).resolve().name, "", Path(name))
    from huggingface_hub import snapshot_download

    repository = name.removeprefix("hf-hub:") if "/" in name else _timm_repository(name)
    commit = revision or _PINNED.get(repository)

    def download(wanted: list[str]) -> Path:
        return Path(snapshot_download(repository, revision=commit, allow_patterns=wanted))

    try:
        wanted = [*_SETTINGS, *(_TOKENISER if text else [])]
        folder = download([*wanted, "model*.safetensors*"] if weights else wanted)
        # Many repositories hold the same weights in both forms.
        if weights and not any(folder.glob("model*.safetensors")):
            download(["open_clip_model.safetensors"])
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise KeyoutError(
            f"Can't download the backbone {name} ({first_line(error)}). Check its name and your "
            "connection, or give --backbone a folder that holds a copy."
        ) from error
    return Checkpoint(repository, folder.name, folder)


def _timm_repository(name: str) -> str:
    require(
        {f"the backbone {name}, which is not a folder here and so is taken for timm's": "torch"}
    )
    import timm

    try:
        return timm.models.get_pretrained_cfg(name, allow_unregistered=False).hf_hub_id or name
    except RuntimeError:
        return name
