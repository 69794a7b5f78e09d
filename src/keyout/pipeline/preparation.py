"""From the user's input to embedded, labelled and grouped photos: how every kind of run starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Ints, unit
from keyout.encoders.embed import Embeddings, embed_all
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.presets import encoder_requests, require_extras
from keyout.encoders.store import get_encoder
from keyout.errors import KeyoutError, listing
from keyout.inputs.captures import captures_of
from keyout.inputs.context import ContextColumn, complete, context_columns, read_context
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import Labels, read_labels
from keyout.inputs.splits.assignment import PICKED, TEST, TRAIN, VALIDATION
from keyout.inputs.splits.folds import Fold
from keyout.inputs.splits.groups import Grouping, group_photos, same_specimen
from keyout.inputs.splits.likeness import Looks
from keyout.options import (
    DeviceOptions,
    FinetuneOptions,
    InputOptions,
    MethodOptions,
    TrainOptions,
    take_all,
    with_config,
)
from keyout.pipeline.finding import check_finder, choose_finder, region_tools, teaching
from keyout.pipeline.prompts import EmbeddedPrompts, describe
from keyout.progress import say
from keyout.regions.finder import Finder
from keyout.regions.stage import locate_all
from keyout.tasks.training_set import Eligibility, TrainingSet

_NOTES_SHOWN = 8


@dataclass(frozen=True)
class TrainSettings:
    """Everything that can be asked of training."""

    input_options: InputOptions
    training: TrainOptions
    method: MethodOptions
    tuning: FinetuneOptions
    device_options: DeviceOptions

    @classmethod
    def of(cls, options: dict[str, Any]) -> "TrainSettings":
        """Check the user's options, with those of their config file."""
        settings = cls(
            *take_all(
                with_config(options),
                InputOptions,
                TrainOptions,
                MethodOptions,
                FinetuneOptions,
                DeviceOptions,
            )
        )
        require_extras(settings.training, settings.method)
        return settings

    @property
    def files(self) -> tuple[object, ...]:
        """The files that the options name, which no output may replace."""
        return *self.input_options.files, *self.training.files

    def requests(self, labels: Labels) -> list[EncoderRequest]:
        """The encoders that these labels call for."""
        tags = 0 if labels.targets else len(labels.traits.flags)
        return encoder_requests(self.training, self.method, tags)


@dataclass(frozen=True)
class TrainingInput:
    """The readable photos, with the story of the input.

    Attributes:
        notes: How the input was understood.
        changes: What was merged, moved or found to conflict.
        skipped: Each photo that was left out, and why.
        warnings: What the user must know about the splits and the groups.
        test: The photos that the user set aside, if there are any.
        finder: If there is one, the dataset has a row for each region that it drew.
    """

    dataset: Dataset
    labels: Labels
    digests: list[bytes]
    encoders: tuple[Encoder, ...]
    training_set: TrainingSet
    notes: list[str]
    changes: list[str]
    skipped: list[tuple[str, str]]
    warnings: list[str]
    test: Dataset | None = None
    prompts: EmbeddedPrompts | None = None
    finder: Finder | None = None

    @property
    def photo_count(self) -> int:
        """However many frames and regions each has."""
        samples = self.dataset.samples
        divided = self.finder or self.dataset.has_videos
        return len({(s.part, s.row, s.image) for s in samples} if divided else samples)

    def described(self, settings: TrainSettings) -> "TrainingInput":
        """With the descriptions that `settings` name, embedded by its encoders."""
        if not (path := settings.training.prompts):
            return replace(self, prompts=None)
        found = describe(path, self.labels, settings.requests(self.labels), self.encoders)
        for index, zero_shot in found.heads.items():
            taxonomy = self.labels.targets[index].taxonomy
            bare = np.array(taxonomy.names[-1])[taxonomy.named[-1] & (zero_shot.columns < 0)]
            if len(bare) and settings.training.head == "descriptions":
                raise KeyoutError(
                    f"{path} does not describe {listing(bare)}. Add that, or choose another --head."
                )
        return replace(self, prompts=found)

    def seen_through(
        self, encoders: tuple[Encoder, ...], device_options: DeviceOptions
    ) -> "TrainingInput":
        """The same photos and groups, embedded by other encoders."""
        if encoders == self.encoders:
            return self
        photos = _embed_again(encoders, self.dataset, device_options)
        training_set = replace(self.training_set, vectors=unit(photos.vectors))
        return replace(self, encoders=encoders, training_set=training_set)


def prepare(dataset: Dataset, settings: TrainSettings, *, splits: bool = True) -> TrainingInput:
    """Understand the labels, then embed the photos. `splits` honours those that the input marks."""
    input_options, training = settings.input_options, settings.training
    for row in np.flatnonzero(~dataset.in_split("", TRAIN, VALIDATION, TEST, PICKED) & splits)[:1]:
        raise KeyoutError(
            f"{dataset.where(row)}: the split {dataset.samples[row].split!r} is not train, val or "
            "test. Mend it, or empty it."
        )
    labels = read_labels(dataset, input_options, training)
    columns = context_columns(dataset, training.context)
    if columns and not labels.targets:
        raise KeyoutError("Context helps with names and categories only. Leave out --context.")
    given = read_context(dataset, columns)
    notes = [
        *dataset.notes,
        *dataset.omissions,
        *labels.describe(),
        *map(ContextColumn.describe, columns),
    ]
    for note in notes + labels.notes[:_NOTES_SHOWN]:
        say(note)
    if len(labels.notes) > _NOTES_SHOWN:
        say(f"The report lists {len(labels.notes) - _NOTES_SHOWN:,} more changes to the labels.")

    encoders = tuple(map(get_encoder, settings.requests(labels)))
    if training.prompts:  # a fault in them shows now, and not after the long part
        describe(training.prompts, labels, settings.requests(labels), encoders)
    photos = embed_all(encoders, dataset.sources, settings.device_options)
    skipped = dataset.unreadable(photos.problems)
    if skipped:
        first = f"such as {skipped[0][0]} ({skipped[0][1]})"
        if len(skipped) == len(dataset):
            raise KeyoutError(f"No photo could be read, {first}. Check the files.")
        say(f"Skipped {len(skipped):,} photos that could not be read, {first}.")
        rows: Ints = np.flatnonzero(photos.readable)
        dataset, photos, given = dataset.select(rows), photos.select(rows), given[rows]
    photos = replace(photos, captures=captures_of(dataset, photos.captures))
    test = None
    divided = splits and _is_split(dataset)
    warnings: list[str] = []
    if divided:
        rows, aside, warnings = _honour(dataset, _group(dataset, photos, settings))
        test = dataset.select(aside) if len(aside) else None
        dataset, photos, given = dataset.select(rows), photos.select(rows), given[rows]
    if skipped or divided:
        labels = read_labels(dataset, input_options, training)

    grouping = _group(dataset, photos, settings)
    context = complete(given, columns, photos.captures, dataset.observations)
    training_set = TrainingSet(
        unit(photos.vectors), dataset.observations, grouping, columns, context, training,
        settings.method,
    )  # fmt: skip
    if splits:
        training_set = _cast(training_set, dataset, divided)
    if not training_set.folds:  # the user's own validation photos are tested wherever they are from
        warnings += grouping.warnings
    say(training_set.grouping.description)
    if clashes := labels.conflicting_copies(dataset, grouping.copies):
        say(f"{len(clashes):,} photos have a copy with another label: see the report.")
    changes = labels.notes + clashes
    whole = TrainingInput(
        dataset,
        labels,
        photos.digests,
        encoders,
        training_set,
        notes,
        changes,
        skipped,
        warnings,
        test,
    )
    return _with_subjects(whole, settings).described(settings)


def _with_subjects(whole: TrainingInput, settings: TrainSettings) -> TrainingInput:
    """Cut to the subjects, if finding those helps. The whole frames still decide the groups."""
    asked, device, before = settings.training.find, settings.device_options, whole.training_set
    choice = choose_finder(asked, whole.dataset, whole.labels, whole.encoders, device)
    found = whole
    if choice.reason:
        say(choice.reason)
    if choice.finder:
        rows, located = locate_all(whole.dataset, region_tools(choice.finder, whole.labels, device))
        found = _regions_of(whole, rows, located, settings)
        if asked is None:
            vectors = found.training_set.vectors[np.unique(rows, return_index=True)[1]]
            target = whole.labels.targets[0]
            choice = check_finder(choice, target, before.grouping, before.vectors, vectors)
            if not choice.finder:
                say(choice.reason)
    if not choice.finder:
        found = _every_frame(whole, settings)
    notes = [*whole.notes, *filter(None, [choice.reason])]
    return replace(found, finder=choice.finder, notes=notes)


def _every_frame(whole: TrainingInput, settings: TrainSettings) -> TrainingInput:
    """Until now one frame has stood for each video."""
    if not whole.dataset.has_videos:
        return whole
    tools = region_tools(None, whole.labels, settings.device_options)
    return _regions_of(whole, *locate_all(whole.dataset, tools), settings)


def _regions_of(
    whole: TrainingInput, rows: Ints, located: Dataset, settings: TrainSettings
) -> TrainingInput:
    """With a row for each region that was `located`, in the photos with these `rows`."""
    photos = _embed_again(whole.encoders, located, settings.device_options)
    labels = read_labels(located, settings.input_options, settings.training)
    training_set = whole.training_set.take(rows)
    shown = teaching(located, training_set.observations, labels)
    training_set = replace(
        training_set,
        vectors=unit(photos.vectors),
        presence=located.presence,
        eligible=replace(training_set.eligible, shows_subject=shown),
    )
    return replace(
        whole, dataset=located, labels=labels, digests=photos.digests, training_set=training_set
    )


def _embed_again(
    encoders: Sequence[Encoder], dataset: Dataset, device: DeviceOptions
) -> Embeddings:
    photos = embed_all(encoders, dataset.sources, device)
    for image, problem in dataset.unreadable(photos.problems)[:1]:
        raise KeyoutError(f"{image} changed during the run ({problem}). Run it again.")
    return photos


def _group(dataset: Dataset, photos: Embeddings, settings: TrainSettings) -> Grouping:
    learnt = *settings.training.context, *settings.training.traits
    return group_photos(dataset, photos.captures, Looks(photos.vectors, photos.sketches), learnt)


def _is_split(dataset: Dataset) -> bool:
    """A table that is all test rows was given in order to be trained on."""
    return 0 < dataset.in_split(VALIDATION, TEST).sum() < len(dataset)


def _honour(dataset: Dataset, grouping: Grouping) -> tuple[Ints, Ints, list[str]]:
    """The rows for training and validation; those for testing; and the split's faults."""
    stage = dataset.in_split(VALIDATION) + 2 * dataset.in_split(TEST)

    def earlier(numbers: Ints) -> Ints:
        return (
            pl.DataFrame({"s": stage, "n": numbers}).select(pl.min("s").over("n"))["s"].to_numpy()
        )

    leaks = earlier(same_specimen(dataset, grouping.copies)) < stage
    warnings = []
    if leaks.any():
        # The model keeps its warnings, so the path is only said.
        say(f"{dataset.images[int(leaks.argmax())]} shows a specimen of an earlier split.")
        warnings.append(
            f"Left out {leaks.sum():,} validation or test photos that show a specimen of an "
            "earlier split."
        )
    if shared := np.sum((earlier(grouping.groups) < stage) & ~leaks):
        warnings.append(
            f"{shared:,} validation or test photos share their {grouping.occasion or 'burst'} with "
            "an earlier split, so the figures may be too good. keyout split keeps them apart."
        )
    return np.flatnonzero(~leaks & (stage < 2)), np.flatnonzero(~leaks & (stage == 2)), warnings


def _cast(training_set: TrainingSet, dataset: Dataset, divided: bool) -> TrainingSet:
    """Validation photos are tested and never fitted on. For picked ones it is the other way."""
    fair = ~dataset.in_split(PICKED)
    validation = dataset.in_split(VALIDATION) & divided
    if not validation.any():
        return replace(training_set, eligible=Eligibility(tested=fair, withheld=fair))
    description = f"The figures are for the {validation.sum():,} validation photos."
    return replace(
        training_set,
        grouping=replace(training_set.grouping, description=description),
        eligible=Eligibility(~validation, validation, fair),
        folds=(Fold(np.flatnonzero(~validation), np.flatnonzero(validation)),),
    )
