"""Deliver a run's answers in the form that was asked for."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.files import Output, StrPath
from keyout.inputs.dataset import Dataset
from keyout.model.bundle import Manifest
from keyout.options import OutputOptions
from keyout.outputs import standards
from keyout.outputs.megadetector import write_megadetector
from keyout.outputs.sorting import sort_into
from keyout.outputs.tables import SUFFIXES, write_pieces, write_table


def output_format(path: StrPath | None, output_options: OutputOptions, manifest: Manifest) -> str:
    """The format to write. It fails before the long part if that can't be done."""
    suffix = Path(path).suffix.lower() if path else ""
    chosen = output_options.format or ("megadetector" if suffix == ".json" else "table")
    endings = (".json",) if chosen == "megadetector" else SUFFIXES
    if not path and chosen != "table":
        raise KeyoutError(f"--format {chosen} is for a file. Add --output.")
    if path and suffix not in endings:
        raise KeyoutError(f"Can't tell the format of {path}. End it in one of {listing(endings)}.")
    if manifest.taxon is None and (chosen != "table" or output_options.sort_into):
        raise KeyoutError("This model predicts traits alone. Leave out --format and --sort-into.")
    return chosen


def deliver(
    pieces: Sequence[pl.LazyFrame],
    dataset: Dataset,
    manifest: Manifest,
    output_options: OutputOptions,
    path: Output | None,
    dates: str | None = None,
) -> None:
    """Write the answers, whose `pieces` hold a row for each of the dataset's observations."""
    chosen = output_format(path, output_options, manifest)
    if path and chosen == "megadetector":
        write_megadetector(_by_photo(pieces, dataset), dataset, manifest.keyout, path)
    elif path and chosen == "table":
        write_pieces(pieces, path)
    elif path:
        convert = standards.darwin_core if chosen == "dwc" else standards.camtrap
        answers = pl.concat(pieces).collect()
        write_table(convert(answers, dataset, dataset.observations, manifest, dates), path)
    if output_options.sort_into:
        sort_into(output_options.sort_into, _by_photo(pieces, dataset), dataset)


def _by_photo(pieces: Sequence[pl.LazyFrame], dataset: Dataset) -> Iterator[dict[str, Any]]:
    """The heart of the answer that each photo had a part in."""
    brief = pl.concat(pieces).select("answer", "rank", "confidence", "problem").collect()
    return brief[dataset.observations].iter_rows(named=True)
