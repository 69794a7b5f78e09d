"""The page that `count` writes."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from keyout.arrays import Ints
from keyout.files import Output
from keyout.pipeline.counts import DEPLOYMENT, HOUR, PERIODS, Counter
from keyout.report.canvas import svg
from keyout.report.count_summary import CountSummary
from keyout.report.page import write_page

_MOST_BARS, _MOST_PANELS, _MOST_SITES = 25, 6, 30
_MOST_STEPS = 45
"""Over a longer survey, days give way to weeks and weeks to months."""
_BAR, _LINE = "#7fb6c4", "#1d2528"


def write_counts_report(
    counter: Counter, summary: CountSummary, by: Sequence[str], page: Output
) -> None:
    """Write the page."""
    totals, ranks = counter.table(), counter.survey.taxonomy.ranks
    totals = totals.filter(pl.col("high") > 0).sort("count", descending=True, maintain_order=True)
    species = totals.filter(rank=ranks[-1])
    tables = {rank: totals.filter(rank=rank).to_dicts() for rank in reversed(ranks)}
    tables[ranks[-1]] += totals.filter(pl.col("rank").is_null()).to_dicts()
    commonest = species.filter(pl.col("count") >= 1)["taxon"].head(_MOST_PANELS).to_list()
    write_page(
        "counts.html",
        page,
        title=page.path.stem,
        figures={"warnings": summary.warnings},
        summary=summary,
        overall=_overall(species.head(_MOST_BARS)) if len(species) else None,
        tables=tables,
        has_rates="rate" in totals.columns,
        sections=list(_sections(counter, by, commonest)) if commonest else [],
    )


def _sections(counter: Counter, by: Sequence[str], taxa: list[str]) -> Iterator[tuple[str, str]]:
    """A heading and a plot for each way of dividing the survey that its facts allow."""
    times, rank = counter.times, counter.survey.taxonomy.ranks[-1]

    def table(name: str) -> pl.DataFrame:
        return counter.table([name]).filter(pl.col("taxon").is_in(taxa), rank=rank).drop_nulls(name)

    sites = [name for name in by if name not in (*PERIODS, HOUR)]
    if not sites and counter.has_deployments and times[DEPLOYMENT].n_unique() > 1:
        sites = [DEPLOYMENT]
    for name in sites:
        yield f"By {name}", _by_site(table(name), name, taxa)
    if times["day"].drop_nulls().n_unique() > 1:
        days = pl.DataFrame(
            {"day": pl.date_range(*times["day"].drop_nulls().sort()[[0, -1]], eager=True)}
        )
        steps = {
            name: days.select(own.unique(maintain_order=True)).to_series()
            for name, own in PERIODS.items()
        }
        asked = [name for name in by if name in PERIODS]
        period = next(iter(asked or (n for n in steps if len(steps[n]) <= _MOST_STEPS)), "month")
        yield f"By {period}", _over_time(table(period), period, steps[period].to_list(), taxa)
    if times["time"].count():
        yield "Activity by hour", _over_time(table(HOUR), HOUR, list(range(24)), taxa)


@svg
def _overall(table: pl.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 0.9 + 0.28 * len(table)))
    axes = figure.subplots()
    _bars(axes, np.arange(len(table)), table, across=True, rates=False)
    axes.set_yticks(range(len(table)), [_short(name) for name in table["taxon"]])
    axes.set(xlabel="observations", ylim=(len(table) - 0.4, -0.6))
    return figure


@svg
def _by_site(table: pl.DataFrame, column: str, taxa: list[str]) -> Figure:
    busiest = table.group_by(column).agg(pl.col("count").sum()).sort("count", column)[column]
    sites = busiest.tail(_MOST_SITES).sort().to_list()
    figure, panels = _panels(taxa, 1 + 0.24 * len(sites))
    for taxon, axes in zip(taxa, panels, strict=True):
        own = table.filter(pl.col(column).is_in(sites), taxon=taxon)
        unit = _bars(axes, np.array([sites.index(site) for site in own[column]]), own, across=True)
        axes.set_yticks(range(len(sites)), list(map(_short, sites)))
        axes.set(xlabel=unit, ylim=(len(sites) - 0.4, -0.6))
    if len(busiest) > len(sites):
        figure.suptitle(f"The {len(sites)} busiest of {len(busiest):,}")
    return figure


@svg
def _over_time(table: pl.DataFrame, column: str, steps: list[object], taxa: list[str]) -> Figure:
    figure, panels = _panels(taxa, 2.3)
    places = {step: place for place, step in enumerate(steps)}
    ticks = range(0, len(steps), 3 if column == HOUR else -(-len(steps) // 4))
    for taxon, axes in zip(taxa, panels, strict=True):
        own = table.filter(pl.col(column).is_in(steps), taxon=taxon)
        unit = _bars(axes, np.array([places[step] for step in own[column]]), own, across=False)
        axes.set_xticks(ticks, [str(steps[tick]) for tick in ticks])
        axes.set(ylabel=unit, xlim=(-0.7, len(steps) - 0.3))
    return figure


def _panels(taxa: list[str], height: float) -> tuple[Figure, list[Axes]]:
    rows = -(-len(taxa) // 2)
    figure = Figure(figsize=(10, rows * height))
    panels = [figure.add_subplot(rows, 2, place + 1) for place in range(len(taxa))]
    for taxon, axes in zip(taxa, panels, strict=True):
        axes.set_title(_short(taxon), loc="left", fontsize=11)
    return figure, panels


def _bars(
    axes: Axes, places: Ints, table: pl.DataFrame, *, across: bool, rates: bool = True
) -> str:
    """Draw counts, or rates if there are any, with their intervals. Returns the unit."""
    rates &= "rate" in table.columns
    columns = ("rate", "rate_low", "rate_high") if rates else ("count", "low", "high")
    value, low, high = table.select(columns).cast(pl.Float64).to_numpy().T
    (axes.barh if across else axes.bar)(places, value, color=_BAR)
    (axes.hlines if across else axes.vlines)(places, low, high, color=_LINE, linewidth=1)
    (axes.xaxis if across else axes.yaxis).set_major_locator(MaxNLocator(5, integer=True))
    return "per 100 trap-days" if rates else "observations"


def _short(name: str) -> str:
    return name if len(name) <= 36 else f"{name[:35]}\u2026"
