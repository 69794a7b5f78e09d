"""A model at work. Identify, evaluate, serve, explain and export all go through here."""

import weakref
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from keyout.arrays import Bools, Floats, concatenate
from keyout.calibration.mixed import Records, split_mixed
from keyout.calibration.pooling import BATCH, Batch, batch_rows, batches, singly
from keyout.encoders.embed import Embeddings, PhotoEmbedding, embed
from keyout.errors import KeyoutError
from keyout.inputs.checklist import Checklist, read_checklist
from keyout.inputs.context import complete, needs_exif, read_context
from keyout.inputs.dataset import Dataset
from keyout.model.bundle import ModelBundle
from keyout.options import DeviceOptions, InputOptions, PredictOptions
from keyout.progress import track
from keyout.runtime import Session, cores
from keyout.tasks.classification.task import Classification
from keyout.tasks.contract import Arrays
from keyout.tasks.taxon import Taxon


@dataclass(frozen=True)
class ScoredBatch(Batch):
    """Whole observations, after the head graph.

    Attributes:
        context: [photos, columns, 2]
        allowed: [photos, tips], by the checklist.
        scores: The head graph's outputs.
    """

    photos: Embeddings
    context: Floats
    allowed: Bools
    scores: Arrays

    @property
    def readable(self) -> Floats:
        """[observations, photos]: the members that could be read."""
        return self.members * self.photos.readable


@dataclass(frozen=True)
class PredictedBatch:
    """A batch with its `records`, and the decision graph's `outputs` for each of those."""

    batch: ScoredBatch
    records: Records
    outputs: Arrays


class Predictor:
    """A model under one set of options. Any number of threads may use it at once.

    Attributes:
        tasks: The model's, with the thresholds that the options ask for.
    """

    def __init__(
        self,
        model: ModelBundle,
        options: PredictOptions | None = None,
        device: DeviceOptions | None = None,
    ) -> None:
        self.model = model
        self.options, self.device = options or PredictOptions(), device or DeviceOptions()
        self.tasks = [task.under(self.options) for task in model.tasks]
        # Behind a GPU or a cluster, the head on one core would set the pace.
        threads = 1 if self.device == DeviceOptions() else cores()
        self._head, self._decision = Session(model.head, threads), Session(model.decision, threads)
        self._checklist: tuple[weakref.ref[Dataset], Checklist] | None = None

    @property
    def classifications(self) -> list[Classification]:
        """The taxon and the categorical traits."""
        return [task for task in self.tasks if isinstance(task, Classification)]

    @property
    def taxon(self) -> Taxon | None:
        """The task of naming the organism, if the model has that."""
        return self.tasks[0] if isinstance(self.tasks[0], Taxon) else None

    def caveats(self, dataset: Dataset | None = None) -> list[str]:
        """Where the answers will be fewer, or less promised, than the user may think."""
        caveats = list(dict.fromkeys(line for task in self.tasks for line in task.caveats()))
        if self.options.unseen and self.taxon and not self.taxon.novelty:
            caveats.append(
                "--unseen has no effect: this model has too few classes to withhold any."
            )
        return caveats + list(self.checklist(dataset).notes if dataset else ())

    def input_options(self, given: InputOptions) -> InputOptions:
        """How to read this model's input: one that was trained on boxes asks for them."""
        return replace(given, crop=True) if self.model.crops and given.crop is None else given

    def checklist(self, dataset: Dataset) -> Checklist:
        """What may occur where each photo was taken."""
        path, region = self.options.checklist, self.options.region
        if region and not path:
            raise KeyoutError("--region picks a column of a checklist. Add --checklist FILE.")
        if not path:
            tips = len(self.taxon.taxonomy.tips) if self.taxon else 0
            return Checklist(np.ones((1, tips), bool), np.zeros(len(dataset), np.int64))
        if self.taxon is None:
            raise KeyoutError("This model predicts traits alone. Leave out --checklist.")
        last = self._checklist
        if not last or last[0]() is not dataset:
            checklist = read_checklist(path, region, self.taxon.taxonomy, dataset)
            last = self._checklist = weakref.ref(dataset), checklist
        return last[1]

    def score(
        self,
        dataset: Dataset,
        *,
        exif: bool = False,
        skipped: Container[int] = (),
        embedded: Iterable[PhotoEmbedding] | None = None,
    ) -> Iterator[ScoredBatch]:
        """Embed and score every photo, keeping each observation's photos in one batch.

        The batches with the numbers `skipped` are left out. If the photos have been `embedded`
        already, they must come in the order of their observations.
        """
        model, observations = self.model, dataset.observations
        given = read_context(dataset, model.context)
        checklist = self.checklist(dataset)
        if embedded is None:
            wanted = [rows for n, rows in enumerate(batch_rows(observations)) if n not in skipped]
            sources = (dataset.sources[row] for rows in wanted for row in rows)
            embedded = embed(
                model.encoders, sources, self.device, exif=exif or needs_exif(model.context)
            )
            embedded = track(embedded, "Identifying", sum(map(len, wanted)))
        stream, width = iter(embedded), sum(encoder.spec.width for encoder in model.encoders)
        for batch in (own for n, own in enumerate(batches(observations)) if n not in skipped):
            rows = batch.rows
            photos = Embeddings.of(islice(stream, len(rows)), len(rows), width)
            context = complete(given[rows], model.context, photos.captures, batch.owners)
            allowed = checklist.allowed[checklist.regions[rows]]
            scores = self.head(photos.vectors, context)
            yield ScoredBatch(rows, batch.members, photos, context, allowed, scores)
        next(stream, None)  # lets the progress bar and the cache close

    def head(self, vectors: Floats, context: Floats | None = None) -> Arrays:
        """The head graph's outputs for embeddings [photos, width], by default with no context."""
        if context is None:
            context = np.full((len(vectors), len(self.model.context), 2), np.nan, np.float32)
        # The head sets each photo beside thousands of others, so a long run goes in parts.
        cuts = range(2 * BATCH, len(vectors), 2 * BATCH)
        runs = zip(np.split(vectors, cuts), np.split(context, cuts), strict=True)
        parts = [self._head({"embedding": own, "context": coded}) for own, coded in runs]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def predict(self, batch: ScoredBatch) -> PredictedBatch:
        """Answer for each observation, and for any other species that it clearly holds."""
        records = Records.unsplit(batch.readable, batch.owners)
        if self.taxon and len(batch.members) < len(batch.rows):
            alone = (outputs for _, outputs in self.decide_each_photo(batch))
            frames = concatenate([self.taxon.prediction(own).brief() for own in alone])
            records = split_mixed(self.taxon.taxonomy, batch.readable, batch.owners, frames)
        return PredictedBatch(batch, records, self.decide(batch, records.members))

    def decide_each_photo(self, batch: ScoredBatch) -> Iterator[tuple[slice, Arrays]]:
        """The decision graph's outputs for every photo on its own, a run of photos at a time."""
        for photos, alone in singly(len(batch.rows)):
            yield photos, self.decide(batch, alone, photos)

    def decide(self, batch: ScoredBatch, members: Floats, photos: slice = slice(None)) -> Arrays:
        """The decision graph's outputs for each row of `members` [any, photos]."""
        first = members.argmax(axis=1)
        inputs = {name: values[photos] for name, values in batch.scores.items()}
        inputs["members"] = members
        inputs["context"] = batch.context[photos][first]
        inputs["allowed"] = batch.allowed[photos][first]
        for task in self.tasks:
            inputs |= task.graph_inputs()
        return self._decision(inputs)
