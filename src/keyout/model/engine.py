"""Run a model's graphs over a dataset, a batch of observations at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keyout.arrays import Bools, Floats, Ints
from keyout.data.checklist import Checklist, read_checklist
from keyout.data.context import complete, needs_exif, read_context
from keyout.data.dataset import Dataset
from keyout.decide.answer import Dials
from keyout.decide.pooling import Batch, batches
from keyout.decide.promise import Promise, set_dials
from keyout.decide.verdict import Verdict
from keyout.encoders.embed import Embeddings, embed
from keyout.errors import KeyoutError
from keyout.model.manifest import Question
from keyout.model.parts import Parts
from keyout.options import Answering
from keyout.progress import track
from keyout.runtime import Session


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

    verdicts: list[Verdict]
    flags: Floats
    numbers: Floats


class Engine:
    """A model's graphs, loaded once."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    @cached_property
    def _head(self) -> Session:
        return Session(self.parts.head)

    @cached_property
    def _decision(self) -> Session:
        return Session(self.parts.decision)

    def promises(self, answering: Answering) -> list[Promise]:
        """Each question's promise, with whatever `answering` changes."""
        return [_changed(question, answering) for question in self.parts.manifest.questions]

    def dials(self, answering: Answering) -> list[Dials]:
        """The stored thresholds, or new ones where another promise is asked for."""
        parts, settings = self.parts, []
        for index, promise in enumerate(self.promises(answering)):
            question, dials = parts.manifest.questions[index], parts.dials[index]
            if promise != question.promise:
                trials = parts.trials[index]
                dials = set_dials(question.taxonomy, trials, promise, dials.floor[0], dials.tilt)
            settings.append(dials)
        return settings

    def score(
        self, dataset: Dataset, answering: Answering, dates: str | None, *, exif: bool = False
    ) -> Iterator[Scores]:
        """Embed and score every photo, keeping each observation's photos in one batch."""
        manifest, observations = self.parts.manifest, dataset.observations
        given = read_context(dataset, manifest.context, dates)
        checklist = self._checklist(dataset, answering)
        sources = (dataset.sources[row] for row in np.argsort(observations, kind="stable"))
        stream = embed(self.parts.encoders, sources, exif=exif or needs_exif(manifest.context))
        stream = track(stream, "Identifying", len(dataset))
        width = sum(spec.width for spec in manifest.encoders)
        for batch in batches(observations):
            rows = batch.rows
            photos = Embeddings.of(islice(stream, len(rows)), len(rows), width)
            context = complete(given[rows], manifest.context, photos.captures, batch.owners)
            arrays = self._head({"embedding": photos.vectors, "context": context})
            yield Scores(batch, photos, context, checklist.allowed[checklist.regions[rows]], arrays)
        next(stream, None)  # lets the progress bar and the cache close

    def decide(self, scores: Scores, members: Floats, dials: Sequence[Dials]) -> Decided:
        """Answer for each row of `members` [observations, photos], from the photos it marks."""
        first: Ints = members.argmax(axis=1)
        inputs: dict[str, Any] = {"members": members, "context": scores.context[first]}
        inputs |= scores.arrays | {"allowed": scores.allowed[first]}
        for index, own in enumerate(dials):
            inputs |= {f"{name}_{index}": values for name, values in vars(own).items()}
        found = self._decision(inputs)
        nothing = np.zeros((len(members), 0), np.float32)
        verdicts = [
            Verdict(**{part.name: found[f"{part.name}_{index}"] for part in fields(Verdict)})
            for index in range(len(dials))
        ]
        return Decided(verdicts, found.get("flags", nothing), found.get("numbers", nothing))

    def _checklist(self, dataset: Dataset, answering: Answering) -> Checklist:
        taxon = self.parts.manifest.taxon
        if answering.region and not answering.checklist:
            raise KeyoutError("--region picks a column of a checklist. Add --checklist FILE.")
        if not answering.checklist:
            tips = len(taxon.taxonomy.tips) if taxon else 0
            return Checklist(np.ones((1, tips), bool), np.zeros(len(dataset), np.int64))
        if taxon is None:
            raise KeyoutError("This model predicts traits alone. Leave out --checklist.")
        return read_checklist(answering.checklist, answering.region, taxon.taxonomy, dataset)


def _changed(question: Question, answering: Answering) -> Promise:
    names = ["max_error", "threshold", *(["unseen", "per_class"] if question.novelty else [])]
    if answering.per_class:
        names.append("per_class")
    changes = {name: value for name in names if (value := getattr(answering, name)) is not None}
    if "max_error" in changes:
        changes.setdefault("threshold", None)
    return replace(question.promise, **changes)
