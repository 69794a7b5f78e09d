"""The audit, on faults planted in the reef fish's training photos. `labels` needs cleanlab."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import keyout
from benchmarks.common import run, show, table
from keyout.inputs.readers import read
from keyout.pipeline.preparation import TrainSettings, prepare

SWAPPED, COPIES = 0.05, 200


def swap(train: pl.DataFrame, within_genus: bool, seed: int) -> tuple[pl.DataFrame, set[str]]:
    rng, species, genus = (
        np.random.default_rng(seed),
        *train.select("species", "genus").to_numpy().T,
    )
    donors, count = np.arange(len(train)), round(SWAPPED * len(train))
    for row in rng.permutation(len(train)):
        others = np.flatnonzero(
            (species != species[row]) & ((genus == genus[row]) | (not within_genus))
        )
        if len(others) and np.sum(donors != np.arange(len(train))) < count:
            donors[row] = rng.choice(others)
    swapped = train[donors].with_columns(train["image"])
    return swapped, set(train["image"].filter(swapped["species"] != train["species"]))


def by_cleanlab(frame: pl.DataFrame) -> list[str]:
    """Its usual recipe: out-of-fold logistic regression, on standardised embeddings."""
    from cleanlab.rank import get_label_quality_scores

    settings = TrainSettings.of({})
    x = prepare(read(frame, settings.input_options), settings).training_set.vectors
    x, labels = (x - x.mean(axis=0)) / x.std(), np.unique(frame["species"], return_inverse=True)[1]
    p = np.zeros((len(x), labels.max() + 1))
    for train, test in KFold(5, shuffle=True, random_state=0).split(x):
        fitted = LogisticRegression(C=0.1, max_iter=1000).fit(x[train], labels[train])
        p[np.ix_(test, fitted.classes_)] = fitted.predict_proba(x[test])
    return frame["image"].gather(np.argsort(get_label_quality_scores(labels, p))).to_list()


def labels(data: Path) -> None:
    """Swapped labels that are among as many top suspects"""
    train = table(data, "reef-fish/train.csv")

    def row(name: str, within_genus: bool) -> list[object]:
        frame, wrong = swap(train, within_genus, seed=1)
        ours = keyout.audit(frame).filter(kind="label")["image"].to_list()
        found = (
            len(wrong & set(own[: len(wrong)])) / len(wrong) for own in (ours, by_cleanlab(frame))
        )
        return [name, *found, len(ours), len(wrong & set(ours)) / len(wrong)]

    header = "swapped", "Keyout", "cleanlab", "suspects listed", "swaps among those"
    show(header, (row(*own) for own in (("at random", False), ("within a genus", True))))


def copies(data: Path) -> None:
    """Planted copies, at 40 to 90% of the size or at a JPEG quality of 30 to 80"""
    train, rng = table(data, "reef-fish/train.csv"), np.random.default_rng(1)
    originals = train.sample(COPIES, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{number}.jpg" for number in range(COPIES)]
        for number, (original, path) in enumerate(zip(originals["image"], paths, strict=True)):
            photo, scale = (
                Image.open(original).convert("RGB"),
                rng.uniform(0.4, 0.9) if number % 2 else 1,
            )
            size = [round(scale * side) for side in photo.size]
            photo.resize(size).save(path, quality=85 if number % 2 else int(rng.integers(30, 81)))
        planted = originals.with_columns(image=pl.Series(paths))
        found = keyout.audit(pl.concat([train, planted])).filter(kind="duplicate")
    listed = {*found["image"], *found["other_image"]}
    others = found.filter(~pl.col("image").is_in(paths) & ~pl.col("other_image").is_in(paths))
    shares = (float(np.mean([path in listed for path in own])) for own in (paths[1::2], paths[::2]))
    show(("resized", "recompressed", "other pairs listed"), [(*shares, len(others))])


if __name__ == "__main__":
    run(labels, copies)
