"""Read tables as spreadsheets save them."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl
from charset_normalizer import from_bytes

from keyout.errors import KeyoutError, listing, malformed
from keyout.inputs.tables.delimited import split_text
from keyout.inputs.tables.headers import SAMPLE_ROWS, Row, find_header, sheet_of
from keyout.inputs.tables.limits import check_cells, check_size
from keyout.inputs.tables.sheets import Sheet, tidy_cells
from keyout.inputs.tables.workbooks import read_workbook

_WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
BINARY_SUFFIXES = _WORKBOOKS | {".parquet"}
SUFFIXES = BINARY_SUFFIXES | {".csv", ".tsv", ".tab", ".txt"}


def read_bytes(path: Path) -> bytes:
    """The content of a table, or of a file that describes some."""
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise KeyoutError(f"Can't read {path}: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    """The text of a file, in one of the encodings that spreadsheets write."""
    return _decoded(path, read_bytes(path))


def read_parquet(path: Path) -> pl.DataFrame:
    """A Parquet file, with its own types."""
    content = read_bytes(path)
    with malformed(path, "a Parquet file"):
        scan = pl.scan_parquet(content)
        check_cells(path, scan.select(pl.len()).collect().item() * len(scan.collect_schema()))
        return scan.collect()


def read_json(path: Path) -> Any:
    """The document in a JSON file."""
    with malformed(path, "JSON"):
        return json.loads(read_bytes(path))


def read_sheet(path: Path, expected: Collection[str] = (), usual: Collection[str] = ()) -> Sheet:
    """The header is the first row to hold an `expected` name, or else the first full one.

    Where it has two rows, and so a column has two names, a `usual` name is preferred.
    """
    if path.suffix.lower() in _WORKBOOKS:
        return sheet_of(str(path), _table_page(path, expected), expected, usual)
    if path.suffix.lower() != ".parquet":
        return parse_sheet(str(path), read_bytes(path), expected, usual)
    whole_numbers = pl.selectors.float().cast(pl.String).str.strip_suffix(".0").replace("NaN", None)
    with malformed(path, "a plain table"):
        return Sheet.of(str(path), tidy_cells(read_parquet(path).with_columns(whole_numbers)), 1)


def parse_sheet(
    name: str, content: bytes, expected: Collection[str], usual: Collection[str] = ()
) -> Sheet:
    """As `read_sheet`, from the content of a CSV or TSV file."""
    return sheet_of(name, split_text(name, _decoded(name, content), expected), expected, usual)


def _table_page(path: Path, expected: Collection[str]) -> list[Row]:
    """A workbook's one sheet that has an `expected` column, or else its first."""
    pages = read_workbook(path, read_bytes(path))
    fitting = [
        name for name, rows in pages.items() if find_header(rows[:SAMPLE_ROWS], expected).named
    ]
    if len(fitting) > 1:
        raise KeyoutError(
            f"{path} has several such sheets: {listing(fitting)}. Save each on its own."
        )
    return pages[fitting[0]] if fitting else next(iter(pages.values()), [])


def _decoded(name: object, content: bytes) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(content, cp_isolation=encodings, preemptive_behaviour=False).best()
    if text is None:
        raise KeyoutError(f"{name} is not a text table. Save it as 'CSV UTF-8'.")
    return str(text)
