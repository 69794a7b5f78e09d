"""Record the finder as ONNX graphs."""

from collections.abc import Callable

import ndonnx
import numpy as np

from keyout.arrays import Array
from keyout.encoders.checkpoints import fetch
from keyout.encoders.dinov2_weights import load_dinov2
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.graphs import record, record_dinov2
from keyout.encoders.layers import by_channel, standardise
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.encoders.quantise import quantise
from keyout.media.drawings import probe_photos
from keyout.regions.detection import detect
from keyout.regions.finder import Finder
from keyout.regions.maps import (
    CHANNELS,
    COLUMNS,
    EARLY_BLOCK,
    LATE_BLOCKS,
    PATCHES,
    ROWS,
    SIZE,
    frame_map,
)
from keyout.regions.weights import CREDIT, FinderWeights


def compile_finder(fitted: FinderWeights) -> Finder:
    """The finder with these numbers. It takes some seconds, and may download the backbone."""

    def outputs(early: Array, late: Array) -> dict[str, Array]:
        return {"map": frame_map(early, late, fitted.probes, fitted.texture)}

    return Finder(
        backbone_graph(outputs), detection_graph(fitted), SIZE, (PATCHES, CHANNELS), CREDIT
    )


def backbone_graph(outputs: Callable[[Array, Array], dict[str, Array]]) -> bytes:
    """In int8: from `pixels` to what `outputs` makes of the patches' early and late tokens.

    Its matrices are byte for byte those of the default encoder.
    """
    checkpoint = fetch(DEFAULT_BACKBONE)
    network = load_dinov2(checkpoint, ROWS, COLUMNS)
    mean, spread = map(by_channel, checkpoint.pixel_statistics)

    def read(pixels: Array) -> dict[str, Array]:
        blocks = EARLY_BLOCK, *LATE_BLOCKS
        early, *late = network.patch_tokens(standardise(pixels, mean, spread), blocks)
        return outputs(early, ndonnx.concat(late, axis=2))

    encoder, side = record_dinov2(checkpoint, EncoderRequest(DEFAULT_BACKBONE), b"")
    probes = np.stack([np.asarray(photo) for photo in probe_photos(side)])
    graph = quantise(record(read, *SIZE[::-1]), probes, like=encoder)
    assert graph is not None
    return graph


def detection_graph(fitted: FinderWeights) -> bytes:
    """From the `maps` of one observation to the fields of `Detections`."""
    maps = ndonnx.argument(shape=("frames", PATCHES, CHANNELS), dtype=ndonnx.float32)
    return ndonnx.build({"maps": maps}, vars(detect(maps, fitted))).SerializeToString()
