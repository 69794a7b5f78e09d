"""Keyout's wheel in a real environment with no extras."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import httpx
import polars as pl
import pytest

from keyout.encoders.cache import size_of
from tests import tiny

ROOT = Path(__file__).parents[2]


class Environment:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "venv"
        self.python = self.home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        venv.create(self.home)
        pip = [sys.executable, "-m", "pip", "--quiet"]
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        (self.wheel,) = folder.glob("keyout-*.whl")
        install = [*pip, "--python", self.python, "install", "--no-compile", self.wheel]
        subprocess.run(install, check=True, env=self._variables())

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        command = [self.python, *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=self._variables(), **pipes)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            return process.communicate()

    def _variables(self):
        """Python's own are left out: it must see only the wheel, and may keep its bytecode."""
        own = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        return own | {"KEYOUT_CACHE": str(self.folder / "cache")}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("plain"))


def with_traits(table):
    return table.with_columns(
        hue=pl.col("genus").replace({"Rubra": "warm", "Viridia": "cool", "Caerula": "cool"}),
        red=(pl.col("genus") == "Rubra").cast(int),
        length=pl.col("species").str.len_chars() + pl.int_range(pl.len()) / 1000,
        depth=pl.col("genus").str.len_chars() + pl.int_range(pl.len()) % 5 / 2,
    )


def test_it_is_small_and_has_no_heavy_library(plain):
    heavy = ("torch", "transformers", "timm", "accelerate", "xgboost")
    script = f"import importlib.util as u; print([m for m in {heavy} if u.find_spec(m)])"
    assert plain.run("-c", script)[0].strip() == "[]"
    assert size_of(plain.home) < 900e6


def test_it_does_every_job_from_an_empty_cache(plain):
    photos = plain.folder / "photos"
    with_traits(tiny.squares(photos, 90)).write_csv(photos / "labels.csv")
    with_traits(new := tiny.squares(photos, 60, seed=1)).write_csv(photos / "new.csv")
    printed, said = plain.run(Path(__file__).with_name("every_job.py"), photos)
    assert printed, said
    found = json.loads(printed)
    assert {"answer", "hue", "red", "length"} <= set(found["columns"])
    assert found["accuracy"] > 0.8
    assert found["maps"]
    assert found["compared"] == 3
    assert found["exported"]

    with plain.start("-m", "keyout", "serve", "squares.keyout", "--port", "0") as server:
        try:
            address = next(line.split()[1] for line in server.stderr if line.startswith("Open "))
            photo = {"photos": Path(new["image"][0]).read_bytes()}
            reply = httpx.post(httpx.URL(address).join("identify"), files=photo, timeout=60)
        finally:
            server.kill()
    assert new["genus"][0] in reply.raise_for_status().text


@pytest.mark.parametrize(
    ("options", "extras"),
    [
        (["--finetune", "--head", "xgboost"], "torch,xgboost"),
        (["--backbone", "timm/resnet18.a1_in1k"], "torch"),
        (["--device", "cuda"], "torch"),
        (["--ray", "auto"], "ray"),
    ],
)
def test_a_missing_extra_gives_its_command_before_the_input_is_read(plain, options, extras):
    _, said = plain.run("-m", "keyout", "train", "nowhere", "-o", "never.keyout", *options)
    assert f'pip install "{plain.wheel}[{extras}]"' in said
