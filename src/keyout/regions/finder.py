"""The finder in the form that runs, and that a model keeps: two ONNX graphs."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from keyout.arrays import Floats
from keyout.encoders.encoder import Encoder, EncoderSpec
from keyout.media.pixels import Size
from keyout.regions.detection import Detections
from keyout.runtime import Session


@dataclass(frozen=True)
class Finder:
    """Maps one photo at a time, and finds the subjects in the maps of one observation.

    Attributes:
        map_graph: From `pixels`, bytes [1, height, width, 3], to `map` [1, patches, channels].
        detection_graph: From `maps` [frames, patches, channels], rounded to half precision but
            given in single, to the fields of `Detections`.
        size: The width and height that a photo is squeezed to.
        shape: A map's patches and channels.
        credit: The data that it was fitted on.
    """

    map_graph: bytes = field(repr=False)
    detection_graph: bytes = field(repr=False)
    size: tuple[int, int]
    shape: tuple[int, int]
    credit: str

    @cached_property
    def encoder(self) -> "MapEncoder":
        """Maps are made, cached and shared among workers just as embeddings are."""
        spec = EncoderSpec("finder", "", max(self.size), math.prod(self.shape), "map", "int8")
        return MapEncoder(spec, self.map_graph, size=self.size)

    def detect(self, maps: Floats) -> Detections:
        """What is in each of one observation's frames, given their `maps` in any order."""
        return Detections(
            **self._detecting({"maps": maps.astype(np.float32).reshape(-1, *self.shape)})
        )

    @cached_property
    def _detecting(self) -> Session:
        return Session(self.detection_graph)


@dataclass(frozen=True, kw_only=True)
class MapEncoder(Encoder):
    """Gives a photo's map, flat, in place of an embedding."""

    size: Size
    has_network = False

    def fit(self, _: Size) -> Size:
        return self.size

    def __call__(self, image: Image.Image) -> Floats:
        return self.session({"pixels": np.asarray(image)[None]})["map"].astype(np.float16).ravel()
