"""Training and auditing at the size of FishNet, on synthetic embeddings. Needs Unix."""

import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import keyout
from benchmarks.common import KEYOUT, run, show, table, timed
from keyout.api.audit import find_all
from keyout.api.train import TrainedModel
from keyout.data.dataset import Dataset, make_index
from keyout.data.groups import find_copies
from keyout.data.labels import read_labels
from keyout.encoders.embed import Embeddings
from keyout.encoders.encoder import EncoderRequest
from keyout.encoders.presets import DEFAULT_BACKBONE
from keyout.encoders.store import get_encoder
from keyout.options import Layout, Training
from keyout.training.fit import fit
from keyout.training.preparation import Prepared
from tests.embeddings import RANKS, World

SPECIES, PHOTOS, VAGUE = 17_000, 95_000, 0.6


def synthetic(count: int) -> Prepared:
    """Every species is named once at least, and 60% of all photos are labelled only to genus."""
    rng, encoder = np.random.default_rng(0), get_encoder(EncoderRequest(DEFAULT_BACKBONE))
    kinds = SPECIES * count // PHOTOS
    world = World(kinds, rng, width=encoder.spec.width, noise=3.0)
    species = np.append(np.arange(kinds), rng.integers(kinds, size=count - kinds))
    material, _ = world.training_set(species)
    names = pl.DataFrame([world.lineages[own] for own in species], RANKS, orient="row")
    names = names.with_columns(
        pl.when(pl.int_range(count) < (1 - VAGUE) * count).then("species").otherwise(pl.lit(""))
    )
    dataset = Dataset([""] * count, make_index(list(map(str, range(count))), "synthetic"), names)
    sketches = rng.integers(256, size=(count, 144), dtype=np.uint8)
    photos = Embeddings(material.vectors, sketches, [rng.bytes(16) for _ in species], [], [])
    grouping = replace(material.grouping, copies=find_copies(photos.vectors, sketches))
    labels = read_labels(dataset, Layout(), Training())
    return Prepared(
        dataset, labels, photos, (encoder,), replace(material, grouping=grouping), [], [], [], []
    )


def measured(count: int, work) -> tuple[str, str, str]:
    start = time.perf_counter()
    work(synthetic(count))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{count:,}", f"{time.perf_counter() - start:.0f} s", f"{peak:.1f} GB"


def train(data: Path) -> None:
    """Fitting, calibrating and reporting; then identifying with that model"""
    with tempfile.TemporaryDirectory() as name:
        large, usual = Path(name, "large.keyout"), Path(name, "usual.keyout")

        def work(prepared: Prepared) -> None:
            model = TrainedModel(prepared, fit(prepared))
            model.save(large)
            model.write_report(Path(name, "report.html"))

        show(("photos", "time", "peak memory"), (measured(n, work) for n in (PHOTOS // 10, PHOTOS)))
        keyout.train(table(data, "reef-fish/train.csv")).save(usual)
        for model in (usual, large):
            command = [
                *KEYOUT,
                "identify",
                model,
                data / "reef-fish/test.csv",
                "-o",
                Path(name, "a.csv"),
            ]
            seconds, peak = timed(command, Path(name, model.stem))
            print(
                f"{model.stem} ({model.stat().st_size / 1e6:.0f} MB): "
                f"{seconds:.1f} s, {peak:.0f} MB"
            )


def audit(_: Path) -> None:
    """Auditing"""
    show(("photos", "time", "peak memory"), (measured(n, find_all) for n in (PHOTOS // 10, PHOTOS)))


if __name__ == "__main__":
    run(train, audit)
