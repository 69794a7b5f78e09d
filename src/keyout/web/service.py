"""Answer for uploads. Nothing of them is kept, in the cache or anywhere else."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keyout.api.model import Model
from keyout.arrays import Floats
from keyout.encoders.embed import PhotoEmbedding, embed_one
from keyout.explaining.photo import Explainer
from keyout.inputs.context import needs_exif
from keyout.inputs.dataset import Dataset, make_index
from keyout.model.file import ModelBundle
from keyout.options import DeviceOptions, ExplainOptions, PredictOptions
from keyout.pipeline.answers import SIGNS, alternatives
from keyout.pipeline.predictor import Engine
from keyout.report.pictures import inline, overlay
from keyout.runtime import cores
from keyout.threads import Batcher

_Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Upload:
    """One photo. It is read when its turn comes, so that waiting ones take no memory."""

    name: str
    observation: str
    read: Callable[[], bytes]


class _BatchingEngine(Engine):
    """The head reads all its weights for one photo or for a hundred, so requests share a pass.

    The encoder gains nothing from that on a processor, and takes a photo on each core.
    """

    def __init__(self, parts: ModelBundle) -> None:
        super().__init__(parts, DeviceOptions())
        self._batcher = Batcher([self._together], most=64)

    def head(self, vectors: Floats, context: Floats) -> _Arrays:
        return self._batcher((vectors, context))

    def _together(self, requests: list[tuple[Floats, Floats]]) -> list[_Arrays]:
        arrays = super().head(*(np.concatenate(own) for own in zip(*requests, strict=True)))
        cuts = np.cumsum([len(vectors) for vectors, _ in requests])[:-1]
        parts = zip(*(np.split(values, cuts) for values in arrays.values()), strict=True)
        return [dict(zip(arrays, own, strict=True)) for own in parts]


class Service:
    """A model that many threads may ask at once."""

    def __init__(self, model: Model, predict_options: PredictOptions) -> None:
        self.model, self.predict_options = Model(model.parts), predict_options
        self.model.engine = _BatchingEngine(model.parts)
        self._dials = self.model.engine.parameters(predict_options)
        self._pool = ThreadPoolExecutor(cores())
        self._explainer = Explainer(self.model, predict_options, ExplainOptions(), None)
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
        manifest, answers = self.model.parts.manifest, []
        for table, scores, decided in self.model.batches(
            dataset, self.predict_options, None, self._dials, embedded=embedded
        ):
            rows = table.drop(SIGNS).to_dicts()
            others = alternatives(manifest, scores, decided)
            answers += [
                row | {"alternatives": own, "photos": []}
                for row, own in zip(rows, others, strict=True)
            ]
        for row, digest in zip(order, hashes, strict=True):
            answers[dataset.observations[row]]["photos"].append(
                {"name": uploads[row].name, "sha256": digest}
            )
        return answers

    def explain(self, upload: Upload, context: Mapping[str, str]) -> list[dict[str, str]]:
        """The heat maps of one photo, as images."""
        content = upload.read()
        one = replace(_dataset([upload], context), sources=[content])
        embedded = embed_one(self.model.parts.encoders, content, exif=True)
        found = self._explainer(one, embedded, words=False)
        return [
            {"caption": text, "image": inline(overlay(found.photo, heat))}
            for text, heat in found.maps.items()
        ]

    def _embed(self, upload: Upload) -> tuple[str, PhotoEmbedding]:
        content = upload.read()
        exif = needs_exif(self.model.parts.manifest.context)
        return hashlib.sha256(content).hexdigest(), embed_one(
            self.model.parts.encoders, content, exif=exif
        )


def _dataset(uploads: Sequence[Upload], context: Mapping[str, str]) -> Dataset:
    observations = pl.Series([upload.observation for upload in uploads])
    index = make_index([upload.name for upload in uploads], "the request", None, observations)
    cells = pl.DataFrame({name: [value] * len(uploads) for name, value in context.items()})
    return Dataset([b""] * len(uploads), index, cells=cells)
