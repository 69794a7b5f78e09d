"""Plots of one model's results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtri

from keyout.arrays import Bools, Floats
from keyout.assess.classes import ScoredAnswers, answers_at, unknown_share, without_outside
from keyout.assess.open_set import DEFAULT, OpenSet
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.report.canvas import figure_of, rank_colours, svg, with_legend
from keyout.report.words import rounded, singular
from keyout.tasks.classification.task import Assessment

_FEWEST_IN_BIN = 10
_LONGEST_NAME = 32
_RIGHT, _WRONG, _UNKNOWN = "#2b7bba", "#e0701a", "#c9c9c4"
"""Blue and orange, which every kind of colour vision tells apart, and grey."""


@svg
def outcomes(assessment: Assessment) -> Figure:
    """The share that is answered at each rank, split into right and wrong, and the unknown."""
    taxonomy = assessment.task.taxonomy
    scored = without_outside(taxonomy, assessment.scored)
    found = [answers_at(scored, depth) for depth in reversed(range(len(taxonomy.ranks)))]
    answered = np.array([own["answered"] or 0 for own in found])
    wrong = answered * [own["error"] or 0 for own in found]
    checked = np.array([own["checked"] > 0 for own in found])
    unknown, places = unknown_share(scored) or 0, np.arange(len(found))

    axes = Figure(figsize=(5.4, 3.4)).subplots()
    right = (answered - wrong) * checked
    axes.barh(places, right, color=_RIGHT, label="right")
    axes.barh(places, wrong, left=right, color=_WRONG, label="wrong")
    if (unchecked := answered * ~checked).any():
        axes.barh(places, unchecked, color="white", ec=_RIGHT, label="no label\nto check by")
    axes.barh(len(found), unknown, color=_UNKNOWN)
    for place, share in enumerate([*answered, unknown]):
        axes.text(share + 0.015, place, rounded(share), va="center")
    axes.set_yticks(range(len(found) + 1), [*map(singular, reversed(taxonomy.ranks)), "unknown"])
    axes.set(xlim=(0, 1), ylabel="answer", xlabel="share of all")
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return with_legend(axes)


@svg
def depth_against_error(
    ranks: Sequence[str], results: Mapping[float, ScoredAnswers], chosen: float
) -> Figure:
    """How deep the answers go for each error that might be allowed."""
    axes = _axes("error allowed", "share of all answers")
    shares = [
        [
            scored.weight @ (scored.depth == depth) / (scored.weight.sum() or 1)
            for scored in results.values()
        ]
        for depth in reversed(range(-1, len(ranks)))
    ]
    colours = [*rank_colours(len(ranks))[::-1], _UNKNOWN]
    axes.stackplot(
        list(results), shares, labels=[*map(singular, reversed(ranks)), "unknown"], colors=colours
    )
    axes.axvline(chosen, color="black", linestyle="--", linewidth=1, label="this model")
    axes.set(xlim=(min(results), max(results)), ylim=(0, 1))
    axes.locator_params("x", nbins=5, steps=[1, 5, 10])
    return with_legend(axes)


@svg
def reliability(assessment: Assessment) -> Figure:
    """Stated confidence against how often the guess is right."""
    scored, ranks = assessment.scored, assessment.task.taxonomy.ranks
    axes = _axes("stated probability", "how often it is so")
    axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=1)

    def line(p: Floats, hits: Bools, rows: Bools, **style: Any) -> None:
        rows = rows & (p > 0)  # a photo unlike any other gets zero by rule, not by estimate
        bins, weight = np.minimum(p[rows] * 10, 9).astype(int), scored.weight[rows]
        totals = np.bincount(bins, weight, 10)
        full = totals >= _FEWEST_IN_BIN
        points = (np.bincount(bins, weight * v[rows], 10)[full] / totals[full] for v in (p, hits))
        axes.plot(*points, marker="o", markersize=4, **style)

    for depth, colour in reversed(list(enumerate(rank_colours(len(ranks))))):
        labelled = scored.truth[:, depth] != BLANK
        line(
            scored.confidence[:, depth],
            scored.right[:, depth],
            labelled,
            color=colour,
            label=ranks[depth],
        )
    if assessment.task.novelty and scored.unseen.any():
        labelled = scored.truth[:, -1] != BLANK
        line(
            scored.known_p, ~scored.unseen, labelled, color="#c0542d", linestyle=":", label="known"
        )
    return with_legend(axes)


@svg
def importance(shares: Mapping[str, float]) -> Figure:
    """What XGBoost gained from the photo and from each context column."""
    axes = Figure(figsize=(5.4, 0.9 + 0.35 * len(shares))).subplots()
    axes.barh(list(shares)[::-1], list(shares.values())[::-1], color=rank_colours(1)[0])
    axes.set_xlabel("share of the trees' gain")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure_of(axes)


@svg
def rates(open_set: OpenSet, score: str) -> Figure:
    """True and false positives and negatives against the threshold."""
    curve = open_set.curve(score, np.linspace(0, 1, 201))
    axes = _axes(f"threshold on {score}", "rate")
    pairs = (
        (curve.true_positive, "C0", "true positive", "false negative"),
        (curve.false_positive, "C1", "false positive", "true negative"),
    )
    for rate, colour, name, complement in pairs:
        axes.plot(curve.thresholds, rate, color=colour, label=name)
        axes.plot(curve.thresholds, 1 - rate, color=colour, linestyle=":", label=complement)
    return with_legend(axes)


@svg
def known_accuracy(open_set: OpenSet) -> Figure:
    """Accuracy on the known classes against the threshold."""
    axes = _axes("threshold", "known photos rightly named")
    for score, colour in ((DEFAULT, "C0"), ("softmax", "C1")):
        curve = open_set.curve(score, np.linspace(0, 0.995, 200))
        axes.plot(curve.thresholds, curve.accuracy, color=colour, label=f"{score},\nof all")
        purity = curve.accuracy_of_accepted
        axes.plot(curve.thresholds, purity, color=colour, linestyle=":", label="of accepted")
    return with_legend(axes)


@svg
def roc(open_set: OpenSet) -> Figure:
    """The receiver operating characteristic of every score."""
    axes = _axes("unseen accepted (false positives)", "known accepted (true positives)")
    for score in open_set.scores:
        curve = open_set.curve(score)
        axes.plot(curve.false_positive, curve.true_positive, label=score, linewidth=1.2)
    return with_legend(axes)


@svg
def det(open_set: OpenSet) -> Figure:
    """The detection error trade-off of every score, on normal-deviate axes."""
    axes = _axes("unseen accepted (false positives)", "known refused (false negatives)")
    for score in open_set.scores:
        curve = open_set.curve(score)
        errors = (
            ndtri(rate.clip(1e-4, 1 - 1e-4))
            for rate in (curve.false_positive, 1 - curve.true_positive)
        )
        axes.plot(*errors, label=score, linewidth=1.2)
    ticks = np.array([0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(ticks), [f"{100 * tick:g}%" for tick in ticks])
    axes.set(xlim=ndtri([0.001, 0.97]), ylim=ndtri([0.001, 0.97]))
    return with_legend(axes)


@svg
def top_n(assessment: Assessment) -> Figure:
    """How often the truth is among the first N guesses."""
    scored, ranks = assessment.scored, assessment.task.taxonomy.ranks
    axes = _axes("number of guesses", "right name among them")
    counts = np.arange(1, 11)
    for depth, colour in reversed(list(enumerate(rank_colours(len(ranks))))):
        if len(places := scored.places[scored.fair[:, depth], depth]):
            shares = np.mean(places[:, None] < counts, axis=0)
            axes.plot(
                counts, shares, marker="o", markersize=4, color=colour, label=singular(ranks[depth])
            )
    axes.set_xticks(counts, list(map(str, counts)))
    return with_legend(axes)


@svg
def confusion_matrix(assessment: Assessment, shown: Sequence[str]) -> Figure:
    """Counts by label and best guess, for the names `shown`. Other guesses share a last column."""
    scored, names = assessment.scored, assessment.task.taxonomy.names[-1]
    side, fair = len(shown), scored.fair[:, -1]
    place = np.array([shown.index(name) if name in shown else side for name in names])
    counts = np.zeros((side + 1, side + 1), int)
    np.add.at(counts, (place[scored.truth[fair, -1]], place[scored.best[fair, -1]]), 1)
    columns = [*shown, "any other"] if counts[:side, side].any() else list(shown)
    counts = counts[:side, : len(columns)]
    totals = counts.sum(axis=1)

    axes = Figure(figsize=(8, 3 + 0.22 * side)).subplots()
    for (row, column), count in np.ndenumerate(counts):
        if count:
            share, colour = count / totals[row], _RIGHT if row == column else _WRONG
            axes.add_patch(
                Rectangle((column - 0.5, row - 0.5), 1, 1, fc=(colour, 0.15 + 0.6 * share))
            )
            axes.text(column, row, str(count), ha="center", va="center", fontsize=8)
    labels = [f"{_short(name)} ({total:,})" for name, total in zip(shown, totals, strict=True)]
    axes.set_yticks(range(side), labels, fontsize=9)
    guesses = list(map(_short, columns))
    axes.set_xticks(
        range(len(columns)), guesses, fontsize=9, rotation=50, ha="right", rotation_mode="anchor"
    )
    axes.grid(color="#eeeeee")
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(side - 0.5, -0.5), axisbelow=True)
    axes.set(xlabel="best guess", ylabel="your label (number tested)")
    return figure_of(axes)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}\u2026"


def _axes(x: str, y: str) -> Axes:
    axes = Figure(figsize=(5.4, 3.4)).subplots()
    axes.set(xlabel=x, ylabel=y)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return axes
