"""Run a model over labelled photos, for `evaluate` and `calibrate`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keyout.api.model import Model
from keyout.arrays import Floats, Ints, concatenate, rows_of
from keyout.assess.classes import ScoredAnswers
from keyout.assess.findings import Assessed, Findings
from keyout.assess.metrics import places
from keyout.assess.open_set import OpenSet
from keyout.assess.traits import flag_figures, number_figures
from keyout.assess.truth import Truth, read_truth
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.mixed import split_mixed
from keyout.calibration.out_of_fold import LONE_PHOTOS, USUAL
from keyout.calibration.verdict import Prediction
from keyout.encoders.embed import Embeddings
from keyout.errors import KeyoutError
from keyout.inputs.captures import captures_of
from keyout.inputs.dataset import Dataset
from keyout.inputs.splits.groups import Grouping, group_photos
from keyout.inputs.splits.likeness import Looks
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.model.file import short_hashes
from keyout.options import PredictOptions
from keyout.pipeline.predictor import Scores


@dataclass(frozen=True)
class Units:
    """The observations or lone photos that were judged: [n] each, or [n, traits]."""

    row: Ints
    setting: Ints
    flags: Floats
    numbers: Floats


@dataclass(frozen=True)
class Marks:
    """For one question and each unit: the true taxa, and how many were put ahead. [n, ranks]"""

    truth: Ints
    places: Ints


@dataclass(frozen=True)
class LabelledPredictions:
    """A model's verdicts on labelled photos.

    Attributes:
        problems: For each photo, why it could not be read.
        overlap: The rows that were left out because the model was trained on them.
    """

    dataset: Dataset
    truth: Truth
    grouping: Grouping
    units: Units
    predictions: list[Prediction]
    marks: list[Marks]
    problems: list[str]
    overlap: Ints


def judge(
    model: Model,
    dataset: Dataset,
    predict_options: PredictOptions,
    dates: str | None,
    parameters: Sequence[DecisionParameters],
) -> LabelledPredictions:
    """Identify every observation, and every photo alone, leaving out what was trained on."""
    truth = read_truth(model.parts.manifest, dataset)
    several = len(np.unique(dataset.observations)) < len(dataset)
    found, photos, order, overlap = [], [], [], []
    for scores in model.engine.score(dataset, predict_options, dates, exif=True):
        seen = np.isin(short_hashes(scores.photos.digests), model.parts.photos)
        # The other photos of a specimen that was trained on would flatter just as much.
        fresh = (scores.batch.members @ seen == 0) & scores.readable.any(axis=1)
        overlap.append(scores.batch.rows[(scores.batch.members @ seen > 0)[scores.batch.owners]])
        photos.append(scores.photos)
        order.append(scores.batch.rows)
        if fresh.any():
            members = split_mixed(model.engine, scores, parameters)[0][fresh]
            found.append(_judge(model, scores, members, parameters, truth, USUAL))
            if several:
                alone = np.eye(len(seen), dtype=np.float32)[scores.readable[fresh].any(axis=0)]
                found.append(_judge(model, scores, alone, parameters, truth, LONE_PHOTOS))
    every = Embeddings.joined(photos).select(np.argsort(np.concatenate(order)))
    if not found:
        raise KeyoutError(
            "The model was trained on all of these photos, so they can't test it. Use other "
            "photos, or read the cross-validated figures in its report."
            if every.readable.any()
            else f"No photo could be read. {dataset.where(0)}: {every.problems[0]}."
        )
    units, predictions, marks = zip(*found, strict=True)
    captures = captures_of(dataset, every.captures, dates)
    return LabelledPredictions(
        dataset=dataset,
        truth=truth,
        grouping=group_photos(dataset, captures, Looks(every.vectors, every.sketches)),
        units=concatenate(units),
        predictions=[concatenate(own) for own in zip(*predictions, strict=True)],
        marks=[concatenate(own) for own in zip(*marks, strict=True)],
        problems=every.problems,
        overlap=np.concatenate(overlap),
    )


def assess(model: Model, judged: LabelledPredictions, predict_options: PredictOptions) -> Findings:
    """The results for whatever the photos have labels for."""
    manifest, units = model.parts.manifest, judged.units
    groups, usual = judged.grouping.groups[units.row], units.setting == USUAL
    questions = []
    for index, promise in enumerate(model.engine.promises(predict_options)):
        prediction, marks = judged.predictions[index], judged.marks[index]
        labelled = (marks.truth != BLANK).any(axis=1)
        if not labelled.any():
            continue
        scored = ScoredAnswers(
            marks.truth, prediction.best, marks.places, prediction.confidence, prediction.depth,
            prediction.known_p, marks.truth > BLANK, np.ones(len(usual)), groups, units.row,
        )  # fmt: skip
        known, rows = scored.fair[:, -1], usual & (marks.truth[:, -1] != BLANK)
        open_set = None
        if not manifest.questions[index].is_trait and 0 < known[rows].sum() < rows.sum():
            parts = prediction.known_p, prediction.signals, known, scored.right[:, -1]
            open_set = OpenSet.of(*(part[rows] for part in parts))
        by_photo = None if usual.all() else rows_of(scored, labelled & ~usual)
        own = rows_of(scored, labelled & usual)
        questions.append(Assessed(manifest.questions[index], promise, own, by_photo, open_set))
    rows, truth = units.row[usual], judged.truth
    flags = {}
    if not np.isnan(truth.flags).all():
        flags = flag_figures(manifest.flags, truth.flags[rows], units.flags[usual], groups[usual])
    numbers = {
        number.name: number_figures(number, values[rows], predicted[usual], groups[usual])
        for number, values, predicted in zip(
            manifest.numbers, truth.numbers.T, units.numbers.T, strict=True
        )
        if not np.isnan(values).all()
    }
    return Findings(questions, flags, numbers)


def _judge(
    model: Model,
    scores: Scores,
    members: Floats,
    parameters: Sequence[DecisionParameters],
    truth: Truth,
    setting: int,
) -> tuple[Units, list[Prediction], list[Marks]]:
    decided = model.engine.decide(scores, members, parameters)
    rows = scores.batch.rows[members.argmax(axis=1)]
    predictions, marks = [], []
    for index, prediction in enumerate(decided.predictions):
        taxa = (truth.observations if setting == USUAL else truth.photos)[index][rows]
        marks.append(
            Marks(taxa, places(model.parts.manifest.questions[index].taxonomy, prediction, taxa))
        )
        predictions.append(prediction.brief())
    return (
        Units(rows, np.full(len(rows), setting), decided.flags, decided.numbers),
        predictions,
        marks,
    )
