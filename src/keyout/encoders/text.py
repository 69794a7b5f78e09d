"""The text side of an image-text backbone."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from keyout.arrays import Floats, unit
from keyout.encoders.checkpoints import Checkpoint
from keyout.errors import KeyoutError, first_line

_BATCH = 32


class TextSide:
    """Embeds texts in the space of the same checkpoint's photos."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.is_open_clip = checkpoint.library == "open_clip"
        self.model: Any = (
            checkpoint.open_clip_model()
            if self.is_open_clip
            else checkpoint.transformers_model()[0]
        )

    @property
    def scale(self) -> float:
        """The factor from cosines to log-odds that it was trained with."""
        return float(self.model.logit_scale.detach().exp())

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Floats:
        """[texts, width], of length one. A text that would be cut short is refused."""
        model = self.model
        most = (
            model.context_length
            if self.is_open_clip
            else model.config.text_config.max_position_embeddings
        )
        for text in texts:
            if (length := self._length(text)) > most:
                raise KeyoutError(
                    f"{text[:50]!r}... is {length} tokens long, and {self.checkpoint.name} reads "
                    f"{most}. Shorten it, or split it into several descriptions."
                )
        parts = []
        for batch in (list(texts[i : i + _BATCH]) for i in range(0, len(texts), _BATCH)):
            if self.is_open_clip:
                parts.append(model.encode_text(self._tokeniser(batch)))
            else:  # SigLIP reads its last position, and so must be padded as it was in training
                tokens = self._tokeniser(
                    batch, padding="max_length", max_length=most, return_tensors="pt"
                )
                parts.append(model.get_text_features(input_ids=tokens["input_ids"]).pooler_output)
        return unit(np.concatenate([part.numpy() for part in parts]))

    def _length(self, text: str) -> int:
        if self.is_open_clip:
            return int(
                self._tokeniser([text], context_length=len(text.encode()) + 3).count_nonzero()
            )
        return len(self._tokeniser(text, verbose=False)["input_ids"])

    @cached_property
    def _tokeniser(self) -> Any:
        from transformers import AutoTokenizer

        folder = self.checkpoint.folder
        if self.is_open_clip:
            import open_clip

            return open_clip.get_tokenizer(f"local-dir:{folder}")
        try:
            if not any(any(folder.glob(name)) for name in ("tokenizer.json", "vocab.*", "*.model")):
                raise FileNotFoundError("its files are not there")
            return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:  # each kind of tokeniser fails in its own way
            raise KeyoutError(
                f"Can't load the tokeniser of {self.checkpoint.name} ({first_line(error)}). "
                "Give a backbone that is saved with it."
            ) from error
