"""`keyout.evaluate`"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from keyout.api.load import load
from keyout.assess import changes
from keyout.assess.labelled import judge
from keyout.assess.summary import summarise
from keyout.data.labelling import read_labelled
from keyout.data.readers import Inputs, flatten
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer
from keyout.model.identifier import Model
from keyout.options import Answering, Layout, Running, take_all


def evaluate(
    model: Model | StrPath | list[Model | StrPath],
    data: Inputs,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
    by: str | None = None,
    ensemble: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Score a model on labelled photos. Unseen species among them give the open-set analysis.

    Args:
        model: A model or the path of its file. For a list, or a folder of files, the key `models`
            holds each result, and `changes` what got worse from each model to the next.
        data: Folders, tables or data frames of labelled photos; one, or a list.
        output: An HTML file to write the figures and plots to.
        by: A column. The key `by` then holds the figures for each of its values.
        ensemble: Take the models as one, each answering for its own deepest rank.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any field of `options.Layout`, `options.Answering` and `options.Running`.

    Returns:
        The object that `evaluate --json` prints. Its key `accuracy` maps each rank and categorical
        trait to top-1 accuracy.
    """
    layout, answering, running = take_all(options, Layout, Answering, Running)
    given, inputs = model if isinstance(model, list) else [model], flatten(data)
    paths = [one for item in given for one in models_in(item) or (item,)]
    if output and len(paths) > 1:
        raise KeyoutError("A report is of one model. Give one, or leave out --output.")
    writer = Writer("evaluate", [*paths, answering.checklist, *layout.files, *inputs], overwrite)
    page = writer.claim(output) if output else None
    results, judgements, deepest = {}, {}, {}
    read = cache(partial(read_labelled, inputs))
    for number, path in enumerate(paths, start=1):
        loaded = load(path).on(running)
        name = f"model {number}" if isinstance(path, Model) else str(path)
        dataset = read(loaded.reading(layout))
        if by:
            dataset.column(by, "by")
        dials = loaded.engine.dials(answering)
        judgements[name] = judged = judge(loaded, dataset, answering, layout.dates, dials)
        findings, results[name] = summarise(loaded, judged, answering, dials, by)
        if questions := loaded.parts.manifest.questions:
            deepest[name] = questions[0].taxonomy.ranks[-1]
        if page:
            from keyout.report.evaluation import write_evaluation_report

            write_evaluation_report(judged, findings, results[name], page)
    if ensemble:
        return changes.ensemble(results, deepest) | {"models": results}
    if not isinstance(model, list) and not models_in(model):
        return results[name]
    steps = [
        {"before": old, "after": new} | changes.changes(judgements[old], judgements[new])
        for old, new in pairwise(deepest)
        if deepest[old] == deepest[new]
    ]
    return {"models": results, "changes": steps}


def models_in(folder: Model | StrPath) -> Sequence[Model | StrPath]:
    """The model files in a folder, by name; none if it is no folder."""
    return [] if isinstance(folder, Model) else sorted(Path(folder).glob("[!.]*.keyout"))
