"""Does an answer survive a change in the photo that no one could see?"""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import keyout
from benchmarks.common import run, show, table
from keyout.media.photos import Photo

BYTES = 20
Pixels = NDArray[np.uint8]


def nudged(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """A copy in which `BYTES` values are one level higher or lower."""
    changed = pixels.copy()
    changed.flat[rng.choice(pixels.size, BYTES, replace=False)] ^= 1
    return changed


def measure(data: Path, **options: Any) -> list[object]:
    """The photos are changed at the size that the network takes, so every change reaches it."""
    model, rng = (
        keyout.train(table(data, "reef-fish/train.csv"), **options),
        np.random.default_rng(0),
    )
    fit = model.bundle.encoders[0].fit
    photos = [
        np.array(Photo(path).pixels(fit)) for path in table(data, "reef-fish/test.csv")["image"]
    ]
    before, after = (
        model.identify(pl.DataFrame({"image": pl.Series(own, dtype=pl.Object)}))
        for own in (photos, [nudged(pixels, rng) for pixels in photos])
    )
    moves = (before["best_species_p"] - after["best_species_p"]).abs().to_numpy()
    return [
        options or "default",
        (before["answer"] != after["answer"]).mean(),
        float(np.mean(moves < 0.1)),
        *(f"{move:.3f}" for move in np.quantile(moves, [0.5, 0.99, 1])),
    ]


def report(data: Path, **options: Any) -> None:
    header = "options", "answers changed", "confidence moved under 0.1", "median", "99%", "most"
    show(header, [measure(data, **options)])


def reef_fish(data: Path) -> None:
    """The reef fish's test photos, each with 20 bytes changed by one level"""
    report(data)


def fp32(data: Path) -> None:
    """The same without int8, which leaves what the confidence itself adds"""
    report(data, precision="fp32")


if __name__ == "__main__":
    run(reef_fish, optional=(fp32,))
