"""Does the promise hold? Each seeded draw trains on some species and withholds others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedGroupKFold

import keyout
from benchmarks.common import run, show, table, zipped
from keyout.api.model import Model

DRAWS = 10
UNSEEN = 0.1
ERRORS = (0.02, 0.05, 0.1)
LADDER_TAXONOMY = pl.DataFrame(
    [
        ("Leuciscidae", "Abramis", "bream"),
        ("Leuciscidae", "Chondrostoma", "nase"),
        ("Leuciscidae", "Squalius", "chub"),
        ("Lotidae", "Lota", "burbot"),
        ("Percidae", "Perca", "perch"),
        ("Salmonidae", "Oncorhynchus", "rainbowtrout"),
        ("Salmonidae", "Salmo", "browntrout"),
    ],
    schema=("family", "genus", "species"),
    orient="row",
)


@dataclass(frozen=True)
class Draw:
    """A model, with test photos of the species that it knows and of `others`."""

    model: Model
    seen: pl.DataFrame
    others: pl.DataFrame

    def answers(self, error: float) -> pl.DataFrame:
        """How each observation turns out, with those of unseen species weighted to 10%."""
        photos = pl.concat([self.seen, self.others])
        cases = photos.with_columns(known=pl.int_range(pl.len()) < len(self.seen))
        if "observation" in photos.columns:
            cases = cases.unique("observation", keep="first", maintain_order=True)
        found, known = self.model.identify(photos, max_error=error), cases["known"]
        truth = [row.get(rank) for row, rank in zip(cases.to_dicts(), found["rank"], strict=True)]
        weight = UNSEEN / (1 - UNSEEN) * known.sum() / max((~known).sum(), 1)
        return found.select(
            "rank",
            wrong=pl.col("answer") != pl.Series(truth, dtype=pl.String),
            known=known,
            weight=pl.when(known).then(1.0).otherwise(weight),
        )

    def without(self, *columns: str) -> "Draw":
        """The same test photos, with less said about them."""
        return replace(self, seen=self.seen.drop(columns), others=self.others.drop(columns))


def draw_species(
    train: pl.DataFrame, test: pl.DataFrame, count: int, seed: int, blanked: float
) -> Draw:
    """Train on `count` species, and withhold a quarter as many.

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
    return Draw(keyout.train(taught, seed=seed), test.filter(pl.col(leaf).is_in(known)), others)


def draw_videos(frames: pl.DataFrame, seed: int, withhold: bool, context: Sequence[str]) -> Draw:
    """Train on four of five folds of videos. To `withhold`, each species takes its turn."""
    deal, fold = divmod(seed, 5)
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=deal)
    train, test = list(folds.split(frames, frames["species"], frames["video"]))[fold]
    names = sorted(set(frames["species"]))
    unseen = (pl.col("species") == names[seed % len(names)]) & withhold
    model = keyout.train(frames[train].filter(~unseen), seed=seed, context=context)
    return Draw(model, frames[test].filter(~unseen), frames.filter(unseen))


def report(ranks: Sequence[str], draws: Iterable[tuple[object, Draw]]) -> None:
    """For each kind of draw and error allowed: errors by rank, deepest first, and what is named."""
    results = defaultdict(list)
    for kind, draw in draws:
        for allowed in ERRORS:
            results[kind, allowed].append(draw.answers(allowed))
    errors = [f"error: {rank}" for rank in ranks]
    header = "", "allowed", *errors, "draws over 1.3x", "known rightly named"
    show(header, ([*key, *pooled(ranks, key[1], own)] for key, own in results.items()))


def pooled(ranks: Sequence[str], allowed: float, draws: list[pl.DataFrame]) -> list[object]:
    """The errors and the share rightly named over all draws, and how many draws were far over."""

    def error(answers: pl.DataFrame, rank: str) -> float | None:
        own = answers.filter(rank=rank)
        return float(np.average(own["wrong"], weights=own["weight"])) if len(own) else None

    everything = pl.concat(draws)
    errors = [error(everything, rank) for rank in ranks]
    over = sum((error(own, ranks[0]) or 0) > 1.3 * allowed for own in draws)
    named = pl.col("rank").eq_missing(ranks[0]) & ~pl.col("wrong")
    return [
        *("-" if share is None else share for share in errors),
        f"{over} of {len(draws)}",
        everything.filter("known").select(named.mean()).item(),
    ]


def by_species(
    train: pl.DataFrame, test: pl.DataFrame, counts: list[int], draws: int, blanked: float = 0
) -> None:
    each = (
        (f"{count} classes", draw_species(train, test, count, seed, blanked))
        for count in counts
        for seed in range(draws)
    )
    report(train.columns[:0:-1], each)


def halves(data: Path, name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    return table(data, f"{name}/train.csv"), table(data, f"{name}/test.csv")


def reef_fish(data: Path) -> None:
    """Reef fish, errors pooled over the draws"""
    by_species(*halves(data, "reef-fish"), [284], DRAWS)


def vague_labels(data: Path) -> None:
    """Reef fish with 60% of the known species' labels, and all of the others', cut to genus"""
    by_species(*halves(data, "reef-fish"), [284], DRAWS, blanked=0.6)


def few_species(data: Path) -> None:
    """Small sets of reef fish, errors pooled over twice as many draws"""
    by_species(*halves(data, "reef-fish"), [10, 30, 80], 2 * DRAWS)


def birds(data: Path) -> None:
    """Birds under common names, over twice as many draws. With all 25, none is unseen"""
    by_species(*halves(data, "birds"), [20, 25], 2 * DRAWS)


def fish_ladder(data: Path) -> None:
    """Fish ladder, by folds of videos: with all seven species, and with one of them unseen"""
    flat = table(data, "fish-ladder/labels.csv")
    ranked = flat.join(LADDER_TAXONOMY, on="species", maintain_order="left")
    context = "date", "length_mm"

    def draws(count: int, withhold: bool) -> Iterator[tuple[str, Draw]]:
        species = "6 species" if withhold else "7 species"
        for seed in range(count):
            plain = draw_videos(flat, seed, withhold, ())
            yield f"{species}: fish", plain
            yield f"{species}: lone frames", plain.without("observation")
            yield f"{species}: fish, with a taxonomy", draw_videos(ranked, seed, withhold, ())
            yield f"{species}: fish, with context", draw_videos(flat, seed, withhold, context)

    report(("species", "genus", "family"), chain(draws(DRAWS, False), draws(14, True)))


def cifar(data: Path) -> None:
    """CIFAR-100, with flat labels"""
    path = data / "open-set/cifar100.zip"
    by_species(zipped(path, "train/"), zipped(path, "test/"), [80], DRAWS)


if __name__ == "__main__":
    run(reef_fish, vague_labels, few_species, birds, fish_ladder, cifar)
