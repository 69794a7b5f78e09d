"""`keyout.calibrate`"""

from typing import Any

from keyout.api.load import load
from keyout.api.model import Model
from keyout.assess.summary import summarise
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer, is_model
from keyout.inputs.dataset import Dataset
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import Inputs, flatten
from keyout.inputs.splits.assignment import PICKED
from keyout.model.file import write_parts
from keyout.options import DeviceOptions, InputOptions, PredictOptions, take_all
from keyout.pipeline.evaluation import judge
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
        **options: Any field of `options.InputOptions`, `options.PredictOptions` and `options.DeviceOptions`.

    Returns:
        The calibrated model. Its `estimate` holds the figures for these photos.
    """
    input_options, predict_options, device_options = take_all(
        options, InputOptions, PredictOptions, DeviceOptions
    )
    inputs = flatten(data)
    writer = Writer(
        "calibrate", [predict_options.checklist, *input_options.files, *inputs], overwrite
    )
    model_file = writer.claim(output, is_model) if output else None
    before = load(model).on(device_options)
    dataset = _fair_sample(read_labelled(inputs, before.reading(input_options)))
    judged = judge(before, dataset, predict_options, input_options.dates, before.parts.parameters)
    after = Model(recalibrate(before.parts, judged, before.engine.promises(predict_options))).on(
        device_options
    )
    parameters = list(after.parts.parameters)
    judged = judge(after, dataset, predict_options, input_options.dates, parameters)
    after = Model(
        after.parts.with_estimate(summarise(after, judged, predict_options, parameters)[1])
    )
    if model_file:
        write_parts(after.parts, model_file)
    return after


def _fair_sample(dataset: Dataset) -> Dataset:
    fair = (dataset.index["split"] != PICKED).arg_true().to_numpy()
    if not len(fair):
        raise KeyoutError(
            "These labels were all picked by doubt or confirmed in bulk, so they can train a model "
            "but not calibrate one. Label a random sample, as the review's spot check does."
        )
    if len(fair) < len(dataset):
        say(f"Left out {len(dataset) - len(fair):,} labels that were picked by doubt or in bulk.")
    return dataset.select(fair)
