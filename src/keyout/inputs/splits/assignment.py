"""Training, validation and test photos: as the user marked them, or dealt here."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from keyout.arrays import Ints
from keyout.inputs.tables.sheets import Sheet

TRAIN, VALIDATION, TEST, PICKED = "train", "validation", "test", "picked"
"""A `PICKED` photo was labelled because it was doubtful, or in bulk: it is no fair sample."""
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
REVIEWED_AS, SPOT_CHECK, REMOVED = "reviewed_as", "spot-check", "removed"
"""A review's column; the one way of choosing photos that is fair; and a photo to leave out."""
WHOLE_SET = "whole_set"
"""A review's column, filled once every photo is labelled: all of a set is a fair sample of it."""
_PULL, _MOST_PULL = 0.05, 0.45
"""How much the whole set's shortfall counts beside a class's. It only decides roundings."""


def read_splits(sheet: Sheet) -> tuple[str | None, pl.Series]:
    """The column that marks the splits, if one does, and each row's; empty where it says none.

    A word that is no split is passed on, as only training need mind it.
    """
    if column := sheet.find([REVIEWED_AS]):
        fair = {SPOT_CHECK: "", "": "", REMOVED: REMOVED}
        splits = sheet.cells[column].replace_strict(fair, default=PICKED)
        if whole := sheet.find([WHOLE_SET]):
            splits = splits.set((splits == PICKED) & (sheet.cells[whole] != ""), "")
        return column, splits
    for column in filter(None, (sheet.find([name]) for name in ("split", "subset"))):
        written = sheet.cells[column].str.to_lowercase()
        splits = written.replace_strict(SPLIT_NAMES | {"": ""}, default=None)
        if 2 * splits.is_in([TRAIN, VALIDATION, TEST]).sum() <= (written != "").sum():
            continue  # it means something else, such as a fold's number
        return column, splits.fill_null(written)
    return None, pl.repeat("", len(sheet.cells), eager=True)


def deal_shares(
    rows: Ints, labels: Ints, groups: Ints, shares: Sequence[float], rng: np.random.Generator
) -> Ints:
    """[n]: which of the `shares` each row goes to, in whole `groups` [n], every label in step.

    Row `rows[i]` has the label `labels[i]`, and may have many. This is iterative stratification
    (Sechidis and others, 2011): groups with the rarest labels go first, each where its rarest label
    is most lacking, and the common labels then make up for it.
    """
    from scipy.sparse import csr_array

    groups = np.unique(groups, return_inverse=True)[1]
    sizes, none = np.bincount(groups), labels.max(initial=-1) + 1
    bare = np.setdiff1d(np.arange(len(groups)), rows)
    rows, labels = np.append(rows, bare), np.append(labels, np.full(len(bare), none))
    counts = csr_array((np.ones(len(rows)), (groups[rows], labels)))
    frequency = np.bincount(labels)
    spans = [slice(*counts.indptr[group : group + 2]) for group in range(len(sizes))]
    rarest = np.array([min(counts.indices[span], key=frequency.__getitem__) for span in spans])
    wanted = np.array(shares)
    lacking, behind = np.outer(frequency, wanted), np.zeros(len(wanted))
    chosen = np.empty(len(sizes), np.int64)
    for group in np.lexsort((rng.random(len(sizes)), -sizes, rarest, frequency[rarest])):
        need = lacking[rarest[group]] + np.clip(_PULL * behind, -_MOST_PULL, _MOST_PULL)
        chosen[group] = share = np.where(wanted > 0, need, -np.inf).argmax()
        lacking[counts.indices[spans[group]], share] -= counts.data[spans[group]]
        behind += wanted * sizes[group]
        behind[share] -= sizes[group]
    return chosen[groups]
