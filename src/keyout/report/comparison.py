"""The report that `compare` writes."""

import polars as pl

from keyout.files import Output
from keyout.pipeline.preparation import TrainingInput
from keyout.report import method_plots
from keyout.report.page import write_page
from keyout.report.words import singular

_AS_QUICK = 1.25
"""A method must save more time than this to be advised over a better one: timings are rough."""
_HEADINGS = {"total": "mean of the ranks", "macro_f1": "macro-F1", "map": "mean average precision"}


def write_comparison_report(
    table: pl.DataFrame, training_input: TrainingInput, folds: int, page: Output
) -> None:
    """Write the page."""
    figures = table.columns[1 : table.columns.index("by")]
    rows = table.to_dicts()
    close = [row for row in rows if row["verdict"] != "worse"]
    quickest = min(row["photo_ms"] for row in close)
    write_page(
        "comparison.html",
        page,
        title=page.path.stem,
        figures={"warnings": training_input.warnings},
        rows=rows,
        close=close,
        choice=next(row for row in close if row["photo_ms"] <= _AS_QUICK * quickest),
        by=rows[0]["by"],
        headings={name: _heading(name) for name in figures},
        columns=figures,
        training_input=training_input,
        folds=folds,
        plots={
            "Each method's scores. Further right is better.": method_plots.figures(table, figures),
            "Where a line reaches zero, the gap from the best may be chance.": method_plots.lags(
                table
            ),
            "The score against the time that a photo takes.": method_plots.costs(table),
        },
    )


def _heading(figure: str) -> str:
    if figure.endswith("_r2"):
        return f"variance explained in {figure.removesuffix('_r2')}"
    return _HEADINGS.get(figure, f"{singular(figure)} guessed right")
