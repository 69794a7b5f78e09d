"""From the input of `--unlabelled` to embedded photos, kept apart from the labelled specimens."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from keyout.arrays import Bools, Floats, Ints, unit
from keyout.encoders.embed import Embeddings, embed_all
from keyout.errors import KeyoutError
from keyout.inputs.boxes import NO_BOX
from keyout.inputs.captures import captures_of
from keyout.inputs.dataset import Dataset, join, number
from keyout.inputs.presence import PRESENT
from keyout.inputs.readers import Inputs, flatten, read
from keyout.inputs.sample import WHOLE_FRAME
from keyout.inputs.splits import numberings
from keyout.inputs.splits.bursts import timed_bursts
from keyout.inputs.splits.folds import Fold
from keyout.inputs.splits.groups import group_photos, stated_occasions
from keyout.inputs.splits.likeness import Looks, find_repeats
from keyout.inputs.tables import sheet_files
from keyout.media.photos import Capture
from keyout.media.sources import identity
from keyout.options import InputOptions
from keyout.pipeline.finding import region_tools
from keyout.pipeline.preparation import TrainingInput, TrainSettings
from keyout.progress import say
from keyout.regions.stage import clearest
from keyout.tasks.unlabelled import Unlabelled

MOST_PHOTOS = 4000
"""A larger set is sampled. The head remembers about this many, and each fold compares all pairs."""
_MOST_OF_AN_OBSERVATION = 20
_MOSTLY_SINGLE = 0.75
"""With fewer specimens a photo than this, photos come in bursts. Sets of bursts have 0.1 to 0.3."""


def read_unlabelled(inputs: Inputs, settings: TrainSettings, cropped: bool) -> Dataset:
    """The photos that the inputs list, cut to their boxes if the labelled ones are `cropped`."""
    training, given = settings.training, settings.input_options
    if training.finetune:
        raise KeyoutError("--unlabelled can't be used with --finetune. Leave out one of them.")
    if training.head == "descriptions" or settings.method.fusion == "xgboost":
        setting = "--head descriptions" if training.head == "descriptions" else 'fusion = "xgboost"'
        raise KeyoutError(f"--unlabelled can't be used with {setting}. Leave out one of them.")
    options = InputOptions(dates=given.dates, events=given.events, crop=given.crop or cropped)
    if any(map(_is_table, flatten(inputs))):  # for a folder, these would name its levels
        columns = {name: getattr(given, name) for name in ("image", "observation", "group")}
        options = replace(options, photos=given.photos, **columns)
    return read(inputs, options)


def with_unlabelled(
    training_input: TrainingInput, dataset: Dataset, settings: TrainSettings
) -> TrainingInput:
    """With those photos of `dataset` that may be learnt from, and a note on each kind left out."""
    if not training_input.labels.targets:
        raise KeyoutError(
            "--unlabelled helps only beside photos with a name or a category. Leave it out."
        )
    notes, warnings = [], []
    if any(map(any, dataset.lineages)):
        notes.append("The labels of the --unlabelled photos, such as their folders, are ignored.")
    labelled = _looked_at(_labelled_frames(training_input), training_input, settings)
    dataset, offered = replace(dataset, labels=pl.DataFrame()), len(dataset)
    new = ~_in_observations_of(dataset, labelled.dataset)
    repeats = offered - int(new.sum())
    boxed = np.array([own.file != NO_BOX and not own.region.detected for own in dataset.samples])
    dataset = dataset.take(np.flatnonzero(new & boxed))
    rows = _sample(dataset.observations, settings.training.seed)
    if len(rows) < len(dataset):
        notes.append(f"Looking at a sample of {len(rows):,} of {offered:,} unlabelled photos.")
    photos = _looked_at(dataset.take(rows), training_input, settings)
    if skipped := photos.dataset.unreadable(photos.embeddings.problems):
        such_as = f"such as {skipped[0][0]} ({skipped[0][1]})"
        if len(skipped) == len(rows):
            raise KeyoutError(f"No unlabelled photo could be read, {such_as}. Check the files.")
        say(f"Skipped {len(skipped):,} unlabelled photos that could not be read, {such_as}.")
        photos = photos.take(np.flatnonzero(photos.embeddings.readable))

    unlabelled = None
    if len(photos.dataset):
        unlabelled, apart = _related(photos, labelled, training_input, settings)
        repeats += int(np.sum(~apart))
        vectors, shown = _subjects(photos, training_input, settings)
        unlabelled = replace(unlabelled, vectors=vectors).take(apart & shown)
        if (occasion := training_input.training_set.grouping.occasion) and unlabelled.is_unplaced:
            warnings.append(
                f"The unlabelled photos don't say which {occasion} each is from. If they share "
                "those with the labelled photos, the figures may be too good: add the column."
            )
    if repeats:
        notes.append(f"Left out {repeats:,} unlabelled photos that repeat a labelled specimen.")
    for note in notes:
        say(note)
    return replace(
        training_input,
        training_set=replace(training_input.training_set, unlabelled=unlabelled),
        notes=training_input.notes + notes,
        skipped=training_input.skipped + skipped,
        warnings=training_input.warnings + warnings,
    )


@dataclass(frozen=True)
class _Photos:
    """Whole frames, or the boxes that the input gives, with their embeddings."""

    dataset: Dataset
    embeddings: Embeddings

    @property
    def looks(self) -> Looks:
        return Looks(self.embeddings.vectors, self.embeddings.sketches)

    @property
    def captures(self) -> list[Capture]:
        return captures_of(self.dataset, self.embeddings.captures)

    def take(self, rows: Ints) -> "_Photos":
        return _Photos(self.dataset.take(rows), self.embeddings.select(rows))


def _is_table(item: Inputs) -> bool:
    if isinstance(item, str):
        return Path(item).suffix.lower() in sheet_files.SUFFIXES
    return hasattr(item, "columns")


def _labelled_frames(training_input: TrainingInput) -> Dataset:
    """The training set's rows and then the test photos, with nothing cut out by the finder."""
    dataset = join([training_input.dataset, *filter(None, [training_input.test])])
    return dataset.with_samples(
        own if own.region.presence is None else replace(own, region=WHOLE_FRAME)
        for own in dataset.samples
    )


def _looked_at(dataset: Dataset, training_input: TrainingInput, settings: TrainSettings) -> _Photos:
    """A video clip becomes its clearest frame."""
    device = settings.device_options
    frames = clearest(dataset, region_tools(None, training_input.labels, device))
    return _Photos(frames, embed_all(training_input.encoders, frames.sources, device))


def _in_observations_of(dataset: Dataset, labelled: Dataset) -> Bools:
    """[n]: the photos whose observation has a file that is `labelled` too."""
    files = {identity(own.file) for own in labelled.samples} - {None}
    same = np.array([identity(own.file) in files for own in dataset.samples])
    return np.isin(dataset.observations, dataset.observations[same])


def _sample(observations: Ints, seed: int) -> Ints:
    """The rows of observations drawn at random, up to `MOST_PHOTOS`."""
    turns = np.random.default_rng(seed).permutation(len(observations))[observations]
    order = np.argsort(turns, kind="stable")
    place = np.arange(len(order)) - np.searchsorted(turns[order], turns[order])
    return np.sort(order[place < _MOST_OF_AN_OBSERVATION][:MOST_PHOTOS])


def _related(
    photos: _Photos, labelled: _Photos, training_input: TrainingInput, settings: TrainSettings
) -> tuple[Unlabelled, Bools]:
    """What the photos share with the labelled ones; and [m], those that are a new specimen."""
    learnt = *settings.training.context, *settings.training.traits
    specimens = group_photos(photos.dataset, photos.captures, photos.looks, learnt).specimens
    both, captures = join([labelled.dataset, photos.dataset]), labelled.captures + photos.captures
    count, classes = len(labelled.dataset), number(labelled.dataset.lineages)

    timed = timed_bursts(captures, np.zeros(len(both), np.int64))
    in_bursts = any(
        numberings.count(own) < _MOSTLY_SINGLE * len(own)
        for own in (specimens, training_input.training_set.grouping.specimens)
    )
    repeated = np.isin(timed[count:], timed[:count])
    repeated |= find_repeats(photos.looks, labelled.looks, classes, in_bursts)
    apart = ~np.isin(specimens, specimens[repeated])

    occasions = stated_occasions(both, captures, learnt)
    unlabelled = Unlabelled(
        photos.embeddings.vectors, specimens, occasions[:, count:], occasions[:, :count]
    )
    training, test = np.split(np.arange(count), [len(training_input.dataset)])
    return unlabelled, apart & unlabelled.apart_from(Fold(training, test), classes)


def _subjects(
    photos: _Photos, training_input: TrainingInput, settings: TrainSettings
) -> tuple[Floats, Bools]:
    """[m, width], the embedding of each photo's subject; and [m], whether it shows one."""
    if not training_input.finder:
        return unit(photos.embeddings.vectors), np.ones(len(photos.dataset), bool)
    device = settings.device_options
    tools = region_tools(training_input.finder, training_input.labels, device)
    found = clearest(photos.dataset, tools)
    embeddings = embed_all(training_input.encoders, found.sources, device)
    return unit(embeddings.vectors), embeddings.readable & (found.presence >= PRESENT)
