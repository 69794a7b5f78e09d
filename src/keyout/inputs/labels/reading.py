"""Read photos for the sake of their labels: each once, with every correction made."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from keyout.errors import KeyoutError
from keyout.inputs.boxes import NO_BOX
from keyout.inputs.dataset import Dataset, join
from keyout.inputs.labels.corrections import VERDICT, corrected, later_labels_win
from keyout.inputs.labels.reference_taxonomy import with_taxonomy
from keyout.inputs.readers import Inputs, flatten, read
from keyout.inputs.splits.assignment import REMOVED, REVIEWED_AS, VALIDATION
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.inputs.taxa.lineages import with_ranks
from keyout.inputs.taxa.names import LINNAEAN_RANKS, is_ditto, is_outside
from keyout.media.sources import identity
from keyout.options import InputOptions

# iNaturalist's ranks above genus for which a model has no place.
_OTHER_HIGHER_RANKS = (
    *("stateofmatter", "subkingdom", "infraclass", "subterclass", "infraorder", "parvorder"),
    *("zoosection", "zoosubsection", "epifamily", "supertribe", "subtribe"),
)


def read_labelled(
    inputs: Inputs,
    input_options: InputOptions,
    corrections: Path | None = None,
    validation: Inputs = None,
    *,
    present: bool = True,
) -> Dataset:
    """As `read`, for photos that are to teach or to test."""
    dataset = later_labels_win(_without_removed(_read(inputs, input_options, present)))
    if flatten(validation):
        held = _read(validation, input_options, present)
        held = held.with_samples(replace(sample, split=VALIDATION) for sample in held.samples)
        dataset = join([dataset, held])
    for table in filter(None, [*_reviewed_audits(dataset, inputs), corrections]):
        dataset = corrected(dataset, table)
    _refuse_dittos(dataset)
    if input_options.taxonomy:
        dataset = with_taxonomy(dataset, input_options.taxonomy)
    return unmixed(_boxed(dataset) if dataset.cropped else dataset)


def _read(inputs: Inputs, input_options: InputOptions, present: bool) -> Dataset:
    dataset = read(inputs, input_options, present=present, labelled=True)
    return dataset if input_options.ranks else _at_given_ranks(dataset)


def _reviewed_audits(dataset: Dataset, inputs: Inputs) -> list[Path]:
    """The inputs that are the review of an audit, whose rows are corrections."""
    needed = REVIEWED_AS, VERDICT, "proposed"
    if not dataset.sheet.has(*needed):
        return []
    paths = (Path(own) for own in flatten(inputs) if isinstance(own, str))
    tables = (path for path in paths if path.suffix.lower() == ".csv")
    return [path for path in tables if read_sheet(path, ["image"]).has(*needed)]


def _at_given_ranks(dataset: Dataset) -> Dataset:
    """An export has names of every rank in one column, and says in others what each is."""
    if "species" not in dataset.ranks:
        return dataset
    labels, name = dataset.labels, pl.col("species")
    if column := dataset.sheet.find(["taxon_species_name"]):
        species = dataset.cells[column]
        labels = labels.with_columns(
            species.zip_with(species != "", labels["species"]).alias("species")
        )
    if column := dataset.sheet.find(["taxon_rank", "rank"]):
        given = dataset.cells[column].str.to_lowercase()
        higher = set(given.unique()) & set(LINNAEAN_RANKS[: LINNAEAN_RANKS.index("species")])
        for rank in higher:
            own = pl.col(rank) if rank in labels.columns else pl.lit("")
            moved = pl.when(pl.lit(given == rank) & (own == "")).then(name).otherwise(own)
            labels = labels.with_columns(moved.alias(rank))
        stops_short = pl.lit(given.is_in([*higher, *_OTHER_HIGHER_RANKS]))
        labels = labels.with_columns(species=pl.when(stops_short).then(pl.lit("")).otherwise(name))
        labels = labels.select(with_ranks(dataset.ranks, higher))
    return replace(dataset, labels=labels)


def _refuse_dittos(dataset: Dataset) -> None:
    """What a ditto mark repeats depends on how the table was last sorted."""
    for column in dataset.labels:
        if dittos := list(filter(is_ditto, column.unique())):
            rows = column.is_in(dittos).arg_true()
            raise KeyoutError(
                f"{dataset.where(rows[0])}, column {column.name!r}: {column[rows[0]]} is a ditto "
                f"mark, of which there are {len(rows):,}. Write the name out in each row."
            )


def _without_removed(dataset: Dataset) -> Dataset:
    """Leave out the photos that a review removed, whichever input lists them."""
    rows = np.flatnonzero(dataset.in_split(REMOVED))
    if not len(rows):
        return dataset
    removed = {identity(dataset.sources[row]) for row in rows}
    kept = np.flatnonzero([identity(source) not in removed for source in dataset.sources])
    if not len(kept):
        raise KeyoutError("The review removed every one of these photos. Give others with them.")
    return replace(
        dataset.select(kept), notes=(*dataset.notes, f"A review removed {len(removed):,} photos.")
    )


def _boxed(dataset: Dataset) -> Dataset:
    """Leave out the frames with nothing to crop, and what the detector took for no animal."""
    bare = np.array([own.file == NO_BOX or bool(own.region.detected) for own in dataset.samples])
    if bare.all():
        raise KeyoutError(
            "No photo has a box round an animal. Leave out --crop, or give --no-crop."
        )
    animal = np.array([any(own) and not any(map(is_outside, own)) for own in dataset.lineages])
    images = pl.Series(dataset.images)
    missed = len(set(images.filter(animal & bare)) - set(images.filter(~bare)))
    note = (
        f"Cropped to {np.sum(~bare):,} boxes. {missed:,} of {images.filter(animal).n_unique():,} "
        "photos that are labelled as an animal have no box round one, and are left out."
    )
    return replace(dataset.take(np.flatnonzero(~bare)), notes=(*dataset.notes, note))


def unmixed(dataset: Dataset) -> Dataset:
    """An event may hold a duck and then a heron. Each becomes an observation of its own."""
    if not dataset.ranks or not any(sample.mixed for sample in dataset.samples):
        return dataset
    if dataset.cropped:  # the boxes of one photo are an event too
        boxes = Counter((own.part, own.image) for own in dataset.samples)
        dataset = dataset.with_samples(
            replace(own, observation=own.observation or own.image)
            if boxes[own.part, own.image] > 1
            else own
            for own in dataset.samples
        )
    names = [
        "" if any(map(is_outside, own)) else "/".join(own).strip("/") for own in dataset.lineages
    ]
    rows = list(zip(dataset.samples, dataset.observations.tolist(), names, strict=True))
    species = Counter(event for event, name in {(event, name) for _, event, name in rows} if name)
    divided = {event for sample, event, _ in rows if sample.mixed and species[event] > 1}
    return dataset.with_samples(
        replace(own, observation=f"{own.observation} {name}", event=f"{own.part} {own.observation}")
        if event in divided
        else own
        for own, event, name in rows
    )
