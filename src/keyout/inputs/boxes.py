"""Photos with several labels or boxes: each box as a photo of its own, or all as one photo."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from PIL import ExifTags

from keyout.arrays import Floats
from keyout.errors import KeyoutError, listing
from keyout.inputs.dataset import Dataset, number
from keyout.inputs.sample import Region
from keyout.inputs.tables.values import read_numbers
from keyout.inputs.taxa.latin import is_binomial
from keyout.inputs.taxa.names import is_outside
from keyout.media.photos import Photo
from keyout.media.sources import Absent, Source, UnreadablePhoto

BOX_COLUMNS = ("bboxX", "bboxY", "bboxWidth", "bboxHeight")
"""As Camtrap DP has them: the top left corner and the size, as shares of the photo."""
IN_PIXELS = "bboxInPixels"
"""Marks a box whose file does not give the photo's size, until `cropped` has looked that up."""
NO_BOX = Absent("no box")
_SLACK = 0.1
"""Boxes drawn by hand overhang the photo a little. More than this means that they are in pixels."""


class NoBoxes(KeyoutError):
    """Cropping was asked for, and the input has no boxes."""


def box_cells(
    box: Sequence[float], width: float | None = 1, height: float | None = 1
) -> dict[str, float]:
    """The cells for a box, given in a photo of this size; or in pixels, where that is not known."""
    if not (width and height) or min(width, height) < 0:
        return box_cells(box) | {IN_PIXELS: 1}
    sides = zip(BOX_COLUMNS, box, (width, height) * 2, strict=True)
    return {name: round(value / side, 6) for name, value, side in sides}


def cropped(dataset: Dataset) -> Dataset:
    """Each row's source cut to its box. The boxes of one photo stay in one observation."""
    dataset = _in_shares(dataset)
    boxes = _boxes(dataset)
    boxed = np.asarray(~np.isnan(boxes).any(axis=1))
    if not boxed.any() and not any(sample.region.detected for sample in dataset.samples):
        raise NoBoxes(
            f"{dataset.sheet.name} has no boxes to crop to. Add MegaDetector's JSON for these "
            "photos to the inputs, or give --no-crop if each is already cut to one animal."
        )
    samples = []
    for sample, box, has_box in zip(dataset.samples, boxes.tolist(), boxed, strict=True):
        if has_box:
            sample = replace(sample, region=replace(sample.region, box=tuple(box)))
        elif not (sample.region.detected or isinstance(sample.file, Absent)):
            sample = replace(sample, file=NO_BOX)
        samples.append(replace(sample, mixed=True))
    return replace(dataset, samples=samples, cropped=True)


def with_given_boxes(dataset: Dataset) -> Dataset:
    """The same rows, with the boxes in the input's columns in place of any that might be found."""
    if dataset.cropped or not dataset.sheet.has(*BOX_COLUMNS):
        return dataset
    dataset = _in_shares(dataset)
    return dataset.with_samples(
        sample if np.isnan(box).any() else replace(sample, region=Region(tuple(box), presence=1.0))
        for sample, box in zip(dataset.samples, _boxes(dataset).tolist(), strict=True)
    )


def _boxes(dataset: Dataset) -> Floats:
    """[n, 4]: NaN where a row has none."""
    columns = [dataset.sheet.find([name]) for name in BOX_COLUMNS]
    if not all(columns):
        return np.full((len(dataset), 4), np.nan)
    boxes = np.column_stack([read_numbers(*dataset.texts(str(name))) for name in columns])
    reach = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    for row in np.flatnonzero((abs(reach - 0.5) > 0.5 + _SLACK).any(axis=1))[:1]:
        raise KeyoutError(
            f"{dataset.where(row)}: the box lies outside the photo. Write it as shares from 0 to 1."
        )
    return boxes


def _in_shares(dataset: Dataset) -> Dataset:
    """With each box that is in pixels divided by the size of its photo."""
    if IN_PIXELS not in dataset.cells.columns:
        return dataset
    samples, boxes = list(dataset.samples), dataset.cells.select(BOX_COLUMNS).to_numpy().copy()
    for row in (dataset.cells[IN_PIXELS] != "").arg_true():
        try:
            size = _upright_size(Photo(samples[row].file))
        except UnreadablePhoto as problem:
            samples[row], boxes[row] = replace(samples[row], file=Absent(str(problem))), ""
        else:
            boxes[row] = list(map(str, box_cells(boxes[row].astype(float), *size).values()))
    shares = pl.DataFrame(boxes.tolist(), dict.fromkeys(BOX_COLUMNS, pl.String), orient="row")
    return replace(
        dataset, samples=samples, cells=dataset.cells.drop(IN_PIXELS).with_columns(shares)
    )


def _upright_size(photo: Photo) -> tuple[int, int]:
    width, height = photo.size
    on_its_side = photo.exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (height, width) if on_its_side else (width, height)


def one_row_a_photo(dataset: Dataset) -> Dataset:
    """Merge each photo's annotations. An animal wins over none, and two keep what they share."""
    if not any(sample.annotation for sample in dataset.samples):
        return dataset
    photos = number((own.part, own.image) if own.annotation else "" for own in dataset.samples)
    rows = np.unique(photos, return_index=True)[1]
    merged = dataset.take(rows)
    if not dataset.ranks or len(rows) == len(dataset):
        return merged
    seen: dict[int, set[tuple[str, ...]]] = {}
    for photo, lineage in zip(photos.tolist(), dataset.lineages, strict=True):
        seen.setdefault(photo, set()).add(lineage)
    animals = [
        {own for own in given if any(own) and not any(map(is_outside, own))}
        for given in seen.values()
    ]
    # With no animal, the last in the alphabet wins: blank comes before human and vehicle.
    lineages = [
        _shared(own or {max(given)}) for own, given in zip(animals, seen.values(), strict=True)
    ]
    notes = []
    if several := sum(len(own) > 1 for own in animals):
        notes.append(
            f"{several:,} photos show several species, and keep only the ranks that those share."
        )
    if (
        lost := {own[-1] for found in animals for own in found}
        - {own[-1] for own in lineages}
        - {""}
    ):
        notes.append(
            f"Never alone in a photo, and so learnt only with --crop: {listing(sorted(lost))}."
        )
    labels = pl.DataFrame(lineages, dataset.labels.schema, orient="row")
    return replace(merged, labels=labels, notes=(*dataset.notes, *notes))


def _shared(lineages: set[tuple[str, ...]]) -> tuple[str, ...]:
    shared = []
    for names in map(set, zip(*lineages, strict=True)):
        genera = {name.split()[0] if is_binomial(name) else "" for name in names}
        vague = f"{min(genera)} sp." if len(genera) == 1 and all(genera) else ""
        shared.append(min(names) if len(names) == 1 else vague)
    return tuple(shared)


def box_table(sources: Sequence[Source]) -> pl.DataFrame:
    """The box of each source, or nulls."""
    boxes = [getattr(source, "box", (None,) * 4) for source in sources]
    return pl.DataFrame(boxes, dict.fromkeys(BOX_COLUMNS, pl.Float64), orient="row")
