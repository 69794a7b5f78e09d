"""`keyout.evaluate`"""

from typing import Any

from keyout.api.load import load
from keyout.assess.findings import no_better_than_guessing
from keyout.assess.labelled import Judged, assess, judge
from keyout.data.readers import Inputs, flatten, read
from keyout.errors import KeyoutError, listing
from keyout.files import StrPath, check_output
from keyout.model.identifier import Model
from keyout.options import Answering, Layout, take_all


def evaluate(
    model: Model | StrPath | list[Model | StrPath],
    data: Inputs,
    *,
    output: StrPath | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score a model on labelled photos. Unseen species among them give the open-set analysis.

    Args:
        model: A model or the path of its file. For a list, the key `models` holds each result.
        data: Folders, tables or data frames of labelled photos; one, or a list.
        output: An HTML file to write the figures and plots to.
        **options: Any field of `options.Layout` and `options.Answering`.

    Returns:
        The object that `evaluate --json` prints. Its key `accuracy` maps each rank and categorical
        trait to top-1 accuracy.
    """
    layout, answering = take_all(options, Layout, Answering)
    models, inputs = model if isinstance(model, list) else [model], flatten(data)
    if output:
        if len(models) > 1:
            raise KeyoutError("A report is of one model. Give one, or leave out --output.")
        check_output(output, [*models, answering.checklist, *inputs])
    dataset, results = read(inputs, layout), {}
    for number, (given, loaded) in enumerate([(given, load(given)) for given in models], start=1):
        dials = loaded.engine.dials(answering)
        judged = judge(loaded, dataset, answering, layout.dates, dials)
        findings = assess(loaded, judged, answering)
        summary = findings.summary()
        summary |= counts(judged, loaded.caveats(answering, dials))
        summary["warnings"] += [line for own in findings.questions for line in own.remarks()]
        if names := no_better_than_guessing(summary):
            summary["warnings"].append(
                f"No better than guessing on these photos: {listing(names)}."
            )
        results[f"model {number}" if given is loaded else str(given)] = summary
        if output:
            from keyout.report.evaluation import write_evaluation_report

            write_evaluation_report(judged, findings, summary, output)
    return {"models": results} if isinstance(model, list) else summary


def counts(judged: Judged, caveats: list[str]) -> dict[str, Any]:
    """How many photos were used, and why the others were not."""
    skipped, overlap = sum(map(bool, judged.problems)), len(judged.overlap)
    warnings = list(caveats)
    if overlap:
        warnings.append(f"Left out {overlap:,} photos of specimens that the model was trained on.")
    if skipped:
        warnings.append(f"Left out {skipped:,} photos that could not be read.")
    return {
        "photos": len(judged.dataset) - skipped - overlap,
        "skipped": skipped,
        "trained_on": overlap,
        "grouping": judged.grouping.description,
        "warnings": warnings,
    }
