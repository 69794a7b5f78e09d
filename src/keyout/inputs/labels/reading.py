"""Read photos for the sake of their labels: each once, with every correction made."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from keyout.errors import KeyoutError
from keyout.inputs.dataset import Dataset, join
from keyout.inputs.labels.corrections import corrected, later_labels_win
from keyout.inputs.labels.reference_taxonomy import with_taxonomy
from keyout.inputs.readers import Inputs, flatten, read
from keyout.inputs.splits.assignment import REMOVED, VALIDATION
from keyout.inputs.taxa.lineages import with_ranks
from keyout.inputs.taxa.names import LINNAEAN_RANKS, is_ditto, is_outside
from keyout.media.sources import Absent, identity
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
        dataset = join(
            [dataset, replace(held, index=held.index.with_columns(split=pl.lit(VALIDATION)))]
        )
    if corrections:
        dataset = corrected(dataset, corrections)
    _refuse_dittos(dataset)
    if input_options.taxonomy:
        dataset = with_taxonomy(dataset, input_options.taxonomy)
    return unmixed(_boxed(dataset) if dataset.cropped else dataset)


def _read(inputs: Inputs, input_options: InputOptions, present: bool) -> Dataset:
    dataset = read(inputs, input_options, present=present, labelled=True)
    return dataset if input_options.ranks else _at_given_ranks(dataset)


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
    rows = (dataset.index["split"] == REMOVED).arg_true()
    if rows.is_empty():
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
    bare = np.array([source == Absent("no box") for source in dataset.sources])
    bare |= (dataset.index["detected"] != "").to_numpy()
    if bare.all():
        raise KeyoutError(
            "No photo has a box round an animal. Leave out --crop, or give --no-crop."
        )
    animal = np.array([any(own) and not any(map(is_outside, own)) for own in dataset.lineages])
    images = dataset.index["image"]
    missed = len(set(images.filter(animal & bare)) - set(images.filter(~bare)))
    note = (
        f"Cropped to {np.sum(~bare):,} boxes. {missed:,} of {images.filter(animal).n_unique():,} "
        "photos that are labelled as an animal have no box round one, and are left out."
    )
    return replace(dataset.take(np.flatnonzero(~bare)), notes=(*dataset.notes, note))


def unmixed(dataset: Dataset) -> Dataset:
    """An event may hold a duck and then a heron. Each becomes an observation of its own."""
    index = dataset.index
    if not index["mixed"].any() or not dataset.ranks:
        return dataset
    names = [
        "" if any(map(is_outside, own)) else "/".join(own).strip("/") for own in dataset.lineages
    ]
    name, event = pl.col("name"), pl.col("observation")
    index = index.with_columns(name=pl.Series(names, dtype=pl.String))
    if dataset.cropped:
        several = pl.len().over("part", "image") > 1
        index = index.with_columns(
            pl.when((event == "") & several).then("image").otherwise(event).alias("observation")
        )
    mixed = (event != "") & (
        pl.col("mixed").any() & (name.n_unique() > 1 + (name == "").any())
    ).over("part", event)
    index = index.with_columns(
        observation=pl.when(mixed).then(event + " " + name).otherwise(event),
        together=pl.when(mixed).then(pl.format("{} {}", "part", event)).otherwise(pl.lit("")),
    )
    return replace(dataset, index=index.drop("name"))
