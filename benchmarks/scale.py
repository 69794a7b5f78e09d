"""Training and auditing at the size of FishNet, each as a whole process. Needs Unix.

The photos are specks of noise, and the cache is filled with synthetic embeddings for them. So
everything is timed but the encoder, whose time is that of `benchmarks.speed` for each photo.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.common import KEYOUT, empty_cache, run, show, timed
from keyout.encoders.cache import EmbeddingCache
from keyout.encoders.embed_photo import SKETCH_SIDE, entry_key
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.encoders.store import get_encoder
from keyout.media.photos import Photo
from tests.embeddings import World

SPECIES, PHOTOS, VAGUE = 17_000, 95_000, 0.6
SYLLABLES = [consonant + vowel for consonant in "bcdglmnprstv" for vowel in "aeiou"]


def latin(code: str) -> str:
    """A word for one of `World`'s codes, such as G17. Neighbouring codes sound nothing alike."""
    digits = np.random.default_rng(list(code.encode())).integers(len(SYLLABLES), size=5)
    return "".join(SYLLABLES[digit] for digit in digits)


def lineage(family: str, genus: str, species: str) -> list[str]:
    order, name = int(family[1:]) % 80, latin(genus).title()
    higher = latin(f"C{order % 8}"), f"{latin(f'O{order}')}iformes", f"{latin(family)}idae"
    return [*map(str.title, higher), name, f"{name} {latin(species)}"]


def write_set(home: Path, count: int) -> Path:
    """A table of `count` photos in five ranks, with a long tail of species that are named once."""
    rng, encoder = np.random.default_rng(0), get_encoder(EncoderRequest(DEFAULT_BACKBONE))
    kinds = SPECIES * count // PHOTOS
    world = World(kinds, rng, width=encoder.spec.width, noise=3.0)
    commonness = rng.lognormal(size=kinds)
    more = rng.choice(kinds, count - kinds, p=commonness / commonness.sum())
    species, lineages = np.append(np.arange(kinds), more), [lineage(*own) for own in world.lineages]
    (home / "photos").mkdir(parents=True)
    rows = []
    with (
        patch.dict(os.environ, KEYOUT_CACHE=str(empty_cache(home))),
        closing(EmbeddingCache()) as cache,
    ):
        for number, (kind, vector) in enumerate(zip(species, world.photos(species), strict=True)):
            sketch, path = rng.bytes(SKETCH_SIDE**2), home / "photos" / f"{number}.pgm"
            path.write_bytes(b"P5 %d %d 255\n%s" % (SKETCH_SIDE, SKETCH_SIDE, sketch))
            cache.put(entry_key(encoder, Photo(str(path))), sketch + vector.astype("<f2").tobytes())
            *higher, name = lineages[kind]
            rows.append([str(path), *higher, name if number < (1 - VAGUE) * count else ""])
    columns = ["image", "class", "order", "family", "genus", "species"]
    pl.DataFrame(rows, columns, orient="row").write_csv(home / "labels.csv")
    return home / "labels.csv"


def fishnet(data: Path) -> None:
    """A tenth of FishNet's photos and species, then all; then identifying with that model"""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        tables = {n: write_set(home / str(n), n) for n in (PHOTOS // 10, PHOTOS)}

        def rows(command: str, output: str) -> Iterator[list[str]]:
            for count, labels in tables.items():
                arguments = [*KEYOUT, command, labels, "-o", home / output]
                seconds, peak = timed(arguments, labels.with_name("cache"))
                yield [command, f"{count:,}", f"{seconds:.0f} s", f"{peak / 1000:.1f} GB"]

        jobs = ("train", "large.keyout"), ("audit", "audit.csv")
        show(("", "photos", "time", "peak memory"), (row for job in jobs for row in rows(*job)))

        train, test = (data / f"reef-fish/{part}.csv" for part in ("train", "test"))
        timed([*KEYOUT, "train", train, "-o", home / "usual.keyout"])

        def identify(model: Path) -> list[str]:
            command = [*KEYOUT, "identify", model, test, "-o", home / "answers.csv"]
            seconds, peak = timed(command, empty_cache(home / model.stem))
            size = model.stat().st_size / 1e6
            return [model.stem, f"{size:.0f} MB", f"{seconds:.1f} s", f"{peak:.0f} MB"]

        models = (home / f"{kind}.keyout" for kind in ("usual", "large"))
        print()
        show(("model", "file", "the test photos", "peak memory"), map(identify, models))


if __name__ == "__main__":
    run(fishnet)
