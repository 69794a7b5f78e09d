"""What a model's descriptions, or any other words, have to do with a photo."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from keyout.arrays import Floats, unit
from keyout.errors import KeyoutError, listing
from keyout.extras import install_command, is_installed, require
from keyout.heads.concepts import ConceptHead
from keyout.inputs.taxa.names import key
from keyout.model.bundle import ModelBundle
from keyout.progress import say

if TYPE_CHECKING:
    from keyout.encoders.backbones import Backbone
    from keyout.encoders.text import TextSide


class Words:
    """A model's image-text encoder. PyTorch is loaded only for a map or for a new text."""

    def __init__(self, model: ModelBundle, folder: str | None) -> None:
        self._encoders, self._folder = model.encoders, folder
        self._prompts = model.prompts
        specs = [encoder.spec for encoder in model.encoders]
        self._number = (
            self._prompts.encoder
            if self._prompts
            else next((n for n, own in enumerate(specs) if own.text), None)
        )

    def require(self, option: str, *, descriptions: bool = False) -> None:
        """Fail, before any work, if `option` can't be used with this model."""
        if self._number is None:
            names = listing(encoder.spec.backbone for encoder in self._encoders)
            raise KeyoutError(
                f"--{option} needs a text side, and this model's backbone ({names}) has none. "
                "Train with --prompts, or with a CLIP, SigLIP or BioCLIP --backbone."
            )
        if descriptions and not self._prompts:
            raise KeyoutError(f"--{option} needs descriptions. Train with --prompts.")
        if option != "drop":
            require({f"--{option}": "torch"})

    def photos(self, vectors: Floats) -> Floats:
        """The part of the embeddings [n, width] that shares its space with the texts."""
        starts = np.cumsum([0, *(encoder.spec.width for encoder in self._encoders)])
        return unit(vectors[:, starts[self._number or 0] : starts[(self._number or 0) + 1]])

    def matching(self, name: str, option: str) -> list[int]:
        """The descriptions that `name` means: a trait, `class:trait` or `species:class:trait`."""
        assert self._prompts
        wanted, every = [key(part) for part in name.split(":")], self._prompts.descriptions
        found = [
            n
            for n, own in enumerate(every)
            if [key(p) for p in own.name.split(":")][-len(wanted) :] == wanted
        ]
        if not found:
            names = listing(dict.fromkeys(own.name for own in every))
            raise KeyoutError(f"--{option} {name!r} is no description. There are: {names}.")
        return found

    def reworded(self, concepts: ConceptHead, change: str) -> ConceptHead:
        """The head with `class:trait=new text` in place of what it said."""
        name, _, text = change.partition("=")
        if not text.strip():
            raise KeyoutError(f"--reword {change!r} has no new text. Write class:trait=new text.")
        texts = concepts.texts.copy()
        texts[self.matching(name, "reword")] = self.embed([text])
        return replace(concepts, texts=texts)

    def embed(self, texts: Sequence[str]) -> Floats:
        """[texts, width]"""
        return self._side(texts)

    @cached_property
    def has_maps(self) -> bool:
        """Whether Grad-ECLIP can run. The rest of an explanation stands without it."""
        if not (there := is_installed("torch")):
            say(f"Leaving out Grad-ECLIP's maps. To add them, run: {install_command({'torch'})}")
        return there

    def maps(self, photo: Image.Image, texts: Floats) -> Floats:
        """[texts, down, across]: Grad-ECLIP for embedded texts."""
        from keyout.explaining.eclip import grad_eclip

        return grad_eclip(self._backbone, photo, texts.astype(np.float32))

    @cached_property
    def _side(self) -> "TextSide":
        from keyout.encoders.backbones import origin
        from keyout.encoders.checkpoints import fetch
        from keyout.encoders.text import TextSide

        encoder = self._encoders[self._number or 0]
        return TextSide(fetch(origin(encoder, self._folder), encoder.spec.revision, text=True))

    @cached_property
    def _backbone(self) -> "Backbone":
        from keyout.encoders.backbones import rebuild

        return rebuild(self._encoders[self._number or 0], self._folder)
