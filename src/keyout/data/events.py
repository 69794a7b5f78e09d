"""Group a camera trap's photos into events, by their folder and their time."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

import polars as pl

from keyout.data.dataset import Dataset
from keyout.data.photos import capture_of
from keyout.data.sources import whole
from keyout.errors import KeyoutError
from keyout.progress import track
from keyout.runtime import cores

_CHUNK = 1024


def with_events(dataset: Dataset, seconds: float) -> Dataset:
    """Photos of one folder form an event while no more than `seconds` pass between them.

    An event is named after its first photo. A photo with no time in its EXIF stands alone.
    """
    times: list[datetime | None] = []
    starts = range(0, len(dataset), _CHUNK)
    with ThreadPoolExecutor(cores()) as pool:
        for start in track(starts, "Reading capture times", len(starts)):
            times += [c.time for c in pool.map(capture_of, dataset.sources[start : start + _CHUNK])]
    if not any(times):
        raise KeyoutError("No photo has a capture time in its EXIF. Leave out --events.")
    files = (whole(source) for source in dataset.sources)
    folders = [os.path.dirname(str(file)) if not isinstance(file, bytes) else "" for file in files]  # noqa: PTH120
    gap = pl.col("time").diff().over("folder").dt.total_milliseconds() / 1000
    photos = pl.DataFrame({"folder": folders, "time": times, "image": dataset.index["image"]})
    events = (
        photos.with_row_index()
        .sort("folder", "time", "index")
        .with_columns(event=(gap > seconds).fill_null(True).cum_sum())
        .with_columns(observation=pl.col("image").first().over("event"))
        .sort("index")
    )
    note = f"{events['event'].n_unique():,} events, with gaps of over {seconds:g} s between them."
    index = dataset.index.with_columns(events["observation"], mixed=True)
    return replace(dataset, index=index, notes=(*dataset.notes, note))
