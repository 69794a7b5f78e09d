"""The finder as a source of regions."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, tee

import numpy as np

from keyout.arrays import rows_of
from keyout.encoders.embed_photo import PhotoEmbedding
from keyout.inputs.presence import PRESENT
from keyout.inputs.sample import HUMAN, VEHICLE, WHOLE_FRAME, Region
from keyout.regions.contract import Frames, Regions, RegionTools
from keyout.regions.detection import Detections
from keyout.regions.finder import Finder

_COMPARED = 32
"""The most frames that are compared with each other. Over longer runs the light moves."""
_ANSWERS = ("", HUMAN, VEHICLE)
"""For each of the finder's kinds."""
_SURE_OF_KIND = 0.9
_DECIMALS = 4


def found_boxes(observations: Iterable[Frames], tools: RegionTools) -> Iterator[list[Regions]]:
    """Each frame's likeliest box, however unlikely, and any others that probably hold a subject."""
    if tools.finder is None:
        for frames in observations:
            yield [()] * len(frames)
        return
    observations, ahead = tee(observations)
    sources = (replace(own, region=WHOLE_FRAME).source for frames in ahead for own in frames)
    maps = tools.embed([tools.finder.encoder], sources)
    for frames in observations:
        runs = np.array_split(np.arange(len(frames)), -(-len(frames) // _COMPARED))
        yield [
            regions
            for run in runs
            for regions in _in_run(tools.finder, list(islice(maps, len(run))), tools.classes)
        ]
    next(maps, None)  # lets the cache close


def _in_run(
    finder: Finder, maps: Sequence[PhotoEmbedding], classes: Collection[str]
) -> list[Regions]:
    """A frame that can't be read has no regions."""
    readable = {n: own.embedding for n, own in enumerate(maps) if own.embedding is not None}
    regions: list[Regions] = [()] * len(maps)
    if readable:
        detections = finder.detect(np.stack(list(readable.values())))
        for place, frame in enumerate(readable):
            regions[frame] = _regions(rows_of(detections, place), classes)
    return regions


def _regions(frame: Detections, classes: Collection[str]) -> Regions:
    """A person or a vehicle is answered for here, unless the model has learnt to name those."""
    regions: list[Region] = []
    presences = [frame.presence, *frame.probabilities[1:]]
    for box, presence, kinds in zip(frame.boxes, presences, frame.kinds, strict=True):
        if regions and presence < PRESENT:
            continue
        answer = _ANSWERS[kinds.argmax()]
        sure = presence >= PRESENT and kinds.max() >= _SURE_OF_KIND and answer not in classes
        left, top, width, height = box.astype(float).round(_DECIMALS).tolist()
        regions.append(Region((left, top, width, height), answer if sure else "", float(presence)))
    return tuple(regions)
