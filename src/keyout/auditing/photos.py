"""Photos that are there twice, that show something else, or that can't be read."""

from collections.abc import Iterator

import numpy as np

from keyout.arrays import Bools, Floats
from keyout.auditing.finding import Finding
from keyout.calibration.promise import outlier_fence
from keyout.inputs.labels.corrections import REMOVE
from keyout.inputs.splits.assignment import PICKED, TRAIN
from keyout.inputs.taxa.lineages import deepest
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.pipeline.preparation import TrainingInput


def duplicates(training_input: TrainingInput, log_p: Floats) -> Iterator[Finding]:
    """Each copy but the one to keep, which has the likeliest label and is otherwise the first.

    The frames of one observation are meant to be alike, so only identical ones are listed.
    """
    dataset, targets, digests = (
        training_input.dataset,
        training_input.labels.targets,
        training_input.digests,
    )
    copies, observations = training_input.training_set.grouping.copies, dataset.observations
    tips = targets[0].tips if targets else np.zeros(len(dataset), np.int64)
    names = list(map(deepest, dataset.lineages))
    splits = [TRAIN if own.split in ("", PICKED) else own.split for own in dataset.samples]
    order = np.argsort(copies, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(copies[order])) + 1):
        if len(rows) < 2:
            continue
        kept = int(rows[np.argmax(tips[rows] != BLANK)])
        if len(set(tips[rows]) - {BLANK}) > 1:
            kept = int(rows[np.nan_to_num(log_p[rows], nan=-1e9).argmax()])
        for row in rows[rows != kept].tolist():
            same = digests[row] == digests[kept]
            regions_of_one = dataset.samples[row].where == dataset.samples[kept].where
            if regions_of_one or (observations[row] == observations[kept] and not same):
                continue
            suspicion = 0.3
            said = "The same file as another" if same else "Nearly the same as another photo"
            if splits[row] != splits[kept]:
                suspicion, said = 0.8, f"{said}, across the splits {splits[kept]} and {splits[row]}"
            if tips[row] not in (BLANK, tips[kept]):
                suspicion, said = 1.0, f"{said}, but labelled {names[row]} and not {names[kept]}"
            yield Finding(row, "duplicate", suspicion, f"{said}.", REMOVE, "", names[row], kept)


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
            f"Its similarity to the photo most like it is {similarity[row]:.2f}, "
            f"where {usual:.2f} is usual."
        )
        yield Finding(row, "outlier", 0.75, evidence, REMOVE)
