"""Deliver a run's answers in the form that was asked for."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.files import Output, StrPath
from keyout.model.bundle import ModelBundle
from keyout.options import OutputOptions
from keyout.outputs import standards
from keyout.outputs.megadetector import write_megadetector
from keyout.outputs.sorting import sort_into
from keyout.outputs.tables import SUFFIXES, write_pieces, write_table
from keyout.pipeline.identification import Identifications


def output_format(path: StrPath | None, output_options: OutputOptions, model: ModelBundle) -> str:
    """The format to write. It fails before the long part if that can't be done."""
    suffix = Path(path).suffix.lower() if path else ""
    chosen = output_options.format or ("megadetector" if suffix == ".json" else "table")
    endings = (".json",) if chosen == "megadetector" else SUFFIXES
    if not path and chosen != "table":
        raise KeyoutError(f"--format {chosen} is for a file. Add --output.")
    if path and suffix not in endings:
        raise KeyoutError(f"Can't tell the format of {path}. End it in one of {listing(endings)}.")
    if model.taxon is None and (chosen != "table" or output_options.sort_into):
        raise KeyoutError("This model predicts traits alone. Leave out --format and --sort-into.")
    return chosen


def deliver(
    identified: Identifications,
    model: ModelBundle,
    output_options: OutputOptions,
    path: Output | None,
    dates: str | None = None,
) -> None:
    """Write the answers, whose `pieces` hold a row for each of the dataset's observations."""
    pieces, dataset = identified.records, identified.dataset
    chosen = output_format(path, output_options, model)
    if path and chosen == "megadetector":
        write_megadetector(_by_photo(identified), dataset, model.version, path)
    elif path and chosen == "table":
        write_pieces(identified.pieces, path)
    elif path:
        convert = standards.darwin_core if chosen == "dwc" else standards.camtrap
        answers = pl.concat(identified.records).collect()
        write_table(convert(answers, dataset, identified.record_of, model, dates), path)
    if output_options.sort_into:
        sort_into(output_options.sort_into, _by_photo(identified), dataset)


def _by_photo(identified: Identifications) -> Iterator[dict[str, Any]]:
    """The heart of the answer that each photo had a part in."""
    brief = (
        pl.concat(identified.records).select("answer", "rank", "confidence", "problem").collect()
    )
    return brief[identified.record_of].iter_rows(named=True)
