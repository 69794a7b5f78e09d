"""Embed a stream of photos on every core, in order, in constant memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from keyout.arrays import Bools, Floats, Ints
from keyout.data.photos import Capture, Photo, Source, UnreadablePhoto
from keyout.encoders.cache import EmbeddingCache
from keyout.encoders.encoder import Encoder
from keyout.runtime import cores

SKETCH_SIDE = 12
_DECODING = b"1"
"""Part of every cache key: change it when `Photo.pixels` starts to give other pixels."""


@dataclass(frozen=True, slots=True)
class Embedded:
    """One photo after the encoders, or the reason why there is nothing.

    Attributes:
        embedding: [width], the encoders' outputs end to end.
        sketch: A grey thumbnail of `SKETCH_SIDE` squared bytes, for finding near-duplicates.
    """

    embedding: Floats | None = None
    sketch: bytes = b""
    digest: bytes = b""
    capture: Capture = field(default_factory=Capture)
    problem: str = ""


@dataclass(frozen=True)
class Embeddings:
    """Photos after the encoders, as arrays. An unreadable photo's rows are zero."""

    vectors: Floats
    sketches: Ints
    digests: list[bytes]
    captures: list[Capture]
    problems: list[str]

    @classmethod
    def of(cls, photos: Iterable[Embedded], count: int, width: int) -> "Embeddings":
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
    encoders: Sequence[Encoder], sources: Iterable[Source], *, exif: bool = False
) -> Iterator[Embedded]:
    """Embed each source, or take it from the cache. `exif` also reads camera, time and place.

    Each thread takes a photo from file to embedding. Decoding and inference both release the
    interpreter's lock, so one photo's decoding overlaps another's inference, and with threads
    rather than processes a script needs no `__main__` guard.
    """
    workers = cores()
    with closing(EmbeddingCache()) as cache, ThreadPoolExecutor(workers) as pool:
        queue: deque[Future[Embedded]] = deque()
        try:
            for source in sources:
                queue.append(pool.submit(_embed_one, encoders, Photo(source), cache, exif))
                if len(queue) > 8 * workers:
                    yield queue.popleft().result()
            while queue:
                yield queue.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _embed_one(
    encoders: Sequence[Encoder], photo: Photo, cache: EmbeddingCache, exif: bool
) -> Embedded:
    try:
        entries = [_entry(encoder, photo, cache) for encoder in encoders]
        capture = photo.capture() if exif else Capture()
    except UnreadablePhoto as problem:
        return Embedded(problem=str(problem))
    cut = SKETCH_SIDE**2
    embedding = np.concatenate([np.frombuffer(entry[cut:], "<f2") for entry in entries])
    return Embedded(embedding, entries[0][:cut], photo.digest, capture)


def _entry(encoder: Encoder, photo: Photo, cache: EmbeddingCache) -> bytes:
    key = _DECODING + encoder.key + photo.digest
    entry = cache.get(key)
    if entry is None:
        image = photo.pixels(encoder.fit)
        sketch = image.convert("L").resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BOX)
        entry = sketch.tobytes() + encoder(image).astype("<f2").tobytes()
        cache.put(key, entry)
    return entry
