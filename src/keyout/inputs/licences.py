"""A photo's own licence and credit, kept apart from those of the record that it belongs to.

iNaturalist and GBIF license a record and each of its photos separately: a CC0 observation may have
photos with all rights reserved.
"""

import re
from dataclasses import replace

import polars as pl

from keyout.inputs.tables.sheets import Sheet, heading

LICENCE = "license"
PHOTO_LICENCE = (
    *("photo_license", "photo_licence", "image_license", "image_licence", "media_license"),
    *(LICENCE, "licence"),
)
"""The headings of a photo's licence, the least ambiguous first."""
RECORD_LICENCE = f"record_{LICENCE}"
_CREDIT = frozenset(map(heading, (LICENCE, "rights", "rightsHolder", "accessRights", "creator")))
_CREATIVE_COMMONS = re.compile(
    r"https?://(?:www\.)?creativecommons\.org/(?:licenses/([a-z-]+)|publicdomain/zero)\b.*"
    r"|(cc.*?)[ _-]\d[._]\d"
)


def as_records(cells: pl.DataFrame) -> pl.DataFrame:
    """A table of records, in which `license` and the like become `record_license` and so on."""
    cells = cells.rename(lambda name: f"record_{name}" if heading(name) in _CREDIT else name)
    if heading(RECORD_LICENCE) in map(heading, cells.columns):
        return cells
    return cells.with_columns(pl.lit("").alias(RECORD_LICENCE))


def is_inaturalist(sheet: Sheet) -> bool:
    """Whether a table is an export of iNaturalist's observations."""
    return sheet.has("id", "image_url") and (sheet.has("taxon_id") or sheet.has("observed_on"))


def with_records_apart(sheet: Sheet) -> Sheet:
    """An export of iNaturalist's or GBIF's has a row for each record, and licenses only that."""
    is_export = is_inaturalist(sheet) or sheet.has("gbifID", "datasetKey", "basisOfRecord")
    if is_export and sheet.has(LICENCE) and not sheet.has(RECORD_LICENCE):
        return replace(sheet, cells=as_records(sheet.cells))
    return sheet


def short_licence(text: str) -> str:
    """A Creative Commons licence by its letters, however it was spelt; other text in lower case.

    >>> short_licence("https://creativecommons.org/licenses/by-nc/4.0/"), short_licence("CC0_1_0")
    ('ccby-nc', 'cc0')
    """
    licence = _CREATIVE_COMMONS.fullmatch(text.casefold())
    return licence[2] or f"cc{licence[1] or 0}" if licence else text.casefold()
