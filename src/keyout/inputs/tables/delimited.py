"""Split text into rows and cells: find its separator, and let no stray quote swallow a row."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice

from keyout.errors import KeyoutError
from keyout.inputs.tables.headers import FILE_NAME, SAMPLE_ROWS, Row, find_header

_DELIMITERS = ",;\t|"
_SAMPLE_LETTERS = 1 << 16
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def split_text(name: str, text: str, expected: Collection[str]) -> Iterator[Row]:
    """The rows, by whichever separator explains them best."""
    text = text.rstrip("\x1a").replace("\0", "")
    sample = text[:_SAMPLE_LETTERS]
    headers = {
        mark: find_header(
            list(islice(csv.reader(_lines(sample), delimiter=mark), SAMPLE_ROWS)), expected
        )
        for mark in _DELIMITERS
    }
    delimiter = max(headers, key=lambda mark: (headers[mark].named, headers[mark].width))
    if delimiter == "\t" and _has_a_row_a_line(text, headers[delimiter].row):
        return ([_unquoted(cell.strip()) for cell in line.split("\t")] for line in _lines(text))
    return split_quoted(name, text, delimiter)


def split_quoted(name: str, text: str, delimiter: str, quote: str = '"') -> Iterator[Row]:
    """The rows of text in which quotes hold a cell together, as in CSV."""
    reader = csv.reader(
        _lines(text), delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True
    )
    number = lines_read = 0
    try:
        for number, row in enumerate(reader, start=1):
            if reader.line_num > lines_read + 1 and _swallows_rows(row, delimiter):
                raise KeyoutError(
                    f"{name}, row {number}: a quote opens here and closes only in line "
                    f"{reader.line_num}, which makes one cell of the rows between. Take it out."
                )
            lines_read = reader.line_num
            yield [cell.strip() for cell in row]
    except csv.Error as error:
        raise KeyoutError(f"{name}, row {number + 1}: {error}. Check its quotes.") from error


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline=None)


def _has_a_row_a_line(text: str, header: int) -> bool:
    """Tab-separated text has no quoting by its own rule, which GBIF follows and Excel does not.

    A quoted tab or line break would give some line another number of tabs than the header.
    """
    lines = islice(_lines(text), header, None)
    return len({line.count("\t") for line in lines if line.strip()}) == 1


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell


def _swallows_rows(row: Row, delimiter: str) -> bool:
    """Whether the later lines of a row are rows themselves, and not the lines of a long note."""
    if delimiter == "\t":
        return any("\n" in cell and "\t" in cell for cell in row)
    first, *later = (line.split(delimiter) for line in delimiter.join(row).split("\n"))
    return any(
        FILE_NAME.search(above) and FILE_NAME.search(below)
        for line in later
        if len(line) >= len(row)
        for above, below in zip(first, line, strict=False)
    )
