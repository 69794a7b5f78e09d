"""The trained identifier, as Python users hold it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from keyout.data.dataset import Dataset
from keyout.data.readers import Inputs, read
from keyout.decide.answer import Dials
from keyout.files import StrPath
from keyout.model.advice import shortfalls
from keyout.model.answers import answer_table
from keyout.model.drift import batch_warnings
from keyout.model.engine import Engine
from keyout.model.mixed import split_mixed
from keyout.model.parts import Parts, write_parts
from keyout.options import Answering, Layout, take_all
from keyout.progress import say


@dataclass(frozen=True)
class Identified:
    """The answers, the number of photos that could not be read, and what the user should know."""

    answers: pl.DataFrame
    photos: int
    unreadable: int
    warnings: list[str]


class Model:
    """A trained identifier. Get one from `keyout.train` or `keyout.load`."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.engine = Engine(parts)

    def __repr__(self) -> str:
        manifest = self.parts.manifest
        counts = manifest.taxon.taxonomy.counts if manifest.taxon else {}
        return f"<keyout model: taxa {counts}, traits {manifest.traits}>"

    @property
    def estimate(self) -> dict[str, Any]:
        """What training measured by cross-validation: the object that `train --json` prints."""
        return self.parts.manifest.estimate

    def save(self, path: StrPath) -> None:
        """Write the model as one file. A file already there is replaced only when that is done."""
        write_parts(self.parts, path)

    def identify(self, inputs: Inputs, **options: Any) -> pl.DataFrame:
        """Answer for photos: one row a photo, or one an observation if the input has those.

        Args:
            inputs: Folders, tables, photos, data frames, PIL images or arrays; one, or a list.
            **options: Any field of `options.Layout` and `options.Answering`.
        """
        layout, answering = take_all(options, Layout, Answering)
        return self.run(read(inputs, layout), layout, answering).answers

    def run(self, dataset: Dataset, layout: Layout, answering: Answering) -> Identified:
        """Identify a dataset that has been read already."""
        engine, manifest = self.engine, self.parts.manifest
        dials = engine.dials(answering)
        warnings = self.caveats(answering, dials)
        tables, signs, unreadable = [], [], 0
        for scores in engine.score(dataset, answering, layout.dates):
            members, also = split_mixed(engine, scores, dials)
            decided = engine.decide(scores, members, dials)
            tables.append(answer_table(manifest, dataset, scores, decided, dials, also))
            unreadable += int((~scores.photos.readable).sum())
            for verdict in decided.verdicts[:1]:
                signs.append(np.stack([verdict.similarity, verdict.known])[:, members.any(axis=1)])
        if signs:
            promise = engine.promises(answering)[0]
            warnings += batch_warnings(
                self.parts.trials[0], promise, *np.concatenate(signs, axis=1)
            )
        if unreadable:
            warnings.append(f"{unreadable:,} photos could not be read: see the problem column.")
        for warning in warnings:
            say(warning)
        return Identified(pl.concat(tables), len(dataset), unreadable, warnings)

    def caveats(self, answering: Answering, dials: list[Dials]) -> list[str]:
        """Where the answers will be fewer, or less promised, than the user may think."""
        manifest, promises = self.parts.manifest, self.engine.promises(answering)
        settings = zip(manifest.questions, promises, self.parts.trials, dials, strict=True)
        caveats = list(dict.fromkeys(line for own in settings for line in shortfalls(*own)))
        if answering.unseen and manifest.taxon and not manifest.taxon.novelty:
            caveats.append(
                "--unseen has no effect: this model has too few classes to withhold any."
            )
        return caveats
