"""From the user's input to embedded, labelled and grouped photos: how every kind of run starts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Ints, unit
from keyout.data.captures import captures_of
from keyout.data.context import ContextColumn, complete, context_columns, read_context
from keyout.data.dataset import Dataset
from keyout.data.folds import Fold
from keyout.data.groups import Grouping, group_photos, same_specimen
from keyout.data.labels import Labels, read_labels
from keyout.data.likeness import Looks
from keyout.data.splits import PICKED, TEST, TRAIN, VALIDATION
from keyout.encoders.embed import Embeddings, embed_all
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.presets import encoder_requests, require_extras
from keyout.encoders.store import get_encoder
from keyout.errors import KeyoutError, listing
from keyout.options import Layout, Method, Running, Training, Tuning, take_all, with_config
from keyout.progress import say
from keyout.training.describing import Described, describe
from keyout.training.material import Material, Roles

_NOTES_SHOWN = 8


@dataclass(frozen=True)
class Settings:
    """Everything that can be asked of training."""

    layout: Layout
    training: Training
    method: Method
    tuning: Tuning
    running: Running

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        """Check the user's options, with those of their config file."""
        settings = cls(*take_all(with_config(options), Layout, Training, Method, Tuning, Running))
        require_extras(settings.training, settings.method)
        return settings

    @property
    def files(self) -> tuple[object, ...]:
        """The files that the options name, which no output may replace."""
        return *self.layout.files, *self.training.files

    def requests(self, labels: Labels) -> list[EncoderRequest]:
        """The encoders that these labels call for."""
        tags = 0 if labels.targets else len(labels.traits.flags)
        return encoder_requests(self.training, self.method, tags)


@dataclass(frozen=True)
class Prepared:
    """The readable photos, with the story of the input.

    Attributes:
        notes: How the input was understood.
        changes: What was merged, moved or found to conflict.
        skipped: Each photo that was left out, and why.
        warnings: What the user must know about the splits and the groups.
        test: The photos that the user set aside, if there are any.
    """

    dataset: Dataset
    labels: Labels
    digests: list[bytes]
    encoders: tuple[Encoder, ...]
    material: Material
    notes: list[str]
    changes: list[str]
    skipped: list[tuple[str, str]]
    warnings: list[str]
    test: Dataset | None = None
    description: Described | None = None

    def described(self, settings: Settings) -> "Prepared":
        """With the descriptions that `settings` name, embedded by its encoders."""
        if not (path := settings.training.prompts):
            return replace(self, description=None)
        found = describe(path, self.labels, settings.requests(self.labels), self.encoders)
        for index, guide in found.guides.items():
            taxonomy = self.labels.targets[index].taxonomy
            bare = np.array(taxonomy.names[-1])[taxonomy.named[-1] & (guide.columns < 0)]
            if len(bare) and settings.training.head == "descriptions":
                raise KeyoutError(
                    f"{path} does not describe {listing(bare)}. Add that, or choose another --head."
                )
        return replace(self, description=found)

    def seen_through(self, encoders: tuple[Encoder, ...], running: Running) -> "Prepared":
        """The same photos and groups, embedded by other encoders."""
        if encoders == self.encoders:
            return self
        photos = embed_all(encoders, self.dataset.sources, running)
        for image, problem in self.dataset.unreadable(photos.problems)[:1]:
            raise KeyoutError(f"{image} changed during the run ({problem}). Run it again.")
        material = replace(self.material, vectors=unit(photos.vectors))
        return replace(self, encoders=encoders, material=material)


def prepare(dataset: Dataset, settings: Settings, *, splits: bool = True) -> Prepared:
    """Understand the labels, then embed the photos. `splits` honours those that the input marks."""
    layout, training = settings.layout, settings.training
    marks = dataset.index["split"]
    for row in (~marks.is_in(["", TRAIN, VALIDATION, TEST, PICKED]) & splits).arg_true()[:1]:
        raise KeyoutError(
            f"{dataset.where(row)}: the split {marks[row]!r} is not train, val or test. "
            "Mend it, or empty it."
        )
    labels = read_labels(dataset, layout, training)
    columns = context_columns(dataset, training.context)
    if columns and not labels.targets:
        raise KeyoutError("Context helps with names and categories only. Leave out --context.")
    given = read_context(dataset, columns, layout.dates)
    notes = [*dataset.notes, *labels.describe(), *map(ContextColumn.describe, columns)]
    for note in notes + labels.notes[:_NOTES_SHOWN]:
        say(note)
    if len(labels.notes) > _NOTES_SHOWN:
        say(f"The report lists {len(labels.notes) - _NOTES_SHOWN:,} more changes to the labels.")

    encoders = tuple(map(get_encoder, settings.requests(labels)))
    if training.prompts:  # a fault in them shows now, and not after the long part
        describe(training.prompts, labels, settings.requests(labels), encoders)
    photos = embed_all(encoders, dataset.sources, settings.running)
    skipped = dataset.unreadable(photos.problems)
    if skipped:
        first = f"such as {skipped[0][0]} ({skipped[0][1]})"
        if len(skipped) == len(dataset):
            raise KeyoutError(f"No photo could be read, {first}. Check the files.")
        say(f"Skipped {len(skipped):,} photos that could not be read, {first}.")
        rows: Ints = np.flatnonzero(photos.readable)
        dataset, photos, given = dataset.select(rows), photos.select(rows), given[rows]
    photos = replace(photos, captures=captures_of(dataset, photos.captures, layout.dates))
    test = None
    divided = splits and _is_split(dataset)
    warnings: list[str] = []
    if divided:
        rows, aside, warnings = _honour(dataset, _group(dataset, photos, settings))
        test = dataset.select(aside) if len(aside) else None
        dataset, photos, given = dataset.select(rows), photos.select(rows), given[rows]
    if skipped or divided:
        labels = read_labels(dataset, layout, training)

    grouping = _group(dataset, photos, settings)
    context = complete(given, columns, photos.captures, dataset.observations)
    material = Material(
        unit(photos.vectors), dataset.observations, grouping, columns, context, training,
        settings.method,
    )  # fmt: skip
    if splits:
        material = _cast(material, dataset, divided)
    if not material.folds:  # the user's own validation photos are tested wherever they are from
        warnings += grouping.warnings
    say(material.grouping.description)
    if clashes := labels.conflicting_copies(dataset, grouping.copies):
        say(f"{len(clashes):,} photos have a copy with another label: see the report.")
    changes = labels.notes + clashes
    return Prepared(
        dataset, labels, photos.digests, encoders, material, notes, changes, skipped, warnings, test
    ).described(settings)


def _group(dataset: Dataset, photos: Embeddings, settings: Settings) -> Grouping:
    learnt = *settings.training.context, *settings.training.traits
    return group_photos(dataset, photos.captures, Looks(photos.vectors, photos.sketches), learnt)


def _is_split(dataset: Dataset) -> bool:
    """A table that is all test rows was given in order to be trained on."""
    return 0 < dataset.index["split"].is_in([VALIDATION, TEST]).sum() < len(dataset)


def _honour(dataset: Dataset, grouping: Grouping) -> tuple[Ints, Ints, list[str]]:
    """The rows for training and validation; those for testing; and the split's faults."""
    order = {VALIDATION: 1, TEST: 2}
    stage = dataset.index["split"].replace_strict(order, default=0).to_numpy()

    def earlier(numbers: Ints) -> Ints:
        return (
            pl.DataFrame({"s": stage, "n": numbers}).select(pl.min("s").over("n"))["s"].to_numpy()
        )

    leaks = earlier(same_specimen(dataset, grouping.copies)) < stage
    warnings = []
    if leaks.any():
        # The model keeps its warnings, so the path is only said.
        say(f"{dataset.index['image'][int(leaks.argmax())]} shows a specimen of an earlier split.")
        warnings.append(
            f"Left out {leaks.sum():,} validation or test photos that show a specimen of an "
            "earlier split."
        )
    if shared := np.sum((earlier(grouping.groups) < stage) & ~leaks):
        warnings.append(
            f"{shared:,} validation or test photos share their {grouping.occasion or 'burst'} with "
            "an earlier split, so the figures flatter the model. keyout split keeps them apart."
        )
    return np.flatnonzero(~leaks & (stage < 2)), np.flatnonzero(~leaks & (stage == 2)), warnings


def _cast(material: Material, dataset: Dataset, divided: bool) -> Material:
    """Validation photos are tested and never fitted on. For picked ones it is the other way."""
    fair = (dataset.index["split"] != PICKED).to_numpy()
    validation = (dataset.index["split"] == VALIDATION).to_numpy() & divided
    if not validation.any():
        return replace(material, roles=Roles(tested=fair, withheld=fair))
    description = f"The figures are for the {validation.sum():,} validation photos."
    return replace(
        material,
        grouping=replace(material.grouping, description=description),
        roles=Roles(~validation, validation, fair),
        folds=(Fold(np.flatnonzero(~validation), np.flatnonzero(validation)),),
    )
