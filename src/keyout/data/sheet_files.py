"""Read tables as spreadsheets save them."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import polars as pl
from charset_normalizer import from_bytes

from keyout.data.delimited import find_header, parse_text
from keyout.data.limits import check_archive, check_cells, check_size
from keyout.data.sheets import Sheet, heading, tidy_cells
from keyout.errors import KeyoutError, listing, malformed

_WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
SUFFIXES = _WORKBOOKS | {".csv", ".tsv", ".tab", ".txt", ".parquet"}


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


def read_sheet(path: Path, expected: Collection[str] = ()) -> Sheet:
    """The header is the first row to hold an `expected` name, or else the first full one."""
    if path.suffix.lower() in _WORKBOOKS:
        return _read_workbook(path, expected)
    if path.suffix.lower() != ".parquet":
        return parse_sheet(str(path), read_bytes(path), expected)
    whole_numbers = pl.selectors.float().cast(pl.String).str.strip_suffix(".0").replace("NaN", None)
    with malformed(path, "a plain table"):
        return Sheet.of(str(path), tidy_cells(read_parquet(path).with_columns(whole_numbers)), 1)


def _read_workbook(path: Path, expected: Collection[str]) -> Sheet:
    """The one sheet that has an `expected` column, or else the first."""
    import fastexcel

    content, sheets = read_bytes(path), {}
    with malformed(path, "a workbook"):
        if zipfile.is_zipfile(path):
            _check_workbook(path)
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            page = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if page.height and page.visible == "visible":
                sheets[name] = page.to_polars().write_csv(include_header=False)
    wanted = {heading(name) for name in expected}
    fitting = [name for name, text in sheets.items() if find_header(text, ",", wanted)[0][0]]
    if len(fitting) > 1:
        raise KeyoutError(
            f"{path} has several such sheets: {listing(fitting)}. Save each on its own."
        )
    return parse_text(
        str(path), sheets[fitting[0]] if fitting else next(iter(sheets.values()), ""), expected, ","
    )


def _check_workbook(path: Path) -> None:
    """A stray cell far down and far right would make a small file a vast table."""
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/sheet")):
            with archive.open(name) as stream:
                extent = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            if extent:
                columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(extent[1])))
                check_cells(path, columns * int(extent[2]))


def _decoded(name: object, content: bytes) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(content, cp_isolation=encodings, preemptive_behaviour=False).best()
    if text is None:
        raise KeyoutError(f"{name} is not a text table. Save it as 'CSV UTF-8'.")
    return str(text)


def parse_sheet(name: str, content: bytes, expected: Collection[str]) -> Sheet:
    """As `read_sheet`, from the content of a CSV or TSV file."""
    return parse_text(name, _decoded(name, content), expected, ",;\t|")
