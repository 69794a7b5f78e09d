"""`keyout.fetch`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from keyout.data.download import download_all
from keyout.data.listing import as_table
from keyout.data.readers import Inputs, flatten, read
from keyout.data.readers.paths import FETCHED, download_name, downloads_for, is_link, is_there
from keyout.errors import KeyoutError
from keyout.files import StrPath, check_output
from keyout.options import Fetching, Layout, take_all
from keyout.output.tables import write_table
from keyout.progress import say

FAILED = "failed.csv"


def fetch(data: Inputs, *, output: StrPath | None = None, **options: Any) -> pl.DataFrame:
    """Download the photos that a table links to. A rerun gets only those that are still missing.

    Args:
        data: Tables, archives or data frames; one, or a list.
        output: The folder for the photos. By default it lies beside the table, where every command
            that is given the table finds it. The folder can itself be given to any command.
        **options: Any field of `options.Layout` and `options.Fetching`.

    Returns:
        One row a photo, with the input's columns, its `link` and any `problem`.
    """
    layout, fetching = take_all(options, Layout, Fetching)
    inputs = flatten(data)
    folder = destination(inputs, output or layout.photos)
    for name in (FETCHED, FAILED):
        check_output(folder / name, inputs)
    dataset = read(inputs, replace(layout, crop=False, events=None), present=False)
    links = dataset.index["image"].to_list()
    if not any("://" in link for link in links):
        raise KeyoutError(f"{dataset.sheet.name} links to no photos. Name the column with --image.")
    sources = [
        source if is_there(source) or not is_link(link) else str(folder / download_name(link))
        for source, link in zip(dataset.sources, links, strict=True)
    ]
    wanted = {
        link: folder / download_name(link)
        for source, link in zip(sources, links, strict=True)
        if "://" in link and not is_there(source)
    }
    say(f"{len(wanted):,} photos to download, and {sum(map(is_there, sources)):,} held already.")
    failures = download_all(wanted, fetching)
    problems = [
        failures.get(link, None if is_there(s) else "file not found")
        for s, link in zip(sources, links, strict=True)
    ]
    table = as_table(replace(dataset, sources=sources), folder).with_columns(
        link=pl.Series([link if "://" in link else None for link in links], dtype=pl.String),
        problem=pl.Series(problems, dtype=pl.String),
    )
    failed = np.array([problem is not None for problem in problems])
    write_table(table.filter(~failed).drop("problem"), folder / FETCHED)
    write_table(table.filter(failed), folder / FAILED)
    return table


def destination(inputs: list[Any], output: StrPath | None) -> Path:
    """The folder that the photos go to."""
    if output:
        return Path(output)
    if len(inputs) != 1 or not isinstance(inputs[0], str):
        raise KeyoutError("Name the folder for the photos with --output.")
    return downloads_for(Path(inputs[0]))
