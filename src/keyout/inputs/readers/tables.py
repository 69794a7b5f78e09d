"""Tables and data frames, and the last step of every format that comes down to a table."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from keyout.errors import KeyoutError, listing
from keyout.inputs.boxes import IN_PIXELS
from keyout.inputs.dataset import Dataset
from keyout.inputs.licences import with_records_apart
from keyout.inputs.readers.loose import as_source
from keyout.inputs.readers.paths import PhotoLocator, downloads_for, is_link
from keyout.inputs.readers.roles import IMAGE, USUAL, ColumnRoles
from keyout.inputs.sample import Sample
from keyout.inputs.splits.assignment import REVIEWED_AS, read_splits
from keyout.inputs.tables.sheet_files import read_parquet, read_sheet
from keyout.inputs.tables.sheets import Sheet
from keyout.inputs.tables.values import is_missing
from keyout.media.sources import File
from keyout.options import InputOptions


def read_table(path: Path, input_options: InputOptions) -> Dataset:
    """Read a CSV, TSV, Excel or Parquet file."""
    if path.suffix.lower() == ".parquet":
        frame = read_parquet(path)
        if any(dtype.is_nested() or dtype == pl.Binary for dtype in frame.dtypes):
            return read_frame(frame, input_options, path)
    named = filter(None, (*input_options.ranks, input_options.observation, input_options.group))
    expected = [input_options.image, REVIEWED_AS] if input_options.image else IMAGE
    sheet = read_sheet(path, expected, usual=[*USUAL, *named])
    if sheet.has(REVIEWED_AS):  # Keyout wrote it, so the options are meant for the other inputs
        ranks = tuple(
            rank for rank in input_options.ranks if sheet.has(rank) and rank != "observation"
        )
        input_options = InputOptions(ranks=ranks, dates=input_options.dates)
    return from_sheet(
        sheet, ColumnRoles.of(sheet, input_options), input_options, locator_for(path, input_options)
    )


def read_frame(frame: Any, input_options: InputOptions, path: Path | None = None) -> Dataset:
    """Read a Polars or pandas frame, whose image column holds paths, PIL images or arrays."""
    values = {str(name): [_unwrapped(value) for value in frame[name]] for name in frame.columns}
    texts = {name: [_text(v, row) for row, v in enumerate(cells)] for name, cells in values.items()}
    cells = pl.DataFrame(texts, schema=dict.fromkeys(texts, pl.String))
    sheet = Sheet.of(str(path or "the data frame"), cells, first=1)
    roles = ColumnRoles.of(sheet, input_options)
    if not any(map(_is_pixels, values[roles.image])):
        return from_sheet(
            sheet, roles, input_options, locator_for(path or Path("frame"), input_options)
        )
    roles = roles.overridden(sheet, input_options)
    given = zip(values[roles.image], texts[roles.image], strict=True)
    return _dataset(sheet, roles, [as_source(v) if _is_pixels(v) else t for v, t in given])


def locator_for(
    table: Path, input_options: InputOptions, local: Callable[[str], File] | None = None
) -> PhotoLocator:
    """Finds the photos of a table. A package looks for its `local` ones itself."""
    return PhotoLocator(
        input_options.photos or table.parent, input_options.photos or downloads_for(table), local
    )


def from_sheet(
    sheet: Sheet, roles: ColumnRoles, input_options: InputOptions, locator: PhotoLocator
) -> Dataset:
    """The dataset of a table whose columns have these `roles`."""
    if sheet.cells.is_empty():
        raise KeyoutError(f"{sheet.name} has a header but no rows. Add a row for each photo.")
    sheet = with_records_apart(sheet)
    roles = roles.overridden(sheet, input_options)
    names = sheet.cells[roles.image].to_list()
    folders = sheet.cells[roles.folder].to_list() if roles.folder else [""] * len(names)
    sources = [locator(name, folder) for name, folder in zip(names, folders, strict=True)]
    remedy = "Give the folder that the names start from with --photos."
    if is_link(names[0]):
        remedy = "Download them with keyout fetch, or give their folder with --photos."
    missing = (
        f"None of the photos in {sheet.name} is there: looked for {names[0]!r} in "
        f"{locator.root.absolute()}. {remedy}"
    )
    return _dataset(sheet, roles, sources, "" if locator.found else missing)


def _dataset(
    sheet: Sheet, roles: ColumnRoles, sources: Sequence[File], missing: str = ""
) -> Dataset:
    cells = sheet.cells
    split, splits = read_splits(sheet)
    jobs = {"photos": roles.image, "observations": roles.observation, "occasions": roles.occasion}
    found = [f"{job} in {column!r}" for job, column in (jobs | {"splits": split}).items() if column]
    if roles.ranks:
        found.insert(1, f"labels in {listing(map(repr, roles.ranks.values()), 20)}")
    used = [*jobs.values(), *roles.ranks.values(), split, IN_PIXELS]
    observations, occasions = (
        _identifiers(cells, own) for own in (roles.observation, roles.occasion)
    )
    rows = zip(
        sources, cells[roles.image], sheet.rows, observations, occasions, splits, strict=True
    )
    samples = [
        Sample(
            file,
            image,
            sheet.name,
            row,
            observation=observation,
            occasion=occasion,
            split=split,
            mixed=roles.annotations,
            annotation=roles.annotations,
        )
        for file, image, row, observation, occasion, split in rows
    ]
    return Dataset(
        samples=samples,
        labels=pl.DataFrame({rank: cells[column] for rank, column in roles.ranks.items()}),
        cells=cells,
        spare=tuple(column for column in cells.columns if column.strip() and column not in used),
        occasion=roles.occasion or "",
        notes=(f"{sheet.name}: {len(sources):,} rows; {'; '.join(found)}.",),
        omissions=sheet.notes,
        traits=roles.traits,
        missing=missing,
    )


def _identifiers(cells: pl.DataFrame, column: str | None) -> list[str]:
    """Rows that all say `NA` have nothing in common."""
    if not column:
        return [""] * len(cells)
    return (
        cells[column]
        .replace(dict.fromkeys(filter(is_missing, cells[column].unique()), ""))
        .to_list()
    )


def _unwrapped(value: Any) -> Any:
    """Hugging Face's Parquet files keep a photo as its bytes and its path."""
    return value.get("bytes") or value.get("path") if isinstance(value, dict) else value


def _is_pixels(value: Any) -> bool:
    return isinstance(value, Image.Image | bytes) or getattr(value, "ndim", 0) > 1


def _text(value: Any, row: int) -> str:
    if _is_pixels(value):
        return str(row)
    if isinstance(value, list | tuple | set | pl.Series | np.ndarray):
        return "; ".join(map(str, value))
    if isinstance(value, float | np.floating):  # pandas turns a column with a gap into floats
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    missing = value is None or type(value).__name__ in ("NAType", "NaTType")
    return "" if missing else str(value).strip()
