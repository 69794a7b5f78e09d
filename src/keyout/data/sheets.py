"""Read tables as spreadsheets save them. Every cell stays text, as it was written."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
from charset_normalizer import from_bytes

from keyout.errors import KeyoutError, listing, malformed

_WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
SUFFIXES = _WORKBOOKS | {".csv", ".tsv", ".tab", ".txt", ".parquet"}
MAX_BYTES = 2 << 30
MAX_CELLS = 200_000_000
MAX_EXPANSION = 200
"""How many times its own size an archive may hold. The emptiest of real tables reach about 50."""
_SMALL_ARCHIVE = 64 << 20
_ESCAPED = r"^'([=+\-@])"
"""Keyout writes an apostrophe before text that a spreadsheet would run."""
_SAMPLE_ROWS = 50
_CHUNK_CELLS = 500_000


@dataclass(frozen=True)
class Sheet:
    """A table of text.

    Attributes:
        name: What to call it in a message.
        cells: The columns, with "" for an empty cell.
        rows: The number that a spreadsheet shows beside each row.
    """

    name: str
    cells: pl.DataFrame
    rows: pl.Series

    @classmethod
    def of(cls, name: str, cells: pl.DataFrame, first: int) -> "Sheet":
        """A sheet whose rows are numbered from `first`."""
        return cls(name, cells, pl.int_range(first, first + len(cells), eager=True))

    @classmethod
    def of_records(cls, name: str, records: Sequence[dict[str, Any]]) -> "Sheet":
        """A sheet with a column for every key that has a plain value."""
        plain = str | int | float
        keys = dict.fromkeys(k for own in records for k, v in own.items() if isinstance(v, plain))
        _check_cells(name, len(keys) * len(records))
        texts = {
            k: [str(v) if isinstance(v := own.get(k), plain) else "" for own in records]
            for k in keys
        }
        return cls.of(name, tidy_cells(pl.DataFrame(texts)), first=1)

    def has(self, *names: str) -> bool:
        """Whether all of these are columns here, in any letter case."""
        return set(map(heading, names)) <= set(map(heading, self.cells.columns))

    def column(self, wanted: str, option: str) -> str:
        """The column that the user means by `wanted`, which came from `--option`."""
        found = self.find([wanted])
        if found is None:
            raise KeyoutError(
                f"{self.name} has no column {wanted!r} for --{option}. "
                f"Its columns are: {listing(self.cells.columns, 30)}."
            )
        return found

    def find(self, usual: Sequence[str]) -> str | None:
        """The first of the `usual` names that is a column here, in any letter case."""
        columns = self.cells.columns
        for name in usual:
            alike = [column for column in columns if heading(column) == heading(name)]
            if len(alike) > 1 and any(
                not self.cells[c].equals(self.cells[alike[0]]) for c in alike
            ):
                raise KeyoutError(f"{self.name} has several columns named {name!r}. Keep one.")
            if alike:
                return alike[0]
        return None


def heading(name: str) -> str:
    """What the spellings of a column's name have in common."""
    return "".join(letter for letter in name.casefold() if letter not in " _-\u00a0\u200b")


def tidy_cells(cells: pl.DataFrame) -> pl.DataFrame:
    """Every cell as text with no space round it, and "" where it is empty."""
    return cells.select(pl.all().cast(pl.String).fill_null("").str.strip_chars())


def check_size(name: object, size: int) -> None:
    """Refuse a table that is over the limit."""
    if size > MAX_BYTES:
        raise KeyoutError(f"{name} is over the limit of {MAX_BYTES >> 30} GB. Split it.")


def check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuse, from its index alone, a zip that holds far more than any real one."""
    size = sum(member.file_size for member in archive.infolist())
    if size > max(_SMALL_ARCHIVE, MAX_EXPANSION * path.stat().st_size):
        raise KeyoutError(
            f"{path} expands to over {MAX_EXPANSION} times its size. If you trust it, unpack it."
        )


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
        _check_cells(path, scan.select(pl.len()).collect().item() * len(scan.collect_schema()))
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
    fitting = [name for name, text in sheets.items() if _find_header(text, ",", wanted)[0][0]]
    if len(fitting) > 1:
        raise KeyoutError(
            f"{path} has several such sheets: {listing(fitting)}. Save each on its own."
        )
    return _parse(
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
                _check_cells(path, columns * int(extent[2]))


def _check_cells(name: object, count: int) -> None:
    if count > MAX_CELLS:
        raise KeyoutError(f"{name} is over the limit of {MAX_CELLS:,} cells. Split it.")


def _decoded(name: object, content: bytes) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(content, cp_isolation=encodings, preemptive_behaviour=False).best()
    if text is None:
        raise KeyoutError(f"{name} is not a text table. Save it as 'CSV UTF-8'.")
    return str(text)


def parse_sheet(name: str, content: bytes, expected: Collection[str]) -> Sheet:
    """As `read_sheet`, from the content of a CSV or TSV file."""
    return _parse(name, _decoded(name, content), expected, ",;\t|")


def _parse(path: str, text: str, expected: Collection[str], delimiters: str) -> Sheet:
    wanted = {heading(name) for name in expected}
    layouts = [(*_find_header(text, mark, wanted), mark) for mark in delimiters]
    _, start, delimiter = max(layouts, key=lambda layout: layout[0])
    records = islice(_records(path, text, delimiter), start, None)
    _, header = next(records, (0, []))
    if not any(header):
        raise KeyoutError(f"{path} is empty. It needs a header row, and a row for each photo.")
    schema = dict.fromkeys(_distinct(header), pl.String)
    rows: list[int] = []
    body = _body(path, records, header, rows)
    chunks = [pl.DataFrame(schema=schema)]
    while chunk := list(islice(body, 1 + _CHUNK_CELLS // len(header))):
        chunks.append(pl.DataFrame(chunk, schema=schema, orient="row"))
        _check_cells(path, len(rows) * len(header))
    cells = pl.concat(chunks).select(pl.all().str.replace(_ESCAPED, "${1}"))
    return Sheet(path, cells, pl.Series(rows, dtype=pl.Int64))


def _find_header(text: str, delimiter: str, wanted: set[str]) -> tuple[tuple[bool, int], int]:
    """How well `delimiter` explains the first rows, and which of them is then the header."""
    sample = text[: 1 << 16].replace("\0", "")
    rows = list(islice(csv.reader(io.StringIO(sample, None), delimiter=delimiter), _SAMPLE_ROWS))
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    most = min(width, max(filled, default=0))
    full = [number for number, count in enumerate(filled) if 2 * count > most]
    named = [n for n, row in enumerate(rows) if wanted & {heading(cell) for cell in row}]
    return (bool(named), width), next(iter([n for n in named if n in full] + named + full), 0)


def _records(path: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text.rstrip("\x1a").replace("\0", ""), None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(reader, start=1):
            yield number, [cell.strip() for cell in row]
    except csv.Error as error:
        raise KeyoutError(f"{path}, row {number + 1}: {error}. Check its quotes.") from error


def _body(
    path: str, records: Iterator[tuple[int, list[str]]], header: list[str], rows: list[int]
) -> Iterator[list[str]]:
    width = len(header)
    for number, row in records:
        if any(row[width:]):
            raise KeyoutError(
                f"{path}, row {number} has {len(row)} cells, but the header has {width}. "
                "Put quotes round any cell that holds the separator."
            )
        if any(row) and row != header:  # tables pasted together repeat their header
            rows.append(number)
            yield row[:width] + [""] * (width - len(row))


def _distinct(header: list[str]) -> list[str]:
    """Repeated names gain trailing spaces, so that `Sheet.find` sees them as the twins they are."""
    seen: Counter[str] = Counter()
    names = []
    for name in header:
        names.append(name + " " * seen[name])
        seen[name] += 1
    return names
