"""Reset a model's promise from labelled photos of the place where it will be used."""

from dataclasses import replace

import numpy as np

from keyout.arrays import Ints, concatenate, rows_of, shared_weights
from keyout.calibration.logistic import fit_platt
from keyout.calibration.out_of_fold import Cases, Origin, OutOfFold, Use
from keyout.calibration.promise import fit_thresholds, replay, similarity_floor
from keyout.inputs.dataset import Dataset
from keyout.inputs.splits.folds import plain_folds
from keyout.inputs.taxa.taxonomy import BLANK, UNSEEN
from keyout.model.bundle import ModelBundle
from keyout.pipeline.evaluation import Evaluation, TaskResult, evaluate_dataset, summarise
from keyout.pipeline.predictor import Predictor
from keyout.tasks.classification.task import Classification

_FOLDS = 10


def recalibrate(predictor: Predictor, dataset: Dataset) -> ModelBundle:
    """The same model, with new thresholds for every task that the photos have labels for.

    Its estimate is out of sample: each photo is answered under thresholds that the others set.
    """
    evaluation = evaluate_dataset(predictor, dataset)
    calibrated = _calibrated(predictor, evaluation)
    if Use.LONE_PHOTOS in evaluation.cases.use:
        # The thresholds have a say in which frames an observation is answered from.
        options = replace(predictor.options, max_error=None, threshold=None)
        again = Predictor(calibrated.model, options, predictor.device)
        evaluation = evaluate_dataset(again, dataset, evaluation.grouping)
        calibrated = _calibrated(predictor, evaluation)

    results = []
    for result in evaluation.results:
        if isinstance(result.task, Classification):
            index = result.task.index
            scored = _out_of_sample(predictor.classifications[index], result, evaluation.cases)
            result = replace(result, task=calibrated.tasks[index], scored=scored)
        results.append(result)
    estimate = summarise(calibrated, replace(evaluation, results=results))
    return replace(calibrated.model, estimate=estimate)


def _calibrated(predictor: Predictor, evaluation: Evaluation) -> Predictor:
    tasks = list(predictor.model.tasks)
    for result in evaluation.results:
        if isinstance(result.task, Classification):
            task = predictor.classifications[result.task.index]
            tasks[task.index] = _with_sample(task, _sample(task, result, evaluation.cases))
    return Predictor(replace(predictor.model, tasks=tuple(tasks)))


def _sample(task: Classification, result: TaskResult, cases: Cases) -> OutOfFold:
    """The local cases. The model was not trained on them, so they are as good as out of fold."""
    scored = result.scored
    known = ~(scored.truth == UNSEEN).any(axis=1) | (not task.novelty)
    labels = _labels(result, cases)
    return OutOfFold.of(cases, scored, scored, scored.truth, known, labels, scored)


def _labels(result: TaskResult, cases: Cases) -> Ints:
    names = ["/".join(result.truth.lineages[row]) for row in cases.row]
    return np.unique(names, return_inverse=True)[1]


def _out_of_sample(task: Classification, result: TaskResult, cases: Cases) -> object:
    """The cases as scored, but each answered by a calibration that never saw its group."""
    sample, scored = _sample(task, result, cases), result.scored
    confidence, known_p, depth = (
        np.copy(own) for own in (scored.confidence, scored.known_p, scored.depth)
    )
    depth[:] = -1  # with a single group, nothing can be shown
    for fold in plain_folds(_labels(result, cases), cases.group, _FOLDS, np.random.default_rng(0)):
        parameters = _with_sample(task, rows_of(sample, fold.train)).parameters
        answers = replay(task.taxonomy, rows_of(sample, fold.test), parameters)
        confidence[fold.test], known_p[fold.test], depth[fold.test] = answers
    return replace(scored, confidence=confidence, known_p=known_p, depth=depth)


def _with_sample(task: Classification, local: OutOfFold) -> Classification:
    """The task with its confidence and its thresholds set from the `local` cases."""
    before, local = task.out_of_fold, rows_of(local, (local.truth != BLANK).any(axis=1))
    weight, right = shared_weights(local.specimen), local.best == local.truth
    platt = np.column_stack(
        [
            fit_platt(local.odds_if_known[used, depth], right[used, depth], weight[used])
            for depth, used in enumerate((local.known[:, None] & (local.truth != BLANK)).T)
        ]
    )
    floor = similarity_floor(local.similarity)
    if len(before.known):
        floor = min(floor, float(task.parameters.floor[0]))
    # A threshold that only stood in for the promise gives way to it.
    promise = replace(task.promise, threshold=None) if task.caveat else task.promise
    out_of_fold = concatenate([local, *_unseen_cases(task, local)])
    parameters = fit_thresholds(task.taxonomy, out_of_fold, promise, floor, platt)
    return replace(task, promise=promise, caveat="", parameters=parameters, out_of_fold=out_of_fold)


def _unseen_cases(task: Classification, local: OutOfFold) -> list[OutOfFold]:
    """Local photos seldom hold enough unseen species, so those withheld in training stand in.

    They are many, and must not drown the local ones: the promise holds for those alone too.
    """
    before = task.out_of_fold
    usual = (before.use == Use.USUAL) & (before.origin != Origin.LOCAL)
    withheld = rows_of(before, ~before.known & usual & bool(task.novelty))
    if not len(withheld.known):
        return []
    withheld = replace(
        withheld,
        cluster=withheld.cluster + local.cluster.min(initial=0),
        specimen=withheld.specimen + local.specimen.max(initial=0) + 1,
    )
    unseen = rows_of(local, ~local.known)
    return [
        *(replace(withheld, use=np.full_like(withheld.use, use)) for use in np.unique(local.use)),
        replace(unseen, origin=np.full_like(unseen.origin, Origin.LOCAL)),
    ]
