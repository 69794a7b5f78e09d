"""`keyout.identify`"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from keyout.api.load import load
from keyout.api.model import Model
from keyout.files import StrPath, Writer
from keyout.inputs.readers import Inputs, flatten
from keyout.options import DeviceOptions, InputOptions, OutputOptions, PredictOptions, take_all
from keyout.outputs.formats import choose_format
from keyout.outputs.sorting import check_sorting, sort_into
from keyout.pipeline.identification import Identifications, identify_dataset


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
    input_options, predict_options, output_options, device_options = take_all(
        options, InputOptions, PredictOptions, OutputOptions, DeviceOptions
    )
    inputs, predictor = flatten(inputs), load(model).predictor(predict_options, device_options)
    chosen = choose_format(output, output_options, predictor.model)
    writer = Writer(
        "identify", [model, predict_options.checklist, *input_options.files, *inputs], overwrite
    )
    file = writer.claim(output) if output else None
    if output_options.sort_into:
        check_sorting(output_options.sort_into, inputs)
    dataset = predictor.read(inputs, input_options)
    chosen.check(dataset)
    identified = identify_dataset(predictor, dataset, output_options.keep, output)
    if file:
        chosen.write(identified, file)
    if output_options.sort_into:
        sort_into(output_options.sort_into, identified.by_photo(), identified.dataset)
    yield identified
    if identified.log:
        identified.log.discard()
