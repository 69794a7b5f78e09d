"""The page that `audit` writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keyout.auditing.finding import NO_PHOTO, Finding
from keyout.files import Output
from keyout.inputs.labels.corrections import REMOVE
from keyout.pipeline.preparation import TrainingInput
from keyout.report.page import write_page
from keyout.report.pictures import thumbnail

_SHOWN = 60


@dataclass(frozen=True)
class _Kind:
    """How the page presents one kind of finding. `beside` heads the photo to compare with."""

    title: str
    meaning: str
    beside: str = "Another photo, to compare"


_KINDS = {
    "label": _Kind(
        "Doubtful labels",
        "A model that was trained on your other photos takes each of these for something else.",
        "What the model takes it for",
    ),
    "duplicate": _Kind(
        "Duplicates",
        "The same photo is there twice, perhaps resized or saved again.",
        "The copy that is kept",
    ),
    "trait": _Kind(
        "Traits that don't fit",
        "The recorded value doesn't fit the photo, or the rest of its species.",
    ),
    "outlier": _Kind(
        "Photos unlike any other",
        "These may show something else altogether, such as a label or an empty frame.",
    ),
    "spelling": _Kind(
        "Misspelt names", "Each of these names is nearly the same as a commoner one."
    ),
    "taxonomy": _Kind(
        "Taxonomy conflicts", "These rows put a taxon under another parent than most rows do."
    ),
    "imbalance": _Kind(
        "Names with few photos", "Nothing needs correcting here, but more photos would help."
    ),
    "unreadable": _Kind("Photos that could not be read", "Training leaves these out."),
}


def write_audit_report(
    findings: Sequence[Finding], training_input: TrainingInput, table: Path, page: Output
) -> None:
    """Write the page, with the most suspect of each kind. All of them are in the `table`."""
    dataset = training_input.dataset
    kinds = [(kind, [own for own in findings if own.kind == name]) for name, kind in _KINDS.items()]
    write_page(
        "audit.html",
        page,
        title=page.path.stem,
        figures={"warnings": []},
        run=training_input,
        kinds=kinds,
        total=len(findings),
        table=table.name,
        remove=REMOVE,
        shown=_SHOWN,
        picture=lambda row: "" if row == NO_PHOTO else thumbnail(dataset.sources[row]),
        image=dataset.images.__getitem__,
    )
