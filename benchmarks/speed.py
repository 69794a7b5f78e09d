"""`keyout identify` beside the stock transformers loop, each as a whole process. Needs Unix."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import keyout
from benchmarks.common import KEYOUT, run, show, table, timed

SMALL, LARGE = 1000, 200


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
    paths = [p for n in ("test", "unseen") for p in table(data, f"reef-fish/{n}.csv")["image"]]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model = scratch / "fish.keyout"
        keyout.train(table(data, "reef-fish/train.csv")).save(model)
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
            stock, _ = timed(
                [sys.executable, Path(__file__).with_name("stock_loop.py"), folder], cache
            )
            count = len(list(folder.iterdir()))
            return [
                job,
                count,
                f"{ours:.1f} s",
                f"{stock:.1f} s",
                f"{stock / ours:.1f}x",
                f"{peak:.0f} MB",
            ]

        header = "", "photos", "Keyout", "stock loop", "ratio", "Keyout's peak memory"
        show(header, (measure(job, folder) for job, folder in folders.items()))


def train(data: Path) -> None:
    """Training on the reef fish, with its report"""
    with tempfile.TemporaryDirectory() as name:
        command = [*KEYOUT, "train", data / "reef-fish/train.csv", "-o", Path(name, "fish.keyout")]
        runs = ((label, *timed(command, Path(name, "cache"))) for label in ("empty cache", "again"))
        show(("", "time", "peak memory"), ((a, f"{b:.0f} s", f"{c:.0f} MB") for a, b, c in runs))


if __name__ == "__main__":
    run(identify, train)
