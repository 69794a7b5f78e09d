"""Run a model over labelled photos, and measure how well it does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keyout.arrays import Bools, Ints, concatenate, rows_of
from keyout.calibration.out_of_fold import Cases, Origin, Use
from keyout.encoders.embed import Embeddings, embed_all
from keyout.errors import KeyoutError, listing
from keyout.inputs.captures import captures_of
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import stand_alone
from keyout.inputs.splits.groups import Grouping, group_photos
from keyout.inputs.splits.likeness import Looks
from keyout.pipeline.predictor import Predictor, ScoredBatch
from keyout.tasks.classification.task import Assessment, Classification
from keyout.tasks.contract import Arrays, Figures, Task, merged

_MOST_VALUES = 1000


@dataclass(frozen=True)
class TaskResult:
    """A task with the dataset's labels as its `truth` gives them, and its cases `scored`."""

    task: Task
    truth: Any
    scored: Any


@dataclass(frozen=True)
class Evaluation:
    """A model's predictions for labelled photos: each observation, and each photo alone.

    Attributes:
        results: For each task that the photos have labels for.
        problems: For each photo, why it could not be read.
        trained_on: How many photos were left out because the model had seen their specimen.
    """

    dataset: Dataset
    grouping: Grouping
    cases: Cases
    results: list[TaskResult]
    problems: list[str]
    trained_on: int

    def figures(self) -> Figures:
        """Every task's."""
        return all_figures(own.task.figures(own.scored, self.cases) for own in self.results)

    def assessments(self) -> list[Assessment]:
        """The results of the taxon and the categories, in full."""
        return [
            own.task.assess(own.scored, self.cases)
            for own in self.results
            if isinstance(own.task, Classification)
        ]

    def only(self, cases: Bools) -> "Evaluation":
        """For some of the cases."""
        results = [replace(own, scored=rows_of(own.scored, cases)) for own in self.results]
        return replace(self, cases=rows_of(self.cases, cases), results=results)


def evaluate_dataset(
    predictor: Predictor, dataset: Dataset, grouping: Grouping | None = None
) -> Evaluation:
    """Predict what was not trained on. The `grouping` is worked out, unless it is known already."""
    truths = _truths(predictor, dataset)
    several = len(np.unique(dataset.observations)) < len(dataset)
    cases, scored, photos, order, trained_on = [], [], [], [], 0
    for batch in predictor.score(dataset, exif=True):
        # The other photos of a specimen that was trained on would flatter just as much.
        seen = batch.members @ predictor.model.was_trained_on(batch.photos.digests) > 0
        trained_on += len(np.unique(batch.rows[seen[batch.owners]]))
        firsts = np.unique(batch.rows, return_index=True)[1]
        photos.append(batch.photos.select(firsts))
        order.append(batch.rows[firsts])
        for own, outputs in _predictions(predictor, batch, ~seen, several):
            cases.append(own)
            scored.append([task.score(truth, outputs, own) for task, truth in truths])

    every = Embeddings.joined(photos).select(np.argsort(np.concatenate(order)))
    if not cases:
        raise KeyoutError(
            "The model was trained on all of these photos, so they can't test it. Use other "
            "photos, or read the cross-validated figures in its report."
            if every.readable.any()
            else f"No photo could be read. {dataset.where(0)}: {every.problems[0]}."
        )
    if grouping is None:
        grouping = _group(predictor, dataset, every)
    found = concatenate(cases)
    found = replace(found, group=grouping.groups[found.row], specimen=grouping.specimens[found.row])
    results = [
        TaskResult(task, truth, concatenate(parts))
        for (task, truth), parts in zip(truths, zip(*scored, strict=True), strict=True)
    ]
    return Evaluation(dataset, grouping, found, results, every.problems, trained_on)


def summarise(predictor: Predictor, evaluation: Evaluation, by: str | None = None) -> Figures:
    """What `evaluate --json` prints. `by` names a column to break the figures down by."""
    figures, dataset = evaluation.figures(), evaluation.dataset
    skipped, seen = sum(map(bool, evaluation.problems)), evaluation.trained_on
    warnings = [*dataset.omissions, *predictor.caveats(dataset)]
    if seen:
        warnings.append(f"Left out {seen:,} photos of specimens that the model was trained on.")
    if skipped:
        warnings.append(f"Left out {skipped:,} photos that could not be read.")
    warnings += figures.get("warnings", [])
    if names := no_better_than_guessing(figures):
        warnings.append(f"No better than guessing on these photos: {listing(names)}.")
    figures |= {
        "photos": len(dataset) - skipped - seen,
        "skipped": skipped,
        "trained_on": seen,
        "grouping": evaluation.grouping.description,
        "warnings": warnings,
    }
    prompts = predictor.model.prompts
    if not by and predictor.taxon and prompts and prompts.task and dataset.ranks:
        by = dataset.ranks[-1]  # what is described differs by species
    if by:
        figures["by"] = {"column": by, "values": _broken_down(evaluation, by)}
    return figures


def all_figures(parts: Iterable[Figures]) -> Figures:
    """Tasks' figures together, with the keys that every model has."""
    return merged([{"accuracy": {}, "ranks": {}, "promise": {}}, *parts])


def no_better_than_guessing(figures: Figures) -> list[str]:
    """The ranks and traits whose result can't be told from guessing."""
    ranks = {name: own for name, own in figures["ranks"].items() if own["taxa"] > 1}
    each = ranks | figures.get("flags", {}).get("each", {}) | figures.get("numbers", {})
    return [name for name, own in each.items() if own.get("beats_guessing") is False]


def _group(predictor: Predictor, dataset: Dataset, photos: Embeddings) -> Grouping:
    """Bursts and scenes show in whole frames, and not in what the finder cuts from them."""
    frames = photos
    if predictor.model.finder:
        frames = embed_all(predictor.model.encoders, dataset.sources, predictor.device)
    return group_photos(
        dataset, captures_of(dataset, photos.captures), Looks(frames.vectors, frames.sketches)
    )


def _truths(predictor: Predictor, dataset: Dataset) -> list[tuple[Task, Any]]:
    truths = [(task, task.truth(dataset)) for task in predictor.tasks]
    if all(truth is None for _, truth in truths):
        wanted = (name for task in predictor.tasks for name in task.names)
        raise KeyoutError(
            f"The photos have no labels for what the model predicts: {listing(wanted)}. "
            "Name the label columns or folder levels with --ranks."
        )
    return [(task, truth) for task, truth in truths if truth is not None]


def _predictions(
    predictor: Predictor, batch: ScoredBatch, wanted: Bools, each_photo: bool
) -> Iterator[tuple[Cases, Arrays]]:
    """The `wanted` observations that could be read; then, if asked, their photos one by one."""
    wanted = wanted & batch.readable.any(axis=1)
    if not wanted.any():
        return
    predicted = predictor.predict(batch)
    records = np.flatnonzero(predicted.records.main)[wanted]
    rows = batch.rows[predicted.records.members[records].argmax(axis=1)]
    yield _cases(rows, Use.USUAL), _some(predicted.outputs, records)
    alone = wanted[batch.owners] & batch.photos.readable & stand_alone(batch.presence, batch.owners)
    for photos, outputs in predictor.decide_each_photo(batch) if each_photo else ():
        own = np.flatnonzero(alone[photos])
        yield _cases(batch.rows[photos][own], Use.LONE_PHOTOS), _some(outputs, own)


def _cases(rows: Ints, use: Use) -> Cases:
    """Each in a group of its own, until all the photos have been seen."""
    return Cases(rows, rows, rows, np.full(len(rows), use), np.full(len(rows), Origin.FOLDS))


def _some(outputs: Arrays, rows: Sequence[int] | Ints) -> Arrays:
    return {name: values[rows] for name, values in outputs.items()}


def _broken_down(evaluation: Evaluation, by: str) -> dict[str, Figures]:
    column = evaluation.dataset.column(by, "by").to_numpy()[evaluation.cases.row]
    usual = evaluation.cases.use == Use.USUAL
    values, found = np.unique(column[usual]), {}
    if len(values) > _MOST_VALUES:
        raise KeyoutError(f"--by {by} has {len(values):,} values. Choose a column with fewer.")
    for value in values:
        cases = usual & (column == value)
        found[value] = {"tested": int(cases.sum())} | evaluation.only(cases).figures()
    return found
