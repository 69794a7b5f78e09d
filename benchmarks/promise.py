"""Does the promise hold? Each seeded draw trains on some species and withholds a fifth of them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import keyout
from benchmarks.common import run, show, table, zipped

DRAWS = 10
UNSEEN = 0.1
ERRORS = (0.02, 0.05, 0.1)


def draw(
    train: pl.DataFrame, test: pl.DataFrame, count: int, seed: int, blanked: float
) -> Iterator[pl.DataFrame]:
    """For each error allowed, the answers for one draw, with unseen photos weighted to 10%.

    Where a share of the labels is `blanked`, the withheld species are trained on too, unnamed.
    """
    leaf, rng = train.columns[-1], np.random.default_rng(seed)
    names = rng.permutation(sorted(set(train[leaf]))).tolist()
    known, withheld = names[:count], names[count : count + round(count / 4)]
    taught = train.filter(pl.col(leaf).is_in(known))
    others = pl.concat([train, test]).filter(pl.col(leaf).is_in(withheld))
    if blanked:
        kept = pl.col(leaf).is_first_distinct() | pl.Series(rng.random(len(train)) >= blanked)
        taught = train.with_columns(pl.when(kept & pl.col(leaf).is_in(known)).then(leaf))
        others = test.filter(pl.col(leaf).is_in(withheld))
    model, seen = keyout.train(taught, seed=seed), test.filter(pl.col(leaf).is_in(known))
    photos = pl.concat([seen, others])
    weight = [1.0] * len(seen) + [UNSEEN / (1 - UNSEEN) * len(seen) / len(others)] * len(others)
    for error in ERRORS:
        answers = model.identify(photos, max_error=error)
        truth = [
            row.get(r)
            for row, r in zip(photos.drop("image").to_dicts(), answers["rank"], strict=True)
        ]
        yield answers.select(
            "rank",
            wrong=pl.col("answer") != pl.Series(truth, dtype=pl.String),
            known=pl.int_range(pl.len()) < len(seen),
            weight=pl.Series(weight),
            allowed=error,
            seed=seed,
        )


def measure(
    train: pl.DataFrame, test: pl.DataFrame, count: int, draws: int, blanked: float
) -> Iterator[list[object]]:
    """For each error allowed: errors by rank, the worst draws, and the share rightly named."""
    parts = (part for seed in range(draws) for part in draw(train, test, count, seed, blanked))
    results = pl.concat(parts)
    ranks = train.columns[:0:-1]
    error = (pl.col("weight") * pl.col("wrong")).sum() / pl.col("weight").sum()
    for (allowed,), own in results.group_by("allowed", maintain_order=True):
        by_rank = [own.filter(rank=rank) for rank in ranks]
        pooled = [rows.select(error).item() if len(rows) else "-" for rows in by_rank]
        each = by_rank[0].group_by("seed").agg(error=error)["error"]
        named = own.filter("known").select(
            (pl.col("rank").eq_missing(ranks[0]) & ~pl.col("wrong")).mean()
        )
        over = f"{(each > 1.3 * allowed).sum()} of {draws}"
        yield [count, allowed, *pooled, over, named.item()]


def report(
    train: pl.DataFrame, test: pl.DataFrame, counts: list[int], draws: int, blanked: float = 0
) -> None:
    errors = [f"error: {rank}" for rank in train.columns[:0:-1]]
    header = "classes", "allowed", *errors, "draws over 1.3x", "known rightly named"
    show(header, (row for count in counts for row in measure(train, test, count, draws, blanked)))


def reef_fish(data: Path) -> None:
    """Reef fish, errors pooled over the draws"""
    report(table(data, "reef-fish/train.csv"), table(data, "reef-fish/test.csv"), [284], DRAWS)


def vague_labels(data: Path) -> None:
    """Reef fish with 60% of the known species' labels, and all of the others', cut to genus"""
    train, test = table(data, "reef-fish/train.csv"), table(data, "reef-fish/test.csv")
    report(train, test, [284], DRAWS, blanked=0.6)


def few_species(data: Path) -> None:
    """Small sets of reef fish, errors pooled over twice as many draws"""
    train, test = table(data, "reef-fish/train.csv"), table(data, "reef-fish/test.csv")
    report(train, test, [10, 30, 80], 2 * DRAWS)


def cifar(data: Path) -> None:
    """CIFAR-100, with flat labels"""
    path = data / "open-set/cifar100.zip"
    report(zipped(path, "train/"), zipped(path, "test/"), [80], DRAWS)


if __name__ == "__main__":
    run(reef_fish, vague_labels, few_species, cifar)
