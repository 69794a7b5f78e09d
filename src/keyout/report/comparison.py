"""The report that `compare` writes."""

import polars as pl

from keyout.files import Output
from keyout.pipeline.preparation import TrainingInput
from keyout.report import method_plots
from keyout.report.page import write_page


def write_comparison_report(
    table: pl.DataFrame, training_input: TrainingInput, folds: int, page: Output
) -> None:
    """Write the page."""
    figures = table.columns[1 : table.columns.index("by")]
    write_page(
        "comparison.html",
        page,
        title=page.path.stem,
        figures={"warnings": training_input.warnings},
        rows=table.to_dicts(),
        columns=figures,
        training_input=training_input,
        folds=folds,
        plots={
            "Each method's figures.": method_plots.figures(table, figures),
            "A lag whose interval reaches zero may be noise.": method_plots.lags(table),
            "What accuracy costs in time.": method_plots.costs(table),
        },
    )
