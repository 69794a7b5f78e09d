"""Read photos for the sake of their labels: each once, with every correction made."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from keyout.data.authority import with_taxonomy
from keyout.data.corrections import corrected, later_labels_win
from keyout.data.dataset import Dataset, join
from keyout.data.names import is_outside
from keyout.data.readers import Inputs, flatten, read
from keyout.data.sources import Absent, identity
from keyout.data.splits import REMOVED, VALIDATION
from keyout.errors import KeyoutError
from keyout.options import Layout


def read_labelled(
    inputs: Inputs,
    layout: Layout,
    corrections: Path | None = None,
    validation: Inputs = None,
    *,
    present: bool = True,
) -> Dataset:
    """As `read`, for photos that are to teach or to test."""
    dataset = later_labels_win(_without_removed(read(inputs, layout, present=present)))
    if flatten(validation):
        held = read(validation, layout, present=present)
        dataset = join(
            [dataset, replace(held, index=held.index.with_columns(split=pl.lit(VALIDATION)))]
        )
    if corrections:
        dataset = corrected(dataset, corrections)
    if layout.taxonomy:
        dataset = with_taxonomy(dataset, layout.taxonomy)
    return unmixed(_boxed(dataset) if dataset.cropped else dataset)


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
