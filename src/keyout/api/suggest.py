"""`keyout.suggest`"""

from pathlib import Path
from typing import Any

import polars as pl

from keyout.active.choice import most_useful
from keyout.active.names import Names, label_in
from keyout.active.observations import Looker, shuffled
from keyout.active.reading import read_to_label, with_photos_found
from keyout.active.session import LabellingSession
from keyout.api.load import load
from keyout.api.model import Model
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer
from keyout.inputs.boxes import box_table
from keyout.inputs.dataset import Dataset
from keyout.inputs.listing import path_from
from keyout.inputs.readers import Inputs, flatten, read
from keyout.inputs.splits.assignment import REVIEWED_AS
from keyout.media.sources import identity
from keyout.options import InputOptions
from keyout.outputs.tables import SUFFIXES, write_table
from keyout.progress import say, track


def suggest(
    inputs: Inputs,
    *,
    count: int,
    labels: Inputs = None,
    model: Model | StrPath | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pl.DataFrame:
    """Choose the photos that are most worth labelling next, the best first.

    Args:
        inputs: Photos or clips, or any input that lists them.
        count: How many. Of an observation, only its clearest photo is listed.
        labels: A table or folder of those that have a label already. They are not suggested.
        model: A model whose answers are to be taken into account, or the path of its file.
        output: A table to write them to as well.
        overwrite: Replace a file that this function did not write, or that has been changed.
        **options: Any option of `keyout suggest`.

    Returns:
        A column `image`, and any boxes.
    """
    if count < 1:
        raise KeyoutError(f"count is {count}. Ask for one photo or more.")
    if output and Path(output).suffix.lower() not in SUFFIXES:
        raise KeyoutError(f"Can't tell the format of {output}. End it in .csv.")
    inputs, labels = flatten(inputs), flatten(labels)
    looker = Looker.of(None if model is None else load(model).bundle, options)
    writer = Writer("suggest", [*inputs, *labels, model, *looker.settings.files], overwrite)
    file = writer.claim(output) if output else None
    input_options = with_photos_found(inputs, looker.settings.input_options)
    dataset = read_to_label(inputs, input_options, looker.predictor)
    session = LabellingSession(dataset, Names(dataset.ranks, looker.taxonomy))
    for number in range(len(session.rows)):
        session.set_label(number, session.listed_label(number) or None)
    if labels:
        given = read(labels, InputOptions(crop=dataset.cropped), present=False, labelled=True)
        _take_labels(session, given)

    order = shuffled([dataset.images[rows[0]] for rows in session.rows], "embedding")
    for seen in track(looker(dataset, order), "Looking at photos", len(order)):
        session.add([seen])
    if not session.readable.any():
        raise KeyoutError("None of the photos could be read. Check their paths, or give --photos.")
    chosen = most_useful(session.evidence(), count, looker.settings.training.seed)
    if len(chosen) < count:
        say(f"Only {len(chosen):,} are left to label.")

    samples = [session.clearest(number)[1] for number in chosen]
    folder = file.path.parent if file else Path()
    images = [path_from(folder, own.file) or own.image for own in samples]
    boxes = box_table([own.source for own in samples]) if dataset.cropped else ()
    table = pl.DataFrame([pl.Series("image", images, pl.String), *boxes])
    if file:
        write_table(table, file)
    return table


def _take_labels(session: LabellingSession, given: Dataset) -> None:
    """A photo is known by its file, or else by its name. A row with no label is still open."""
    dataset = session.dataset
    by_file = dict(zip(map(identity, dataset.sources), dataset.observations.tolist(), strict=True))
    by_name = dict(zip(dataset.images, dataset.observations.tolist(), strict=True))
    numbers = [
        by_file.get(identity(sample.source) or "", by_name.get(sample.image))
        for sample in given.samples
    ]
    if all(number is None for number in numbers):
        raise KeyoutError(
            f"The labels are of none of these photos, but of {given.images[0]} and the like. "
            "Give their paths as the input does, or from the table's own folder."
        )
    is_review = given.sheet.has(REVIEWED_AS)
    for number, lineage in zip(numbers, given.lineages, strict=True):
        if number is not None and (any(lineage) or is_review):
            row = dict(zip(given.ranks, lineage, strict=True))
            session.set_label(number, label_in(row, given.ranks))
