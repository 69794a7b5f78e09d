"""`keyout.calibrate`"""

from typing import Any

import numpy as np

from keyout.api.load import load
from keyout.api.model import Model
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer, is_model
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import Inputs, flatten
from keyout.inputs.splits.assignment import PICKED
from keyout.model.file import write_model
from keyout.options import DeviceOptions, InputOptions, PredictOptions, take_all
from keyout.pipeline.recalibration import recalibrate
from keyout.progress import say


def calibrate(
    model: Model | StrPath,
    data: Inputs,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Model:
    """Reset the promise from labelled photos of the place where the model will be used.

    The photos must be a fair sample of what the model will meet, not the ones it found hard.

    Args:
        model: A model, or the path of its file. It is not changed, unless `output` names that file.
        data: Folders, tables or data frames of labelled photos; one, or a list.
        output: Where to save the calibrated model.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `keyout calibrate`.

    Returns:
        The calibrated model. Its `estimate` holds the figures for these photos, each answered under
        thresholds that were set without it.
    """
    input_options, predict_options, device_options = take_all(
        options, InputOptions, PredictOptions, DeviceOptions
    )
    inputs = flatten(data)
    writer = Writer(
        "calibrate", [predict_options.checklist, *input_options.files, *inputs], overwrite
    )
    model_file = writer.claim(output, is_model) if output else None
    predictor = load(model).predictor(predict_options, device_options)
    dataset = _fair_sample(read_labelled(inputs, predictor.input_options(input_options)))
    calibrated = recalibrate(predictor, dataset)
    if model_file:
        write_model(calibrated, model_file)
    return Model(calibrated)


def _fair_sample(dataset: Dataset) -> Dataset:
    fair = np.flatnonzero(~dataset.in_split(PICKED))
    if not len(fair):
        raise KeyoutError(
            "These labels aren't a random sample, so they can train a model but can't measure its "
            "error. Do a spot check in the review, and give its table."
        )
    if len(fair) < len(dataset):
        say(f"Left out {len(dataset) - len(fair):,} labels that are no part of a random sample.")
    return dataset.select(fair)
