"""A model at work. Identify, evaluate, serve, explain and export all go through here."""

import weakref
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, tee

import numpy as np

from keyout.arrays import Bools, Floats, Ints, concatenate
from keyout.calibration.mixed import Records, split_mixed
from keyout.calibration.pooling import BATCH, Batch, batch_rows, singly
from keyout.encoders.embed import Embeddings, PhotoEmbedding, embed
from keyout.encoders.encoder import Encoder
from keyout.errors import KeyoutError
from keyout.inputs.boxes import NoBoxes
from keyout.inputs.checklist import Checklist, read_checklist
from keyout.inputs.context import complete, needs_exif, read_context
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import presence_in
from keyout.inputs.readers import Inputs, read
from keyout.inputs.sample import Sample
from keyout.media.sources import Source
from keyout.model.bundle import ModelBundle
from keyout.options import DeviceOptions, InputOptions, PredictOptions
from keyout.progress import track
from keyout.regions.contract import RegionTools
from keyout.regions.stage import locate, locate_all
from keyout.runtime import Session, cores
from keyout.tasks.classification.task import Classification
from keyout.tasks.contract import Arrays
from keyout.tasks.taxon import Taxon


@dataclass(frozen=True)
class ScoredBatch(Batch):
    """Whole observations, after the head graph.

    Attributes:
        samples: [photos]. A photo with several regions is there once for each.
        context: [photos, columns, 2]
        allowed: [photos, tips], by the checklist.
        scores: The head graph's outputs.
    """

    samples: list[Sample]
    photos: Embeddings
    context: Floats
    allowed: Bools
    scores: Arrays

    @property
    def readable(self) -> Floats:
        """[observations, photos]: the members that could be read."""
        return self.members * self.photos.readable

    @cached_property
    def presence(self) -> Floats:
        """[photos]: the probability that each shows the subject."""
        return presence_in(self.samples)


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
                "--unseen has no effect: this model has too few species to be tested on a new one."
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

    def read(self, inputs: Inputs, options: InputOptions) -> Dataset:
        """Photos to answer for. Where a row a box is asked for, the finder may draw the boxes."""
        try:
            return read(inputs, self.input_options(options))
        except NoBoxes:
            if not self.model.finder:
                raise
        _, boxes = locate_all(read(inputs, replace(options, crop=False)), self.region_tools)
        return replace(boxes, cropped=True)

    def embed(
        self, encoders: Sequence[Encoder], sources: Iterable[Source], *, exif: bool = False
    ) -> Iterator[PhotoEmbedding]:
        """Run the model's networks on photos, wherever that was asked for."""
        return embed(encoders, sources, self.device, exif=exif)

    @cached_property
    def region_tools(self) -> RegionTools:
        """What this model's sources of regions work with."""
        names = self.taxon.taxonomy.names[-1] if self.taxon else ()
        return RegionTools(self.model.finder, self.embed, {name.casefold() for name in names})

    def score(
        self, dataset: Dataset, *, exif: bool = False, skipped: Container[int] = ()
    ) -> Iterator[ScoredBatch]:
        """Locate, embed and score every photo, keeping each observation's photos in one batch.

        The batches with the numbers `skipped` are left out.
        """
        model, observations = self.model, dataset.observations
        given, checklist = read_context(dataset, model.context), self.checklist(dataset)
        wanted = [rows for n, rows in enumerate(batch_rows(observations)) if n not in skipped]
        stream = self._embed_regions(dataset, wanted, exif or needs_exif(model.context))
        width = sum(encoder.spec.width for encoder in model.encoders)
        for photo_rows in wanted:
            samples, embedded = zip(*islice(stream, len(photo_rows)), strict=True)
            batch = Batch.of(np.repeat(photo_rows, list(map(len, samples))), observations)
            rows, photos = batch.rows, Embeddings.of(chain(*embedded), len(batch.rows), width)
            context = complete(given[rows], model.context, photos.captures, batch.owners)
            allowed = checklist.allowed[checklist.regions[rows]]
            scores = self.head(photos.vectors, context)
            yield ScoredBatch(
                rows, batch.members, list(chain(*samples)), photos, context, allowed, scores
            )
        next(stream, None)  # lets the progress bar and the cache close

    def _embed_regions(
        self, dataset: Dataset, batches: list[Ints], exif: bool
    ) -> Iterator[tuple[list[Sample], list[PhotoEmbedding]]]:
        """For each row of the `batches`: a sample for every region, and their embeddings."""
        located, ahead = tee(locate(dataset, chain(*batches), self.region_tools))
        sources = (sample.source for samples in ahead for sample in samples)
        embedded = self.embed(self.model.encoders, sources, exif=exif)
        for samples in self._track(located, sum(map(len, batches))):
            yield samples, list(islice(embedded, len(samples)))
        next(embedded, None)

    def _track(self, photos: Iterator[list[Sample]], count: int) -> Iterator[list[Sample]]:
        return track(photos, "Identifying", count)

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
        inputs["members"], inputs["presence"] = members, batch.presence[photos]
        inputs["context"] = batch.context[photos][first]
        inputs["allowed"] = batch.allowed[photos][first]
        for task in self.tasks:
            inputs |= task.graph_inputs()
        return self._decision(inputs)
