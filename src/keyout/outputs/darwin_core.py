"""Answers as Darwin Core occurrences, in the form that GBIF's publishing tool accepts."""

import polars as pl

from keyout.arrays import Ints
from keyout.errors import KeyoutError, listing
from keyout.files import Output
from keyout.inputs.captures import DATES, first_given, stated_places, stated_times
from keyout.inputs.dataset import Dataset
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.names import MAIN_RANKS
from keyout.model.bundle import ModelBundle
from keyout.outputs.contract import Format
from keyout.outputs.records import (
    event_identifiers,
    identifiers,
    photo_records,
    remarks,
    with_answers,
)
from keyout.outputs.tables import SUFFIXES, write_table
from keyout.pipeline.identification import Identifications
from keyout.progress import say

_BASES = (
    *("HumanObservation", "MachineObservation", "PreservedSpecimen", "LivingSpecimen"),
    *("FossilSpecimen", "MaterialSample", "MaterialEntity", "MaterialCitation", "Occurrence"),
)
_BASIS_OF = {heading(basis): basis for basis in _BASES} | {
    "": "MachineObservation",
    # GBIF's older downloads have these, which its publishing tool refuses.
    "observation": "Occurrence",
    "unknown": "Occurrence",
    "literature": "MaterialCitation",
}
_COPIED_TERMS = (
    *("institutionCode", "collectionCode", "catalogNumber", "recordedBy", "country"),
    *("countryCode", "stateProvince", "locality", "informationWithheld", "dataGeneralizations"),
)
"""They are true of the record whatever its name, so the input's own are passed on."""
_PERIOD = r"^(1[5-9]|20)\d\d((-\d\d)?|/\d{4}|-[\d:TZ+-]+/[\d:TZ+-]+)$"
"""A year, a month or a span of time, which Darwin Core takes as they are."""


def check_input(dataset: Dataset) -> None:
    """Refuse a cell that GBIF would get wrong."""
    stated_times(dataset, strict=True)
    stated_places(dataset, strict=True)
    for row, basis in enumerate(first_given(dataset, ["basisOfRecord"])):
        if heading(basis) not in _BASIS_OF:
            raise KeyoutError(
                f"{dataset.where(row)}: GBIF knows no basisOfRecord {basis!r}. "
                f"Write one of {listing(_BASES, len(_BASES))}."
            )


def darwin_core(
    answers: pl.DataFrame, dataset: Dataset, owners: Ints, model: ModelBundle
) -> pl.DataFrame:
    """An occurrence for each answer that is a name. No rank below the answer's is filled in."""
    assert model.taxon
    ranks = model.taxon.taxonomy.ranks
    copied = [term for term in _COPIED_TERMS if dataset.sheet.has(term)]
    wanted = ["occurrenceID", "eventID", "basisOfRecord", *DATES[:2], *copied]
    records = with_answers(photo_records(dataset, owners, wanted), answers, dataset.cropped)
    stated = pl.coalesce(DATES[:2])
    bases = [_BASIS_OF[heading(text or "")] for text in records["basisOfRecord"]]
    several = pl.col("mixed") | pl.struct("input", "observation").is_duplicated()
    event = pl.coalesce(pl.when(several).then("event"), "eventID")
    occurrences = records.select(
        occurrenceID=identifiers(records, pl.col("occurrenceID")),
        basisOfRecord=pl.Series(bases),
        eventDate=pl.when(stated.str.contains(_PERIOD)).then(stated).otherwise("start"),
        decimalLatitude=pl.col("latitude").round(7),
        decimalLongitude=pl.col("longitude").round(7),
        scientificName="answer",
        taxonRank=pl.when(pl.col("rank").is_in(MAIN_RANKS)).then("rank"),
        **{
            rank: pl.when(pl.col("rank").is_in(ranks[depth:])).then(answers[f"best_{rank}"])
            for depth, rank in enumerate(ranks)
            if rank in MAIN_RANKS[:-1]
        },
        vernacularName=pl.lit(answers.get_column("common_name", default=None), pl.String),
        taxonID=pl.lit(answers.get_column("taxon_key", default=None), pl.String),
        identifiedBy=pl.when(~pl.col("by_person")).then(pl.lit(f"Keyout {model.version}")),
        identificationVerificationStatus=pl.when("by_person")
        .then(pl.lit("verified"))
        .otherwise(pl.lit("unverified")),
        identificationRemarks=remarks(pl.format("confidence {}", "confidence")),
        associatedMedia="images",
        occurrenceStatus=pl.lit("present"),
        eventID=event_identifiers(records, event),
        geodeticDatum="datum",
        coordinateUncertaintyInMeters=pl.col("uncertainty").ceil().cast(pl.Int64, strict=False),
        **{term: term for term in copied},
    ).filter(records["rank"].is_not_null())
    unnamed = records.filter(pl.col("rank").is_null())["answer"].fill_null("unreadable")
    if len(unnamed):
        kinds = listing(
            f"{count:,} {kind}" for kind, count in unnamed.value_counts(sort=True).rows()
        )
        say(f"Left out {len(unnamed):,} of {len(records):,} answers that name no taxon: {kinds}.")
    if undated := occurrences["eventDate"].null_count():
        say(
            f"{undated:,} records have no eventDate, which GBIF asks for. Add a column called date."
        )
    if placed := occurrences["decimalLatitude"].count():
        say(f"{placed:,} records have coordinates. Blur those of sensitive species before sharing.")
    return occurrences.cast(pl.String)


def _write(identified: Identifications, file: Output) -> None:
    write_table(
        darwin_core(identified.table, identified.dataset, identified.record_of, identified.model),
        file,
    )


FORMAT = Format(SUFFIXES, _write, lambda dataset, _: check_input(dataset))
