"""Drawings of invented animals, for the demo and the tests. None is a real organism.

Their taxonomy has the shape of a real one. A family shares a body plan, a genus a pattern, and a
species its colours; some genera are large and some have one species; specimens vary in pose, light
and background.
"""

import colorsys
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

_SIDE = 256
_FAMILIES = {
    "Fictipiscidae": {"Fictipiscis": 4, "Pictichthys": 3, "Nugapinna": 1},
    "Fictalidae": {"Fictala": 3, "Chartoptera": 2},
    "Fictastridae": {"Fictastra": 3, "Umbrastella": 2},
}
_PATTERNS = ("bars", "spots", "checks")
_HUES = {"rubra": 0.0, "viridis": 0.33, "caerulea": 0.6, "flava": 0.15}


@dataclass(frozen=True)
class Species:
    """An invented species and how it looks."""

    family: str
    genus: str
    name: str
    pattern: str
    hue: float


def species_list() -> list[Species]:
    """All eighteen species, in three families and seven genera."""
    return [
        Species(family, genus, f"{genus} {epithet}", pattern, hue)
        for family, genera in _FAMILIES.items()
        for (genus, count), pattern in zip(genera.items(), _PATTERNS, strict=False)
        for epithet, hue in list(_HUES.items())[:count]
    ]


def draw_specimen(species: Species, rng: np.random.Generator) -> Image.Image:
    """One specimen, on a background of its own."""
    body = _outline(species.family, rng)
    skin = _skin(species, rng)
    angle, shift = rng.normal(0, 25), tuple(rng.uniform(-18, 18, 2))
    posed = [
        part.rotate(angle, Image.Resampling.BILINEAR, translate=shift) for part in (skin, body)
    ]
    ground = rng.normal(rng.uniform(140, 220), 14, (6, 6, 3)).clip(0, 255).astype(np.uint8)
    scene = Image.fromarray(ground).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    scene.paste(posed[0], mask=posed[1])
    return ImageEnhance.Brightness(scene).enhance(rng.uniform(0.8, 1.15))


def draw_clutter(rng: np.random.Generator) -> Image.Image:
    """A picture with no animal in it."""
    scene = Image.new("RGB", (_SIDE, _SIDE), "white")
    pen = ImageDraw.Draw(scene)
    for _ in range(40):
        x, y = rng.uniform(-20, _SIDE, 2)
        width, height = rng.uniform(10, 90, 2)
        pen.rectangle((x, y, x + width, y + height), _colour(rng.random(), 0.4, rng.random()))
    return scene


def write_specimens(folder: Path, species: Iterable[Species], each: int, seed: int = 0) -> None:
    """Draw `each` specimens of every species into `folder/family/genus/species/`."""
    rng = np.random.default_rng(seed)
    for kind in species:
        home = folder / kind.family / kind.genus / kind.name
        home.mkdir(parents=True, exist_ok=True)
        for count in range(each):
            draw_specimen(kind, rng).save(home / f"{count:02}.jpg", quality=90)


def probe_photos(size: int) -> list[Image.Image]:
    """A few unlike pictures, always the same, for checking that two networks agree."""
    rng = np.random.default_rng(0)
    pictures = [draw_specimen(kind, rng) for kind in species_list()[::4]] + [draw_clutter(rng)]
    return [picture.resize((size, size)) for picture in pictures]


def _outline(family: str, rng: np.random.Generator) -> Image.Image:
    turn = np.linspace(0, 2 * math.pi, 240)
    if family == "Fictipiscidae":  # the fish curve
        x, y = np.cos(turn) - np.sin(turn) ** 2 / 2**0.5, np.cos(turn) * np.sin(turn)
    else:  # four wings, or five arms
        wings = family == "Fictalidae"
        radius = (
            0.2 + 0.85 * abs(np.sin(2 * turn)) ** 0.6 if wings else 0.7 + 0.3 * np.cos(5 * turn)
        )
        x, y = radius * np.cos(turn), radius * np.sin(turn)
    points = _SIDE / 2 + np.column_stack([x, y]) * rng.uniform(85, 110, 2)
    mask = Image.new("L", (_SIDE, _SIDE))
    ImageDraw.Draw(mask).polygon(points.ravel().tolist(), fill=255)
    return mask


def _skin(species: Species, rng: np.random.Generator) -> Image.Image:
    step = rng.uniform(3.2, 4.2)
    y, x = np.indices((_SIDE, _SIDE)) / step + rng.uniform(0, 9, (2, 1, 1))
    marks = {
        "bars": np.sin(x) > 0.3,
        "spots": np.sin(x) + np.sin(y) > 1.1,
        "checks": np.sin(x / 2) * np.sin(y / 2) > 0,
    }[species.pattern]
    colour = _colour(species.hue + rng.normal(0, 0.012), rng.uniform(0.7, 0.95), 0.9)
    return Image.fromarray(np.where(marks[:, :, None], (30, 30, 35), colour).astype(np.uint8))


def _colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))
