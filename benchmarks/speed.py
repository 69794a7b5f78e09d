"""Keyout beside its peers, each as a whole process. Needs Unix, openvino and fastai."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import keyout
from benchmarks.common import KEYOUT, run, show, table, timed
from keyout.encoders.cache import cache_folder

SMALL, LARGE = 600, 150
PEER = [sys.executable, Path(__file__).with_name("peers.py")]
PEERS = "stock", "onnxruntime", "openvino"


def enlarge(paths: list[str], folder: Path) -> None:
    """Blow photos up to 8 megapixels, with grain so that the files weigh what a camera's do."""
    grain = np.random.default_rng(0).normal(0, 4, (2448, 3264, 1)).astype(np.int16)
    for path in paths:
        pixels = np.asarray(Image.open(path).convert("RGB").resize((3264, 2448))) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            folder / Path(path).name, quality=90
        )


def identify(data: Path) -> None:
    """Identifying, with an empty cache"""
    paths = table(data, "reef-fish/test.csv")["image"].to_list()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model, graph = scratch / "fish.keyout", scratch / "peer.onnx"
        keyout.train(table(data, "reef-fish/train.csv")).save(model)
        subprocess.run([*PEER, "prepare", graph], check=True, capture_output=True)
        folders = {job: scratch / job for job in ("one photo", "small photos", "8 megapixels")}
        for folder in folders.values():
            folder.mkdir()
        shutil.copy(paths[0], folders["one photo"])
        for path in paths[:SMALL]:
            shutil.copy(path, folders["small photos"])
        enlarge(paths[:LARGE], folders["8 megapixels"])

        def measure(job: str, folder: Path) -> list[object]:
            cache = scratch / f"cache for {job}"
            ours, peak = timed([*KEYOUT, "identify", model, folder, "-o", scratch / "a.csv"], cache)
            theirs = [timed([*PEER, peer, folder, graph], cache)[0] for peer in PEERS]
            times = (f"{seconds:.1f} s" for seconds in (ours, *theirs))
            return [
                job,
                len(list(folder.iterdir())),
                *times,
                f"{min(theirs) / ours:.1f}x",
                f"{peak:.0f} MB",
            ]

        header = "", "photos", "Keyout", *PEERS, "against the fastest", "Keyout's peak memory"
        show(header, (measure(job, folder) for job, folder in folders.items()))


def train(data: Path) -> None:
    """Training on the reef fish, with its report"""
    train, test = (data / f"reef-fish/{name}.csv" for name in ("train", "test"))
    with tempfile.TemporaryDirectory() as name:
        model, fixed = Path(name, "fish.keyout"), Path(name, "fixed.csv")
        photos = table(data, "reef-fish/train.csv")
        photos[1].with_columns(image=pl.lit(photos["image"][0])).write_csv(fixed)

        def ours(label: str, *inputs: Path) -> list[object]:
            seconds, peak = timed([*KEYOUT, "train", *inputs, "-o", model], Path(name, "cache"))
            return [
                label,
                f"{seconds:.0f} s",
                f"{peak:.0f} MB",
                keyout.evaluate(model, test)["accuracy"]["species"],
            ]

        def rows():
            yield ours("Keyout, with an empty cache", train)
            yield ours("after a label fix", train, fixed)
            seconds, right = map(
                float, subprocess.check_output([*PEER, "fastai", train, test]).split()[-2:]
            )
            yield "fastai", f"{seconds:.0f} s", "", right

        show(("", "time", "peak memory", "species"), rows())


def features(data: Path) -> None:
    """Every other feature on the fish eyes, from the command line and from Python"""
    photos = table(data, "fish-eyes/labels.csv").select("image", "species", "day")
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        model, rest, cache = home / "m.keyout", home / "rest.csv", cache_folder()
        photos.filter(pl.int_range(pl.len()) % 10 == 0).write_csv(rest)
        keyout.train(photos.filter(pl.int_range(pl.len()) % 10 > 0))  # fills the cache

        def both(function: str, *inputs: object, output: str = "") -> list[str]:
            written = ["-o", home / output] if output else []
            seconds, peak = timed([*KEYOUT, function, *inputs, *written], cache)
            start = time.perf_counter()
            getattr(keyout, function)(*inputs, **({"output": home / output} if output else {}))
            return [f"{seconds:.1f} s", f"{time.perf_counter() - start:.1f} s", f"{peak:.0f} MB"]

        def rows():
            yield "--help", "", f"{timed([*KEYOUT, '--help'], cache)[0]:.2f} s", "", ""
            for count in (100, 990):
                some = home / f"{count}.csv"
                photos.filter(pl.int_range(pl.len()) % 10 > 0).sample(count, seed=0).write_csv(some)
                yield "train", count, *both("train", some, output="m.keyout")
                yield "identify", count, *both("identify", model, some, output="a.csv")
                yield "audit", count, *both("audit", some, output="audit.csv")
                yield "split", count, *both("split", some, output="splits")
            yield "evaluate", 111, *both("evaluate", model, rest, output="e.html")
            yield "explain", 1, *both("explain", model, photos["image"][0], output="e.html")
            yield "export", "", *both("export", model, output="export")

        show(("", "photos", "command", "Python", "peak memory"), rows())


if __name__ == "__main__":
    run(identify, train, features)
