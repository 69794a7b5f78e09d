"""Read CSV and TSV files as spreadsheets save them. Every cell stays text, as it was written."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl
from charset_normalizer import from_bytes

from keyout.errors import KeyoutError, listing

SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt"})
MAX_BYTES = 2 << 30
_SAMPLE_ROWS = 50
_CHUNK_ROWS = 50_000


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


def read_text(path: Path) -> str:
    """The text of a file, in one of the encodings that spreadsheets write."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise KeyoutError(f"{path} is over the limit of {MAX_BYTES >> 30} GB. Split it.")
        content = path.read_bytes()
    except OSError as error:
        raise KeyoutError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(content, cp_isolation=encodings, preemptive_behaviour=False).best()
    if text is None:
        raise KeyoutError(f"{path} is not a text table. Save it as 'CSV UTF-8'.")
    return str(text)


def read_sheet(path: Path, expected: Collection[str] = ()) -> Sheet:
    """The header is the first row to hold an `expected` name, or else the first full one."""
    text = read_text(path)
    wanted = {heading(name) for name in expected}
    layouts = [(*_find_header(text, mark, wanted), mark) for mark in ",;\t|"]
    _, start, delimiter = max(layouts, key=lambda layout: layout[0])
    records = islice(_records(path, text, delimiter), start, None)
    _, header = next(records, (0, []))
    if not any(header):
        raise KeyoutError(f"{path} is empty. It needs a header row, and a row for each photo.")
    schema = dict.fromkeys(_distinct(header), pl.String)
    rows: list[int] = []
    body = _body(path, records, header, rows)
    chunks = [pl.DataFrame(schema=schema)]
    while chunk := list(islice(body, _CHUNK_ROWS)):
        chunks.append(pl.DataFrame(chunk, schema=schema, orient="row"))
    return Sheet(str(path), pl.concat(chunks), pl.Series(rows, dtype=pl.Int64))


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


def _records(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text.rstrip("\x1a").replace("\0", ""), None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(reader, start=1):
            yield number, [cell.strip() for cell in row]
    except csv.Error as error:
        raise KeyoutError(f"{path}, row {number + 1}: {error}. Check its quotes.") from error


def _body(
    path: Path, records: Iterator[tuple[int, list[str]]], header: list[str], rows: list[int]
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
