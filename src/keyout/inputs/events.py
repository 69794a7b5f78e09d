"""Join a camera trap's photos into observations: its own bursts, or events of a given length."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from keyout.errors import KeyoutError
from keyout.inputs.captures import captures_of
from keyout.inputs.dataset import Dataset, number
from keyout.inputs.deployments import deployment_columns
from keyout.media.cameras import is_card_folder, is_trap, without_camera_folders
from keyout.media.metadata import Capture
from keyout.media.photos import capture_of
from keyout.media.sources import Source, folder_of, whole
from keyout.media.videos import is_video
from keyout.runtime import cores

_BURST_GAP = 10
"""Seconds. Cameras shoot a burst at one to three seconds a photo, and can be set to ten."""
_NUMBERED_GAP = 120
"""Seconds. Photos further apart than this share a burst's number only as the count was reset."""
_TIMER_PHOTOS, _TIMER_GAP = 30, 3
"""A longer run of photos that are evenly this many seconds apart, or more, is a time-lapse."""
_TRIED_A_FOLDER, _MOST_TRIED = 3, 300
"""The photos whose headers are read to learn whether any are a camera trap's."""


def with_bursts(dataset: Dataset, sites: Sequence[object]) -> Dataset:
    """The photos that a camera trap took at one trigger form an observation. Others stay alone.

    Args:
        dataset: The photos of a tree of folders.
        sites: For each, a value that differs wherever the folders show that the camera does.
    """
    if not _has_trap_photos(dataset):
        return dataset
    captures = captures_of(dataset, None)
    photos = _by_camera_and_time(dataset, captures, sites)
    trapped = pl.Series(list(map(_is_trap_photo, dataset.sources, captures)))
    photos = photos.filter(trapped.gather(photos["index"]))

    gap = _gap()
    burst, shot = (pl.col(name).diff().over("camera") for name in ("burst", "shot"))
    by_number = (burst == 0) & (shot > 0) & (gap.fill_null(0) <= _NUMBERED_GAP)
    is_numbered = ((burst != 0) | (shot != 0)).fill_null(False)
    follows = pl.when(is_numbered).then(by_number).otherwise(gap <= _BURST_GAP).fill_null(False)
    photos = photos.with_columns(event=(~follows).cum_sum(), gap=pl.when(follows).then(gap))

    least, most = pl.col("gap").min(), pl.col("gap").max()
    by_timer = (pl.len() > _TIMER_PHOTOS) & (least >= _TIMER_GAP) & (most - least <= 2)
    photos = photos.filter(((pl.len() > 1) & ~by_timer).over("event"))
    if photos.is_empty():
        return dataset
    note = (
        f"Joined {len(photos):,} photos from camera traps into {photos['event'].n_unique():,} "
        "bursts, each of which is one observation. --events 0 keeps them apart."
    )
    return replace(_with_observations(dataset, photos), omissions=(*dataset.omissions, note))


def with_events(dataset: Dataset, seconds: float) -> Dataset:
    """Photos of one camera form an event while no more than `seconds` pass between them.

    A photo with no time that can be true stands alone.
    """
    captures = captures_of(dataset, None)
    if not any(own.time for own in captures):
        raise KeyoutError(
            "No photo has a capture time that can be true, in a column or in its metadata. "
            "Add a column called timestamp, or leave out --events."
        )
    folders = [folder_of(source) for source in dataset.sources]
    made = {own: without_camera_folders(PurePath(own).parts)[0] for own in set(folders)}
    columns = (dataset.cells[name] for name in deployment_columns(dataset))
    occasions = (sample.occasion for sample in dataset.samples)
    sites = list(zip(map(made.get, folders), occasions, *columns, strict=True))
    photos = _by_camera_and_time(dataset, captures, sites)
    photos = photos.with_columns(event=(_gap() > seconds).fill_null(True).cum_sum())
    joined = _with_observations(dataset, photos)
    count = joined.observations.max() + 1
    notes = [f"{count:,} events, with gaps of over {seconds:g} s between them."]
    if len(untimed := photos.filter(pl.col("time").is_null()).sort("index")):
        notes.append(
            f"{untimed.n_unique(['camera', 'image']):,} photos have no time that can be true, "
            f"such as {untimed['image'][0]}, so each is an event of its own."
        )
    return replace(joined, notes=(*dataset.notes, *notes))


def _by_camera_and_time(
    dataset: Dataset, captures: Sequence[Capture], sites: Sequence[object]
) -> pl.DataFrame:
    """A row for each photo, with its `index` in the dataset."""
    parts = [sample.part for sample in dataset.samples]
    photos = pl.DataFrame(
        {
            "image": dataset.images,
            "part": parts,
            "camera": number(zip(parts, sites, (own.camera for own in captures), strict=True)),
            "time": pl.Series([own.instant for own in captures], dtype=pl.Datetime),
            "burst": pl.Series([own.burst for own in captures], dtype=pl.Int64),
            "shot": pl.Series([own.shot for own in captures], dtype=pl.Int64),
        }
    )
    return photos.with_row_index().sort("camera", "time", "burst", "shot", "index")


def _gap() -> pl.Expr:
    """The seconds since the same camera's last photo."""
    return pl.col("time").diff().over("camera").dt.total_milliseconds() / 1000


def _with_observations(dataset: Dataset, photos: pl.DataFrame) -> Dataset:
    """Each `event` of the `photos` as an observation, named after its first photo."""
    # Cameras reuse file names, and two events of one name would be one.
    namesake = pl.col("camera").rank("dense").over("part", "name")
    named = photos.with_columns(name=pl.col("image").first().over("event")).select(
        "index",
        pl.when(namesake > 1).then(pl.format("{} ({})", "name", namesake)).otherwise("name"),
    )
    samples = list(dataset.samples)
    for row, name in named.iter_rows():
        samples[row] = replace(samples[row], observation=name, mixed=True)
    return dataset.with_samples(samples)


def _has_trap_photos(dataset: Dataset) -> bool:
    """By a few photos of each folder, so that ordinary photos cost next to nothing."""
    folders: dict[str, list[Source]] = {}
    for source in dataset.sources:
        if str(source).lower().endswith((".jpg", ".jpeg")):  # which is all that traps write
            folders.setdefault(folder_of(source), []).append(source)
    few = [photo for own in folders.values() for photo in _spread(own, _TRIED_A_FOLDER)]
    tried = _spread(few, _MOST_TRIED)
    with ThreadPoolExecutor(cores()) as pool:
        return any(map(_is_trap_photo, tried, pool.map(capture_of, tried)))


def _spread(sources: Sequence[Source], most: int) -> list[Source]:
    places = np.linspace(0, len(sources) - 1, min(most, len(sources)))
    return [sources[round(place)] for place in places]


def _is_trap_photo(source: Source, capture: Capture) -> bool:
    """By the camera's make, or else by the name of the folder that the camera put it in."""
    if capture.trap is not None:
        return capture.trap
    folder = PurePath(folder_of(source)).name
    if not is_card_folder(folder) or is_video(whole(source)):
        return False
    return not capture.has_lens if (known := is_trap(folder)) is None else known
