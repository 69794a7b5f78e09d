"""A backbone in the form that runs: an ONNX graph, with the view of a photo that it expects."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from keyout.arrays import Floats
from keyout.errors import malformed
from keyout.media.pixels import Size
from keyout.runtime import Session


@dataclass(frozen=True)
class EncoderRequest:
    """What to make an encoder of. `options.MethodOptions` explains the fields."""

    backbone: str
    size: int | None = None
    readout: str = "subject"
    precision: str = "int8"
    mirror: bool = False

    @property
    def folder(self) -> str:
        """The backbone's folder, if it is given as one."""
        return self.backbone if Path(self.backbone).is_dir() else ""


@dataclass(frozen=True)
class EncoderSpec:
    """What a graph was made from, and how to prepare a photo for it.

    The graph takes `pixels`, bytes of shape [1, size, size, 3]: the whole upright sRGB photo,
    squeezed to a square with a bicubic filter. Scaling the values is part of the graph.

    Attributes:
        backbone: The name on the Hugging Face hub, or a local folder's own name.
        revision: The commit on the hub, where there is one.
        size: The side of the square, in pixels.
        width: The length of an embedding.
        readout: "subject" or "scene".
        precision: "int8" or "fp32".
        mirror: Whether the graph averages over the photo and its mirror image.
        tuned: Whether the weights were fine-tuned.
        text: Whether the backbone has a text side that shares its space.
        licence: As the backbone's own model card states it.
    """

    backbone: str
    revision: str
    size: int
    width: int
    readout: str
    precision: str
    mirror: bool = False
    tuned: bool = False
    text: bool = False
    licence: str = ""

    @property
    def request(self) -> EncoderRequest:
        """What makes this network again, before any tuning."""
        return EncoderRequest(self.backbone, self.size, self.readout, self.precision, self.mirror)


@dataclass(frozen=True)
class Encoder:
    """Embeds one photo at a time, so that no answer depends on the other photos of a run.

    Attributes:
        weights: What fine-tuning changed, as safetensors. The graph has it in lower precision.
        folder: Where the backbone came from, if from a folder. It is never saved.
    """

    spec: EncoderSpec
    graph: bytes = field(repr=False)
    weights: bytes = field(default=b"", repr=False)
    folder: str = field(default="", compare=False)
    has_network: ClassVar[bool] = True
    """Whether PyTorch can rebuild what the graph was made from, and so run it on a GPU."""

    @cached_property
    def key(self) -> bytes:
        """Stands for this encoder in the embedding cache."""
        return hashlib.sha256(self.graph).digest()[:16]

    @cached_property
    def session(self) -> Session:
        """The graph, ready to run."""
        return Session(self.graph)

    def fit(self, _: Size) -> Size:
        """The size to decode a photo at."""
        return self.spec.size, self.spec.size

    def __call__(self, image: Image.Image) -> Floats:
        """[width]: the embedding of an image of the right size, in half precision as cached."""
        pixels = np.asarray(image)[None]
        with malformed("The model", "made by Keyout"):
            embedding = self.session({"pixels": pixels})["embedding"].reshape(self.spec.width)
        return embedding.astype(np.float16)
