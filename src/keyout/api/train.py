"""`keyout.train`"""

from pathlib import Path
from typing import Any

import numpy as np

from keyout.arrays import unit
from keyout.data.context import ContextColumn, complete, context_columns, read_context
from keyout.data.groups import find_copies, group_photos
from keyout.data.labels import read_labels
from keyout.data.readers import Inputs, flatten, read
from keyout.encoders.embed import Embeddings, embed
from keyout.encoders.presets import encoder_requests
from keyout.encoders.store import get_encoder
from keyout.errors import KeyoutError
from keyout.files import StrPath, check_output
from keyout.model.identifier import Model
from keyout.model.parts import short_hashes
from keyout.options import Layout, Method, Training, take_all, with_config
from keyout.progress import say, track
from keyout.training.fit import TrainingRun, fit
from keyout.training.material import Material

_NOTES_SHOWN = 8


class TrainedModel(Model):
    """A model fresh from training, which can still write its report."""

    def __init__(self, run: TrainingRun) -> None:
        super().__init__(run.fitted.parts)
        self._run = run

    def write_report(self, path: StrPath) -> None:
        """Write the report as one HTML file. Unlike the model, it holds some of the photos."""
        from keyout.report.training import write_training_report

        write_training_report(self._run, path)


def train(data: Inputs, *, output: StrPath | None = None, **options: Any) -> TrainedModel:
    """Train an identifier.

    Args:
        data: Folders, tables or data frames of labelled photos; one, or a list.
        output: Where to save the model. Its report goes beside it, ending in `.html`.
        **options: Any field of `options.Layout`, `options.Training` and `options.Method`.
    """
    layout, training, method = take_all(with_config(options), Layout, Training, Method)
    inputs = flatten(data)
    for path in (output, report_path(output)) if output else ():
        check_output(path, [training.config, *inputs])
    dataset = read(inputs, layout)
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

    tags = 0 if labels.targets else len(labels.traits.flags)
    encoders = tuple(map(get_encoder, encoder_requests(training, method, tags)))
    stream = track(embed(encoders, dataset.sources, exif=True), "Looking at photos", len(dataset))
    photos = Embeddings.of(stream, len(dataset), sum(encoder.spec.width for encoder in encoders))
    skipped = dataset.unreadable(photos.problems)
    if skipped:
        first = f"such as {skipped[0][0]} ({skipped[0][1]})"
        if len(skipped) == len(dataset):
            raise KeyoutError(f"No photo could be read, {first}. Check the files.")
        say(f"Skipped {len(skipped):,} photos that could not be read, {first}.")
        rows = np.flatnonzero(photos.readable)
        dataset, photos = dataset.select(rows), photos.select(rows)
        labels = read_labels(dataset, layout, training)
        given = read_context(dataset, columns, layout.dates)

    vectors = unit(photos.vectors)
    grouping = group_photos(dataset, photos.captures, find_copies(vectors, photos.sketches))
    say(grouping.description)
    context = complete(given, columns, photos.captures, dataset.observations)
    material = Material(vectors, dataset.observations, grouping, columns, context, training, method)
    clashes = labels.conflicting_copies(dataset, grouping.copies)
    if clashes:
        say(f"{len(clashes):,} photos have a copy with another label: see the report.")
    fitted = fit(material, labels, encoders, short_hashes(photos.digests), len(skipped))
    model = TrainedModel(TrainingRun(dataset, fitted, notes, labels.notes + clashes, skipped))
    if output:
        model.save(output)
        model.write_report(report_path(output))
    return model


def report_path(model: StrPath) -> Path:
    """Where the report of a model saved at this path goes."""
    path = Path(model)
    if path.suffix.lower() == ".html" or not path.name:
        raise KeyoutError(f"{path} can't be a model's name. Choose one that ends in .keyout.")
    return path.with_suffix(".html")
