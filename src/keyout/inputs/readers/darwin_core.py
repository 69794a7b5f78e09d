"""Darwin Core Archives, as the TDWG text guide describes them and as GBIF makes them."""

import codecs
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from xml.etree import ElementTree

import polars as pl

from keyout.errors import KeyoutError, malformed
from keyout.files import DARWIN_CORE
from keyout.inputs.dataset import Dataset
from keyout.inputs.licences import LICENCE, as_records
from keyout.inputs.readers.packages import Package
from keyout.inputs.readers.roles import ColumnRoles
from keyout.inputs.readers.tables import from_sheet, locator_for
from keyout.inputs.tables.delimited import split_quoted
from keyout.inputs.tables.headers import check_width
from keyout.inputs.tables.sheets import Sheet, counted
from keyout.inputs.taxa.names import MAIN_RANKS
from keyout.options import InputOptions

ID = "id"
_MEDIA = ("Multimedia", "Image")
_LICENCE_TERMS = (LICENCE, "rights", "UsageTerms", "WebStatement")
"""GBIF's extension has the first, and Audubon Core the others."""
SOUND = r"(?i)\.(flac|m4a|mp3|ogg|wav)([?#].*)?$"
"""Matches such a path or link, for the media whose type is not given."""
_CHUNK_ROWS = 10_000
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
        text = self.package.read(name).decode(part.get("encoding", "utf-8"), "replace")
        where, skipped = f"{self.package.path}/{name}", int(part.get("ignoreHeaderLines", 0))
        rows = _split(where, text.removeprefix("\ufeff"), part)
        fields = [own for own in part if own.get("index") is not None or own.get("term")]
        _check_layout(where, rows, skipped, fields)
        rows = rows[skipped:]
        rows = rows.filter(rows.list.join("").str.strip_chars() != "")
        columns: dict[str, list[pl.Expr]] = defaultdict(list)
        for field in fields:
            own = pl.repeat("", pl.len())
            if index := field.get("index"):
                own = (
                    pl.first()
                    .list.get(int(index), null_on_oob=True)
                    .fill_null("")
                    .str.strip_chars()
                )
            columns[_term(field.get("term", ID))].append(own.replace("", field.get("default", "")))
        columns.setdefault(ID, [pl.int_range(pl.len()).cast(pl.String)])
        # Audubon Core has terms twice, such as dc:rights and dcterms:rights.
        return rows.to_frame().select(**{term: _first(*own) for term, own in columns.items()})


def _split(name: str, text: str, part: ElementTree.Element) -> pl.Series:
    """The cells of each row, by the separator and the quote that meta.xml gives."""
    separator, quote = (
        codecs.decode(part.get(key, default), "unicode_escape")
        for key, default in (("fieldsTerminatedBy", ","), ("fieldsEnclosedBy", '"'))
    )
    if quote and quote in text:
        rows = split_quoted(name, text, separator, quote)
        chunks = iter(lambda: list(islice(rows, _CHUNK_ROWS)), [])
        return pl.concat(pl.Series(chunk, dtype=pl.List(pl.String)) for chunk in chunks)
    return pl.Series(text.split("\n" if "\n" in text else "\r")).str.split(separator)


def _check_layout(
    name: str, rows: pl.Series, skipped: int, fields: list[ElementTree.Element]
) -> None:
    """Refuse a table whose cells are not where meta.xml says, as one that was edited may be."""
    terms = {int(i): _term(own.get("term", ID)) for own in fields if (i := own.get("index"))}
    lengths = rows.list.len()
    header = [cell.strip() for cell in rows[skipped - 1]] if 0 < skipped <= len(rows) else []
    moved = any(
        term in header and index < len(header) and header[index] in set(terms.values()) - {term, ID}
        for index, term in terms.items()
        if term != ID
    )
    unsplit = len(terms) > 1 and (len(header) == 1 or (lengths.max() == 1 and len(rows) > 1))
    if moved or unsplit:
        raise KeyoutError(
            f"{name} does not have its columns as {DARWIN_CORE} describes them. "
            "Mend one to fit the other, or get the archive again."
        )
    width = max(len(header), max(terms, default=0) + 1)
    if not header:
        width = max(width, min(lengths.mode(), default=0))
    for row in (lengths > width).arg_true():
        check_width(name, row + 1, [cell.strip() for cell in rows[row]], width)


def read_archive(package: Package, input_options: InputOptions) -> Dataset:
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
    records = as_records(records)
    if media is None:
        links = _column(records, "associatedMedia").str.split("|")
        media = records.select(ID, identifier=links).explode("identifier")
    cells, notes = _photos(str(package.path), media, records)
    if cells.is_empty():
        problem = f"{package.path} links no record to a photo. Download it with multimedia."
        raise KeyoutError(" ".join([problem, *notes]))
    sheet = Sheet.of(str(package.path), cells, 1, notes)
    ranks = {rank: rank for rank in MAIN_RANKS if (cells[rank] != "").any()}
    locator = locator_for(
        package.path, input_options, None if input_options.photos else package.photo
    )
    return from_sheet(sheet, ColumnRoles("image", ranks, ID), input_options, locator)


def _photos(
    name: str, media: pl.DataFrame, records: pl.DataFrame
) -> tuple[pl.DataFrame, list[str]]:
    """Each photo with its record, and notes of the media and the records that are left out."""
    link = _first(_column(media, "accessURI"), _column(media, "identifier")).str.strip_chars()
    terms = [_column(media, term) for term in _LICENCE_TERMS]
    named = [pl.when(term.str.contains("(?i)creativecommons|^cc")).then(term) for term in terms]
    media = media.with_columns(link.alias("image"), _first(*named, *terms).alias(LICENCE))
    linked = media.filter(pl.col("image") != "")
    is_visual = (
        _column(linked, "type").str.contains("(?i)^$|still|moving|video|(^|/)image$")
        & ~_column(linked, "format").str.contains("(?i)^(audio|text|application)/")
        & ~pl.col("image").str.contains(SOUND)
    )
    visual = linked.filter(is_visual)
    cells = _joined(visual, records.unique(ID, keep="first"))
    unlinked = media.filter(pl.col("image") == "")
    left_out = {
        "sounds and documents are left out": linked.filter(~is_visual)["image"],
        "photos belong to no record, and are left out": visual.join(records, ID, "anti")["image"],
        "records have no photo": records.join(visual, ID, "anti")[ID],
        "media have no link, in the records": unlinked.join(visual, ID, "semi")[ID],
        "records repeat an earlier one's ID": records.filter(~pl.col(ID).is_first_distinct())[ID],
    }
    notes = [note for what, found in left_out.items() for note in counted(name, what, found)]
    return by_rank(cells), notes + unused_names(name, cells)


def by_rank(cells: pl.DataFrame) -> pl.DataFrame:
    """With a column for every main rank, `scientificName` going to that of its `taxonRank`.

    A name of a rank in between, such as a suborder, goes nowhere. So does one of no stated rank
    where a `species` column has been left blank, as that is then the source's own verdict.
    """
    name, rank = _column(cells, "scientificName"), _rank(cells)
    low = rank.is_in(_BELOW_SPECIES[:-1] if "species" in cells.columns else _BELOW_SPECIES)
    return cells.with_columns(
        pl.when((_column(cells, own) == "") & (low if own == "species" else rank == own))
        .then(name)
        .otherwise(_column(cells, own))
        .alias(own)
        for own in MAIN_RANKS
    )


def unused_names(name: str, cells: pl.DataFrame) -> list[str]:
    """A note of the names that `by_rank` puts nowhere, as their rank is not a main one."""
    unused = ~_rank(cells).is_in([*MAIN_RANKS, *_BELOW_SPECIES])
    names = cells.filter(unused).select(_column(cells, "scientificName")).to_series()
    what = "names are not of a main rank, so only the ranks above them are used"
    return counted(name, what, names.unique(maintain_order=True))


def _rank(cells: pl.DataFrame) -> pl.Expr:
    return (
        _column(cells, "taxonRank").str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    )


def _joined(media: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Where both have a term, such as `references`, the photo's own value wins."""
    both = [name for name in media.columns if name in records.columns and name != ID]
    cells = media.join(records, on=ID, suffix=" of the record", maintain_order="left")
    own = (_first(pl.col(n), pl.col(f"{n} of the record")) for n in both)
    return cells.with_columns(own).drop(f"{name} of the record" for name in both)


def _first(*columns: pl.Expr) -> pl.Expr:
    """In each row, the first of the cells that is not empty."""
    return pl.coalesce(*(column.replace("", None) for column in columns), pl.lit(""))


def _column(cells: pl.DataFrame, name: str) -> pl.Expr:
    return pl.col(name) if name in cells.columns else pl.repeat("", pl.len())


def _term(address: str) -> str:
    return address.rpartition("/")[2]
