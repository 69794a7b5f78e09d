"""Embed one photo: the unit of work that threads and a cluster's workers share out."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime

import numpy as np
from PIL import Image

from keyout.arrays import Floats
from keyout.encoders.cache import EmbeddingCache
from keyout.encoders.encoder import Encoder
from keyout.media.photos import Capture, Photo
from keyout.media.sources import Source, UnreadablePhoto

SKETCH_SIDE = 12
_DECODING = b"1"
"""Part of every cache key: change it when `Photo.pixels` starts to give other pixels."""


@dataclass(frozen=True, slots=True)
class PhotoEmbedding:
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

    def packed(self) -> bytes:
        """As bytes, to send or to store."""
        when = self.capture.time
        capture = asdict(self.capture) | {"time": when and when.isoformat()}
        facts = json.dumps([self.sketch.hex(), self.digest.hex(), capture, self.problem])
        vector = b"" if self.embedding is None else self.embedding.astype("<f2").tobytes()
        return facts.encode() + b"\n" + vector + b"."  # NumPy strips the zeros that end bytes

    @classmethod
    def unpacked(cls, packed: bytes) -> "PhotoEmbedding":
        """What `packed` was made from."""
        facts, _, vector = bytes(packed)[:-1].partition(b"\n")
        sketch, digest, capture, problem = json.loads(facts)
        capture["time"] = capture["time"] and datetime.fromisoformat(capture["time"])
        embedding = np.frombuffer(vector, "<f2") if vector else None
        return cls(
            embedding, bytes.fromhex(sketch), bytes.fromhex(digest), Capture(**capture), problem
        )


def embed_one(
    encoders: Sequence[Encoder], source: Source, *, cache: EmbeddingCache | None = None, exif: bool
) -> PhotoEmbedding:
    """One source, in this thread."""
    photo = Photo(source, cache)
    try:
        entries = [_entry(encoder, photo, cache) for encoder in encoders]
        capture = photo.capture() if exif else Capture()
    except UnreadablePhoto as problem:
        return PhotoEmbedding(problem=str(problem))
    cut = SKETCH_SIDE**2
    embedding = np.concatenate([np.frombuffer(entry[cut:], "<f2") for entry in entries])
    return PhotoEmbedding(embedding, entries[0][:cut], photo.digest, capture)


def entry_key(encoder: Encoder, photo: Photo) -> bytes:
    """Where the cache keeps a photo's sketch, followed by its embedding in half precision."""
    return _DECODING + encoder.key + photo.key


def _entry(encoder: Encoder, photo: Photo, cache: EmbeddingCache | None) -> bytes:
    key = entry_key(encoder, photo)
    entry = cache.get(key) if cache else None
    if entry is None or not _is_sound(entry, encoder.spec.width):
        image = photo.pixels(encoder.fit)
        sketch = image.convert("L").resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BOX)
        entry = sketch.tobytes() + encoder(image).astype("<f2").tobytes()
        if not _is_sound(entry, encoder.spec.width):
            raise UnreadablePhoto("the backbone overflowed on it")
        if cache:
            cache.put(key, entry)
    return entry


def _is_sound(entry: bytes, width: int) -> bool:
    """One NaN would spoil every head that was fitted on it, and every rerun from the cache."""
    embedding = entry[SKETCH_SIDE**2 :]
    return len(embedding) == 2 * width and bool(np.isfinite(np.frombuffer(embedding, "<f2")).all())
