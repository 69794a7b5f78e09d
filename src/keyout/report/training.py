"""The report that `train` writes."""

from dataclasses import replace
from typing import Any

import numpy as np

from keyout.files import Output
from keyout.pipeline.preparation import TrainingInput
from keyout.pipeline.training import TrainingResult
from keyout.report import method_plots, plots
from keyout.report.page import write_page
from keyout.report.section import Section
from keyout.report.summary import Measured, summarise, unit_of
from keyout.tasks.classification.training import FittedClassification

_ERRORS = (0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2)
_FEW_PHOTOS = 5


def write_training_report(
    training_input: TrainingInput, result: TrainingResult, page: Output
) -> None:
    """Write the page."""
    curves = result.model.estimate.get("finetune", {}).get("curves", ())
    tested = result.classifications if len(training_input.dataset) else []
    sections = [Section.of(own.assess(), training_input.dataset) for own in tested]
    write_page(
        "training.html",
        page,
        title=page.path.stem,
        run=training_input,
        curves={caption: image for curve in curves for caption, image in _curves(curve).items()},
        model=result.model,
        figures=result.model.estimate,
        summary=summarise(result.model.estimate, Measured.IN_TRAINING),
        unit=unit_of(result.model.estimate),
        sections=[(s, _extras(s, t)) for s, t in zip(sections, tested, strict=True)],
    )


def _curves(curve: dict[str, Any]) -> dict[str, str]:
    name, epochs = curve["name"], curve["epochs"]
    images = {f"The loss of {name}.": method_plots.losses(epochs)}
    if epochs[0]["accuracy"]:
        images[f"Its own heads, before the model's head is fitted ({name})."] = (
            method_plots.accuracies(epochs)
        )
    return images


def _extras(section: Section, fitted: FittedClassification) -> dict[str, Any]:
    taxonomy, promise, tips = fitted.task.taxonomy, fitted.task.promise, fitted.target.tips
    results = {
        error: fitted.held_out_answers(replace(promise, max_error=error, threshold=None))
        for error in sorted({*_ERRORS, promise.max_error})
    }
    photos = np.bincount(tips[tips >= 0], minlength=len(taxonomy.tips))[taxonomy.named[-1]]
    classes = [own | {"photos": int(n)} for own, n in zip(section.classes, photos, strict=True)]
    weak = [
        c for c in classes if c["tested"] and (c["accuracy"] < 0.9 or c["photos"] < _FEW_PHOTOS)
    ]
    return {
        "classes": classes,
        "needy": sorted(weak, key=_prospects),
        "unvalidated": [own for own in classes if not own["tested"]],
        "depth": plots.depth_against_error(taxonomy.ranks, results, promise.max_error),
        "importance": plots.importance(fitted.importances) if fitted.importances else "",
    }


def _prospects(figures: dict[str, Any]) -> float:
    """Lowest for the class that one more photo would help most: many errors, and few photos."""
    wrong = ((1 - figures["accuracy"]) * figures["tested"] + 0.5) / (figures["tested"] + 1)
    return -wrong / (figures["photos"] + 1) ** 0.5
