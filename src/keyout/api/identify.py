"""`keyout.identify`"""

from typing import Any

import polars as pl

from keyout.api.load import load
from keyout.data.readers import Inputs, flatten, read
from keyout.files import StrPath, check_output
from keyout.model.identifier import Identified, Model
from keyout.model.output import check_format, write_table
from keyout.options import Answering, Layout, take_all


def identify(
    model: Model | StrPath, inputs: Inputs, *, output: StrPath | None = None, **options: Any
) -> pl.DataFrame:
    """Answer for photos: one row a photo, or one an observation if the input has those.

    Args:
        model: A model, or the path of its file.
        inputs: Folders, tables, photos, data frames, PIL images or arrays; one, or a list.
        output: A `.csv`, `.tsv`, `.parquet` or `.jsonl` file to write the answers to as well.
        **options: Any field of `options.Layout` and `options.Answering`.
    """
    return run_identify(model, inputs, output, options).answers


def run_identify(
    model: Model | StrPath, inputs: Inputs, output: StrPath | None, options: dict[str, Any]
) -> Identified:
    """`identify`, with the counts and warnings that the command line prints."""
    layout, answering = take_all(options, Layout, Answering)
    inputs = flatten(inputs)
    if output:
        check_format(output)
        check_output(output, [model, answering.checklist, *inputs])
    identified = load(model).run(read(inputs, layout), layout, answering)
    if output:
        write_table(identified.answers, output)
    return identified
