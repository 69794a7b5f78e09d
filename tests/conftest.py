"""Drawn specimens, and one real model trained on them, shared by the whole suite."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import keyout
from keyout.data.synthetic import species_list, write_specimens

SPECIES = species_list()
UNSEEN = [SPECIES[3], SPECIES[12]]
KNOWN = [species for species in SPECIES if species not in UNSEEN]
RANKS = ("family", "genus", "species")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEYOUT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def as_frame(folder):
    rows = [(str(path), *path.parts[-4:-1]) for path in sorted(folder.rglob("*.jpg"))]
    return pl.DataFrame(rows, ["image", *RANKS], orient="row")


@pytest.fixture(scope="session")
def drawings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawings")
    write_specimens(folder, KNOWN, each=14)
    return folder


@pytest.fixture(scope="session")
def labelled(drawings):
    """The training drawings, as a table."""
    return as_frame(drawings)


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    """Other drawings of every species, the two unseen ones among them."""
    folder = tmp_path_factory.mktemp("fresh")
    write_specimens(folder, SPECIES, each=6, seed=1)
    return as_frame(folder)


@pytest.fixture(scope="session")
def model_file(drawings, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "drawings.keyout"
    keyout.train(drawings, output=path)
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return keyout.load(model_file)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real photo sets are not beside this checkout")
    return folder


@pytest.fixture
def python():
    """Run a new Python process."""

    def run(*arguments, **environment):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | environment,
            timeout=300,
        )

    return run
