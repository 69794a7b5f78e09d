"""The columns of `identify` for one observation, on a graph's arrays.

Each is a vector. Texts are to be joined by "; ", and an empty text or NaN stands for no value.
"""

from collections.abc import Iterable, Sequence

import ndonnx as xp
import numpy as np

from keyout.arrays import Array, Bools
from keyout.calibration.decision import Prediction
from keyout.calibration.reasons import NO_REASON, Reason
from keyout.inputs.presence import PRESENT
from keyout.inputs.taxa.names import is_outside
from keyout.pipeline.answers import NO_ANIMAL, OUT_OF_RANGE
from keyout.pipeline.predictor import Predictor
from keyout.regions.choice import ANSWERS
from keyout.tasks.classification.task import Classification
from keyout.tasks.flag import Flags
from keyout.tasks.number import Numbers
from keyout.tasks.taxon import ALTERNATIVES, Taxon

Arrays = dict[str, Array]
"""A graph's arrays, by name."""


def of(
    predictor: Predictor, outputs: Arrays, allowed: Bools, listed: Array, regions: Arrays
) -> Arrays:
    """From the decision's `outputs` for the observation, and then for any other species in it.

    `listed` [photos] marks those of the `regions` that are of no other species.
    """
    first = {name: own[:1, ...] for name, own in outputs.items()}
    columns: Arrays = {}
    for task in predictor.tasks:
        if isinstance(task, Taxon):
            columns |= _taxon(task, task.prediction(first)) | _doubt(task, first, allowed)
            columns["also"] = _also(task, task.prediction(outputs))
        elif isinstance(task, Classification):
            columns |= _category(task, task.prediction(first))
        elif isinstance(task, Flags):
            columns |= _flags(task, first["flags"])
        elif isinstance(task, Numbers):
            columns |= _numbers(task, first["numbers"])
    if predictor.classifications:
        columns["note"] = _note(predictor, predictor.classifications[0].prediction(first))
    return _with_regions(columns, listed, regions) if regions else columns


def _taxon(task: Taxon, prediction: Prediction) -> Arrays:
    taxonomy = task.taxonomy
    names = [name for own in taxonomy.names for name in own]
    ranks = np.repeat(taxonomy.ranks, np.diff(taxonomy.offsets)).tolist()
    ranks = ["" if is_outside(name) else rank for name, rank in zip(names, ranks, strict=True)]
    answered, depth = prediction.depth >= 0, xp.maximum(prediction.depth, 0)
    taxon = xp.take(prediction.best[0, :] + xp.asarray(taxonomy.offsets[:-1]), depth)
    columns = {
        "answer": xp.where(answered, _texts(names, taxon), "unknown"),
        "rank": _only(answered, _texts(ranks, taxon)),
        "confidence": _only(answered, _rounded(xp.take(prediction.confidence[0, :], depth))),
    }
    for column, values in task.details.items():
        columns[column] = _only(answered, _texts((values.get(own, "") for own in names), taxon))
    for place, rank in enumerate(taxonomy.ranks):
        best = columns[f"best_{rank}"] = _texts(taxonomy.names[place], prediction.best[:, place])
        columns[f"best_{rank}_p"] = _only(best != "", _rounded(prediction.confidence[:, place]))
    return columns | {"known_p": _rounded(prediction.known_p)}


def _doubt(task: Taxon, outputs: Arrays, allowed: Bools) -> Arrays:
    taxonomy, prediction, doubt = task.taxonomy, task.prediction(outputs), task.doubt(outputs)
    by_merit = xp.argsort(-doubt.candidates[0, :])
    is_candidate = xp.take(doubt.candidates[0, :], by_merit) > 0
    reason = _texts((own.value for own in Reason), xp.maximum(doubt.why, 0))
    offered, p = taxonomy.named[-1] & allowed, prediction.probabilities[0, :]
    merits = xp.where(xp.asarray(np.arange(len(offered))) == prediction.best[:, -1], 2.0, p)
    likeliest = xp.argsort(xp.where(xp.asarray(offered), -merits, 1.0))
    tips = likeliest[: min(ALTERNATIVES, int(offered.sum()))]
    return {
        "candidates": _only(is_candidate, _texts(taxonomy.names[-1], by_merit)),
        "why": _only(doubt.why != NO_REASON, reason),
        "alternatives.name": _texts(taxonomy.names[-1], tips),
        "alternatives.p": _rounded(xp.take(doubt.chances[0, :], tips)),
    }


def _also(task: Taxon, records: Prediction) -> Array:
    taxonomy, tips = task.taxonomy, records.best[1:, -1]
    named = (records.depth[1:] == len(taxonomy.ranks) - 1) & ~_at(taxonomy.outside, tips)
    return _only(named, _texts(taxonomy.names[-1], tips))


def _category(task: Classification, prediction: Prediction) -> Arrays:
    (name,), best = task.names, _texts(task.taxonomy.names[0], prediction.best[:, 0])
    return {
        name: xp.where(prediction.depth >= 0, best, "unknown"),
        f"{name}_p": _rounded(prediction.confidence[:, 0]),
        f"best_{name}": best,
    }


def _flags(task: Flags, p: Array) -> Arrays:
    columns = {}
    for place, flag in enumerate(task.flags):
        columns[flag.name] = xp.astype(p[:, place] >= flag.threshold, xp.float32)
        columns[f"{flag.name}_p"] = _rounded(p[:, place])
    return columns


def _numbers(task: Numbers, values: Array) -> Arrays:
    columns = {}
    for place, number in enumerate(task.numbers):
        for suffix, sign in (("", 0), ("_low", -1), ("_high", 1)):
            columns[number.name + suffix] = values[:, place] + sign * number.reach
        columns[f"{number.name}_p"] = _rounded(xp.asarray([number.coverage], dtype=xp.float32))
    return columns


def _note(predictor: Predictor, prediction: Prediction) -> Array:
    note = xp.asarray([""])
    for place, column in enumerate(predictor.model.context):
        start = xp.where(note == "", "out of its usual range: ", note + ", ")
        note = xp.where(prediction.fit[:, place] < float(OUT_OF_RANGE), start + column.name, note)
    floor = float(predictor.classifications[0].parameters.floor[0])
    return xp.where(prediction.similarity < floor, Reason.UNRELATED.value, note)


def _with_regions(columns: Arrays, listed: Array, regions: Arrays) -> Arrays:
    """The finder answers for what is no animal, unless there is an animal too."""
    frames, kinds = regions["frame"], regions["kind"]
    animal = listed & (regions["presence"] >= PRESENT)
    nothing = ~xp.any(animal, keepdims=True)
    first = xp.argmax(xp.astype(kinds > 0, xp.int32), axis=0, keepdims=True)
    detected = _only(nothing, _texts(ANSWERS, xp.take(kinds, first)))
    if "note" in columns:
        columns["note"] = xp.where(nothing, NO_ANIMAL, columns["note"])
    columns = {name: _only(detected == "", own) for name, own in columns.items()}
    if "answer" in columns:
        columns["answer"] = xp.where(detected == "", columns["answer"], detected)
        columns["note"] = xp.where(detected == "", columns["note"], "by the detector")
    together = xp.astype((frames[:, None] == frames[None, :]) & animal, xp.float32)
    return columns | {"animals": xp.max(xp.sum(together, axis=1), keepdims=True)}


def _only(condition: Array, column: Array) -> Array:
    return xp.where(condition, column, "" if column.dtype == xp.utf8 else np.nan)


def _texts(texts: Iterable[str], index: Array) -> Array:
    return _at(list(texts), index)


def _at(table: Sequence[str] | Bools, index: Array) -> Array:
    return xp.take(xp.asarray(np.array(table)), index)


def _rounded(p: Array) -> Array:
    """To four decimals, as in the table."""
    return xp.round(p * 1e4) / 1e4
