"""The observations of an input, and their embeddings as those become ready."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, tee
from typing import Any

import numpy as np

from keyout.arrays import Floats, Ints, unit
from keyout.encoders.embed import embed
from keyout.encoders.presets import encoder_requests
from keyout.encoders.store import get_encoder
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import presence_in
from keyout.inputs.sample import Sample
from keyout.inputs.taxa.taxonomy import Taxonomy
from keyout.model.bundle import ModelBundle
from keyout.options import DeviceOptions, InputOptions, PredictOptions, take_all
from keyout.pipeline.answers import answer_rows
from keyout.pipeline.finding import choose_finder, region_tools
from keyout.pipeline.predictor import Predictor
from keyout.pipeline.preparation import TrainSettings
from keyout.progress import say
from keyout.regions.stage import locate


@dataclass(frozen=True, slots=True)
class Sighting:
    """An observation that has been looked at.

    Attributes:
        number: As in `Dataset.observations`.
        regions: Of its frames that could be read, in order. There may be none.
        answer, alternatives: A model's answer, and its likeliest classes with their probabilities.
        learnt: Whether that model was trained on it, so that it can't test the model.
    """

    number: int
    regions: Sequence[Sample]
    answer: str = ""
    alternatives: Sequence[tuple[str, float]] = ()
    learnt: bool = False


Sightings = Iterator[tuple[Sighting, Floats]]
"""Each with its embedding [width]."""


def rows_by_observation(dataset: Dataset) -> list[list[int]]:
    """Each observation's rows."""
    order = np.argsort(dataset.observations, kind="stable").tolist()
    return [list(rows) for _, rows in groupby(order, dataset.observations.__getitem__)]


def shuffled(names: Sequence[str], purpose: str) -> Ints:
    """A random order in which adding a name leaves the others as they were."""
    draws = (hashlib.blake2b(f"{purpose} {name}".encode(), digest_size=8) for name in names)
    return np.argsort(np.frombuffer(b"".join(own.digest() for own in draws), np.uint64))


class Looker:
    """Embeds as `train` would, or else as a model does, which then answers too.

    Attributes:
        finds: Whether the subject is looked for in each frame; None until that is decided.
    """

    def __init__(self, settings: TrainSettings, predictor: Predictor | None = None) -> None:
        self.predictor, self.settings = predictor, settings
        self.finds = settings.training.find

    @classmethod
    def of(cls, model: ModelBundle | None, options: dict[str, Any]) -> "Looker":
        """With a model, the options are those of answering; without one, those of training."""
        if model is None:
            return cls(TrainSettings.of(options))
        inputs, predicting, device = take_all(options, InputOptions, PredictOptions, DeviceOptions)
        settings = replace(TrainSettings.of({}), input_options=inputs, device_options=device)
        return cls(settings, Predictor(model, predicting, device))

    @property
    def taxonomy(self) -> Taxonomy | None:
        """The model's, if there is one."""
        return self.predictor.taxon.taxonomy if self.predictor and self.predictor.taxon else None

    @property
    def max_error(self) -> float:
        """The share of answers that may be wrong."""
        taxon = self.predictor.taxon if self.predictor else None
        return taxon.promise.max_error if taxon else self.settings.training.max_error

    def __call__(self, dataset: Dataset, order: Ints) -> Sightings:
        """The observations with the numbers `order`, in that order."""
        rows = rows_by_observation(dataset)
        ordered = dataset.take(np.array([row for own in order for row in rows[own]], np.int64))
        found = _answered(ordered, self.predictor) if self.predictor else self._embedded(ordered)
        for sighting, vector in found:
            yield replace(sighting, number=int(order[sighting.number])), vector

    def _embedded(self, dataset: Dataset) -> Sightings:
        training, device = self.settings.training, self.settings.device_options
        encoders = tuple(map(get_encoder, encoder_requests(training, self.settings.method, 0)))
        choice = choose_finder(training.find, dataset, None, encoders, device)
        self.finds = choice.finder is not None
        if choice.reason:
            say(choice.reason)
        tools = region_tools(choice.finder, None, device)
        located, ahead = tee(locate(dataset, range(len(dataset)), tools))
        embedded = embed(encoders, (own.source for regions in ahead for own in regions), device)
        width = sum(encoder.spec.width for encoder in encoders)
        for number, rows in enumerate(rows_by_observation(dataset)):
            regions = [own for frames in islice(located, len(rows)) for own in frames]
            pairs = zip(regions, (own.embedding for own in embedded), strict=False)
            readable = [(region, vector) for region, vector in pairs if vector is not None]
            regions = [region for region, _ in readable]
            vectors = np.array([vector for _, vector in readable], np.float32).reshape(-1, width)
            yield Sighting(number, regions), _pooled(regions, vectors)
        next(embedded, None)  # lets the cache close


def _answered(dataset: Dataset, predictor: Predictor) -> Sightings:
    for batch in predictor.score(dataset):
        learnt = batch.readable @ predictor.model.was_trained_on(batch.photos.digests)
        for n, answer in enumerate(answer_rows(predictor, dataset, predictor.predict(batch))):
            readable = np.flatnonzero(batch.readable[n])
            sighting = Sighting(
                number=int(dataset.observations[batch.rows[batch.members[n].argmax()]]),
                regions=[batch.samples[own] for own in readable],
                answer=answer["answer"] or "",
                alternatives=[(own["name"], own["p"]) for own in answer["alternatives"]],
                learnt=bool(learnt[n]),
            )
            yield sighting, _pooled(sighting.regions, batch.photos.vectors[readable])


def _pooled(regions: Sequence[Sample], vectors: Floats) -> Floats:
    """The frames that show the subject count most. Where none does, all count alike."""
    pooled: Floats = unit((presence_in(regions)[None] + 0.01) @ unit(vectors))[0]
    return pooled
