"""Decide where to look in each frame. To add a source of regions, write it and list it here."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, tee

import numpy as np

from keyout.arrays import Ints
from keyout.inputs.boxes import with_given_boxes
from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import WHOLE_FRAME, Sample
from keyout.progress import track
from keyout.regions.contract import Frames, Regions, RegionSource, RegionTools
from keyout.regions.found import found_boxes


def given_boxes(observations: Iterable[Frames], _: RegionTools) -> Iterator[list[Regions]]:
    """What the user's table or detector says."""
    for frames in observations:
        yield [() if frame.region == WHOLE_FRAME else (frame.region,) for frame in frames]


def whole_frames(observations: Iterable[Frames], _: RegionTools) -> Iterator[list[Regions]]:
    """All of each frame."""
    for frames in observations:
        yield [(WHOLE_FRAME,)] * len(frames)


SOURCES: list[RegionSource] = [
    given_boxes,
    found_boxes,
    whole_frames,
]
"""A frame gets its regions from the first of these that has any."""

_Observation = tuple[list[int], Frames, list[Regions]]
"""Each frame's row in the dataset, the frames, and their regions so far."""


def locate(dataset: Dataset, rows: Iterable[int], tools: RegionTools) -> Iterator[list[Sample]]:
    """For each of the `rows`, a sample for every region of every frame.

    An observation's rows come together.
    """
    stream = _observations(dataset, rows, tools)
    for source in SOURCES:
        stream = _filled(stream, source, tools)
    for own, frames, regions in stream:
        for _, same_row in groupby(zip(own, frames, regions, strict=True), lambda own: own[0]):
            yield [
                frame if region == frame.region else replace(frame, region=region)
                for _, frame, found in same_row
                for region in found
            ]


def locate_all(dataset: Dataset, tools: RegionTools) -> tuple[Ints, Dataset]:
    """A dataset with a row for every region, and [regions] the row that each came from."""
    order = np.argsort(dataset.observations, kind="stable").tolist()
    located = track(locate(dataset, order, tools), "Finding the subjects", len(order))
    found = {row: samples for samples, row in zip(located, order, strict=True)}
    rows = np.repeat(np.arange(len(dataset)), [len(found[row]) for row in range(len(dataset))])
    samples = (sample for row in range(len(dataset)) for sample in found[row])
    return rows, dataset.take(rows).with_samples(samples)


def clearest(dataset: Dataset, tools: RegionTools) -> Dataset:
    """The same rows, each with the one region that shows its subject best."""
    rows, located = locate_all(dataset, tools)
    liveliest = np.array([own.is_liveliest for own in located.samples], bool)
    order = np.lexsort((~liveliest, -located.presence, rows))
    return located.take(order[np.unique(rows[order], return_index=True)[1]])


def _observations(
    dataset: Dataset, rows: Iterable[int], tools: RegionTools
) -> Iterator[_Observation]:
    """With no regions yet."""
    samples = (with_given_boxes(dataset) if tools.finder else dataset).samples
    rows, ahead = tee(rows)
    files = (samples[row] for row in ahead)
    frames = tools.frames(files) if dataset.has_videos else ([photo] for photo in files)
    for _, own in groupby(zip(rows, frames, strict=True), lambda own: dataset.observations[own[0]]):
        pairs = [(row, frame) for row, of_row in own for frame in of_row]
        yield [row for row, _ in pairs], [frame for _, frame in pairs], [()] * len(pairs)


def _filled(
    observations: Iterator[_Observation], source: RegionSource, tools: RegionTools
) -> Iterator[_Observation]:
    """With the regions that `source` has for the frames that have none yet."""
    observations, ahead = tee(observations)
    found = source((frames for _, frames, regions in ahead if not all(regions)), tools)
    for rows, frames, regions in observations:
        if not all(regions):
            regions = [old or new for old, new in zip(regions, next(found), strict=True)]
        yield rows, frames, regions
    next(found, None)  # lets it close whatever it has open
