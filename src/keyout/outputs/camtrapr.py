"""Answers as the record table that camtrapR's `detectionHistory` and activity plots take."""

from pathlib import PureWindowsPath

import polars as pl

from keyout.files import Output
from keyout.inputs.captures import stated_times
from keyout.inputs.dataset import Dataset
from keyout.outputs.contract import Format
from keyout.outputs.tables import SUFFIXES, write_table
from keyout.pipeline.identification import Identifications
from keyout.pipeline.records import record_times, require_times
from keyout.progress import say


def record_table(identified: Identifications) -> pl.DataFrame:
    """The columns, order and rounding of camtrapR's `recordTable`, and then Keyout's own.

    Times are local and carry no zone, as camtrapR is given that in `timeZone`.
    """
    answers, times = identified.table, record_times(identified)
    paths = [PureWindowsPath(identified.dataset.images[row]) for row in times["row"]]
    records = times.select(
        "instant",
        "time",
        Station="deployment",
        Species=answers["answer"],
        Directory=pl.Series([path.parent.as_posix() for path in paths]),
        FileName=pl.Series([path.name for path in paths]),
        n_images=answers.get_column("photos", default=1),
    ).hstack(answers.select(pl.col("^(rank|confidence|candidates|why|decided_by|animals)$")))
    named = records.filter(pl.col("rank").is_not_null())
    timed = named.drop_nulls("time").sort("Station", "Species", "instant", maintain_order=True)
    if unnamed := len(records) - len(named):
        say(f"Left out {unnamed:,} of {len(records):,} answers that name no taxon.")
    if untimed := len(named) - len(timed):
        say(f"Left out {untimed:,} records with no time of day, which camtrapR needs.")
    seconds = pl.col("instant").diff().over("Station", "Species").dt.total_seconds().fill_null(0)
    minutes = (seconds / 60).round(1)
    hours = (minutes / 60).round(1)
    return timed.select(
        "Station",
        "Species",
        pl.col("time").dt.strftime("%Y-%m-%d %H:%M:%S").alias("DateTimeOriginal"),
        pl.col("time").dt.strftime("%Y-%m-%d").alias("Date"),
        pl.col("time").dt.strftime("%H:%M:%S").alias("Time"),
        seconds.alias("delta.time.secs"),
        minutes.alias("delta.time.mins"),
        hours.alias("delta.time.hours"),
        (hours / 24).round(1).alias("delta.time.days"),
        pl.exclude("instant", "time", "Station", "Species"),
    )


def _check(dataset: Dataset, _: Output) -> None:
    stated_times(dataset, strict=True)
    require_times(dataset, "--format camtrapr")


FORMAT = Format(SUFFIXES, lambda run, file: write_table(record_table(run), file), _check)
