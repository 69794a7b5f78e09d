"""Nested folders of photos, whose levels are ranks, sites, days or specimens."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path, PurePosixPath

import polars as pl

from keyout.errors import KeyoutError, first_line, listing
from keyout.inputs.dataset import Dataset
from keyout.inputs.events import with_bursts
from keyout.inputs.readers import levels
from keyout.inputs.readers.folder_names import Kind
from keyout.inputs.readers.levels import (
    OBSERVATIONS,
    OCCASIONS,
    PLACES,
    Folders,
    LevelRoles,
    Tree,
    job,
)
from keyout.inputs.readers.packages import Package
from keyout.inputs.readers.paths import is_clutter, printable
from keyout.inputs.readers.unread import count_by_kind, note_unread
from keyout.inputs.sample import Sample
from keyout.inputs.splits.assignment import SPLIT_NAMES, read_splits
from keyout.inputs.tables.sheets import Sheet
from keyout.media.cameras import without_camera_folders
from keyout.media.photos import SUFFIXES
from keyout.media.sources import File, Member, Remote, folder_of
from keyout.media.videos import is_live_photo, is_video
from keyout.options import InputOptions

_Found = tuple[File, PurePosixPath]
"""A file, with its path from the top folder."""


def read_folder(root: Path, input_options: InputOptions, labelled: bool) -> Dataset:
    """Unless the photos are to be `labelled`, levels that can be read in two ways are skipped."""
    return _from_tree(str(root), list(_walk(str(root), (), frozenset())), input_options, labelled)


def read_zip(package: Package, input_options: InputOptions, labelled: bool) -> Dataset:
    """The same folders, zipped."""
    files = [
        (Member(str(package.path), package.top + name), _path(name)) for name in package.names()
    ]
    return _from_tree(str(package.path), files, input_options, labelled)


def read_bucket(address: str, input_options: InputOptions, labelled: bool) -> Dataset:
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
            files.append((Remote(system.unstrip_protocol(path), stamp), _path(inner)))
    return _from_tree(address, files, input_options, labelled)


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))


def _walk(folder: str, above: tuple[str, ...], visited: frozenset[str]) -> Iterator[_Found]:
    """Every file, with its path from the top. Links are followed, but not in circles."""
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
            yield entry.path, PurePosixPath(*above, printable(entry.name))


def _from_tree(
    root: str, files: Sequence[_Found], input_options: InputOptions, labelled: bool
) -> Dataset:
    photos, others = _photos_and_others(files)
    if not photos:
        only = f", only {count_by_kind(others)}" if others else ""
        raise KeyoutError(f"There are no photos or videos in {root}{only}. Check the path.")
    sources, paths = zip(*photos, strict=True)
    splits, folders = _without_splits([path.parts[:-1] for path in paths], input_options)
    tree, rows = _tree(folders, input_options.ranks)
    roles = _roles(root, tree, input_options, labelled)
    cells = (
        pl.DataFrame(rows, dict.fromkeys(roles, pl.String), orient="row")
        if roles
        else pl.DataFrame()
    )
    observation = input_options.observation or _first(roles, OBSERVATIONS)
    occasion = input_options.group or _first(roles, OCCASIONS)
    none = [""] * len(sources)
    observations = _whole_path(cells, observation).to_list() if observation else none
    occasions = _occasions(cells, occasion, labelled).to_list() if occasion else none
    if "split" in roles:
        splits = read_splits(Sheet.of(root, cells.select("split"), 1))[1].to_list()
    elif splits:  # every split may have a `fish-1` of its own
        observations = [
            own and f"{split}/{own}" for split, own in zip(splits, observations, strict=True)
        ]
    samples = [
        Sample(file, printable(str(file)), root, observation=specimen, occasion=place, split=split)
        for file, specimen, place, split in zip(
            sources, observations, occasions, splits or none, strict=True
        )
    ]
    unused = [role for role in roles if role not in (observation, occasion, "split")]
    dataset = Dataset(
        samples=samples,
        labels=cells.select(role for role in unused if job(role) == "rank"),
        cells=cells,
        spare=tuple(role for role in unused if job(role) in OCCASIONS),
        occasion=occasion or "",
        notes=(f"{root}: {_counted(sources)}{_how_read(roles, tree)}.",),
        omissions=(note_unread(root, paths, others),) if others else (),
    )
    sites = _sites(rows, roles, tree, trusted=labelled or bool(input_options.ranks))
    if not (labelled or input_options.ranks or input_options.group):
        dataset = _with_deployments(dataset, sites)
    one_row_a_box = input_options.crop and not labelled
    if observation or input_options.events is not None or one_row_a_box:
        return dataset
    return with_bursts(dataset, list(zip(splits or none, sites, strict=True)))


def _photos_and_others(files: Sequence[_Found]) -> tuple[list[_Found], list[PurePosixPath]]:
    """Videos go with the photos, but for the moving half of a Live Photo, which repeats one."""
    photos, others = [], []
    namesakes = Counter(str(path).rpartition(".")[0] for _, path in files)
    for file, path in files:
        suffix = path.suffix.lower()
        is_paired = suffix == ".mov" and namesakes[str(path).rpartition(".")[0]] > 1
        if suffix in SUFFIXES and not (is_paired and is_live_photo(file)):
            photos.append((file, path))
        else:
            others.append(path)
    return photos, others


def _sites(rows: list[Folders], roles: LevelRoles, tree: Tree, trusted: bool) -> list[str]:
    """Each photo's folders but for its class's. Unless the roles are `trusted`, `Oakwood` stays."""
    kept = [
        job(role) != "rank" or (not trusted and role == "label" and kind is not Kind.ORGANISM)
        for role, kind in zip(roles, tree.kinds, strict=True)
    ]
    sites = {row: "/".join(filter(None, compress(row, kept))) for row in set(rows)}
    return [sites[row] for row in rows]


def _with_deployments(dataset: Dataset, sites: Sequence[str]) -> Dataset:
    """A card's photos are of the folder above the camera's own, even if reading began below it."""
    folders = list(map(folder_of, dataset.sources))
    holders = {folder: holder for folder in set(folders) if (holder := _card_holder(folder))}
    if not holders:
        return dataset
    samples = [
        replace(sample, occasion=site or holders[folder]) if folder in holders else sample
        for sample, site, folder in zip(dataset.samples, sites, folders, strict=True)
    ]
    return replace(dataset, samples=samples, occasion="deployment")


def _card_holder(folder: str) -> str:
    """Empty unless a camera made this folder."""
    path = Path(os.path.abspath(folder)).parts  # noqa: PTH100 - a link keeps its own name
    made, holder = without_camera_folders(path)
    return printable(holder) if made[-1:] != path[-1:] else ""


def _without_splits(
    folders: list[Folders], input_options: InputOptions
) -> tuple[list[str], list[Folders]]:
    """Each photo's split, if the top folders are splits, and the folders under those."""
    tops = ["".join(path[:1]).casefold() for path in folders]
    are_splits = set(tops) <= SPLIT_NAMES.keys() and any(len(path) > 1 for path in folders)
    if not are_splits or "split" in input_options.ranks:
        return [], folders
    return [SPLIT_NAMES[top] for top in tops], [path[1:] for path in folders]


def _tree(folders: list[Folders], named: LevelRoles) -> tuple[Tree, list[Folders]]:
    """The levels that people made, and each photo's folder at each of them."""
    parted = {path: without_camera_folders(path) for path in set(folders)}
    made = {path: own for path, (own, _) in parted.items()}
    if len(named) > max(map(len, made.values())):  # the user counted the camera's folders too
        made = {path: path for path in made}
    moved, class_level = levels.aligned(made.values())
    if not named or len(named) > class_level:
        made = {path: moved[own] for path, own in made.items()}
    depth = max(map(len, made.values()))
    padded = {path: (*own, *[""] * (depth - len(own))) for path, own in made.items()}
    rows = [padded[path] for path in folders]
    return Tree(Counter(rows), frozenset(holder for _, holder in parted.values())), rows


def _roles(root: str, tree: Tree, input_options: InputOptions, labelled: bool) -> LevelRoles:
    depth = len(tree.names)
    if len(input_options.ranks) > depth and (
        labelled or _first(input_options.ranks[depth:], OBSERVATIONS)
    ):
        raise KeyoutError(
            f"--ranks names {len(input_options.ranks)} levels, but the folders in {root} go only "
            f"{depth} deep."
        )
    if input_options.ranks:
        readings = [levels.with_lower_levels(tree, input_options.ranks[:depth])]
    else:
        readings = levels.readings(tree)
    if len(readings) > 1 and labelled:
        choices = "; ".join(levels.describe(tree, roles) for roles in readings)
        raise KeyoutError(
            f"The folders in {root} can be read in {len(readings)} ways. Choose one: {choices}."
        )
    roles = levels.agreed(tree, readings)
    for option, level in (
        ("observation", input_options.observation),
        ("group", input_options.group),
    ):
        if level and level not in roles:
            raise KeyoutError(f"--{option} is {level!r}: name that level of {root} in --ranks.")
    return roles


def _first(roles: LevelRoles, jobs: Sequence[str]) -> str | None:
    """The outermost level with the first of these `jobs` that any level has."""
    return next((role for wanted in jobs for role in roles if job(role) == wanted), None)


def _occasions(cells: pl.DataFrame, level: str, labelled: bool) -> pl.Series:
    """A site or a day is the same under any class. Any other folder is its class's own."""
    if job(level) in PLACES and not labelled:  # folds need the widest place, records the narrowest
        places = (pl.col(role).replace("", None) for role in cells.columns if job(role) in PLACES)
        return cells.select(pl.concat_str(places, separator="/", ignore_nulls=True)).to_series()
    shared = job(level) in OCCASIONS and job(level) != "subfolder"
    return cells[level] if shared else _whole_path(cells, level)


def _whole_path(cells: pl.DataFrame, level: str) -> pl.Series:
    """Every class may have its own `fish-1`, so such a folder is named by its whole path."""
    path = pl.concat_str(cells.columns[: cells.columns.index(level) + 1], separator="/")
    return cells.select(pl.when(pl.col(level) != "").then(path).otherwise(pl.lit(""))).to_series()


def _counted(files: Sequence[File]) -> str:
    videos = sum(map(is_video, files))
    counts = {"photos": len(files) - videos, "videos": videos}
    return " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)


def _how_read(roles: LevelRoles, tree: Tree) -> str:
    examples = (
        f"{role} ({listing(sorted(names), 2)})"
        for role, names in zip(roles, tree.names, strict=True)
    )
    return f"; folder levels read as {' > '.join(examples)}" if roles else ""
