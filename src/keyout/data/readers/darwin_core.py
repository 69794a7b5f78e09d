"""Darwin Core Archives, as the TDWG text guide describes them and as GBIF makes them."""

import codecs
from dataclasses import dataclass
from xml.etree import ElementTree

import polars as pl

from keyout.data.dataset import Dataset
from keyout.data.names import MAIN_RANKS
from keyout.data.readers.packages import Package
from keyout.data.readers.roles import Roles
from keyout.data.readers.tables import finder_for, from_sheet
from keyout.data.sheets import Sheet, tidy_cells
from keyout.errors import KeyoutError, malformed
from keyout.files import DARWIN_CORE
from keyout.options import Layout

ID = "id"
_MEDIA = ("Multimedia", "Image")
_BELOW_SPECIES = ("species", "subspecies", "variety", "form", "infraspecific_name", "")


@dataclass(frozen=True)
class Archive:
    """The core's description, and each extension's."""

    package: Package
    core: ElementTree.Element
    extensions: list[ElementTree.Element]

    @classmethod
    def open(cls, package: Package) -> "Archive":
        with malformed(package.path, "a Darwin Core Archive"):
            root = ElementTree.fromstring(package.read(DARWIN_CORE))
            (core,) = root.findall("{*}core")
        return cls(package, core, root.findall("{*}extension"))

    def table(self, *kinds: str) -> pl.DataFrame | None:
        """The first part whose rows are of one of these kinds, with columns named by term."""
        for part in (self.core, *self.extensions):
            if _term(part.get("rowType", "Occurrence")) in kinds:
                with malformed(self.package.path, "a Darwin Core Archive"):
                    names = [(file.text or "").strip() for file in part.iterfind(".//{*}location")]
                    return pl.concat([self._read(part, name) for name in names])
        return None

    def _read(self, part: ElementTree.Element, name: str) -> pl.DataFrame:
        def setting(key: str, default: str) -> str:
            return codecs.decode(part.get(key, default), "unicode_escape")

        indexed = [field for field in part if field.get("index") is not None]
        cells = pl.read_csv(
            self.package.read(name).decode(part.get("encoding", "utf-8"), "replace").encode(),
            has_header=False,
            separator=setting("fieldsTerminatedBy", ","),
            quote_char=setting("fieldsEnclosedBy", '"') or None,
            skip_rows=int(part.get("ignoreHeaderLines", 0)),
            infer_schema=False,
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        cells, columns = tidy_cells(cells), {ID: pl.int_range(pl.len()).cast(pl.String)}
        for field in (*indexed, *(own for own in part.iterfind("{*}field") if own not in indexed)):
            index = int(field.get("index", cells.width))
            own = pl.nth(index) if index < cells.width else pl.repeat("", pl.len())
            columns[_term(field.get("term", ID))] = own.replace("", field.get("default", ""))
        return cells.select(**columns)


def read_archive(package: Package, layout: Layout) -> Dataset:
    """One row a photo of an occurrence. The occurrence is the observation."""
    archive = Archive.open(package)
    records, media = archive.table("Occurrence"), archive.table(*_MEDIA)
    if records is None:
        raise KeyoutError(f"{package.path} holds no occurrences. Give a checklist to --taxonomy.")
    if _term(archive.core.get("rowType", "Occurrence")) != "Occurrence":  # so `id` is an event's
        if all(own is None or "occurrenceID" in own.columns for own in (records, media)):
            records, media = (
                records.with_columns(id="occurrenceID"),
                None if media is None else media.with_columns(id="occurrenceID"),
            )
        elif media is not None and records[ID].is_duplicated().any():
            raise KeyoutError(
                f"{package.path} ties its photos to events that have several occurrences. "
                "Give the photos an occurrenceID, or download the occurrences from GBIF."
            )
        elif media is None:
            records = records.with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    if media is None:
        links = _column(records, "associatedMedia").str.split("|")
        cells = records.with_columns(image=links).explode("image")
        cells = cells.with_columns(pl.col("image").str.strip_chars())
    else:
        stills = _column(media, "type").str.contains("(?i)^$|still|(^|/)image$")
        stills &= ~_column(media, "format").str.contains("(?i)^(audio|video|text|application)/")
        link = _column(media, "accessURI").replace("", None).fill_null(_column(media, "identifier"))
        cells = _joined(
            media.filter(stills).with_columns(image=link), records.unique(ID, keep="first")
        )
    cells = by_rank(cells.filter(pl.col("image") != ""))
    if cells.is_empty():
        raise KeyoutError(f"{package.path} links to no photos. Download it with multimedia.")
    sheet = Sheet.of(str(package.path), cells, first=1)
    ranks = {rank: rank for rank in MAIN_RANKS if (cells[rank] != "").any()}
    finder = finder_for(package.path, layout, None if layout.photos else package.photo)
    return from_sheet(sheet, Roles("image", ranks, ID), layout, finder)


def by_rank(cells: pl.DataFrame) -> pl.DataFrame:
    """With a column for every main rank, `scientificName` going to that of its `taxonRank`.

    A name of a rank in between, such as a suborder, goes nowhere. So does one of no stated rank
    where a `species` column has been left blank, as that is then the source's own verdict.
    """
    name, rank = _column(cells, "scientificName"), _column(cells, "taxonRank").str.to_lowercase()
    low = rank.is_in(_BELOW_SPECIES[:-1] if "species" in cells.columns else _BELOW_SPECIES)
    return cells.with_columns(
        pl.when((_column(cells, own) == "") & (low if own == "species" else rank == own))
        .then(name)
        .otherwise(_column(cells, own))
        .alias(own)
        for own in MAIN_RANKS
    )


def _joined(media: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Where both have a term, such as the licence, the photo's own value wins."""
    both = [name for name in media.columns if name in records.columns and name != ID]
    cells = media.join(records, on=ID, suffix=" of the record", maintain_order="left")
    own = (pl.col(n).replace("", None).fill_null(pl.col(f"{n} of the record")) for n in both)
    return cells.with_columns(own).drop(f"{name} of the record" for name in both)


def _column(cells: pl.DataFrame, name: str) -> pl.Expr:
    return pl.col(name) if name in cells.columns else pl.repeat("", pl.len())


def _term(address: str) -> str:
    return address.rpartition("/")[2]
