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
from keyout.encoders.embed import PhotoEmbedding, embed_one
from keyout.encoders.encoder import Encoder
from keyout.explaining.photo import Explainer
from keyout.inputs.dataset import Dataset
from keyout.inputs.frames import frames_of
from keyout.inputs.sample import Sample
from keyout.media.sources import Deferred, Source
from keyout.media.videos import forget
from keyout.options import ExplainOptions
from keyout.pipeline.answers import answer_rows
from keyout.pipeline.predictor import Predictor
from keyout.regions.contract import RegionTools
from keyout.report.pictures import inline, overlay
from keyout.runtime import cores
from keyout.tasks.contract import Arrays
from keyout.threads import Batcher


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
        predictor = self.predictor
        with _dataset(uploads, context) as dataset:
            answers: list[dict[str, Any]] = [
                row | {"photos": []}
                for batch in predictor.score(dataset)
                for row in answer_rows(predictor, dataset, predictor.predict(batch))
            ]
        for upload, observation in zip(uploads, dataset.observations, strict=True):
            digest = hashlib.sha256(upload.read()).hexdigest()
            answers[observation]["photos"].append({"name": upload.name, "sha256": digest})
        return answers

    def explain(self, upload: Upload, context: Mapping[str, str]) -> list[dict[str, str]]:
        """The heat maps of one photo, as images."""
        with _dataset([upload], context) as one:
            found = self._explainer(one, words=False)
        return [
            {"caption": text, "image": inline(overlay(found.photo, heat))}
            for text, heat in found.maps.items()
        ]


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
