"""Verdicts as the table that users get: one row a photo or an observation."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Floats
from keyout.calibration.decision import UNKNOWN, DecisionParameters
from keyout.calibration.verdict import Prediction
from keyout.inputs.boxes import box_table
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.details import Details
from keyout.inputs.taxa.names import is_outside
from keyout.model.bundle import Manifest, Question
from keyout.pipeline.predictor import Decided, Scores

SIGNS = ["\0unreadable", "\0similarity", "\0known"]
"""Columns for the run's own summary, under names that no trait can have."""
_DECIMALS, _ALTERNATIVES = 4, 5
_OUT_OF_RANGE = np.log(0.15)
"""A taxon is flagged where it was seen at under this share of the rate that chance would give."""


def answer_table(
    manifest: Manifest,
    dataset: Dataset,
    scores: Scores,
    decided: Decided,
    parameters: Sequence[DecisionParameters],
    also: list[str],
) -> pl.DataFrame:
    """The rows for one batch. Where no photo could be read, all but the problem is empty."""
    columns: dict[str, Any] = {}
    for question, prediction in zip(manifest.questions, decided.predictions, strict=True):
        if question.is_trait:
            columns |= _trait_columns(question, prediction)
        else:
            columns |= _taxon_columns(question, prediction, manifest.details)
    for flag, p in zip(manifest.flags, decided.flags.T, strict=True):
        columns |= {flag.name: (p >= flag.threshold).astype(np.int8), f"{flag.name}_p": _tidy(p)}
    for number, value in zip(manifest.numbers, decided.numbers.T, strict=True):
        for suffix, sign in (("", 0), ("_low", -1), ("_high", 1)):
            bound = pl.Series(value + sign * number.reach, dtype=pl.Float64)
            columns[number.name + suffix] = bound.round_sig_figs(6)
        columns[f"{number.name}_p"] = _tidy(np.full(len(value), number.coverage))
    if dataset.has_observations and manifest.taxon:
        columns["also"] = _texts(also)
    if manifest.questions:
        columns["note"] = _texts(_notes(manifest, decided.predictions[0], parameters[0]))
    first = decided.predictions[0] if decided.predictions else None
    nothing = np.zeros(len(scores.readable), np.float32)
    columns |= {
        SIGNS[1]: first.similarity if first else nothing,
        SIGNS[2]: first.known if first else nothing,
    }
    detected = dataset.index["detected"][scores.batch.firsts]
    answered = pl.Series(scores.readable.sum(axis=1) > 0) & (detected == "")
    table = pl.DataFrame(columns).select(pl.when(answered).then(pl.all()).name.keep())
    if manifest.taxon and dataset.cropped:  # the detector has answered for what is no animal
        found = pl.lit(detected).replace("", None)
        note = pl.when(found.is_not_null()).then(pl.lit("by the detector")).otherwise("note")
        table = table.with_columns(found.fill_null(pl.col("answer")).alias("answer"), note=note)
    unreadable = (scores.batch.members - scores.readable).sum(axis=1).astype(np.int64)
    return table.insert_column(0, _names(dataset, scores)).with_columns(
        pl.Series(SIGNS[0], unreadable), problem=_texts(_problems(dataset, scores))
    )


def alternatives(
    manifest: Manifest, scores: Scores, decided: Decided
) -> list[list[dict[str, Any]]]:
    """For each observation: the best guess at the deepest rank, then the likeliest others."""
    if manifest.taxon is None:
        return [[] for _ in scores.readable]
    taxonomy, prediction = manifest.taxon.taxonomy, decided.predictions[0]
    offered = taxonomy.named[-1] & scores.allowed[scores.readable.argmax(axis=1)]
    offered &= scores.readable.any(axis=1, keepdims=True)
    merits = prediction.probabilities + (np.arange(offered.shape[1]) == prediction.best[:, -1:])
    return [
        [{"name": taxonomy.names[-1][tip], "p": float(p[tip])} for tip in tips if own[tip]]
        for tips, own, p in zip(
            np.argsort(-merits * offered)[:, :_ALTERNATIVES],
            offered,
            _tidy(prediction.probabilities),
            strict=True,
        )
    ]


def one_row_a_box(dataset: Dataset) -> Dataset:
    """Boxes are answered one by one, as two in a photo may hold different animals."""
    return dataset.each_alone() if dataset.cropped else dataset


def carried_columns(dataset: Dataset, keep: Iterable[str]) -> pl.DataFrame:
    """For each row: what tells one box from another, and the input's columns to `keep`."""
    columns = [dataset.column(name, "keep") for name in keep]
    if dataset.cropped:
        events = [dataset.index["observation"]] if dataset.has_observations else []
        columns = [*events, *box_table(dataset.sources), *columns]
    return pl.DataFrame({column.name: column for column in columns})


def _taxon_columns(question: Question, prediction: Prediction, details: Details) -> dict[str, Any]:
    taxonomy, depths = question.taxonomy, prediction.depth.tolist()
    best = [
        [names[t] for t in taxa]
        for names, taxa in zip(taxonomy.names, prediction.best.T, strict=True)
    ]
    confidence = _tidy(prediction.confidence)
    at_depth = np.where(
        prediction.depth == UNKNOWN, np.nan, confidence[np.arange(len(depths)), depths]
    )
    answers = ["unknown" if d == UNKNOWN else best[d][row] for row, d in enumerate(depths)]
    ranks = [
        "" if d == UNKNOWN or is_outside(a) else taxonomy.ranks[d]
        for d, a in zip(depths, answers, strict=True)
    ]
    columns = {
        "answer": answers,
        "rank": _texts(ranks),
        "confidence": pl.Series(at_depth, nan_to_null=True),
        **{name: _texts([own.get(a, "") for a in answers]) for name, own in details.items()},
    }
    for depth, rank in enumerate(taxonomy.ranks):
        named = taxonomy.named[depth][prediction.best[:, depth]]
        columns[f"best_{rank}"] = _texts(best[depth])
        p = np.where(named, confidence[:, depth], np.nan)
        columns[f"best_{rank}_p"] = pl.Series(p, nan_to_null=True)
    return columns | {"known_p": _tidy(prediction.known_p)}


def _trait_columns(question: Question, prediction: Prediction) -> dict[str, Any]:
    (name,), columns = question.taxonomy.ranks, _taxon_columns(question, prediction, {})
    best = f"best_{name}"
    return {name: columns["answer"], f"{name}_p": columns[f"{best}_p"], best: columns[best]}


def _notes(manifest: Manifest, prediction: Prediction, parameters: DecisionParameters) -> list[str]:
    notes = []
    for similarity, fits in zip(prediction.similarity, prediction.fit, strict=True):
        odd = [c.name for c, fit in zip(manifest.context, fits, strict=True) if fit < _OUT_OF_RANGE]
        if similarity < parameters.floor[0]:
            notes.append("unlike any training photo")
        else:
            notes.append(f"out of its usual range: {', '.join(odd)}" if odd else "")
    return notes


def _names(dataset: Dataset, scores: Scores) -> pl.Series:
    index = dataset.index[scores.batch.firsts]
    if not dataset.has_observations:
        return index["image"]
    return index["observation"].zip_with(index["observation"] != "", index["image"])


def _problems(dataset: Dataset, scores: Scores) -> list[str]:
    found: list[list[str]] = [[] for _ in scores.batch.members]
    for row, owner, problem in zip(
        scores.batch.rows, scores.batch.owners, scores.photos.problems, strict=True
    ):
        if problem:
            image = f"{dataset.index['image'][int(row)]}: " if dataset.has_observations else ""
            found[owner].append(image + problem)
    return ["; ".join(problems) for problems in found]


def _texts(values: list[str]) -> pl.Series:
    return pl.Series([value or None for value in values], dtype=pl.String)


def _tidy(p: Floats) -> Floats:
    return p.astype(np.float64).round(_DECIMALS)
