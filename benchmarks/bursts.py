"""Bursts with nothing that groups them: do the estimate and the promise hold on other bursts?"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import keyout
from benchmarks.common import run, show, table
from keyout.api.model import Model

SEEDS = range(5)
"""The limits in `keyout.inputs.splits.likeness` were chosen on the draws from seed 100 on."""
ERRORS = 0.05, 0.2
"""With so few animals a model seldom answers at the default error, so a looser one is tried too."""
HEADER = "groups from", "allowed", "specimens", "estimate", "best guess right", "answered", "wrong"


@dataclass(frozen=True)
class Outcome:
    """What one model claimed, and how it did on the frames of other bursts."""

    specimens: int
    estimate: float
    frames: int
    guessed_right: int
    answered: int
    wrong: int


def draw(photos: pl.DataFrame, burst: str, share: Callable[[int], int], seed: int) -> pl.Series:
    """Whether each photo is in one of the bursts to train on: a `share` of each label's."""
    rng, chosen = np.random.default_rng(seed), []
    for _, own in photos.sort("label").group_by("label", maintain_order=True):
        bursts = rng.permutation(own[burst].unique().sort().to_list())
        chosen += bursts[: share(len(bursts))].tolist()
    return photos[burst].is_in(chosen)


def stripped(photos: pl.DataFrame, folder: Path, seed: int) -> pl.DataFrame:
    """Copies of the photos, numbered in a shuffled order, with no column but the label."""
    shuffled = photos.sample(fraction=1, shuffle=True, seed=seed)
    names = [str(folder / f"{number:04}.jpg") for number in range(len(photos))]
    for source, name in zip(shuffled["image"], names, strict=True):
        shutil.copyfile(source, name)
    return shuffled.select(image=pl.Series(names), label="label")


def measure(model: Model, others: pl.DataFrame, error: float) -> Outcome:
    """Identify each of the other frames alone."""
    estimate, found = model.estimate, model.identify(others.select("image"), max_error=error)
    answered = found["answer"] != "unknown"
    return Outcome(
        specimens=estimate["specimens"],
        estimate=estimate.get("photo_accuracy", estimate["accuracy"])["label"],
        frames=len(others),
        guessed_right=int((found["best_label"] == others["label"]).sum()),
        answered=int(answered.sum()),
        wrong=int((answered & (found["answer"] != others["label"])).sum()),
    )


def pooled(name: str, error: float, outcomes: list[Outcome]) -> list[object]:
    """A row of the table, over all draws."""
    each = pl.DataFrame(outcomes)
    total = Outcome(**each.sum().row(0, named=True))
    return [
        name,
        error,
        round(total.specimens / len(outcomes)),
        total.estimate / len(outcomes),
        total.guessed_right / total.frames,
        total.answered / total.frames,
        f"{total.wrong} of {total.answered}",
    ]


def compare(photos: pl.DataFrame, burst: str, share: Callable[[int], int]) -> None:
    """Train on the same draws stripped, and with the columns that say what belongs together."""
    outcomes = defaultdict(list)
    for seed in SEEDS:
        chosen = draw(photos, burst, share, seed)
        training, others = photos.filter(chosen), photos.filter(~chosen)
        with tempfile.TemporaryDirectory() as folder:
            bare = stripped(training, Path(folder), seed)
            models = {"the photos": keyout.train(bare), "true columns": keyout.train(training)}
        for error, name in product(ERRORS, models):
            outcomes[name, error].append(measure(models[name], others, error))
    show(HEADER, (pooled(name, error, own) for (name, error), own in outcomes.items()))


def fish_ladder(data: Path) -> pl.DataFrame:
    """The frames, with the fish and the video that each is of."""
    photos = table(data, "fish-ladder/labels.csv")
    return photos.select("image", "observation", "video", label="species")


def four_videos(data: Path) -> None:
    """Four videos of each species of the fish ladder"""
    compare(fish_ladder(data), "video", lambda _: 4)


def three_sequences(data: Path) -> None:
    """Three sequences of each kind of the camera traps"""
    photos = table(data, "camera-traps/labels.csv")
    compare(
        photos.select("image", "label", "observation", occasion="observation"),
        "observation",
        lambda _: 3,
    )


def most_videos(data: Path) -> None:
    """Four fifths of the fish ladder's videos"""
    compare(fish_ladder(data), "video", lambda videos: round(0.8 * videos))


def independent(data: Path) -> None:
    """Independent photos, which must not pay for it"""

    def row(name: str, rank: str) -> list[object]:
        model, test = (
            keyout.train(table(data, f"{name}/train.csv")),
            table(data, f"{name}/test.csv"),
        )
        found = model.identify(test.select("image"))
        right, named = found["answer"] == test[rank], found["rank"] == rank
        counts = f"{model.estimate['specimens']:,} of {model.estimate['photos']:,}"
        return [name, counts, right.sum() / len(test), (named & ~right).sum() / named.sum()]

    rows = map(row, ("birds", "reef-fish"), ("label", "species"))
    show(("photos", "specimens", "rightly named", "wrong"), rows)


if __name__ == "__main__":
    run(four_videos, three_sequences, most_videos, independent)
