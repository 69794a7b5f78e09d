"""Tell a table's data from what people put round it: titles, one or two header rows, and totals."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.inputs.tables.limits import check_cells
from keyout.inputs.tables.sheets import Sheet, heading

Row = list[str]
SAMPLE_ROWS = 50
"""The header is looked for this far down."""
FILE_NAME = re.compile(r"\S\.[A-Za-z][A-Za-z\d]{2,3}$|://")

_CHUNK_CELLS = 500_000
_ESCAPED = r"^'([=+\-@])"
"""Keyout writes an apostrophe before text that a spreadsheet would run."""
_WORD = re.compile(r"[^\W_]")
_NUMBER = re.compile(r"[-+]?\d[\d.,' \u00a0]*%?")
_AMOUNT = re.compile(rf"(?:n ?= ?)?{_NUMBER.pattern}(?: [^\W\d]+)?|-?", re.IGNORECASE)
_TOTAL = re.compile(
    r"(?:\S+ ){0,3}(?:sub-?)?totals?:?"  # Excel's subtotals read "Salmo trutta Total"
    r"|(?:totals?|totaal|total[et]|sum|summ[ae]|somme|gesamt|count|mean|average):?"
    r"(?: [\w=:]+){0,3}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    """Which `row` is the header, whether it has a `named` column, and the table's usual `width`."""

    row: int
    named: bool
    width: int


def find_header(rows: Sequence[Row], expected: Collection[str]) -> Header:
    """The first row to hold an `expected` name, or else the first full one."""
    wanted = set(map(heading, expected))
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    most = min(width, max(filled, default=0))
    full = [number for number, count in enumerate(filled) if 2 * count > most]
    named = [number for number, row in enumerate(rows) if wanted.intersection(map(heading, row))]
    candidates = [number for number in named if number in full] + named + full
    return Header(candidates[0] if candidates else 0, bool(named), width)


def sheet_of(
    name: str, rows: Iterable[Row], expected: Collection[str], usual: Collection[str] = ()
) -> Sheet:
    """The table in these rows. Where a column has two headings, a `usual` one is preferred."""
    rows = iter(rows)
    sample = list(islice(rows, SAMPLE_ROWS + 1))
    start = find_header(sample[:SAMPLE_ROWS], expected).row
    if not sample or not any(sample[start]):
        raise KeyoutError(f"{name} is empty. It needs a header row, and a row for each photo.")
    header, end, notes = sample[start], start + 1, []
    if _has_second_row(header, sample[end:], expected):
        header = _merged(header, sample[end], {*map(heading, expected), *map(heading, usual)})
        end += 1
        notes.append(f"{name}: rows {start + 1} and {end} are both read as its header.")
    elif start and sum(map(bool, sample[start - 1])) > 1:
        above = _padded(sample[start - 1], len(header))
        header = [own or upper for own, upper in zip(header, above, strict=True)]
    numbers: list[int] = []
    totals: list[int] = []

    def body() -> Iterator[Row]:
        for number, row in enumerate(chain(sample[end:], rows), start=end + 1):
            if _is_blank(row) or row in sample[start:end]:  # pasted tables repeat their header
                continue
            if _is_total(row):
                totals.append(number)
                continue
            check_width(name, number, row, len(header))
            numbers.append(number)
            yield _padded(row, len(header))

    cells = _frame(name, _distinct(header), body())
    if _is_bare_sum(cells, expected):
        cells = cells.head(-1)
        totals.append(numbers.pop())
    if totals:
        notes.append(f"{name}: left out {len(totals):,} rows of totals: row {listing(totals, 5)}.")
    return Sheet(name, cells, pl.Series(numbers, dtype=pl.Int64), tuple(notes))


def check_width(name: str, number: int, row: Row, width: int) -> None:
    """Refuse a row that is too long, as its cells have slipped into the wrong columns."""
    if any(row[width:]):
        raise KeyoutError(
            f"{name}, row {number} has {len(row)} cells, but the header has {width}. "
            "Put quotes round any cell that holds the separator."
        )


def _has_second_row(header: Row, rows: Sequence[Row], expected: Collection[str]) -> bool:
    """Whether the first of the `rows` holds more headings, units or explanations, and no data."""
    wanted = set(map(heading, expected))
    keys = [column for column, name in enumerate(header) if heading(name) in wanted]
    if len(rows) < 2 or not keys or _is_blank(rows[0]) or rows[0] == header:
        return False
    second, *data = (_padded(row, len(header)) for row in rows)
    recurs = any(cell and cell == row[n] for row in data for n, cell in enumerate(second))
    if recurs or any(map(_NUMBER.fullmatch, second)) or any(map(FILE_NAME.search, second)):
        return False
    cell, below = second[keys[0]], [row[keys[0]] for row in data if row[keys[0]]]
    if heading(cell) in wanted:
        return True
    if 2 * sum(bool(FILE_NAME.search(name)) for name in below) > len(below):
        return not re.search(r"\d", cell)  # IMG_0001 is a photo whose ending was forgotten
    return not cell and any(_subheadings(header, second))


def _subheadings(upper: Row, lower: Row) -> list[bool]:
    """For each column, whether it is one of several with names of their own under one heading."""
    follows = [
        column > 0 and bool(under) and own in ("", upper[column - 1])
        for column, (own, under) in enumerate(zip(upper, lower, strict=True))
    ]
    return [own or after for own, after in zip(follows, [*follows[1:], False], strict=True)]


def _merged(upper: Row, lower: Row, usual: set[str]) -> Row:
    """One name a column. `Taxon` over `genus` and `species` gives way; `length` over `mm` stays."""
    upper = _padded(upper, max(len(upper), len(lower)))
    lower = _padded(lower, len(upper))
    names, group = [], ""
    for own, under, shared in zip(upper, lower, _subheadings(upper, lower), strict=True):
        group = own or group
        both = f"{group} {under}".strip()
        if not under or under == own:
            names.append(own)
        elif shared or not own:
            names.append(both if heading(both) in usual or lower.count(under) > 1 else under)
        else:
            names.append(under if heading(under) in usual and heading(own) not in usual else own)
    return names


def _is_blank(row: Row) -> bool:
    """Empty, or a line drawn with dashes or the like."""
    return not any(map(_WORD.search, row))


def _is_bare_sum(cells: pl.DataFrame, expected: Collection[str]) -> bool:
    """Whether the last row has only numbers, and nothing in the column that every row needs."""
    wanted = set(map(heading, expected))
    keys = [column for column in cells if heading(column.name) in wanted]
    if not keys or len(cells) < 2 or keys[0][-1]:
        return False
    return all(map(_NUMBER.fullmatch, filter(None, cells.row(-1))))


def _is_total(row: Row) -> bool:
    """A word such as `Total`, with nothing but amounts beside it."""
    cells = filter(None, row)
    word = next(cells)
    return bool(_TOTAL.fullmatch(word)) and all(c == word or _AMOUNT.fullmatch(c) for c in cells)


def _frame(name: str, columns: Row, rows: Iterator[Row]) -> pl.DataFrame:
    """Built a chunk at a time, as Python's strings take many times the room of Polars'."""
    schema = dict.fromkeys(columns, pl.String)
    chunks, count = [pl.DataFrame(schema=schema)], 0
    while chunk := list(islice(rows, 1 + _CHUNK_CELLS // len(columns))):
        chunks.append(pl.DataFrame(chunk, schema=schema, orient="row"))
        count += len(chunk)
        check_cells(name, count * len(columns))
    return pl.concat(chunks).select(pl.all().str.replace(_ESCAPED, "${1}"))


def _padded(row: Row, width: int) -> Row:
    return row[:width] + [""] * (width - len(row))


def _distinct(header: Row) -> Row:
    """Repeated names gain trailing spaces, so that `Sheet.find` sees them as the twins they are."""
    seen: Counter[str] = Counter()
    names = []
    for name in header:
        names.append(name + " " * seen[name])
        seen[name] += 1
    return names
