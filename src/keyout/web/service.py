"""Answer for uploads. Nothing of them is kept, in the cache or anywhere else."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Floats
from keyout.encoders.embed import PhotoEmbedding, embed_one
from keyout.explaining.photo import Explainer
from keyout.inputs.context import needs_exif
from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import Sample
from keyout.options import ExplainOptions
from keyout.pipeline.answers import answer_rows
from keyout.pipeline.predictor import Predictor
from keyout.report.pictures import inline, overlay
from keyout.runtime import cores
from keyout.tasks.contract import Arrays
from keyout.threads import Batcher


@dataclass(frozen=True)
class Upload:
    """One photo. It is read when its turn comes, so that waiting ones take no memory."""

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
        self._pool = ThreadPoolExecutor(cores())
        self._explainer = Explainer(self.predictor, ExplainOptions())
        self.explaining = threading.Semaphore(2)

    def identify(
        self, uploads: Sequence[Upload], context: Mapping[str, str]
    ) -> list[dict[str, Any]]:
        """A row of `identify`'s for each observation, with its `alternatives` and `photos`."""
        dataset = _dataset(uploads, context)
        order = np.argsort(dataset.observations, kind="stable").tolist()
        hashes, embedded = zip(
            *self._pool.map(self._embed, (uploads[row] for row in order)), strict=True
        )
        predictor = self.predictor
        answers: list[dict[str, Any]] = [
            row | {"photos": []}
            for batch in predictor.score(dataset, embedded=embedded)
            for row in answer_rows(predictor, dataset, predictor.predict(batch))
        ]
        for row, digest in zip(order, hashes, strict=True):
            answers[dataset.observations[row]]["photos"].append(
                {"name": uploads[row].name, "sha256": digest}
            )
        return answers

    def explain(self, upload: Upload, context: Mapping[str, str]) -> list[dict[str, str]]:
        """The heat maps of one photo, as images."""
        content = upload.read()
        one = _dataset([upload], context)
        one = one.with_samples([replace(one.samples[0], file=content)])
        embedded = embed_one(self.predictor.model.encoders, content, exif=True)
        found = self._explainer(one, embedded, words=False)
        return [
            {"caption": text, "image": inline(overlay(found.photo, heat))}
            for text, heat in found.maps.items()
        ]

    def _embed(self, upload: Upload) -> tuple[str, PhotoEmbedding]:
        content = upload.read()
        exif = needs_exif(self.predictor.model.context)
        return hashlib.sha256(content).hexdigest(), embed_one(
            self.predictor.model.encoders, content, exif=exif
        )


def _dataset(uploads: Sequence[Upload], context: Mapping[str, str]) -> Dataset:
    samples = [Sample(b"", own.name, "the request", observation=own.observation) for own in uploads]
    cells = pl.DataFrame({name: [value] * len(uploads) for name, value in context.items()})
    return Dataset(samples, cells=cells)
