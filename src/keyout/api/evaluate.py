"""`keyout.evaluate`"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from keyout.api.load import load
from keyout.api.model import Model
from keyout.comparing.models import changes, ensemble_figures
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import Inputs, flatten
from keyout.options import DeviceOptions, InputOptions, PredictOptions, take_all
from keyout.pipeline.evaluation import evaluate_dataset, summarise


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
        **options: Any option of `keyout evaluate`.

    Returns:
        The object that `evaluate --json` prints. Its key `accuracy` maps each rank and categorical
        trait to top-1 accuracy.
    """
    input_options, predict_options, device_options = take_all(
        options, InputOptions, PredictOptions, DeviceOptions
    )
    given, inputs = model if isinstance(model, list) else [model], flatten(data)
    paths = [one for item in given for one in models_in(item) or (item,)]
    if output and len(paths) > 1:
        raise KeyoutError("A report is of one model. Give one, or leave out --output.")
    writer = Writer(
        "evaluate", [*paths, predict_options.checklist, *input_options.files, *inputs], overwrite
    )
    page = writer.claim(output) if output else None
    results, evaluations, deepest = {}, {}, {}
    read = cache(partial(read_labelled, inputs))
    for number, path in enumerate(paths, start=1):
        predictor = load(path).predictor(predict_options, device_options)
        name = f"model {number}" if isinstance(path, Model) else str(path)
        dataset = read(predictor.input_options(input_options))
        if by:
            dataset.column(by, "by")
        evaluations[name] = evaluate_dataset(predictor, dataset)
        results[name] = summarise(predictor, evaluations[name], by)
        for task in predictor.classifications[:1]:
            deepest[name] = task.names[-1]
        if page:
            from keyout.report.evaluation import Subject, write_evaluation_report

            subject = Subject(predictor.model, path, inputs)
            write_evaluation_report(subject, evaluations[name], results[name], page)
    if ensemble:
        return ensemble_figures(results, deepest) | {"models": results}
    if not isinstance(model, list) and not models_in(model):
        return results[name]
    steps = [
        {"before": old, "after": new} | changes(evaluations[old], evaluations[new])
        for old, new in pairwise(deepest)
        if deepest[old] == deepest[new]
    ]
    return {"models": results, "changes": steps}


def models_in(folder: Model | StrPath) -> Sequence[Model | StrPath]:
    """The model files in a folder, by name; none if it is no folder."""
    return [] if isinstance(folder, Model) else sorted(Path(folder).glob("[!.]*.keyout"))
