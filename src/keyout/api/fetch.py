"""`keyout.fetch`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from keyout.errors import KeyoutError
from keyout.files import FETCHED, StrPath, Writer, remove_drafts
from keyout.inputs.labels.reading import unmixed
from keyout.inputs.listing import as_table
from keyout.inputs.readers import Inputs, flatten, read
from keyout.inputs.readers.paths import download_name, downloads_for, is_link, is_there
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.media.download import download_all
from keyout.options import FetchOptions, InputOptions, take_all
from keyout.outputs.tables import write_table
from keyout.progress import say

FAILED = "failed.csv"


def fetch(
    data: Inputs, *, output: StrPath | None = None, overwrite: bool = False, **options: Any
) -> pl.DataFrame:
    """Download the photos that a table links to. A rerun gets only those that are still missing.

    Args:
        data: Tables, archives or data frames; one, or a list.
        output: The folder for the photos. By default it lies beside the table, where every command
            that is given the table finds it. The folder can itself be given to any command.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `keyout fetch`.

    Returns:
        One row a photo, with the input's columns, its `link` and any `problem`.
    """
    input_options, fetch_options = take_all(options, InputOptions, FetchOptions)
    inputs = flatten(data)
    folder = destination(inputs, output or input_options.photos)
    writer = Writer("fetch", [*input_options.files, *inputs], overwrite)
    fetched, failed = writer.claim(folder / FETCHED), writer.claim(folder / FAILED)
    for inside in folder.iterdir():
        remove_drafts(inside)
    dataset = unmixed(read(inputs, replace(input_options, crop=False, events=None), present=False))
    links = dataset.images
    if not any("://" in link for link in links):
        raise KeyoutError(f"{dataset.sheet.name} links to no photos. Name the column with --image.")
    sources = [
        source if is_there(source) or not is_link(link) else str(folder / download_name(link))
        for source, link in zip((own.file for own in dataset.samples), links, strict=True)
    ]
    wanted = {
        link: folder / download_name(link)
        for source, link in zip(sources, links, strict=True)
        if "://" in link and not is_there(source)
    }
    for omission in dataset.omissions:
        say(omission)
    say(f"{len(wanted):,} photos to download, and {sum(map(is_there, sources)):,} held already.")
    own = pl.Series([link if "://" in link else None for link in links], dtype=pl.String)
    table = as_table(
        dataset.with_samples(
            replace(own, file=file) for own, file in zip(dataset.samples, sources, strict=True)
        ),
        folder,
    ).with_columns(link=own)
    earlier = _earlier(folder / FETCHED, table)
    # Written first, so that the folder of a run that is stopped still says what its photos are.
    write_table(pl.concat([earlier, table], how="diagonal"), fetched)
    failures = download_all(wanted, fetch_options)
    missing = (None if is_there(source) else "file not found" for source in sources)
    problems = pl.Series(list(map(failures.get, links, missing)), dtype=pl.String)
    write_table(pl.concat([earlier, table.filter(problems.is_null())], how="diagonal"), fetched)
    table = table.with_columns(problem=problems)
    write_table(table.filter(problems.is_not_null()), failed)
    return table


def _earlier(path: Path, table: pl.DataFrame) -> pl.DataFrame:
    """The rows of other photos that an earlier run fetched to this folder, with their credits."""
    rows = read_sheet(path, ["image"]).cells if path.exists() and path.stat().st_size else None
    if rows is None or "image" not in rows.columns:
        return table.clear()
    rows = rows.filter(~pl.col("image").is_in(table["image"].implode()))
    if not all("observation" in own.columns for own in (rows, table)):
        return rows
    name = pl.col("observation")  # each table numbers its own
    return rows.with_columns(
        pl.when((name != "") & name.is_in(table["observation"].implode()))
        .then(name + " (earlier)")
        .otherwise(name)
    )


def destination(inputs: list[Any], output: StrPath | None) -> Path:
    """The folder that the photos go to."""
    if output:
        return Path(output)
    if len(inputs) != 1 or not isinstance(inputs[0], str):
        raise KeyoutError("Name the folder for the photos with --output.")
    return downloads_for(Path(inputs[0]))
