"""`keyout.identify`"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from keyout.api.load import load
from keyout.api.model import Model
from keyout.files import StrPath, Writer
from keyout.inputs.fieldwork import with_cameras
from keyout.inputs.readers import Inputs, flatten
from keyout.options import (
    DeviceOptions,
    InputOptions,
    OutputOptions,
    PredictOptions,
    RecordOptions,
    take_all,
)
from keyout.outputs.crops import crop_into
from keyout.outputs.formats import choose_format, output_path
from keyout.outputs.sorting import check_sorting, sort_into
from keyout.pipeline.identification import Identifications
from keyout.pipeline.people import may_show_people
from keyout.pipeline.predictor import Predictor
from keyout.pipeline.records import identify_records
from keyout.regions.people import MEASURED


def identify(
    model: Model | StrPath,
    inputs: Inputs,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pl.DataFrame:
    """Answer for photos: one row a photo, or one an observation if the input has those.

    Args:
        model: A model, or the path of its file.
        inputs: Folders, tables, photos, data frames, PIL images or arrays; one, or a list.
        output: A `.csv`, `.tsv`, `.parquet`, `.jsonl` or `.json` file to write the answers to as
            well. With one, a run that was stopped carries on.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `keyout identify`.
    """
    with identifying(model, inputs, output, overwrite, options) as identified:
        return identified.answers


@contextmanager
def identifying(
    model: Model | StrPath,
    inputs: Inputs,
    output: StrPath | None,
    overwrite: bool,
    options: dict[str, Any],
) -> Iterator[Identifications]:
    """`identify`, with its counts and warnings, and with the answers left on disk meanwhile."""
    input_options, predict_options, record_options, output_options, device_options = take_all(
        options, InputOptions, PredictOptions, RecordOptions, OutputOptions, DeviceOptions
    )
    inputs, predictor = flatten(inputs), load(model).predictor(predict_options, device_options)
    output = output and output_path(output, output_options)
    chosen = choose_format(output, output_options, predictor.model)
    writer = Writer(
        "identify",
        [model, predict_options.checklist, *input_options.files, *record_options.files, *inputs],
        overwrite,
    )
    file = writer.claim(output) if output else None
    for folder in output_options.folders:
        check_sorting(folder, inputs)
    dataset = with_cameras(predictor.read(inputs, input_options), record_options)
    if file:
        chosen.check(dataset, file)
    identified = identify_records(predictor, dataset, record_options, output_options.keep, output)
    if file:
        chosen.write(identified, file)
    yield _put_in_folders(identified, output_options, predictor, writer)
    if identified.log:
        identified.log.discard()


def _put_in_folders(
    identified: Identifications, options: OutputOptions, predictor: Predictor, writer: Writer
) -> Identifications:
    private = np.zeros(len(identified.dataset), bool)
    if options.without_people:
        private = may_show_people(predictor, identified)
        hidden = set(compress(identified.dataset.images, private))
        identified = identified.warned(
            f"Kept {len(hidden):,} photos out of the folders, as they may show a person or a "
            f"vehicle. {MEASURED} Look through the rest before you share them."
        )
    if options.sort_into:
        rows = set(np.flatnonzero(private).tolist())
        sort_into(options.sort_into, identified.by_photo(), identified.dataset, rows)
    if options.crops_into:
        crop_into(options.crops_into, identified, private, predictor, writer)
    return identified
