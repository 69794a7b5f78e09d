"""The report that `compare` writes."""

import polars as pl

from keyout.files import Output
from keyout.report import method_plots
from keyout.report.page import write_page
from keyout.training.preparation import Prepared


def write_comparison_report(
    table: pl.DataFrame, prepared: Prepared, folds: int, page: Output
) -> None:
    """Write the page."""
    figures = table.columns[1 : table.columns.index("by")]
    write_page(
        "comparison.html",
        page,
        title=page.path.stem,
        figures={"warnings": prepared.warnings},
        rows=table.to_dicts(),
        columns=figures,
        prepared=prepared,
        folds=folds,
        plots={
            "Each method's figures.": method_plots.figures(table, figures),
            "A lag whose interval reaches zero may be noise.": method_plots.lags(table),
            "What accuracy costs in time.": method_plots.costs(table),
        },
    )
