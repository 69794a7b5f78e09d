"""The report that `evaluate` writes."""

from typing import Any

from keyout.assess.open_set import DEFAULT
from keyout.files import Output
from keyout.pipeline.evaluation import Evaluation
from keyout.report import plots
from keyout.report.page import write_page
from keyout.report.section import Section
from keyout.tasks.classification.task import Assessment


def write_evaluation_report(evaluation: Evaluation, figures: dict[str, Any], page: Output) -> None:
    """Write the page."""
    dataset = evaluation.dataset
    write_page(
        "evaluation.html",
        page,
        title=page.path.stem,
        figures=figures,
        unit="observation" if dataset.has_observations else "photo",
        sections=[(Section.of(own, dataset), _plots(own)) for own in evaluation.assessments()],
        skipped=dataset.unreadable(evaluation.problems),
    )


def _plots(assessment: Assessment) -> dict[str, dict[str, str]]:
    """Plots by caption: of the best guess, and of known against unseen."""
    guesses = {
        "Top-N accuracy": plots.top_n(assessment),
        "Confusion matrix, with relatives next to each other": plots.confusion_matrix(assessment),
    }
    if not (open_set := assessment.open_set):
        return {"guesses": guesses}
    novelty = {
        "ROC curves": plots.roc(open_set),
        "DET curves": plots.det(open_set),
        "Rates against a threshold on known_p": plots.rates(open_set, DEFAULT),
        "Rates against a threshold on the softmax output": plots.rates(open_set, "softmax"),
        "Accuracy on the known classes against the threshold": plots.known_accuracy(open_set),
    }
    return {"guesses": guesses, "novelty": novelty}
