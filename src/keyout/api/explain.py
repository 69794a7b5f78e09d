"""`keyout.explain`"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from keyout.api.load import load
from keyout.api.model import Model
from keyout.encoders.embed import embed_all
from keyout.errors import KeyoutError
from keyout.explaining.explanation import Explanation
from keyout.explaining.neighbours import TrainingPhotos
from keyout.explaining.photo import Explainer
from keyout.files import Output, StrPath, Writer
from keyout.inputs.readers import Inputs, flatten, is_photo, read
from keyout.options import ExplainOptions, InputOptions, PredictOptions, take_all
from keyout.pipeline.predictor import Predictor
from keyout.progress import track
from keyout.regions.stage import clearest

if TYPE_CHECKING:
    from keyout.explaining.overview import Overview

_MOST = 50


def explain(
    model: Model | StrPath,
    inputs: Inputs,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
    data: Inputs = None,
    **options: Any,
) -> "list[Explanation] | Overview":
    """Say why photos got their answers, or what the model goes by over a whole labelled set.

    Args:
        model: A model, or the path of its file.
        inputs: Photos, to explain one by one; or a folder or table, to explain as a set.
        output: The HTML page. The maps also go beside it as PNGs, in a folder named after it.
        data: The training photos, to show the nearest of them.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `keyout explain`.

    Returns:
        An `Explanation` for each photo, with its maps as arrays; or the set's `Overview`.
    """
    input_options, predict_options, explaining = take_all(
        options, InputOptions, PredictOptions, ExplainOptions
    )
    predictor, inputs = load(model).predictor(predict_options), flatten(inputs)
    read_too = [model, predict_options.checklist, *input_options.files, *flatten(data)]
    page = Writer("explain", [*inputs, *read_too], overwrite).claim(output) if output else None
    explainer = Explainer(predictor, explaining)
    input_options = predictor.input_options(input_options)
    if not (explaining.each or all(map(is_photo, inputs))):
        if explaining != ExplainOptions() or data is not None:
            raise KeyoutError(
                "These options are for single photos. Name the photos, or add --each."
            )
        return _explain_set(predictor, inputs, input_options, page)
    dataset = predictor.read(inputs, input_options)
    if len(dataset) > _MOST:
        raise KeyoutError(f"That is {len(dataset):,} photos, and a page holds {_MOST}. Give fewer.")
    alone = dataset.each_alone()
    rows = track(np.arange(len(alone))[:, None], "Explaining", len(alone))
    explanations = [explainer(alone.take(row)) for row in rows]
    if flatten(data):
        encoders, device_options = predictor.model.encoders, predictor.device
        known = clearest(read(data, replace(input_options, where=())), predictor.region_tools)
        library = TrainingPhotos(known, embed_all(encoders, known.sources, device_options).vectors)
        vectors = embed_all(
            encoders, clearest(alone, predictor.region_tools).sources, device_options
        ).vectors
        for own, vector in zip(explanations, vectors, strict=True):
            own.neighbours.extend(library.nearest(vector))
    if page:
        from keyout.report.explanation import write_explanations

        write_explanations(explanations, predictor.model, predictor.caveats(alone), page)
    return explanations


def _explain_set(
    predictor: Predictor, inputs: Inputs, input_options: InputOptions, page: Output | None
) -> "Overview":
    from keyout.explaining.overview import overview
    from keyout.inputs.labels.reading import read_labelled
    from keyout.report.overview import write_overview

    found = overview(predictor, read_labelled(inputs, input_options))
    if page:
        write_overview(found, page)
    return found
