"""Nested folders of photos: one level a rank."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from keyout.data.dataset import Dataset, make_index
from keyout.data.names import MAIN_RANKS, mostly_binomials, rank_by_ending, read_name
from keyout.data.photos import SUFFIXES
from keyout.data.readers.packages import Package
from keyout.data.readers.paths import is_clutter, printable
from keyout.data.sheets import Sheet
from keyout.data.sources import File, Member, Remote
from keyout.data.splits import SPLIT_NAMES, read_splits
from keyout.errors import KeyoutError, first_line, listing
from keyout.options import Layout

_OCCASIONS = ("deployment", "video", "day", "subfolder")
_Found = tuple[File, tuple[str, ...]]
"""A file, with the names of the folders above it."""


def read_folder(root: Path, layout: Layout) -> Dataset:
    """A photo that lies above the deepest level is labelled only as far as its folders go."""
    return _from_tree(str(root), list(_walk(str(root), (), frozenset())), layout)


def read_zip(package: Package, layout: Layout) -> Dataset:
    """The same folders, zipped."""
    files = [
        (Member(str(package.path), package.top + name), _above(name)) for name in package.names()
    ]
    return _from_tree(str(package.path), files, layout)


def read_bucket(address: str, layout: Layout) -> Dataset:
    """The same folders at an address that fsspec knows, such as `s3://bucket/photos`."""
    import fsspec

    try:
        system, root = fsspec.core.url_to_fs(address)
        listed = sorted(system.find(root, detail=True).items())
    except Exception as error:  # each file system has errors of its own
        raise KeyoutError(f"Can't list {address}: {first_line(error)}") from error
    files: list[_Found] = []
    for path, facts in listed:
        inner = path.removeprefix(root).lstrip("/")
        if not any(map(is_clutter, inner.split("/"))):
            stamp = repr([facts.get(name) for name in ("size", "mtime", "ETag", "etag", "updated")])
            files.append((Remote(system.unstrip_protocol(path), stamp), _above(inner)))
    return _from_tree(address, files, layout)


def _above(name: str) -> tuple[str, ...]:
    return tuple(name.replace("\\", "/").split("/")[:-1])


def _from_tree(root: str, files: Sequence[_Found], layout: Layout) -> Dataset:
    photos = [(f, above) for f, above in files if Path(str(f)).suffix.lower() in SUFFIXES]
    if not photos:
        raise KeyoutError(f"There are no photos in {root}. Check the path.")
    tops = {above[0].casefold() if above else "" for _, above in photos}
    splits = [""] * len(photos)
    if (
        tops <= SPLIT_NAMES.keys()
        and any(len(above) > 1 for _, above in photos)
        and "split" not in layout.ranks
    ):
        splits = [SPLIT_NAMES[above[0].casefold()] for _, above in photos]
        photos = [(file, above[1:]) for file, above in photos]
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
    if "split" in levels:
        splits = read_splits(Sheet.of(root, cells.select("split"), first=1))[1].to_list()
    index = make_index(
        [printable(str(file)) for file, _ in photos],
        root,
        observations=_within(cells, observation) if observation else None,
        occasions=_within(cells, occasion) if occasion else None,
    )
    if any(splits):  # every split may have a `fish-1` of its own
        name, index = pl.col("observation"), index.with_columns(split=pl.Series(splits))
        if "split" not in levels:
            index = index.with_columns(
                observation=(pl.col("split") + "/" + name.replace("", None)).fill_null("")
            )
    return Dataset(
        sources=[file for file, _ in photos],
        index=index,
        labels=cells.select(n for n in levels if n not in (observation, occasion, "split")),
        cells=cells,
        occasion=occasion or "",
        notes=(f"{note}.",),
    )


def _walk(folder: str, above: tuple[str, ...], visited: frozenset[str]) -> Iterator[_Found]:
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
