"""`keyout.calibrate`"""

from dataclasses import replace
from typing import Any

from keyout.api.evaluate import counts
from keyout.api.load import load
from keyout.assess.labelled import assess, judge
from keyout.data.readers import Inputs, flatten, read
from keyout.files import StrPath, check_output
from keyout.model.identifier import Model
from keyout.options import Answering, Layout, take_all
from keyout.training.local import recalibrate


def calibrate(
    model: Model | StrPath, data: Inputs, *, output: StrPath | None = None, **options: Any
) -> Model:
    """Reset the promise from labelled photos of the place where the model will be used.

    The photos must be a fair sample of what the model will meet, not the ones it found hard.

    Args:
        model: A model, or the path of its file. It is not changed.
        data: Folders, tables or data frames of labelled photos; one, or a list.
        output: Where to save the calibrated model.
        **options: Any field of `options.Layout` and `options.Answering`.

    Returns:
        The calibrated model. Its `estimate` holds the figures for these photos.
    """
    layout, answering = take_all(options, Layout, Answering)
    inputs = flatten(data)
    if output:
        check_output(output, [answering.checklist, *inputs])
    before, dataset = load(model), read(inputs, layout)
    judged = judge(before, dataset, answering, layout.dates, before.parts.dials)
    after = Model(recalibrate(before.parts, judged, before.engine.promises(answering)))
    dials = list(after.parts.dials)
    judged = judge(after, dataset, answering, layout.dates, dials)
    estimate = assess(after, judged, answering).summary()
    estimate |= counts(judged, after.caveats(answering, dials))
    after = Model(replace(after.parts, manifest=replace(after.parts.manifest, estimate=estimate)))
    if output:
        after.save(output)
    return after
