"""Embed a stream of photos on every core, in order, in constant memory."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from keyout.arrays import Bools, Floats, Ints
from keyout.encoders.cache import EmbeddingCache
from keyout.encoders.embed_photo import SKETCH_SIDE, PhotoEmbedding, embed_one
from keyout.encoders.encoder import Encoder
from keyout.media.photos import Capture
from keyout.media.sources import Source
from keyout.options import DeviceOptions
from keyout.progress import track
from keyout.runtime import cores
from keyout.threads import in_order

_AHEAD = 128
"""Photos to go on with while the caller works on a batch of them."""


@dataclass(frozen=True)
class Embeddings:
    """Photos after the encoders, as arrays. An unreadable photo's rows are zero."""

    vectors: Floats
    sketches: Ints
    digests: list[bytes]
    captures: list[Capture]
    problems: list[str]

    @classmethod
    def of(cls, photos: Iterable[PhotoEmbedding], count: int, width: int) -> "Embeddings":
        """Gather `count` photos."""
        sketches = np.zeros((count, SKETCH_SIDE**2), np.uint8)
        gathered = cls(np.zeros((count, width), np.float32), sketches, [], [], [])
        for row, photo in enumerate(photos):
            if photo.embedding is not None:
                gathered.vectors[row] = photo.embedding
                sketches[row] = np.frombuffer(photo.sketch, np.uint8)
            gathered.digests.append(photo.digest)
            gathered.captures.append(photo.capture)
            gathered.problems.append(photo.problem)
        return gathered

    @classmethod
    def joined(cls, parts: Sequence["Embeddings"]) -> "Embeddings":
        """The photos of all `parts`, in order."""
        return cls(
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.sketches for part in parts]),
            [digest for part in parts for digest in part.digests],
            [capture for part in parts for capture in part.captures],
            [problem for part in parts for problem in part.problems],
        )

    @property
    def readable(self) -> Bools:
        """[n]: which photos have an embedding."""
        return np.array([not problem for problem in self.problems], bool)

    def select(self, rows: Ints) -> "Embeddings":
        """These rows alone."""
        return Embeddings(
            self.vectors[rows],
            self.sketches[rows],
            [self.digests[row] for row in rows],
            [self.captures[row] for row in rows],
            [self.problems[row] for row in rows],
        )


def embed(
    encoders: Sequence[Encoder],
    sources: Iterable[Source],
    device_options: DeviceOptions | None = None,
    *,
    exif: bool = False,
) -> Iterator[PhotoEmbedding]:
    """Embed each source, or take it from the cache. `exif` also reads camera, time and place.

    Each thread takes a photo from file to embedding. Decoding and inference both release the
    interpreter's lock, so one photo's decoding overlaps another's inference, and with threads
    rather than processes a script needs no `__main__` guard.
    """
    workers = cores()
    if device_options and device_options.ray:
        from keyout.encoders.cluster import embed_on_cluster

        yield from embed_on_cluster(encoders, sources, device_options.ray)
        return
    if device_options and device_options.device != "cpu" and encoders[0].has_network:
        from keyout.encoders import gpu

        encoders = [gpu.on_device(encoder, device_options.device) for encoder in encoders]
        workers += gpu.LANES * gpu.BATCH  # most of them only wait for their batch
    with closing(EmbeddingCache()) as cache, ThreadPoolExecutor(workers) as pool:
        work = partial(embed_one, encoders, cache=cache, exif=exif)
        yield from in_order(pool, work, sources, _AHEAD + 8 * workers)


def embed_all(
    encoders: Sequence[Encoder], sources: Sequence[Source], device_options: DeviceOptions
) -> Embeddings:
    """Every source with its EXIF, under a progress bar."""
    stream = track(
        embed(encoders, sources, device_options, exif=True), "Looking at photos", len(sources)
    )
    return Embeddings.of(stream, len(sources), sum(encoder.spec.width for encoder in encoders))
