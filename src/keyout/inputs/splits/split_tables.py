"""The tables that `keyout split` writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from keyout.errors import KeyoutError, listing
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.targets import Labels
from keyout.inputs.listing import as_table
from keyout.inputs.splits.assignment import TEST, TRAIN, VALIDATION, deal_shares
from keyout.inputs.splits.groups import group_photos
from keyout.inputs.splits.likeness import Looks
from keyout.inputs.tables.sheets import heading
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.media.photos import Capture
from keyout.options import SplitOptions
from keyout.progress import say


def divide(
    dataset: Dataset,
    labels: Labels,
    captures: Sequence[Capture],
    looks: Looks | None,
    split_options: SplitOptions,
    folder: Path,
) -> tuple[dict[str, pl.DataFrame], dict[str, dict[str, int]]]:
    """The three splits and the dropped rows, with paths from `folder`; and each rank's codes."""
    grouping = group_photos(dataset, captures, looks, split_options.traits)
    say(grouping.description)
    ranks, reasons = labels.by_rank(), np.full(len(dataset), "", object)
    if rank := _stratifying_rank(list(ranks), split_options.stratify):
        names, classes = ranks[rank]
        pairs = np.unique(np.column_stack([classes, grouping.specimens]), axis=0)
        witnesses = np.bincount(pairs[:, 0] + 1, minlength=len(names) + 1)[classes + 1]
        reasons[witnesses < split_options.fewest] = (
            f"the {rank} has under {split_options.fewest} specimens"
        )
        reasons[classes == BLANK] = f"no {rank}"
    else:
        reasons[~labels.labelled] = "no label"
    kept = np.flatnonzero(reasons == "")
    if not len(kept):
        raise KeyoutError(
            f"Every row would be dropped ({reasons[0]}). Lower --fewest or --stratify."
        )
    strata = labels.strata(kept, classes if rank else None)
    rng, shares = np.random.default_rng(split_options.seed), split_options.fractions
    dealt = deal_shares(*strata, grouping.groups[kept], shares, rng)
    for place, name in enumerate((TRAIN, VALIDATION, TEST)):
        if shares[place] and place not in dealt:
            say(
                f"The {name} split is empty, as the photos that must stay together make only "
                f"{len(np.unique(grouping.groups[kept])):,} groups. Add photos from other "
                "occasions, or say with --group which column holds the occasion."
            )

    table, mappings = as_table(dataset, folder), {}
    table = table.drop(c for c in table.columns if heading(c) in ("split", "subset"))
    dropped = table.with_columns(
        input=pl.Series([sample.input for sample in dataset.samples]),
        row=dataset.sheet.rows,
        reason=pl.Series(reasons.tolist()),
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
