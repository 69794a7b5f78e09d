"""Find the separator and the header in a table of text, and read its rows."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import polars as pl

from keyout.data.limits import check_cells
from keyout.data.sheets import Sheet, heading
from keyout.errors import KeyoutError

_ESCAPED = r"^'([=+\-@])"
"""Keyout writes an apostrophe before text that a spreadsheet would run."""
_SAMPLE_ROWS = 50
_CHUNK_CELLS = 500_000


def parse_text(path: str, text: str, expected: Collection[str], delimiters: str) -> Sheet:
    """The table, by whichever of the `delimiters` explains it best."""
    wanted = {heading(name) for name in expected}
    layouts = [(*find_header(text, mark, wanted), mark) for mark in delimiters]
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
        check_cells(path, len(rows) * len(header))
    cells = pl.concat(chunks).select(pl.all().str.replace(_ESCAPED, "${1}"))
    return Sheet(path, cells, pl.Series(rows, dtype=pl.Int64))


def find_header(text: str, delimiter: str, wanted: set[str]) -> tuple[tuple[bool, int], int]:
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
