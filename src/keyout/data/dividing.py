"""The tables that `keyout split` writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from keyout.data.dataset import Dataset
from keyout.data.groups import group_photos
from keyout.data.labels import Labels
from keyout.data.likeness import Looks
from keyout.data.listing import as_table
from keyout.data.photos import Capture
from keyout.data.sheets import heading
from keyout.data.splits import TEST, TRAIN, VALIDATION, deal_shares
from keyout.data.taxonomy import BLANK
from keyout.errors import KeyoutError, listing
from keyout.options import Splitting
from keyout.progress import say


def divide(
    dataset: Dataset,
    labels: Labels,
    captures: Sequence[Capture],
    looks: Looks | None,
    splitting: Splitting,
    folder: Path,
) -> tuple[dict[str, pl.DataFrame], dict[str, dict[str, int]]]:
    """The three splits and the dropped rows, with paths from `folder`; and each rank's codes."""
    grouping = group_photos(dataset, captures, looks, splitting.traits)
    say(grouping.description.replace("Folds", "Splits"))
    ranks, reasons = labels.by_rank(), np.full(len(dataset), "", object)
    if rank := _stratifying_rank(list(ranks), splitting.stratify):
        names, classes = ranks[rank]
        pairs = np.unique(np.column_stack([classes, grouping.specimens]), axis=0)
        witnesses = np.bincount(pairs[:, 0] + 1, minlength=len(names) + 1)[classes + 1]
        reasons[witnesses < splitting.fewest] = f"the {rank} has under {splitting.fewest} specimens"
        reasons[classes == BLANK] = f"no {rank}"
    else:
        reasons[~labels.labelled] = "no label"
    kept = np.flatnonzero(reasons == "")
    if not len(kept):
        raise KeyoutError(
            f"Every row would be dropped ({reasons[0]}). Lower --fewest or --stratify."
        )
    strata = labels.strata(kept, classes if rank else None)
    rng, shares = np.random.default_rng(splitting.seed), splitting.fractions
    dealt = deal_shares(*strata, grouping.groups[kept], shares, rng)

    table, mappings = as_table(dataset, folder), {}
    table = table.drop(c for c in table.columns if heading(c) in ("split", "subset"))
    dropped = table.with_columns(
        input=dataset.index["input"], row=dataset.index["row"], reason=pl.Series(reasons.tolist())
    )
    for name, (names, classes) in ranks.items():
        used = [taxon for taxon in np.unique(classes[kept]) if taxon != BLANK]
        mappings[name] = {own: code for code, own in enumerate(sorted(names[t] for t in used))}
        codes = np.array([*(mappings[name].get(own, BLANK) for own in names), BLANK])[classes]
        table = table.with_columns(pl.Series(f"{name}_code", codes))
    tables = {name: table[kept[dealt == i]] for i, name in enumerate((TRAIN, VALIDATION, TEST))}
    return tables | {"dropped": dropped.filter(pl.col("reason") != "")}, mappings


def _stratifying_rank(ranks: list[str], asked: str | None) -> str | None:
    if asked is None:
        return next(
            (rank for rank in ("genus", "species") if rank in ranks), ranks[-1] if ranks else None
        )
    for rank in ranks:
        if heading(rank) == heading(asked):
            return rank
    raise KeyoutError(f"--stratify is {asked!r}, but the labels are: {listing(ranks)}.")
