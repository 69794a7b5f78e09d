"""Run a model's graphs over a dataset, a batch of observations at a time."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keyout.arrays import Bools, Floats, Ints
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.pooling import Batch, batch_rows, batches
from keyout.calibration.promise import Promise, fit_thresholds
from keyout.calibration.verdict import Prediction
from keyout.encoders.embed import Embeddings, PhotoEmbedding, embed
from keyout.errors import KeyoutError
from keyout.inputs.checklist import Checklist, read_checklist
from keyout.inputs.context import complete, needs_exif, read_context
from keyout.inputs.dataset import Dataset
from keyout.model.bundle import Question
from keyout.model.file import ModelBundle
from keyout.options import DeviceOptions, PredictOptions
from keyout.progress import track
from keyout.runtime import Session, cores


@dataclass(frozen=True)
class Scores:
    """A batch of photos after the head graph.

    Attributes:
        context: [photos, columns, 2]
        allowed: [photos, tips], by the checklist.
        arrays: The head graph's outputs.
    """

    batch: Batch
    photos: Embeddings
    context: Floats
    allowed: Bools
    arrays: dict[str, NDArray[Any]]

    @property
    def readable(self) -> Floats:
        """[observations, photos]: the members that could be read."""
        return self.batch.members * self.photos.readable


@dataclass(frozen=True)
class Decided:
    """The decision graph's outputs: a verdict for each question, and [observations, traits]."""

    predictions: list[Prediction]
    flags: Floats
    numbers: Floats


class Engine:
    """A model's graphs, loaded once."""

    def __init__(self, parts: ModelBundle, device_options: DeviceOptions) -> None:
        self.parts, self.device_options = parts, device_options
        # Behind a GPU or a cluster, the head on one core would set the pace.
        threads = 1 if device_options == DeviceOptions() else cores()
        self._head, self._decision = Session(parts.head, threads), Session(parts.decision, threads)
        self._dials: dict[tuple[int, Promise], DecisionParameters] = {}

    def promises(self, predict_options: PredictOptions) -> list[Promise]:
        """Each question's promise, with whatever `predict_options` changes."""
        return [_changed(question, predict_options) for question in self.parts.manifest.questions]

    def parameters(self, predict_options: PredictOptions) -> list[DecisionParameters]:
        """The stored thresholds, or new ones where another promise is asked for."""
        return [self._dials_for(*own) for own in enumerate(self.promises(predict_options))]

    def score(
        self,
        dataset: Dataset,
        predict_options: PredictOptions,
        dates: str | None,
        *,
        exif: bool = False,
        skipped: Container[int] = (),
        embedded: Iterable[PhotoEmbedding] | None = None,
    ) -> Iterator[Scores]:
        """Embed and score every photo, keeping each observation's photos in one batch.

        The batches with the numbers `skipped` are left out. If the photos have been `embedded`
        already, they must come in the order of their observations.
        """
        manifest, observations = self.parts.manifest, dataset.observations
        given = read_context(dataset, manifest.context, dates)
        checklist = self.checklist(dataset, predict_options)
        if embedded is None:
            wanted = [rows for n, rows in enumerate(batch_rows(observations)) if n not in skipped]
            sources = (dataset.sources[row] for rows in wanted for row in rows)
            exif |= needs_exif(manifest.context)
            embedded = embed(self.parts.encoders, sources, self.device_options, exif=exif)
            embedded = track(embedded, "Identifying", sum(map(len, wanted)))
        stream, width = iter(embedded), sum(spec.width for spec in manifest.encoders)
        for batch in (own for n, own in enumerate(batches(observations)) if n not in skipped):
            rows = batch.rows
            photos = Embeddings.of(islice(stream, len(rows)), len(rows), width)
            context = complete(given[rows], manifest.context, photos.captures, batch.owners)
            allowed = checklist.allowed[checklist.regions[rows]]
            yield Scores(batch, photos, context, allowed, self.head(photos.vectors, context))
        next(stream, None)  # lets the progress bar and the cache close

    def head(self, vectors: Floats, context: Floats) -> dict[str, NDArray[Any]]:
        """The head graph's outputs for embeddings [photos, width]."""
        return self._head({"embedding": vectors, "context": context})

    def decide(
        self, scores: Scores, members: Floats, parameters: Sequence[DecisionParameters]
    ) -> Decided:
        """Answer for each row of `members` [observations, photos], from the photos it marks."""
        first: Ints = members.argmax(axis=1)
        inputs: dict[str, Any] = {"members": members, "context": scores.context[first]}
        inputs |= scores.arrays | {"allowed": scores.allowed[first]}
        for index, own in enumerate(parameters):
            inputs |= {f"{name}_{index}": values for name, values in vars(own).items()}
        found = self._decision(inputs)
        nothing = np.zeros((len(members), 0), np.float32)
        predictions = [
            Prediction(**{part.name: found[f"{part.name}_{index}"] for part in fields(Prediction)})
            for index in range(len(parameters))
        ]
        return Decided(predictions, found.get("flags", nothing), found.get("numbers", nothing))

    def checklist(self, dataset: Dataset, predict_options: PredictOptions) -> Checklist:
        """What may occur where each photo was taken."""
        taxon = self.parts.manifest.taxon
        if predict_options.region and not predict_options.checklist:
            raise KeyoutError("--region picks a column of a checklist. Add --checklist FILE.")
        if not predict_options.checklist:
            tips = len(taxon.taxonomy.tips) if taxon else 0
            return Checklist(np.ones((1, tips), bool), np.zeros(len(dataset), np.int64))
        if taxon is None:
            raise KeyoutError("This model predicts traits alone. Leave out --checklist.")
        return read_checklist(
            predict_options.checklist, predict_options.region, taxon.taxonomy, dataset
        )

    def _dials_for(self, index: int, promise: Promise) -> DecisionParameters:
        question, stored = self.parts.manifest.questions[index], self.parts.parameters[index]
        if promise == question.promise:
            return stored
        if (index, promise) not in self._dials:
            self._dials[index, promise] = fit_thresholds(
                question.taxonomy,
                self.parts.out_of_fold[index],
                promise,
                stored.floor[0],
                stored.platt,
            )
        return self._dials[index, promise]


def _changed(question: Question, predict_options: PredictOptions) -> Promise:
    names = ["max_error", "threshold", *(["unseen", "per_class"] if question.novelty else [])]
    if predict_options.per_class:
        names.append("per_class")
    changes = {
        name: value for name in names if (value := getattr(predict_options, name)) is not None
    }
    if "max_error" in changes and not question.caveat:
        changes.setdefault("threshold", None)
    return replace(question.promise, **changes)
