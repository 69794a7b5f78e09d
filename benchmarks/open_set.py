"""The three published open-set benchmarks. The plots go to benchmarks/results/NAME.html."""

import gzip
import io
import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageFilter, ImageOps

import keyout
from benchmarks.common import RESULTS, run, show, zipped

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
TRAIN, TEST = 5000, 3000
"""The photos taken from the start of each grey set, so that a run takes minutes."""
GREY_SIZE = 112
"""A 28-pixel image gains nothing from being blown up further."""


def png(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()


def idx(folder: Path, part: str, count: int, below: int = 10) -> pl.DataFrame:
    """The first `count` images of an IDX set whose class is under `below`."""

    def values(name: str, header: int) -> Any:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    images, labels = values("images-idx3", 16).reshape(-1, 28, 28), values("labels-idx1", 8)
    rows = np.flatnonzero(labels < below)[:count]
    encoded = [png(Image.fromarray(image)) for image in images[rows]]
    return pl.DataFrame({"image": encoded, "label": labels[rows].astype(str)})


def like_mnist(drawing: bytes) -> bytes:
    small = Image.open(io.BytesIO(drawing)).convert("L").resize((28, 28), Image.Resampling.LANCZOS)
    return png(ImageOps.invert(small).filter(ImageFilter.GaussianBlur(0.5)))


def measure(
    name: str, train: pl.DataFrame, test: pl.DataFrame, published: str, **options: Any
) -> None:
    model = keyout.train(train, **options)
    found = keyout.evaluate(model, test, output=RESULTS / f"{name}.html")
    print(f"Top-1 {found['accuracy']['label']:.1%}. Published: {published}.")
    print(f"Novelty score chosen in training: {model.bundle.tasks[0].novelty}.\n")
    rows = ([score, *own.values()] for score, own in found["open_set"]["scores"].items())
    show(("score", "AUROC", "equal error rate", "false positives at 95%"), rows)


def fashion(_: Path) -> None:
    """Fashion-MNIST: classes 0 to 4 against 5 to 9"""
    train, test = idx(FASHION, "train", TRAIN, below=5), idx(FASHION, "t10k", TEST)
    measure("fashion", train, test, "90.1%, equal error rate about 19%", size=GREY_SIZE)


def mnist(data: Path) -> None:
    """MNIST against Omniglot"""
    folder = data / "open-set/mnist"
    drawings = zipped(data / "open-set/omniglot.zip")["image"].gather_every(3)
    others = pl.DataFrame({"image": list(map(like_mnist, drawings)), "label": "omniglot"})
    train, test = idx(folder, "train", TRAIN), pl.concat([idx(folder, "t10k", TEST), others])
    measure("mnist", train, test, "98.0%, equal error rate about 12%", size=GREY_SIZE)


def cifar(data: Path) -> None:
    """CIFAR-100: classes 0 to 49 against 50 to 99"""
    train, test = (zipped(data / "open-set/cifar100.zip", part) for part in ("train/", "test/"))
    known = sorted(set(train["label"]))[:50]  # the set numbers its classes alphabetically
    measure(
        "cifar",
        train.filter(pl.col("label").is_in(known)),
        test,
        "73.7%, equal error rate about 35%",
    )


if __name__ == "__main__":
    run(fashion, mnist, cifar)
