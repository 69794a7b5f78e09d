"""Reset a model's promise from labelled photos of the place where it will be used."""

from dataclasses import replace

import numpy as np

from keyout.arrays import end_to_end, rows_of, shared_weights
from keyout.assess.labelled import Judged
from keyout.data.taxonomy import BLANK, UNSEEN
from keyout.decide.answer import Dials
from keyout.decide.logistic import fit_platt
from keyout.decide.promise import Promise, set_dials, similarity_floor
from keyout.decide.trials import LOCAL, STRANGERS, USUAL, Trials, Witnesses
from keyout.model.parts import Parts


def recalibrate(parts: Parts, judged: Judged, promises: list[Promise]) -> Parts:
    """The same model, with new thresholds for every question that the photos have labels for."""
    questions, dials, trials = list(parts.manifest.questions), list(parts.dials), list(parts.trials)
    for index, promise in enumerate(promises):
        if (judged.marks[index].truth != BLANK).any():
            if questions[index].caveat:  # a threshold that only stood in for the promise
                promise = replace(promise, threshold=None)
            trials[index], dials[index] = _reset(parts, judged, index, promise)
            questions[index] = replace(questions[index], promise=promise, caveat="")
    manifest = replace(parts.manifest, questions=tuple(questions))
    return replace(parts, manifest=manifest, dials=tuple(dials), trials=tuple(trials))


def _reset(parts: Parts, judged: Judged, index: int, promise: Promise) -> tuple[Trials, Dials]:
    question, before = parts.manifest.questions[index], parts.trials[index]
    verdict, truth, rows = judged.verdicts[index], judged.marks[index].truth, judged.units.row
    names = np.unique(
        ["/".join(lineage) for lineage in judged.truth.lineages[index]], return_inverse=True
    )[1]
    grouping = judged.grouping
    witnesses = Witnesses(
        rows, names[rows], grouping.groups[rows], grouping.specimens[rows], judged.units.setting
    )
    known = ~(truth == UNSEEN).any(axis=1) | (not question.novelty)
    local = Trials.of(verdict, verdict, truth, known, witnesses)
    local = rows_of(local, (truth != BLANK).any(axis=1))

    weight = shared_weights(local.specimen)
    tilt = np.column_stack(
        [
            fit_platt(
                local.odds_if_known[used, depth],
                (local.best == local.truth)[used, depth],
                weight[used],
            )
            for depth, used in enumerate((local.known[:, None] & (local.truth != BLANK)).T)
        ]
    )
    floor = similarity_floor(local.similarity)
    floor = min(floor, float(parts.dials[index].floor[0])) if len(before.known) else floor

    # Local photos seldom hold enough unseen species, so those withheld in training go on standing
    # in. They are many, and must not drown the local ones: the promise holds for those alone too.
    usual = np.isin(before.setting, (USUAL, STRANGERS))
    withheld = rows_of(before, ~before.known & usual & bool(question.novelty))
    withheld = replace(
        withheld,
        cluster=withheld.cluster + min(0, local.cluster.min()),
        specimen=withheld.specimen + local.specimen.max() + 1,
    )
    copies = [replace(withheld, setting=withheld.setting + s) for s in np.unique(local.setting)]
    if len(withheld.known):
        unseen = rows_of(local, ~local.known)
        copies.append(replace(unseen, setting=unseen.setting + LOCAL))
    trials = end_to_end([local, *copies])
    return trials, set_dials(question.taxonomy, trials, promise, floor, tilt)
