"""`keyout.calibrate`"""

from typing import Any

from keyout.api.load import load
from keyout.assess.labelled import judge
from keyout.assess.summary import summarise
from keyout.data.dataset import Dataset
from keyout.data.labelling import read_labelled
from keyout.data.readers import Inputs, flatten
from keyout.data.splits import PICKED
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer, is_model
from keyout.model.identifier import Model
from keyout.model.parts import write_parts
from keyout.options import Answering, Layout, Running, take_all
from keyout.progress import say
from keyout.training.local import recalibrate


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
        **options: Any field of `options.Layout`, `options.Answering` and `options.Running`.

    Returns:
        The calibrated model. Its `estimate` holds the figures for these photos.
    """
    layout, answering, running = take_all(options, Layout, Answering, Running)
    inputs = flatten(data)
    writer = Writer("calibrate", [answering.checklist, *layout.files, *inputs], overwrite)
    model_file = writer.claim(output, is_model) if output else None
    before = load(model).on(running)
    dataset = _fair_sample(read_labelled(inputs, before.reading(layout)))
    judged = judge(before, dataset, answering, layout.dates, before.parts.dials)
    after = Model(recalibrate(before.parts, judged, before.engine.promises(answering))).on(running)
    dials = list(after.parts.dials)
    judged = judge(after, dataset, answering, layout.dates, dials)
    after = Model(after.parts.with_estimate(summarise(after, judged, answering, dials)[1]))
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
