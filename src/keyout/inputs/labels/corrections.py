"""Change labels without touching the user's files: by a later table, or by `--corrections`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.inputs.boxes import BOX_COLUMNS
from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import Sample
from keyout.inputs.splits.assignment import PICKED
from keyout.inputs.tables.sheet_files import read_sheet
from keyout.inputs.tables.sheets import heading
from keyout.inputs.tables.values import read_numbers
from keyout.inputs.taxa.lineages import Lineage, deepest
from keyout.inputs.taxa.names import is_outside, key, label_key, read_name
from keyout.media.sources import identity, whole

REMOVE = "remove"
"""As the proposed correction: leave this photo out."""
VERDICT = "verdict"
"""The column in which the review of an audit says whether a finding was accepted."""


def later_labels_win(dataset: Dataset) -> Dataset:
    """Where several inputs list one photo, keep its first row, with the last label that it got."""
    parts = [sample.part for sample in dataset.samples]
    if parts[0] == parts[-1]:
        return dataset
    firsts: dict[object, int] = {}
    repeats: dict[int, int] = {}
    for row, photo in enumerate(map(identity, dataset.sources)):
        if photo and parts[first := firsts.setdefault(photo, row)] != parts[row]:
            repeats[row] = first
    if not repeats:
        return dataset
    lineages = dataset.lineages
    latest = {
        first: _merged(lineages[first], lineages[row])
        for row, first in repeats.items()
        if any(lineages[row])
    }
    changed = {row: new for row, new in latest.items() if _differs(lineages[row], new)}
    examples = (
        f"{dataset.images[row]} ({deepest(lineages[row]) or 'no label'} to {deepest(new)})"
        for row, new in changed.items()
    )
    note = f"{len(repeats):,} photos are listed again in a later input"
    note += (
        f", whose label replaces that of {len(changed):,}: {listing(examples, 5)}."
        if changed
        else "."
    )
    cells = dataset.cells
    for column in cells.select(dataset.spare):
        given = {first: column[row] for row, first in repeats.items() if column[row]}
        cells = (
            cells.with_columns(column.clone().scatter(list(given), list(given.values())))
            if given
            else cells
        )
    dataset = replace(dataset, cells=cells, samples=_completed(dataset, repeats))
    dataset = _relabelled(dataset, changed, set(latest))
    kept = dataset.take(np.setdiff1d(np.arange(len(dataset)), list(repeats)))
    return replace(kept, notes=(*dataset.notes, note))


def corrected(dataset: Dataset, path: Path) -> Dataset:
    """Apply every row of a table of corrections that proposes something."""
    sheet = read_sheet(path, ["proposed"])
    for needed in ("image", "proposed"):
        sheet.column(needed, "corrections")
    locator = _RowLookup(dataset, path)
    lineages, known = dataset.lineages, _by_name(dataset)
    names: dict[int, Lineage] = {}
    cells: dict[str, dict[int, str]] = defaultdict(dict)
    removed: set[int] = set()
    strangers = []
    for line, written in zip(sheet.rows, sheet.cells.iter_rows(named=True), strict=True):
        record = defaultdict(str, {heading(name): cell for name, cell in written.items()})
        value, kind, column = record["proposed"], record["kind"].casefold(), record["column"]
        rows = locator(record, line) if value else []
        if not rows:
            strangers += [record["image"]] if value else []
        elif value.casefold() == REMOVE:
            if kind == "duplicate":  # of one file that is listed twice, one row goes
                left = [row for row in rows if row not in removed]
                rows = ([r for r in left if deepest(lineages[r]) == record["current"]] or left)[-1:]
            removed.update(rows)
        elif kind == "trait":
            cells[dataset.sheet.column(column, "corrections")] |= dict.fromkeys(rows, value)
        elif kind in ("label", "") and dataset.ranks:
            unplaced = (*[""] * (len(dataset.ranks) - 1), value)
            names |= dict.fromkeys(rows, known.get(key(read_name(value).text), unplaced))
        elif column in dataset.ranks:
            depth = dataset.ranks.index(column)
            for row in rows:
                old = names.get(row, lineages[row])
                names[row] = (*old[:depth], value, *old[depth + 1 :])
        else:
            raise KeyoutError(
                f"{path}, row {line}: a correction of the kind {kind!r} must propose {REMOVE!r}, "
                f"or name one of {listing(dataset.ranks)} as its column. Mend it, or empty it."
            )
    if strangers and not (names or cells or removed):
        raise KeyoutError(f"{path} corrects none of these photos, but {listing(strangers, 3)}.")
    note = (
        f"{path}: changed {len(set(names).union(*cells.values())):,} labels and "
        f"removed {len(removed):,} photos"
    )
    note += (
        f"; {len(strangers):,} are not in the input, such as {strangers[0]}." if strangers else "."
    )
    dataset = _relabelled(_with_cells(dataset, cells), names, set(names))
    kept = np.setdiff1d(np.arange(len(dataset)), list(removed))
    if not len(kept):
        raise KeyoutError(f"{path} removes every photo. Empty the rows that you don't agree with.")
    return replace(dataset.select(kept), notes=(*dataset.notes, note))


class _RowLookup:
    """The rows that a correction is of: by its `path` and box if any, or else by its `image`."""

    def __init__(self, dataset: Dataset, table: Path) -> None:
        self._dataset, self._table = dataset, table
        self._rows: dict[object, list[int]] = defaultdict(list)
        for row, (name, source) in enumerate(zip(dataset.images, dataset.sources, strict=True)):
            self._rows[name].append(row)
            self._rows[identity(whole(source))].append(row)

    def __call__(self, record: Mapping[str, str], line: int) -> list[int]:
        sources, image = self._dataset.sources, record["image"]
        path, beside = (identity(str(self._table.parent / own)) for own in (record["path"], image))
        rows = self._rows.get(path) or self._rows.get(image) or self._rows.get(beside, [])
        if len({identity(whole(sources[row])) for row in rows}) > 1:
            raise KeyoutError(
                f"{self._table}, row {line}: several inputs have a photo called {image}. "
                "Give its full path."
            )
        box = [record[heading(name)] for name in BOX_COLUMNS]
        if not (self._dataset.cropped and all(box)):
            return rows
        wanted = read_numbers(box, lambda _: f"{self._table}, row {line}")
        return [
            row
            for row in rows
            if np.allclose(getattr(sources[row], "box", np.nan), wanted, atol=1e-4)
        ]


def _completed(dataset: Dataset, repeats: Mapping[int, int]) -> list[Sample]:
    """With what only a photo's later rows say of its split, observation and occasion."""
    samples, lineages = list(dataset.samples), dataset.lineages
    for row, first in repeats.items():
        old, new = samples[first], samples[row]
        observed = new if new.observation and not old.observation else old
        # Mending a label does not make a fairly drawn photo a picked one.
        mended = new.split == PICKED and any(lineages[first])
        samples[first] = replace(
            old,
            part=observed.part,
            observation=observed.observation,
            occasion=old.occasion or new.occasion,
            split=old.split or ("" if mended else new.split),
        )
    return samples


def _relabelled(dataset: Dataset, changes: Mapping[int, Lineage], stated: set[int]) -> Dataset:
    """A new label goes for the whole observation, but for its photos whose label was `stated`."""
    if not changes:
        return dataset
    observations, lineages = dataset.observations.tolist(), dataset.lineages
    new = {(observations[row], lineages[row]): lineage for row, lineage in changes.items()}
    for row, old in enumerate(lineages):
        own = new.get((observations[row], old), old)
        spreads = row not in stated and not any(map(is_outside, (*own, *old)))
        lineages[row] = changes.get(row, own if spreads else old)
    touched = {observation for observation, _ in new}
    return replace(
        dataset,
        labels=pl.DataFrame(lineages, dataset.labels.schema, orient="row"),
        samples=[
            replace(sample, mixed=True) if observation in touched else sample
            for sample, observation in zip(dataset.samples, observations, strict=True)
        ],
    )


def _with_cells(dataset: Dataset, changes: Mapping[str, Mapping[int, str]]) -> Dataset:
    """A trait's new value goes for the whole observation."""
    cells, observations = dataset.cells, dataset.observations.tolist()
    for column, values in changes.items():
        new = {observations[row]: value for row, value in values.items()}
        texts = [new.get(own, old) for own, old in zip(observations, cells[column], strict=True)]
        cells = cells.with_columns(pl.Series(column, texts))
    return replace(dataset, cells=cells)


def _by_name(dataset: Dataset) -> dict[str, Lineage]:
    """The labels that go with a name, which for a homonym is written `Morus (Sulidae)`."""
    known: dict[str, Lineage] = {}
    for lineage in dict.fromkeys(reversed(dataset.lineages)):
        names = [read_name(label).text for label in lineage]
        for depth, name in enumerate(names):
            parent = deepest(names[:depth]) or "unplaced"
            cut = (*lineage[: depth + 1], *[""] * (len(names) - depth - 1))
            known |= dict.fromkeys((key(name), key(f"{name} ({parent})")), cut) if name else {}
    return known


def _merged(old: Lineage, new: Lineage) -> Lineage:
    """A later row that repeats the deepest name need not repeat the ranks above it."""
    same = label_key(deepest(old)) == label_key(deepest(new))
    return tuple(b or a for a, b in zip(old, new, strict=True)) if same else new


def _differs(old: Lineage, new: Lineage) -> bool:
    pairs = (*zip(old, new, strict=True), (deepest(old), deepest(new)))
    return not any(old) or any(a and label_key(a) != label_key(b) for a, b in pairs)
