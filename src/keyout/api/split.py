"""`keyout.split`"""

import json
from pathlib import Path
from typing import Any

import polars as pl

from keyout.encoders.embed import embed_all
from keyout.encoders.presets import encoder_requests
from keyout.encoders.store import get_encoder
from keyout.files import StrPath, Writer
from keyout.inputs.captures import captures_of
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.labels.targets import read_labels
from keyout.inputs.readers import Inputs, flatten
from keyout.inputs.readers.paths import is_there
from keyout.inputs.splits.likeness import Looks
from keyout.inputs.splits.split_tables import divide
from keyout.media.photos import Capture
from keyout.options import (
    DeviceOptions,
    InputOptions,
    MethodOptions,
    SplitOptions,
    TrainOptions,
    take_all,
)
from keyout.outputs.tables import write_table
from keyout.progress import say

FILES = {
    "train": "train_split.csv",
    "validation": "val_split.csv",
    "test": "test_split.csv",
    "dropped": "dropped.csv",
}
MAPPINGS = "label_mappings.json"


def split(
    data: Inputs, *, output: StrPath | None = None, overwrite: bool = False, **options: Any
) -> dict[str, pl.DataFrame]:
    """Divide labelled photos into training, validation and test tables.

    Args:
        data: Folders, tables or data frames of labelled photos; one, or a list. The photos
            themselves need not be there, but near-duplicates are kept together only if they are.
        output: The folder for the tables and `label_mappings.json`.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `keyout split`.

    Returns:
        The tables `train`, `validation`, `test` and `dropped`, the last with a `reason`.
    """
    input_options, split_options = take_all(options, InputOptions, SplitOptions)
    inputs, folder = flatten(data), Path(output or ".")
    writer = Writer("split", [*input_options.files, *inputs], overwrite)
    names = [*FILES.values(), MAPPINGS] if output else []
    claimed = {name: writer.claim(folder / name) for name in names}
    dataset = read_labelled(inputs, input_options, present=False)
    training = TrainOptions(traits=split_options.traits)
    labels = read_labels(dataset, input_options, training)
    for note in (*dataset.notes, *dataset.omissions, *labels.describe()):
        say(note)
    looks, exif = None, [Capture()] * len(dataset)
    if not split_options.quick and any(map(is_there, dataset.sources)):
        encoders = [
            get_encoder(request) for request in encoder_requests(training, MethodOptions(), 0)
        ]
        photos = embed_all(encoders, dataset.sources, DeviceOptions())
        looks, exif = Looks(photos.vectors, photos.sketches), photos.captures
    else:
        say("The photos were not looked at, so bursts and copies may end up in different splits.")
    captures = captures_of(dataset, exif)
    tables, mappings = divide(dataset, labels, captures, looks, split_options, folder)
    if output:
        for name, table in tables.items():
            write_table(table, claimed[FILES[name]])
        with claimed[MAPPINGS].open() as stream:
            stream.write(json.dumps(mappings, indent=1).encode())
    return tables
