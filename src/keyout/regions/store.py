"""Compile the finder once, and keep it."""

from functools import cache
from pathlib import Path

from keyout.encoders.cache import cache_folder, cache_key
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.encoders.store import compiled_once, encoder_key
from keyout.regions.finder import Finder
from keyout.regions.maps import CHANNELS, PATCHES, SIZE
from keyout.regions.weights import CREDIT, SHIPPED, FinderWeights

_RECIPE = "1"
"""Changes whenever the same numbers would be compiled to other graphs."""


def get_finder(weights: Path = SHIPPED) -> Finder:
    """The finder with the numbers in this file."""
    key = cache_key(encoder_key(EncoderRequest(DEFAULT_BACKBONE)), weights.read_bytes(), _RECIPE)
    return _kept(cache_folder() / "encoders" / f"finder-{key}.zip", weights)


@cache
def _kept(path: Path, weights: Path) -> Finder:
    def compile_graphs() -> dict[str, bytes]:
        from keyout.regions.graphs import compile_finder

        finder = compile_finder(FinderWeights.load(weights))
        return {"map.onnx": finder.map_graph, "detection.onnx": finder.detection_graph}

    files = compiled_once(path, "the finder", compile_graphs)
    return Finder(files["map.onnx"], files["detection.onnx"], SIZE, (PATCHES, CHANNELS), CREDIT)
