"""The report that `evaluate` writes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from keyout.assess.open_set import DEFAULT
from keyout.errors import listing
from keyout.files import Output
from keyout.inputs.readers.paths import printable
from keyout.model.bundle import ModelBundle
from keyout.pipeline.evaluation import Evaluation
from keyout.report import plots
from keyout.report.page import write_page
from keyout.report.section import Section
from keyout.report.summary import Measured, summarise, unit_of
from keyout.tasks.classification.task import Assessment
from keyout.tasks.contract import Figures


@dataclass(frozen=True)
class Subject:
    """What was tested: the `model`, and the model and the inputs as the user gave them."""

    model: ModelBundle
    given_model: object
    given_inputs: Sequence[object]


def write_evaluation_report(
    subject: Subject, evaluation: Evaluation, figures: Figures, page: Output
) -> None:
    """Write the page."""
    dataset = evaluation.dataset
    write_page(
        "evaluation.html",
        page,
        title=page.path.stem,
        model=subject.model,
        model_name=_name(subject.given_model, "a model held in Python"),
        input_names=listing(_name(own, "a table held in Python") for own in subject.given_inputs),
        figures=figures,
        summary=summarise(figures, Measured.IN_EVALUATION),
        unit=unit_of(figures),
        sections=[(Section.of(own, dataset), _plots(own)) for own in evaluation.assessments()],
        skipped=dataset.unreadable(evaluation.problems),
    )


def _name(given: object, otherwise: str) -> str:
    return printable(os.fspath(given)) if isinstance(given, str | os.PathLike) else otherwise


def _plots(assessment: Assessment) -> dict[str, object]:
    """The plot of the first guesses, and by caption those of known against unseen."""
    novelty = {}
    if open_set := assessment.open_set:
        novelty = {
            "ROC curves": plots.roc(open_set),
            "DET curves": plots.det(open_set),
            "Rates against a threshold on known_p": plots.rates(open_set, DEFAULT),
            "Rates against a threshold on the softmax output": plots.rates(open_set, "softmax"),
            "Accuracy on the known species against the threshold": plots.known_accuracy(open_set),
        }
    return {"top_n": plots.top_n(assessment), "novelty": novelty}
