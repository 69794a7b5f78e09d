"""`keyout.explain`"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from keyout.api.load import load
from keyout.data.readers import Inputs, flatten, is_photo, read
from keyout.encoders.embed import embed_all
from keyout.errors import KeyoutError
from keyout.explaining.explanation import Explanation
from keyout.explaining.neighbours import Library
from keyout.explaining.photo import Explainer
from keyout.files import Output, StrPath, Writer
from keyout.model.identifier import Model
from keyout.options import Answering, Explaining, Layout, take_all
from keyout.progress import track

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
        **options: Any field of `options.Layout`, `options.Answering` and `options.Explaining`.

    Returns:
        An `Explanation` for each photo, with its maps as arrays; or the set's `Overview`.
    """
    layout, answering, explaining = take_all(options, Layout, Answering, Explaining)
    loaded, inputs = load(model), flatten(inputs)
    read_too = [model, answering.checklist, *layout.files, *flatten(data)]
    page = Writer("explain", [*inputs, *read_too], overwrite).claim(output) if output else None
    explainer = Explainer(loaded, answering, explaining, layout.dates)
    layout = loaded.reading(layout)
    if not (explaining.each or all(map(is_photo, inputs))):
        if explaining != Explaining() or data is not None:
            raise KeyoutError(
                "These options are for single photos. Name the photos, or add --each."
            )
        return _explain_set(loaded, inputs, layout, page)
    dataset = read(inputs, layout)
    if len(dataset) > _MOST:
        raise KeyoutError(f"That is {len(dataset):,} photos, and a page holds {_MOST}. Give fewer.")
    alone = dataset.each_alone()
    rows = track(np.arange(len(alone))[:, None], "Explaining", len(alone))
    explanations = [explainer(alone.take(row)) for row in rows]
    if flatten(data):
        encoders, running = loaded.parts.encoders, loaded.engine.running
        known = read(data, replace(layout, where=()))
        library = Library(known, embed_all(encoders, known.sources, running).vectors)
        vectors = embed_all(encoders, alone.sources, running).vectors
        for own, vector in zip(explanations, vectors, strict=True):
            own.neighbours.extend(library.nearest(vector))
    if page:
        from keyout.report.explanation import write_explanations

        write_explanations(
            explanations,
            loaded.parts.manifest,
            loaded.caveats(answering, loaded.engine.dials(answering)),
            page,
        )
    return explanations


def _explain_set(model: Model, inputs: Inputs, layout: Layout, page: Output | None) -> "Overview":
    from keyout.data.labelling import read_labelled
    from keyout.explaining.overview import overview
    from keyout.report.overview import write_overview

    found = overview(model, read_labelled(inputs, layout))
    if page:
        write_overview(found, page)
    return found
