"""The finder in the form that runs: two ONNX graphs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from keyout.arrays import Floats
from keyout.media.photos import Size
from keyout.regions.detection import Detections
from keyout.regions.maps import SIZE
from keyout.runtime import Session


@dataclass(frozen=True)
class Finder:
    """Maps one photo at a time, and finds the subjects in the maps of one observation.

    Attributes:
        map_graph: From `pixels`, bytes [1, height, width, 3], to `map` [1, patches, channels].
        detection_graph: From `maps` [frames, patches, channels], rounded to half precision but
            given in single, to the fields of `Detections`.
    """

    map_graph: bytes = field(repr=False)
    detection_graph: bytes = field(repr=False)

    def fit(self, _: Size) -> Size:
        """The size to decode a photo at."""
        return SIZE

    def map(self, image: Image.Image) -> Floats:
        """[patches, channels]: the map of an image of the right size, in half precision."""
        return self._mapping({"pixels": np.asarray(image)[None]})["map"][0].astype(np.float16)

    def detect(self, maps: Floats) -> Detections:
        """What is in each of one observation's frames, given their `maps` in any order."""
        return Detections(**self._detecting({"maps": maps.astype(np.float32)}))

    @cached_property
    def _mapping(self) -> Session:
        return Session(self.map_graph)

    @cached_property
    def _detecting(self) -> Session:
        return Session(self.detection_graph)
