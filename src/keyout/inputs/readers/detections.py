"""Give photos the boxes that a detector found in them, wherever its paths started from."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import polars as pl

from keyout.errors import KeyoutError
from keyout.inputs.boxes import BOX_COLUMNS, IN_PIXELS
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers.megadetector import CONFIDENCE
from keyout.inputs.readers.paths import folded, is_there
from keyout.inputs.readers.roles import ColumnRoles
from keyout.inputs.readers.tables import from_sheet, locator_for
from keyout.inputs.sample import Region
from keyout.inputs.tables.sheets import Sheet, counted
from keyout.media.sources import Absent, identity, path_of
from keyout.options import InputOptions

PathParts = tuple[str, ...]
"""A path's folders and name, in a form that compares alike on every system."""


def photos_of(files: Sequence[Sheet], input_options: InputOptions) -> list[Dataset]:
    """The photos that the detector looked at, each once, where no other input lists them."""
    datasets, earlier = [], set[object]()
    for file in files:
        sheet = Sheet.of(file.name, file.cells.select("image").unique(maintain_order=True), 1)
        dataset = from_sheet(
            sheet, ColumnRoles("image"), input_options, locator_for(Path(file.name), input_options)
        )
        photos = list(map(identity, dataset.sources))
        new = np.flatnonzero([photo is None or photo not in earlier for photo in photos])
        earlier.update(photos)
        if len(new):
            datasets.append(dataset.take(new))
    return datasets


def with_detections(dataset: Dataset, files: Sequence[Sheet]) -> Dataset:
    """Each photo once for each of its boxes. Of several files, the last to know a photo counts."""
    found, notes = _rows_of_photos(dataset, files)
    # A plain table's own boxes, such as a review's, have labels of their own and stay as they are.
    boxed = np.zeros(len(dataset), bool)
    if BOX_COLUMNS[0] in dataset.cells.columns:
        plain = [not sample.annotation for sample in dataset.samples]
        boxed = (dataset.cells[BOX_COLUMNS[0]] != "").to_numpy() & plain
    if not any(rows for rows, own in zip(found, boxed, strict=True) if not own) and not boxed.all():
        raise KeyoutError(
            f"{files[0].name} has none of these photos: it names files such as "
            f"{files[0].cells['image'][0]!r}. Give the folder that the detector was run on."
        )
    taken = [rows if rows and not own else [None] for rows, own in zip(found, boxed, strict=True)]
    gathered = pl.Series([row for rows in taken for row in rows], dtype=pl.UInt32)
    boxes = pl.concat(file.cells for file in files).select(pl.all().gather(gathered))
    repeated = np.repeat(np.arange(len(dataset)), [len(rows) for rows in taken])
    dataset, keeps = dataset.take(repeated), pl.Series(boxed[repeated])
    failures = boxes["failure"].fill_null("not in the detector's file")
    boxes = boxes.fill_null("")
    if keeps.any():
        boxes = boxes.with_columns(dataset.cells[n].zip_with(keeps, boxes[n]) for n in BOX_COLUMNS)
    samples = [
        replace(sample, file=Absent(failure))
        if failure and not own
        else replace(
            sample, region=Region(detected=detected), second=float(second) if second else None
        )
        for sample, failure, own, detected, second in zip(
            dataset.samples, failures, keeps, boxes["detected"], boxes["second"], strict=True
        )
    ]
    columns = (*BOX_COLUMNS, IN_PIXELS, CONFIDENCE)
    return replace(
        dataset,
        samples=samples,
        cells=pl.DataFrame([*dataset.cells.drop(columns, strict=False), *boxes.select(columns)]),
        omissions=(*dataset.omissions, *notes),
    )


def _rows_of_photos(dataset: Dataset, files: Sequence[Sheet]) -> tuple[list[list[int]], list[str]]:
    """For each photo, its rows in the files laid end to end; and notes of what was not used."""
    paths = [str(Path(path_of(source) or "").absolute()) for source in dataset.sources]
    found: list[list[int]] = [[] for _ in paths]
    merits = [(False, False)] * len(paths)
    notes, first = [], 0
    for file in files:
        names = _whole_names(file) if len(files) > 1 else file.cells["image"].to_list()
        failures = file.cells["failure"].to_list()
        listed: dict[PathParts, list[int]] = defaultdict(list)
        for row, name in enumerate(names):
            listed[_parts(name)].append(row)
        matches = _matches(paths, listed)
        for photo, match in enumerate(matches):
            if match:
                rows = listed[match]
                # Another camera's file gives way to the photo's own, and a failure to a result.
                is_own = match == _parts(paths[photo]) or not is_there(names[rows[0]])
                if (merit := (is_own, not failures[rows[0]])) >= merits[photo]:
                    found[photo], merits[photo] = [first + row for row in rows], merit
        used = set(matches)
        unused = [names[rows[0]] for parts, rows in listed.items() if parts not in used]
        notes += [*file.notes, *counted(file.name, "of its files are not among the photos", unused)]
        first += len(names)
    return found, notes


def _whole_names(file: Sheet) -> list[str]:
    """Cameras number their photos alike, so one that lies beside its file gets its whole path."""
    folder = Path(file.name).absolute().parent
    return [str(folder / n) if is_there(str(folder / n)) else n for n in file.cells["image"]]


def _matches(paths: Sequence[str], listed: Collection[PathParts]) -> list[PathParts]:
    """For each path, the listed one that ends as it does; empty where none or several might."""
    by_end: dict[PathParts, list[PathParts]] = defaultdict(list)
    for parts in listed:
        for start in range(len(parts)):
            by_end[parts[start:]].append(parts)
    matches = []
    claims: dict[PathParts, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path in paths:
        own = _parts(path)
        end = next((own[i:] for i in range(len(own)) if own[i:] in by_end), ())
        alike = by_end[end] if len(end) > 1 else []  # a file's name alone could be any camera's
        match = end if end in listed else alike[0] if len(alike) == 1 else ()
        claims[match][len(end)].add(path)
        matches.append(match)
    # Cameras reuse file names, so a listed photo is the one whose path agrees the furthest.
    best = {match: claimed[max(claimed)] for match, claimed in claims.items()}
    return [m if best[m] == {path} else () for m, path in zip(matches, paths, strict=True)]


def _parts(path: str) -> PathParts:
    return PureWindowsPath(folded(path)).parts
