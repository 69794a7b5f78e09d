"""One thing that may be wrong."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from keyout.inputs.boxes import box_table
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers.paths import printable
from keyout.media.sources import path_of

NO_PHOTO = -1
_TEXTS = ("kind", "proposed", "column", "current", "evidence")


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


def as_table(findings: Sequence[Finding], dataset: Dataset) -> pl.DataFrame:
    """The table of corrections. `path` and the box tell apart photos that inputs call the same."""
    images, every = [*dataset.images, ""], [*dataset.sources, ""]
    sources = [every[own.row] for own in findings]
    texts = {
        "image": [images[own.row] for own in findings],
        **{name: [getattr(own, name) for own in findings] for name in _TEXTS},
        "other_image": [images[own.other] for own in findings],
        "path": [path and printable(os.path.realpath(path)) for path in map(path_of, sources)],
    }
    table = pl.DataFrame(texts, dict.fromkeys(texts, pl.String)).select(pl.all().replace("", None))
    suspicion = pl.Series("suspicion", [own.suspicion for own in findings], pl.Float64).round(4)
    return table.insert_column(5, suspicion).with_columns(
        *box_table(sources) if dataset.cropped else ()
    )
