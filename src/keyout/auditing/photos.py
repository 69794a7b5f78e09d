"""Photos that are there twice, that show something else, or that can't be read."""

from collections.abc import Iterator

import numpy as np

from keyout.arrays import Bools, Floats
from keyout.auditing.finding import Finding
from keyout.data.corrections import REMOVE
from keyout.data.taxonomy import BLANK
from keyout.decide.promise import outlier_fence
from keyout.training.preparation import Prepared


def duplicates(prepared: Prepared, log_p: Floats) -> Iterator[Finding]:
    """Each copy but the one to keep, which has the likeliest label and is otherwise the first.

    The frames of one observation are meant to be alike, so only identical ones are listed.
    """
    dataset, digests, copies = (
        prepared.dataset,
        prepared.photos.digests,
        prepared.material.grouping.copies,
    )
    targets, splits, observations = (
        prepared.labels.targets,
        dataset.index["split"],
        dataset.observations,
    )
    order, lineages = np.argsort(copies, kind="stable"), dataset.lineages
    for rows in np.split(order, np.flatnonzero(np.diff(copies[order])) + 1):
        if len(rows) < 2:
            continue
        clash = bool(targets) and len(set(targets[0].tips[rows]) - {BLANK}) > 1
        labelled = rows[targets[0].tips[rows] != BLANK] if targets else rows
        kept = int(
            rows[np.nan_to_num(log_p[rows], nan=-1e9).argmax()] if clash else [*labelled, *rows][0]
        )
        for row in rows[rows != kept].tolist():
            current = next(filter(None, reversed(lineages[row])), "")
            same = digests[row] == digests[kept]
            if observations[row] == observations[kept] and not same:
                continue
            suspicion, evidence = (
                0.3,
                "The same file as another" if same else "Nearly the same as another photo",
            )
            if splits[row] != splits[kept]:
                suspicion, evidence = (
                    0.8,
                    f"{evidence}, across the splits {splits[kept] or 'train'} and "
                    f"{splits[row] or 'train'}",
                )
            if clash and targets[0].tips[row] not in (BLANK, targets[0].tips[kept]):
                one, other = (
                    next(filter(None, reversed(targets[0].taxonomy.tips[targets[0].tips[r]])), "")
                    for r in (row, kept)
                )
                suspicion, evidence = 1.0, f"{evidence}, but labelled {one} and not {other}"
            yield Finding(
                row, "duplicate", suspicion, f"{evidence}.", REMOVE, current=current, other=kept
            )


def belong_nowhere(similarity: Floats) -> Bools:
    """[n]: the photos that are far outliers in their `similarity` to the nearest other photo."""
    judged = similarity[~np.isnan(similarity)]
    return similarity < (outlier_fence(judged) if len(judged) else -np.inf)


def outliers(similarity: Floats) -> Iterator[Finding]:
    """The remotest first."""
    rows = np.flatnonzero(belong_nowhere(similarity))
    usual = np.nanmedian(similarity) if len(rows) else 0.0
    for row in rows[np.argsort(similarity[rows])].tolist():
        evidence = (
            f"Like no other photo: its nearest is at {similarity[row]:.2f}, "
            f"where {usual:.2f} is usual."
        )
        yield Finding(row, "outlier", 0.75, evidence, REMOVE)
