"""Drawn frames of a camera trap: rough ground, an info bar, and perhaps a small drawn animal."""

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from keyout.media.drawings import draw_specimen, species_list

SIZE, ANIMAL = (640, 480), 170
SPECIES = {own.name: own for own in species_list()[::6]}


def scene(site, second, animals=(), tint=(100, 110, 80)):
    """`animals` are pairs of a species' name and where its middle is, in shares of the frame."""
    rng = np.random.default_rng(site)
    ground = sum(
        np.asarray(Image.fromarray(rng.normal(0, 14, (n, n)).astype("f4")).resize(SIZE))
        for n in (5, 20, 80, 200)
    )
    rng = np.random.default_rng([site, second])
    ground += rng.normal(0, 2, ground.shape)
    image = Image.fromarray((ground[..., None] + tint).clip(0, 255).astype(np.uint8))
    for name, place in animals:
        drawn = draw_specimen(SPECIES[name], rng).resize((ANIMAL, ANIMAL))
        _, saturation, value = np.asarray(drawn.convert("HSV")).transpose(2, 0, 1)
        body = Image.fromarray((saturation > 90) | (value < 60))
        image.paste(drawn, tuple(int(own) - ANIMAL // 2 for own in np.multiply(place, SIZE)), body)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, SIZE[0], 20), "black")
    pen.text((4, 4), f"2024-05-01  06:12:{second:02}   12 C", "white")
    return image


def sequences(folder, each, first_site=0, **style):
    """A table of bursts of three frames, of which an animal has left the last; some are all empty.

    `x` and `y` say where the animal is.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for site, label in enumerate([*SPECIES, "blank"] * each, start=first_site):
        rng = np.random.default_rng(site)
        for second, x in enumerate((rng.uniform(0.17, 0.33), rng.uniform(0.67, 0.83), None)):
            place = (x, rng.uniform(0.3, 0.75)) if x and label != "blank" else (None, None)
            path = folder / f"{site}-{second}.jpg"
            scene(site, second, [(label, place)] if place[0] else [], **style).save(
                path, quality=92
            )
            rows.append((str(path), f"s{site}", label, *place))
    return pl.DataFrame(rows, ["image", "observation", "label", "x", "y"], orient="row")
