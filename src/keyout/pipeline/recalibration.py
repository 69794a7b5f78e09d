"""Reset a model's promise from labelled photos of the place where it will be used."""

from dataclasses import replace

import numpy as np

from keyout.arrays import concatenate, rows_of, shared_weights
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.logistic import fit_platt
from keyout.calibration.out_of_fold import LOCAL, STRANGERS, USUAL, OutOfFold, PredictionGroups
from keyout.calibration.promise import Promise, fit_thresholds, similarity_floor
from keyout.inputs.taxa.taxonomy import BLANK, UNSEEN
from keyout.model.file import ModelBundle
from keyout.pipeline.evaluation import LabelledPredictions


def recalibrate(
    parts: ModelBundle, judged: LabelledPredictions, promises: list[Promise]
) -> ModelBundle:
    """The same model, with new thresholds for every question that the photos have labels for."""
    questions, parameters, out_of_fold = (
        list(parts.manifest.questions),
        list(parts.parameters),
        list(parts.out_of_fold),
    )
    for index, promise in enumerate(promises):
        if (judged.marks[index].truth != BLANK).any():
            if questions[index].caveat:  # a threshold that only stood in for the promise
                promise = replace(promise, threshold=None)
            out_of_fold[index], parameters[index] = _reset(parts, judged, index, promise)
            questions[index] = replace(questions[index], promise=promise, caveat="")
    manifest = replace(parts.manifest, questions=tuple(questions))
    return replace(
        parts, manifest=manifest, parameters=tuple(parameters), out_of_fold=tuple(out_of_fold)
    )


def _reset(
    parts: ModelBundle, judged: LabelledPredictions, index: int, promise: Promise
) -> tuple[OutOfFold, DecisionParameters]:
    question, before = parts.manifest.questions[index], parts.out_of_fold[index]
    prediction, truth, rows = judged.predictions[index], judged.marks[index].truth, judged.units.row
    names = np.unique(
        ["/".join(lineage) for lineage in judged.truth.lineages[index]], return_inverse=True
    )[1]
    grouping = judged.grouping
    witnesses = PredictionGroups(
        rows, names[rows], grouping.groups[rows], grouping.specimens[rows], judged.units.setting
    )
    known = ~(truth == UNSEEN).any(axis=1) | (not question.novelty)
    local = OutOfFold.of(prediction, prediction, truth, known, witnesses)
    local = rows_of(local, (truth != BLANK).any(axis=1))

    weight = shared_weights(local.specimen)
    platt = np.column_stack(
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
    floor = min(floor, float(parts.parameters[index].floor[0])) if len(before.known) else floor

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
    out_of_fold = concatenate([local, *copies])
    return out_of_fold, fit_thresholds(question.taxonomy, out_of_fold, promise, floor, platt)
