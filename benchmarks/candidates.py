"""What the rows that are not named say instead: the lists of candidates, and the reasons."""

from pathlib import Path

import polars as pl

from benchmarks.common import run, show
from benchmarks.promise import ERRORS, Draw, draw_species, halves

DRAWS = 5


def unnamed(draw: Draw, photos: pl.DataFrame, error: float = 0.05) -> pl.DataFrame:
    """The rows with no name at the deepest rank: `why`, the list's `length`, and if it `holds`."""
    names = pl.col("candidates").str.split("; ")
    found = draw.model.identify(photos, max_error=error).with_columns(truth=photos[:, -1])
    return found.filter(pl.col("why").is_not_null()).select(
        "why", length=names.list.len(), holds=names.list.contains(pl.col("truth"))
    )


def lists(draws: list[Draw], error: float) -> list[object]:
    rows = pl.concat([unnamed(draw, draw.seen, error) for draw in draws])
    listed = rows.drop_nulls("length")
    length = f"{listed['length'].mean():.2f}"
    return [error, len(rows), len(listed) / len(rows), length, listed["holds"].mean()]


def report(kinds: dict[str, list[Draw]]) -> None:
    header = "", "allowed", "known, not named", "get a list", "names", "holds the truth"
    show(header, ([kind, *lists(own, error)] for kind, own in kinds.items() for error in ERRORS))
    draws = [draw for own in kinds.values() for draw in own if len(draw.others)]
    known = pl.concat([unnamed(draw, draw.seen) for draw in draws])["why"]
    unseen = pl.concat([unnamed(draw, draw.others) for draw in draws])["why"]
    print()
    reasons = sorted({*known, *unseen})
    rows = ([why, (known == why).mean(), (unseen == why).mean()] for why in reasons)
    show(("why", "known species", "unseen species"), rows)


def birds(data: Path) -> None:
    """Birds: all 25 species, and draws of 20 with the rest unseen"""
    train, test = halves(data, "birds")
    some = [draw_species(train, test, 20, seed, 0) for seed in range(DRAWS)]
    report({"25 species": [draw_species(train, test, 25, 0, 0)], "20 species": some})


def reef_fish(data: Path) -> None:
    """Reef fish: 284 species, with the rest unseen"""
    train, test = halves(data, "reef-fish")
    report({"284 species": [draw_species(train, test, 284, 0, 0)]})


if __name__ == "__main__":
    run(birds, reef_fish)
