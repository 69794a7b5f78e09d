"""Fitting and calibrating at the size of the largest public sets, on synthetic embeddings."""

import resource
import time
from pathlib import Path

import numpy as np

from benchmarks.common import run, show
from keyout.training.graphs import head_graph
from keyout.training.questions import train_question
from tests.embeddings import World

SPECIES, PHOTOS, WIDTH = 17_000, 100_000, 1536


def fit(_: Path) -> None:
    """100,000 photos of 17,000 species"""
    rng = np.random.default_rng(0)
    world = World(SPECIES, rng, width=WIDTH, noise=3.0)
    species = np.append(np.arange(SPECIES), rng.integers(SPECIES, size=PHOTOS - SPECIES))
    material, target = world.training_set(species)
    start = time.perf_counter()
    graph = head_graph(material, [train_question(material, target)], None, [])
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row = f"{seconds:.0f} s", f"{peak / 2**20:.1f} GB", f"{len(graph) / 1e6:.0f} MB"
    show(("time", "peak memory", "size of the head"), [row])


if __name__ == "__main__":
    run(fit)
