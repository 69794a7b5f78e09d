"""What `--without-people` misses, and what it keeps. Only the finder's sign is measured."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from benchmarks.common import run, show, table
from keyout.encoders.embed import embed
from keyout.media.sources import Source
from keyout.options import DeviceOptions
from keyout.regions.people import LEAST, people_scores
from keyout.regions.store import get_finder

SAMPLE, PASTED = 600, 100


def kept(name: str, photos: list[Source]) -> list[object]:
    scores = people_scores(photos, get_finder(), partial(embed, device_options=DeviceOptions()))
    shared = np.array(list(scores)) < LEAST
    return [name, len(photos), int(shared.sum()), float(shared.mean())]


def pasted(data: Path, frames: list[str], height: float) -> Iterator[Image.Image]:
    """People's boxes from VOC's test photos, in grey, on camera traps' frames."""
    test = table(data, "voc/test.csv").select("image")
    boxes = table(data, "voc/boxes.csv").filter(label="person").join(test, "image")
    boxes = (
        boxes.filter(pl.col("bboxHeight").cast(float) > 0.5).sort(pl.all()).sample(PASTED, seed=0)
    )
    rng = np.random.default_rng(0)
    for row, path in zip(boxes.iter_rows(named=True), rng.permutation(frames), strict=False):
        photo, frame = Image.open(row["image"]).convert("L"), Image.open(path).convert("RGB")
        corner = np.array([row["bboxX"], row["bboxY"]], float) * photo.size
        size = np.array([row["bboxWidth"], row["bboxHeight"]], float) * photo.size
        person = photo.crop((*corner, *(corner + size)))
        person.thumbnail((height * frame.width, height * frame.height))
        frame.paste(person, rng.integers(np.subtract(frame.size, person.size)).tolist())
        yield frame


def people(data: Path) -> None:
    """Photos that would be shared"""
    voc = table(data, "voc/test.csv").filter(person="1").sample(SAMPLE, seed=0)["image"].to_list()
    frames = table(data, "camera-traps/labels.csv")["image"].to_list()
    sets = {
        "VOC's test photos with a person": voc,
        "camera traps' frames": frames,
        "a person pasted on one, 40% of its height": list(pasted(data, frames, 0.4)),
        "the same at 15%": list(pasted(data, frames, 0.15)),
    }
    show(("photos", "number", "kept", "share"), (kept(*own) for own in sets.items()))


if __name__ == "__main__":
    run(people)
