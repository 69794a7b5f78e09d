"""Answer for uploads. Nothing of them is kept, in the cache or anywhere else."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Floats
from keyout.calibration.reasons import Reason
from keyout.encoders.embed import PhotoEmbedding, embed_one
from keyout.encoders.encoder import Encoder
from keyout.explaining.photo import Explainer
from keyout.inputs.dataset import Dataset
from keyout.inputs.frames import frames_of
from keyout.inputs.presence import found_box
from keyout.inputs.sample import Sample
from keyout.media.sources import Deferred, Source
from keyout.media.videos import forget
from keyout.options import ExplainOptions
from keyout.pipeline.answers import NO_ANIMAL, answer_rows
from keyout.pipeline.predictor import Predictor, ScoredBatch
from keyout.regions.contract import RegionTools
from keyout.report.pictures import inline, overlay, thumbnail
from keyout.runtime import cores
from keyout.tasks.contract import Arrays
from keyout.threads import Batcher

_PREVIEW = 640
_UNEXPLAINED = (NO_ANIMAL, Reason.UNRELATED.value, "by the detector")


@dataclass(frozen=True)
class Upload:
    """One photo or video. It is read when its turn comes, so that waiting ones take no memory."""

    name: str
    observation: str
    read: Callable[[], bytes]


class _BatchingPredictor(Predictor):
    """The head reads all its weights for one photo or for a hundred, so requests share a pass.

    The encoder gains nothing from that on a processor, and takes a photo on each core.
    """

    def __init__(self, predictor: Predictor) -> None:
        super().__init__(predictor.model, predictor.options, predictor.device)
        self._batcher = Batcher([self._together], most=64)
        self._pool = ThreadPoolExecutor(cores())

    def embed(
        self, encoders: Sequence[Encoder], sources: Iterable[Source], *, exif: bool = False
    ) -> Iterator[PhotoEmbedding]:
        """On the threads that all requests share, and past the cache."""
        return self._pool.map(partial(embed_one, encoders, exif=exif), sources)

    @cached_property
    def region_tools(self) -> RegionTools:
        """Past the cache, for videos too."""
        return replace(super().region_tools, frames=frames_of)

    def _track(self, photos: Iterator[list[Sample]], count: int) -> Iterator[list[Sample]]:
        return photos

    def head(self, vectors: Floats, context: Floats | None = None) -> Arrays:
        assert context is not None
        return self._batcher((vectors, context))

    def _together(self, requests: list[tuple[Floats, Floats]]) -> list[Arrays]:
        arrays = super().head(*(np.concatenate(own) for own in zip(*requests, strict=True)))
        cuts = np.cumsum([len(vectors) for vectors, _ in requests])[:-1]
        parts = zip(*(np.split(values, cuts) for values in arrays.values()), strict=True)
        return [dict(zip(arrays, own, strict=True)) for own in parts]


class Service:
    """A model that many threads may ask at once."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = _BatchingPredictor(predictor)
        self._explainer = Explainer(self.predictor, ExplainOptions())
        self.explaining = threading.Semaphore(2)

    def identify(
        self, uploads: Sequence[Upload], context: Mapping[str, str]
    ) -> list[dict[str, Any]]:
        """A row of `identify`'s for each observation, with its `alternatives` and `photos`."""
        predictor, photos = self.predictor, [_identity(upload) for upload in uploads]
        answers: list[dict[str, Any]] = []
        with _dataset(uploads, context) as dataset:
            for batch in predictor.score(dataset):
                rows = answer_rows(predictor, dataset, predictor.predict(batch))
                answers += [row | {"photos": []} for row in rows]
                _add_findings(photos, batch)
        for photo, observation in zip(photos, dataset.observations, strict=True):
            answers[observation]["photos"].append(photo)
        return answers

    def explain(
        self, uploads: Sequence[Upload], context: Mapping[str, str]
    ) -> list[dict[str, Any]]:
        """Heat maps for one observation's answer, with the number of the `photo` that they show.

        What is unlike any training photo, or empty, has no answer to explain.
        """
        numbered = [replace(own, name=f"photo {n}") for n, own in enumerate(uploads, start=1)]
        with _dataset(numbered, context) as one:
            found = self._explainer(one, words=False)
        if found.answer.get("note") in _UNEXPLAINED:
            return []
        photo = one.images.index(found.image)
        return [
            {"caption": text, "image": inline(overlay(found.photo, heat)), "photo": photo}
            for text, heat in found.maps.items()
        ]


def preview(upload: Upload) -> str:
    """A small copy at a `data:` address, for a browser that can't show the file itself."""
    with _dataset([upload], {}) as one:
        return thumbnail(one.samples[0].file, _PREVIEW)


def _identity(upload: Upload) -> dict[str, Any]:
    return {"name": upload.name, "sha256": hashlib.sha256(upload.read()).hexdigest()}


def _add_findings(photos: list[dict[str, Any]], batch: ScoredBatch) -> None:
    """The boxes that the finder drew, and such EXIF as the model has read."""
    for row, sample, capture in zip(batch.rows, batch.samples, batch.photos.captures, strict=True):
        if capture.day:
            photos[row]["date"] = capture.day.isoformat()
        if capture.latitude is not None:
            photos[row] |= {"latitude": capture.latitude, "longitude": capture.longitude}
        # A video's preview is its liveliest frame.
        if (box := found_box(sample)) and (sample.second is None or sample.is_liveliest):
            photos[row].setdefault("boxes", []).append(box)


@contextmanager
def _dataset(uploads: Sequence[Upload], context: Mapping[str, str]) -> Iterator[Dataset]:
    samples = [
        Sample(Deferred(own.read), own.name, "the request", observation=own.observation)
        for own in uploads
    ]
    cells = pl.DataFrame({name: [value] * len(uploads) for name, value in context.items()})
    try:
        yield Dataset(samples, cells=cells)
    finally:
        forget([sample.file for sample in samples])
