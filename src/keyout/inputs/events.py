"""Group a camera trap's photos into events, by their camera and their time."""

from dataclasses import replace

import polars as pl

from keyout.errors import KeyoutError
from keyout.inputs.captures import captures_of, named_columns
from keyout.inputs.dataset import Dataset
from keyout.media.sources import folder_of

_DEPLOYMENTS = tuple(
    name + ending
    for name in ("deployment", "camera", "cam", "trap", "station", "site", "location")
    for ending in ("", "_id", "_name")
)


def with_events(dataset: Dataset, seconds: float) -> Dataset:
    """Photos of one camera form an event while no more than `seconds` pass between them.

    An event is named after its first photo. A photo with no time that can be true stands alone.
    """
    captures = captures_of(dataset, None)
    if not any(own.time for own in captures):
        raise KeyoutError(
            "No photo has a capture time that can be true, in a column or in its metadata. "
            "Add a column called timestamp, or leave out --events."
        )
    parts = pl.Series([sample.part for sample in dataset.samples])
    signs = [parts, pl.Series([sample.occasion for sample in dataset.samples])]
    signs += [dataset.cells[name] for name in named_columns(dataset, _DEPLOYMENTS)]
    signs += [pl.Series(map(folder_of, dataset.sources)), pl.Series([c.camera for c in captures])]
    photos = pl.DataFrame({"image": dataset.images, "part": parts}).with_columns(
        camera=pl.struct(sign.alias(str(n)) for n, sign in enumerate(signs)).rank("dense"),
        time=pl.Series([own.instant for own in captures]),
    )
    gap = pl.col("time").diff().over("camera").dt.total_milliseconds() / 1000
    # Cameras reuse file names, and two events of one name would be one.
    namesake = pl.col("camera").rank("dense").over("part", "observation")
    events = (
        photos.with_row_index()
        .sort("camera", "time", "index")
        .with_columns(event=(gap > seconds).fill_null(True).cum_sum())
        .with_columns(observation=pl.col("image").first().over("event"))
        .with_columns(
            observation=pl.when(namesake > 1)
            .then(pl.format("{} ({})", "observation", namesake))
            .otherwise("observation")
        )
        .sort("index")
    )
    count = events.n_unique(["part", "observation"])
    notes = [f"{count:,} events, with gaps of over {seconds:g} s between them."]
    if len(untimed := events.filter(pl.col("time").is_null())):
        notes.append(
            f"{untimed.n_unique(['camera', 'image']):,} photos have no time that can be true, "
            f"such as {untimed['image'][0]}, so each is an event of its own."
        )
    named = zip(dataset.samples, events["observation"], strict=True)
    samples = [replace(sample, observation=event, mixed=True) for sample, event in named]
    return replace(dataset, samples=samples, notes=(*dataset.notes, *notes))
