"""The frames stage: a photo is one frame, and a video clip gives a handful."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from keyout.inputs.sample import Sample
from keyout.media.sources import Absent, UnreadablePhoto
from keyout.media.videos import Store, choose_frames, frame_at, is_video
from keyout.runtime import cores
from keyout.threads import in_order


def is_clip(sample: Sample) -> bool:
    """Whether it is a whole video, as opposed to a photo or a single frame."""
    return is_video(sample.file)


def frames_of(samples: Iterable[Sample], store: Store | None = None) -> Iterator[list[Sample]]:
    """Each sample's frames, lazily and in order. A broken clip gives one, which says why.

    With a `store`, such as the embedding cache, a clip that was seen before is not decoded again.
    """
    stop = threading.Event()
    with ThreadPoolExecutor(cores()) as pool:
        try:
            yield from in_order(pool, partial(_frames, store, stop), samples, 2 * cores())
        finally:
            stop.set()  # or Ctrl-C would wait for a long video


def _frames(store: Store | None, stop: threading.Event, sample: Sample) -> list[Sample]:
    if not is_clip(sample):
        return [sample]
    try:
        if sample.second is None:
            frames = choose_frames(sample.file, store, stop)
        else:  # a detector's box is of one frame
            frames = [frame_at(sample.file, sample.second)]
    except UnreadablePhoto as problem:
        return [replace(sample, file=Absent(str(problem)))]
    return [replace(sample, file=frame, second=frame.second) for frame in frames]
