"""Every feature, and Keyout beside its peers. Needs Unix, and `pip install openvino fastai`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from PIL import Image

import keyout
from benchmarks.common import KEYOUT, empty_cache, run, serving, show, table, timed
from tests import cluster

PEER = [sys.executable, Path(__file__).with_name("peers.py")]
PEERS = "transformers", "onnxruntime", "openvino"
LARGE, ROUNDS = 200, 3
SIZES = 100, 1000


def enlarge(paths: list[str], folder: Path) -> None:
    """Blow photos up to 8 megapixels, with grain so that the files weigh what a camera's do."""
    grain = np.random.default_rng(0).normal(0, 4, (2448, 3264, 1)).astype(np.int16)
    for path in paths:
        pixels = np.asarray(Image.open(path).convert("RGB").resize((3264, 2448))) + grain
        photo = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        photo.save(folder / Path(path).name, quality=90)


def identify(data: Path) -> None:
    """Identifying the reef fish's test photos, as whole processes with an empty cache"""
    paths = table(data, "reef-fish/test.csv")["image"].to_list()
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        keyout.train(table(data, "reef-fish/train.csv")).save(model := home / "fish.keyout")
        timed([*PEER, "prepare", home])
        one, small, large = folders = [home / job for job in ("one", "small", "8 megapixels")]
        for folder, own in ((one, paths[:1]), (small, paths), (large, [])):
            folder.mkdir()
            for path in own:
                shutil.copy(path, folder)
        enlarge(paths[:LARGE], large)

        def in_turn(folder: Path, number: int) -> list[float]:
            command = [*KEYOUT, "identify", model, folder, "-o", home / "answers.csv"]
            ours = timed(command, empty_cache(home / f"{number} for {folder.name}"))
            return [*ours, *(timed([*PEER, own, folder, home])[0] for own in (*PEERS, "quantised"))]

        def measure(folder: Path) -> list[object]:
            rounds = [in_turn(folder, number) for number in range(ROUNDS)]
            ours, peak, *theirs, int8 = np.median(rounds, axis=0)
            return [
                f"{len(list(folder.iterdir()))} {folder.name}",
                f"{ours:.1f} s, {peak:.0f} MB",
                *(f"{seconds:.1f} s" for seconds in theirs),
                f"{min(theirs) / ours:.2f}x",
                f"{int8:.1f} s, {int8 / ours:.1f}x",
            ]

        show(
            ("photos", "Keyout", *PEERS, "against the fastest", "quantised"), map(measure, folders)
        )
        command = ["identify", model, small, "--ray", "auto", "-o", home / "answers.csv"]
        seconds = cluster.run(home / "cluster", *command).stdout.split()[-1]
        print(f"\nThe small photos on a running Ray cluster of two workers: {float(seconds):.1f} s")


def train(data: Path) -> None:
    """Training on the reef fish as a whole process, with its report"""
    train, test = (data / f"reef-fish/{name}.csv" for name in ("train", "test"))
    with tempfile.TemporaryDirectory() as name:
        model, fixed = Path(name, "fish.keyout"), Path(name, "fixed.csv")
        photos = table(data, "reef-fish/train.csv")
        photos[-1].with_columns(image=pl.lit(photos["image"][0])).write_csv(fixed)

        def ours(label: str, cache: Path, *inputs: Path) -> list[object]:
            seconds, peak = timed([*KEYOUT, "train", *inputs, "-o", model], cache)
            right = keyout.evaluate(model, test)["accuracy"]["species"]
            return [label, f"{seconds:.1f} s", f"{peak:.0f} MB", right]

        def rows() -> Iterator[list[object]]:
            yield ours("Keyout, compiling its backbone too", Path(name, "bare"), train)
            yield ours("with that done", cache := empty_cache(Path(name)), train)
            yield ours("after changing a label", cache, train, fixed)
            seconds, right = subprocess.check_output([*PEER, "fastai", train, test]).split()[-2:]
            yield ["fastai", f"{float(seconds):.0f} s", "", float(right)]

        show(("", "time", "peak memory", "species"), rows())


def feeding(data: Path) -> None:
    """The work that stays on one machine: identifying photos whose embeddings are at hand"""
    model = keyout.train(photos := table(data, "reef-fish/train.csv"))
    start = time.perf_counter()
    model.identify(photos)
    print(f"{len(photos) / (time.perf_counter() - start):.0f} photos a second")


class Stopwatch:
    """Times a feature as a command, and then as a call in this process, which has imported it."""

    def __init__(self, home: Path) -> None:
        self.home, self._runs = home, count()
        self._cache = empty_cache(home)

    def __call__(
        self, feature: str, *inputs: Path, output: str, cold: bool = False, config: str = ""
    ) -> list[str]:
        """The cache holds the photos' embeddings, unless it is `cold`."""
        function, output_path = getattr(keyout, feature), self.home / output
        cache, options = self._afresh(cold, config)
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        seconds, peak = timed([*KEYOUT, feature, *inputs, *flags, "-o", output_path], cache)
        cache, options = self._afresh(cold, config)
        with patch.dict(os.environ, KEYOUT_CACHE=str(cache)):
            start = time.perf_counter()
            function(*inputs, output=output_path, **options)
        return [f"{seconds:.1f} s", f"{time.perf_counter() - start:.1f} s", f"{peak:.0f} MB"]

    def _afresh(self, cold: bool, config: str) -> tuple[Path, dict[str, Path]]:
        """Each run with a config has its own seed, or it would take up the last one's results."""
        number, path = next(self._runs), self.home / "config.toml"
        path.write_text(f"seed = {number}\n{config}")
        if cold:
            self._cache = empty_cache(self.home / str(number))
        return self._cache, {"config": path} if config else {}


def served(model: Path, paths: list[str]) -> list[str]:
    """From the start of the server to the last answer, with eight clients."""
    start = time.perf_counter()
    with serving(model) as (process, client), ThreadPoolExecutor(8) as pool:

        def ask(path: str) -> None:
            client.post("/identify", files={"photos": Path(path).read_bytes()}).raise_for_status()

        list(pool.map(ask, paths))
        seconds, memory = time.perf_counter() - start, process.memory_info().rss / 2**20
    return [f"{seconds:.1f} s", "", f"{memory:.0f} MB"]


def features(data: Path) -> None:
    """Every feature on the fish eyes, from the command line and from Python"""
    eyes = table(data, "fish-eyes/labels.csv").select("image", "species", "day")
    eyes = eyes.sample(fraction=1, shuffle=True, seed=0)
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        watch, model = Stopwatch(home), home / "eyes.keyout"
        keyout.train(eyes[max(SIZES) :], output=model)
        keyout.explain(model, eyes[max(SIZES) :], output=home / "set.html")  # compiles a backbone

        def with_photos(photos: pl.DataFrame) -> Iterator[tuple[str, list[str]]]:
            photos.write_csv(some := home / "photos.csv")
            yield "identify", watch("identify", model, some, output="answers.csv", cold=True)
            yield "serve", served(model, photos["image"].to_list())
            yield "train", watch("train", some, output="new.keyout", cold=True)
            yield "retrain", watch("train", some, output="new.keyout")
            yield "evaluate", watch("evaluate", model, some, output="test.html")
            yield "calibrate", watch("calibrate", model, some, output="new.keyout")
            yield "compare", watch("compare", some, output="compare.html", config="folds = 5")
            yield "audit", watch("audit", some, output="audit.csv")
            yield "split", watch("split", some, output="splits")
            yield "explain a set", watch("explain", model, some, output="set.html", cold=True)
            tuning = "finetune = true\nepochs = 1\nfall_back = false"
            yield "fine-tune, one epoch", watch("train", some, output="new.keyout", config=tuning)

        def rows() -> Iterator[list[object]]:
            seconds, peak = sorted(timed([*KEYOUT, "--help"]) for _ in range(5))[2]
            yield ["--help", "", f"{seconds:.2f} s", "", f"{peak:.0f} MB"]
            yield ["explain", 1, *watch("explain", model, eyes["image"][0], output="why.html")]
            yield ["export", "", *watch("export", model, output="export")]
            for size in SIZES:
                yield from ([name, size, *cells] for name, cells in with_photos(eyes[:size]))

        show(("", "photos", "command", "Python", "peak memory"), rows())


if __name__ == "__main__":
    run(identify, train, feeding, features)
