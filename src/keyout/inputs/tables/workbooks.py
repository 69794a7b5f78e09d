"""The sheets of an Excel or LibreOffice workbook, as a person sees them.

A merged cell stands in every row that it spans, and an id shown as 0002 is not 2. Measurements
keep their full value, however they are rounded for show.
"""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from keyout.errors import malformed
from keyout.inputs.tables.headers import Row
from keyout.inputs.tables.limits import check_archive, check_cells

Cell = tuple[int, int]
"""A row and a column, from 0."""

_FORMAT_PART = re.compile(r'"[^"]*"|\\.|.')
_ID_FORMAT = re.compile(r'(?:"[^"]*"|\\.|[0#/ -])+')
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_ID = re.compile(r"[^\d.,]*0\d[\d/ -]*(?:\.[A-Za-z]+)?|[A-Za-z][A-Za-z_-]*\d+(?:\.[A-Za-z]+)?")


@dataclass(frozen=True)
class _Appearance:
    """What a sheet's values don't say: the first and last cell of `merges`, and `ids` as shown."""

    merges: list[tuple[Cell, Cell]] = field(default_factory=list)
    ids: dict[Cell, str] = field(default_factory=dict)


def read_workbook(path: Path, content: bytes) -> dict[str, list[Row]]:
    """The rows of each sheet that is visible and not empty, by the sheet's name."""
    pages = {}
    with malformed(path, "a workbook"):
        appearances = _appearances(path, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        knows_merges = path.suffix.lower() != ".ods"
        for about in book.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
                continue
            page = book.get_sheet_by_name(about.name, load_merged_cells=knows_merges)
            rows = [list(map(_text, row)) for row in page.to_python(skip_empty_area=False)]
            appearance = appearances[about.name]
            for (row, column), shown in appearance.ids.items():
                rows[row][column] = shown
            for first, last in page.merged_cell_ranges if knows_merges else appearance.merges:
                _fill(rows, first, last)
            if rows:
                pages[about.name] = rows
    return pages


def _text(value: object) -> str:
    if isinstance(value, float):  # spreadsheets keep 15 digits; what lies beyond is noise
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def _fill(rows: list[Row], first: Cell, last: Cell) -> None:
    """Give every cell of a merge its value. A title, alone in its row, stays one cell."""
    (top, left), (bottom, right) = first, last
    if top >= len(rows) or left >= len(rows[top]):
        return
    if right > left and sum(map(bool, rows[top])) == 1:
        return
    for row in rows[top : bottom + 1]:
        row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])


def _appearances(path: Path, content: bytes) -> defaultdict[str, _Appearance]:
    """By the sheet's name. The old .xls is no zip, and its number formats are not read."""
    found: defaultdict[str, _Appearance] = defaultdict(_Appearance)
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return found
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_archive(path, archive)
        _check_extent(path, archive)
        if "content.xml" in archive.namelist():
            for table in ElementTree.fromstring(archive.read("content.xml")).iter(
                f"{_ODS_TABLE}table"
            ):
                found[table.get(f"{_ODS_TABLE}name", "")] = _ods_appearance(path, table)
        elif _has_id_format(archive):
            for name, cell, shown in _excel_ids(content):
                found[name].ids[cell] = shown
    return found


def _check_extent(path: Path, archive: zipfile.ZipFile) -> None:
    """A stray cell far down and far right would make a small file a vast table."""
    for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/sheet")):
        with archive.open(name) as stream:
            extent = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
        if extent:
            columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(extent[1])))
            check_cells(path, columns * int(extent[2]))


def _has_id_format(archive: zipfile.ZipFile) -> bool:
    """Reading each cell's format is many times slower than reading its value, and seldom needed."""
    if "xl/styles.xml" not in archive.namelist():
        return False
    formats = ElementTree.fromstring(archive.read("xl/styles.xml")).iterfind(".//{*}numFmt")
    return any(_as_id(1, own.get("formatCode", "")) for own in formats)


def _excel_ids(content: bytes) -> Iterator[tuple[str, Cell, str]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # of features that it would lose in saving
        for page in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True):
            for top, cells in enumerate(page.iter_rows(min_row=1, min_col=1)):
                for left, cell in enumerate(cells):
                    if type(cell.value) is int and (
                        shown := _as_id(cell.value, cell.number_format)
                    ):
                        yield page.title, (top, left), shown


def _as_id(number: int, code: str) -> str:
    """The number as a format that pads it with zeros shows it; "" for any other format.

    >>> _as_id(2, "0000"), _as_id(12345, '"IMG_"000".jpg"'), _as_id(2, "0.00")
    ('0002', 'IMG_12345.jpg', '')
    """
    code = code.partition(";")[0]
    parts = _FORMAT_PART.findall(code)
    if number < 0 or parts.count("0") < 2 or not _ID_FORMAT.fullmatch(code):
        return ""
    digits = list(str(number).zfill(parts.count("0")))
    places = [place for place, part in enumerate(parts) if part in ("0", "#")]
    shown = [part.removeprefix("\\").strip('"') for part in parts]
    for place in reversed(places[1:]):
        shown[place] = digits.pop() if digits else ""
    shown[places[0]] = "".join(digits)
    return "".join(shown)


def _ods_appearance(path: Path, table: ElementTree.Element) -> _Appearance:
    """LibreOffice stores each cell's text as shown, and a run of equal rows or cells only once."""

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{what}", 1))

    found, top = _Appearance(), 0
    for row in table.iter(f"{_ODS_TABLE}table-row"):
        left, height = 0, count(row, "rows-repeated")
        for cell in row:
            width, shown = count(cell, "columns-repeated"), cell.findtext("{*}p", "")
            last = top + count(cell, "rows-spanned") - 1, left + count(cell, "columns-spanned") - 1
            if last != (top, left):
                found.merges.append(((top, left), last))
            if "float" in cell.attrib.values() and _ODS_ID.fullmatch(shown):
                check_cells(path, (top + height) * (left + width))
                run = product(range(top, top + height), range(left, left + width))
                found.ids.update(dict.fromkeys(run, shown))
            left += width
        top += height
    return found
