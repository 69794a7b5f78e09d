"""Nested folders of photos: one level a rank."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from keyout.data.dataset import Dataset, make_index
from keyout.data.names import MAIN_RANKS, mostly_binomials, rank_by_ending, read_name
from keyout.data.photos import SUFFIXES
from keyout.data.readers.paths import printable
from keyout.errors import KeyoutError, listing
from keyout.options import Layout

_CLUTTER = frozenset(
    {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "__pycache__", "$recycle.bin"}
    | {"#recycle", "system volume information"}
)
_OCCASIONS = ("deployment", "video", "day", "subfolder")
_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test"})


def is_clutter(name: str) -> bool:
    """Whether a system or a program left this file or folder among the photos."""
    return name.startswith(".") or name.casefold() in _CLUTTER


def read_folder(root: Path, layout: Layout) -> Dataset:
    """A photo that lies above the deepest level is labelled only as far as its folders go."""
    files = list(_walk(str(root), (), frozenset()))
    photos = [(path, above) for path, above in files if Path(path).suffix.lower() in SUFFIXES]
    if not photos:
        raise KeyoutError(f"There are no photos in {root}. Check the path.")
    depth = max(len(above) for _, above in photos)
    columns = [[above[d] if d < len(above) else "" for _, above in photos] for d in range(depth)]
    levels = layout.ranks or _guess_ranks(columns)
    if len(levels) > depth:
        raise KeyoutError(
            f"--ranks names {len(levels)} levels, but the folders in {root} go only {depth} deep."
        )
    cells = pl.DataFrame(dict(zip(levels, columns, strict=False)))
    for option, level in (("observation", layout.observation), ("group", layout.group)):
        if level and level not in levels:
            raise KeyoutError(f"--{option} is {level!r}: name that level of {root} in --ranks.")
    observation = layout.observation or next((n for n in levels if n == "observation"), None)
    occasion = layout.group or next((name for name in levels if name in _OCCASIONS), None)
    note = f"{root}: {len(photos):,} photos"
    note += f"; folder levels read as {listing(levels)}" if levels else ""
    if others := len(files) - len(photos):
        note += f"; {others:,} other files passed over"
    return Dataset(
        sources=[path for path, _ in photos],
        index=make_index(
            [printable(path) for path, _ in photos],
            str(root),
            observations=_within(cells, observation) if observation else None,
            occasions=_within(cells, occasion) if occasion else None,
        ),
        labels=cells.select(level for level in levels if level not in (observation, occasion)),
        cells=cells,
        occasion=occasion or "",
        notes=(f"{note}.",),
    )


def _walk(
    folder: str, above: tuple[str, ...], visited: frozenset[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Every file with the names of the folders above it. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in visited:
        return
    try:
        with os.scandir(folder) as found:
            entries = sorted((e for e in found if not is_clutter(e.name)), key=lambda e: e.name)
    except OSError as error:
        raise KeyoutError(f"Can't read {folder}: {error.strerror}. Check its rights.") from error
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry.path, (*above, printable(entry.name)), visited | {real})
        else:
            yield entry.path, above


def _within(cells: pl.DataFrame, level: str) -> pl.Series:
    """Every class may have its own `fish-1`, so such a folder is named by its whole path."""
    if level in _OCCASIONS[:-1]:  # but a day is the same day under any class
        return cells[level]
    path = pl.concat_str(cells.columns[: cells.columns.index(level) + 1], separator="/")
    return cells.select(pl.when(pl.col(level) != "").then(path).otherwise(pl.lit(""))).to_series()


def _guess_ranks(columns: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The lowest Linnaean ranks, skipping any that the names' endings show to be left out."""
    distinct = [set(filter(None, column)) for column in columns]
    if len(distinct) > 1 and {name.casefold() for name in distinct[0]} <= _SPLITS:
        return ("split", *_guess_ranks(columns[1:]))
    for depth in range(1, len(distinct)):
        if mostly_binomials(distinct[depth - 1]):  # what lies under a species may be one specimen
            return (*_guess_ranks(columns[:depth]), "subfolder")
    if len(distinct) == 1 and not mostly_binomials(distinct[0]):
        return ("label",)
    ranks: list[str] = []
    free = list(MAIN_RANKS)
    for level, names in reversed(list(enumerate(distinct, start=1))):
        shown = {rank_by_ending(read_name(name).text) for name in names}
        rank = shown.pop() if len(shown) == 1 else None
        if rank in free:
            del free[free.index(rank) + 1 :]
        ranks.insert(0, free.pop() if free else f"level_{level}")
    return tuple(ranks)
