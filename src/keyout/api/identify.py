"""`keyout.identify`"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from keyout.api.load import load
from keyout.data.readers import Inputs, flatten, read
from keyout.files import StrPath, Writer
from keyout.model.identifier import Identified, Model
from keyout.options import Answering, Layout, Reporting, Running, take_all
from keyout.output.answers import deliver, output_format
from keyout.output.sorting import check_sorting
from keyout.output.standards import standardised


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
        **options: Any field of `options.Layout`, `Answering`, `Reporting` and `Running`.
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
) -> Iterator[Identified]:
    """`identify`, with its counts and warnings, and with the answers left on disk meanwhile."""
    layout, answering, reporting, running = take_all(options, Layout, Answering, Reporting, Running)
    inputs, loaded = flatten(inputs), load(model).on(running)
    manifest = loaded.parts.manifest
    output_format(output, reporting, manifest)
    writer = Writer("identify", [model, answering.checklist, *layout.files, *inputs], overwrite)
    file = writer.claim(output) if output else None
    if reporting.sort_into:
        check_sorting(reporting.sort_into, inputs)
    dataset = read(inputs, loaded.reading(layout))
    if reporting.format == "dwc":
        dataset = standardised(dataset, layout.dates)
    identified = loaded.run(dataset, layout, answering, reporting.keep, output)
    deliver(identified.pieces, identified.dataset, manifest, reporting, file)
    yield identified
    if identified.journal:
        identified.journal.discard()
