"""One thing that may be wrong."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from keyout.data.dataset import Dataset

NO_PHOTO = -1


@dataclass(frozen=True)
class Finding:
    """A row of the audit.

    Attributes:
        row, other: The photo, and one to set beside it; `NO_PHOTO` where there is none.
        suspicion: From 0 to 1. It orders the findings, and is no probability.
        proposed: The new value of `column`, or `corrections.REMOVE`; empty to change nothing.
    """

    row: int
    kind: str
    suspicion: float
    evidence: str
    proposed: str = ""
    column: str = ""
    current: str = ""
    other: int = NO_PHOTO


def as_table(findings: Iterable[Finding], dataset: Dataset) -> pl.DataFrame:
    """The table of corrections."""
    images = [*dataset.index["image"], None]
    rows = [
        (
            images[f.row],
            f.kind,
            f.proposed or None,
            f.column or None,
            f.current or None,
            round(f.suspicion, 4),
            f.evidence,
            images[f.other],
        )
        for f in findings
    ]
    names = "image", "kind", "proposed", "column", "current", "suspicion", "evidence", "other_image"
    return pl.DataFrame(
        rows, dict.fromkeys(names, pl.String) | {"suspicion": pl.Float64}, orient="row"
    )
