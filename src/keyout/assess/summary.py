"""A model's results on labelled photos, as the plain data that `evaluate --json` prints."""

from dataclasses import replace
from typing import Any

import numpy as np

from keyout.api.model import Model
from keyout.arrays import rows_of
from keyout.assess.findings import Findings, no_better_than_guessing
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.out_of_fold import USUAL
from keyout.errors import KeyoutError, listing
from keyout.options import PredictOptions
from keyout.pipeline.evaluation import LabelledPredictions, assess

_MOST_VALUES = 1000


def summarise(
    model: Model,
    judged: LabelledPredictions,
    predict_options: PredictOptions,
    parameters: list[DecisionParameters],
    by: str | None = None,
) -> tuple[Findings, dict[str, Any]]:
    """The findings, and their summary. `by` names a column to break them down by."""
    findings = assess(model, judged, predict_options)
    summary = findings.summary()
    skipped, overlap = sum(map(bool, judged.problems)), len(judged.overlap)
    warnings = model.caveats(predict_options, parameters)
    if overlap:
        warnings.append(f"Left out {overlap:,} photos of specimens that the model was trained on.")
    if skipped:
        warnings.append(f"Left out {skipped:,} photos that could not be read.")
    warnings += [line for own in findings.questions for line in own.remarks()]
    if names := no_better_than_guessing(summary):
        warnings.append(f"No better than guessing on these photos: {listing(names)}.")
    summary |= {
        "photos": len(judged.dataset) - skipped - overlap,
        "skipped": skipped,
        "trained_on": overlap,
        "grouping": judged.grouping.description,
        "warnings": warnings,
    }
    wording, taxon = model.parts.manifest.wording, model.parts.manifest.taxon
    if not by and taxon and wording and wording.question and judged.dataset.ranks:
        by = judged.dataset.ranks[-1]  # what is described differs by species
    if by:
        summary["by"] = {"column": by, "values": _broken_down(model, judged, predict_options, by)}
    return findings, summary


def _broken_down(
    model: Model, judged: LabelledPredictions, predict_options: PredictOptions, by: str
) -> dict[str, Any]:
    column = judged.dataset.column(by, "by").to_numpy()[judged.units.row]
    usual = judged.units.setting == USUAL
    values, found = np.unique(column[usual]), {}
    if len(values) > _MOST_VALUES:
        raise KeyoutError(f"--by {by} has {len(values):,} values. Choose a column with fewer.")
    for value in values:
        rows = usual & (column == value)
        some = replace(
            judged,
            units=rows_of(judged.units, rows),
            predictions=[rows_of(prediction, rows) for prediction in judged.predictions],
            marks=[rows_of(marks, rows) for marks in judged.marks],
        )
        found[value] = {"tested": int(rows.sum())} | assess(model, some, predict_options).summary()
    return found
