"""Plots of how methods compare, and of how fine-tuning went."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from keyout.report.canvas import figure_of, rank_colours, svg, with_legend

_MARKERS = "osD^vP*X"
_LEGEND = 16
"""The most methods that a legend has room for."""
_JUST_OVER_ALL = 1.005
"""Where an axis of shares ends, so that a marker at 100% shows whole."""


@svg
def figures(table: pl.DataFrame, columns: Sequence[str]) -> Figure:
    """Every figure of every method."""
    axes = _method_axes(table, "accuracy")
    for index, name in enumerate(columns):
        marker = _MARKERS[index % len(_MARKERS)]
        axes.plot(table[name].cast(pl.Float64), range(len(table)), marker, label=name, alpha=0.8)
    axes.set_xlim(right=min(axes.get_xlim()[1], _JUST_OVER_ALL))
    return with_legend(axes)


@svg
def lags(table: pl.DataFrame) -> Figure:
    """How far each method is behind the best, with its paired interval."""
    axes = _method_axes(table, f"behind the best in {table['by'][0]}")
    reach = table["behind_high"] - table["behind"]
    axes.axvline(0, color="#bbbbbb", linewidth=1)
    axes.errorbar(table["behind"], range(len(table)), xerr=reach, fmt="o", capsize=3)
    return figure_of(axes)


@svg
def costs(table: pl.DataFrame) -> Figure:
    """Accuracy against the time that a photo takes."""
    axes, by = Figure(figsize=(5.4, 3.4)).subplots(), table["by"][0]
    for index, (name, ms, merit) in enumerate(
        table.select("method", "photo_ms", by).rows()[:_LEGEND]
    ):
        axes.plot(ms, merit, _MARKERS[index % len(_MARKERS)], label=fill(name, 28))
    axes.set(
        xlabel="milliseconds a photo, on one core",
        ylabel=by,
        xlim=(0, 1.1 * max(table["photo_ms"].to_list()) + 1),
        ylim=(None, min(axes.get_ylim()[1], _JUST_OVER_ALL)),
        title=f"the best {_LEGEND} of {len(table)}" if len(table) > _LEGEND else "",
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return with_legend(axes)


@svg
def losses(epochs: Sequence[dict[str, Any]]) -> Figure:
    """Training and validation loss by epoch."""
    axes = _epoch_axes("loss")
    axes.plot(
        range(1, len(epochs)), [e["training_loss"] for e in epochs[1:]], ".-", label="training"
    )
    axes.plot([epoch["validation_loss"] for epoch in epochs], ".-", label="validation")
    return with_legend(axes)


@svg
def accuracies(epochs: Sequence[dict[str, Any]]) -> Figure:
    """The validation accuracy of each of the network's own heads, by epoch."""
    axes, names = _epoch_axes("validation accuracy"), list(epochs[0]["accuracy"])
    for name, colour in zip(names, rank_colours(len(names)), strict=True):
        axes.plot([epoch["accuracy"][name] for epoch in epochs], ".-", color=colour, label=name)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return with_legend(axes)


def _method_axes(table: pl.DataFrame, label: str) -> Axes:
    axes = Figure(figsize=(5.8, max(2.4, 1 + 0.42 * len(table)))).subplots()
    axes.set_yticks(range(len(table)), [fill(name, 28) for name in table["method"]], fontsize=9)
    axes.set(xlabel=label, ylim=(len(table) - 0.5, -0.5))
    axes.grid(axis="y", color="#eeeeee")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params("x", nbins=5)
    return axes


def _epoch_axes(label: str) -> Axes:
    axes = Figure(figsize=(5.4, 3.2)).subplots()
    axes.set(xlabel="epoch", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return axes
