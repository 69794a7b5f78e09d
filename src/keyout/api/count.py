"""`keyout.count`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from keyout.api.load import load
from keyout.api.model import Model
from keyout.errors import KeyoutError, listing
from keyout.files import StrPath, Writer
from keyout.inputs.fieldwork import with_cameras
from keyout.inputs.readers import Inputs, flatten
from keyout.options import (
    CountOptions,
    DeviceOptions,
    InputOptions,
    PredictOptions,
    RecordOptions,
    take_all,
)
from keyout.outputs.tables import SUFFIXES, write_table
from keyout.pipeline.counts import Counter, check_grouping
from keyout.pipeline.records import identify_records
from keyout.progress import say
from keyout.report.count_summary import CountSummary


@dataclass(frozen=True)
class CountedSurvey:
    """The `table` of counts, what it rests on, and the `page` that was written of it."""

    table: pl.DataFrame
    summary: CountSummary
    page: Path | None


def count(
    model: Model | StrPath,
    inputs: Inputs,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pl.DataFrame:
    """Estimate how many observations there are of each taxon, with 95% intervals.

    Args:
        model: A model, or the path of its file.
        inputs: Folders, tables, photos, data frames, PIL images or arrays; one, or a list.
        output: A `.csv`, `.tsv`, `.parquet` or `.jsonl` file to write the counts to as well. A page
            goes beside it as `.html`.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `keyout count`.
    """
    return count_survey(model, inputs, output, overwrite, options).table


def count_survey(
    model: Model | StrPath,
    inputs: Inputs,
    output: StrPath | None,
    overwrite: bool,
    options: dict[str, Any],
) -> CountedSurvey:
    """`count`, with its summary."""
    counting, recording, reading, predicting, device = take_all(
        options, CountOptions, RecordOptions, InputOptions, PredictOptions, DeviceOptions
    )
    inputs, predictor = flatten(inputs), load(model).predictor(predicting, device)
    if predictor.taxon is None:
        raise KeyoutError("This model predicts traits alone, so there are no taxa to count.")
    if counting.random_sample and not recording.labels:
        raise KeyoutError("--random-sample says what the labels are. Add --labels TABLE.")
    if output and Path(output).suffix.lower() not in SUFFIXES:
        raise KeyoutError(
            f"Can't tell the format of {output}. End it in one of {listing(SUFFIXES)}."
        )
    read = [model, predicting.checklist, *reading.files, *recording.files, *inputs]
    writer = Writer("count", read, overwrite)
    file = writer.claim(output) if output else None
    page = writer.claim(Path(output).with_suffix(".html")) if output else None
    dataset, by = (
        with_cameras(predictor.read(inputs, reading), recording),
        [*dict.fromkeys(counting.by)],
    )
    check_grouping(dataset, by)
    identified = identify_records(predictor, dataset, recording, beside=output, by_best_guess=True)
    counter = Counter(identified, predictor.taxon, counting.random_sample)
    table = counter.table(by)
    summary = CountSummary.of(counter, identified, table, counting, recording)
    for warning in summary.warnings[len(identified.warnings) :]:
        say(warning)
    if file and page:
        from keyout.report.counts import write_counts_report  # imports Matplotlib

        write_table(table, file)
        write_counts_report(counter, summary, by, page)
    if identified.log:
        identified.log.discard()
    return CountedSurvey(table, summary, page.path if page else None)
