"""The finder as a source of regions."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, tee

import numpy as np

from keyout.arrays import Floats, rows_of
from keyout.encoders.embed_photo import PhotoEmbedding
from keyout.inputs.sample import WHOLE_FRAME, Region
from keyout.regions.choice import ANSWERS, BoxChoice, choose
from keyout.regions.contract import Frames, Regions, RegionTools
from keyout.regions.finder import Finder

_COMPARED = 32
"""The most frames that are compared with each other. Over longer runs the light moves."""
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
        choice = choose(detections, classes)
        for place, frame in enumerate(readable):
            regions[frame] = tuple(_regions(detections.boxes[place], rows_of(choice, place)))
    return regions


def _regions(boxes: Floats, choice: BoxChoice) -> Iterator[Region]:
    for n in np.flatnonzero(choice.kept):
        left, top, width, height = boxes[n].astype(float).round(_DECIMALS).tolist()
        box = left, top, width, height
        yield Region(box, ANSWERS[choice.answer[n]], float(choice.presence[n]))
