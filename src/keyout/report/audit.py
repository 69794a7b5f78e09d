"""The page that `audit` writes."""

from collections.abc import Sequence

from keyout.auditing.finding import NO_PHOTO, Finding
from keyout.files import Output
from keyout.pipeline.preparation import TrainingInput
from keyout.report.page import write_page
from keyout.report.pictures import thumbnail

_SHOWN = 60
_TITLES = {
    "label": "Doubtful labels",
    "duplicate": "Duplicates",
    "trait": "Traits that don't fit",
    "outlier": "Photos that belong to no class",
    "spelling": "Misspelt names",
    "taxonomy": "Taxonomy conflicts",
    "imbalance": "Classes with few photos",
    "unreadable": "Photos that could not be read",
}


def write_audit_report(
    findings: Sequence[Finding], training_input: TrainingInput, page: Output
) -> None:
    """Write the page, with the most suspect of each kind."""
    dataset = training_input.dataset
    kinds = {
        title: [own for own in findings if own.kind == kind] for kind, title in _TITLES.items()
    }
    write_page(
        "audit.html",
        page,
        title=page.path.stem,
        figures={"warnings": []},
        run=training_input,
        kinds=kinds,
        shown=_SHOWN,
        picture=lambda row: "" if row == NO_PHOTO else thumbnail(dataset.sources[row]),
        image=dataset.images.__getitem__,
    )
