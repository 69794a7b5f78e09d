"""Results on the terminal, as tables for people or as one JSON object."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

from keyout.model.identifier import Identified
from keyout.report.words import percent


def show_figures(figures: dict[str, Any], title: str, as_json: bool, files: dict[str, str]) -> None:
    """Print what `train`, `evaluate` or `calibrate` measured, and the `files` that it wrote."""
    if as_json:
        print(json.dumps(figures | files))
        return
    for warning in figures["warnings"]:
        print(warning)
    print(f"\n{title}:")
    if figures["ranks"]:
        header = "", "taxa", "best guess right", "95% interval", "guessing", "answered", "wrong"
        _table(header, (_rank_row(rank, own) for rank, own in figures["ranks"].items()))
    if flags := figures.get("flags"):
        print(
            f"{len(flags['each'])} traits of 0 or 1: mean average precision "
            f"{percent(flags.get('map'))}, macro-F1 {percent(flags.get('macro_f1'))}."
        )
    for name, own in figures.get("numbers", {}).items():
        if own["tested"]:
            print(f"{name}: mean error {own['mean_error']:.3g}; guessing, {own['guessing']:.3g}.")
    for name, context in figures.get("context", {}).items():
        print(f"Context for the {name}: {context['fusion'] or 'left out, as it does not help'}.")
    if open_set := figures.get("open_set"):
        print(f"{open_set['known']:,} known against {open_set['unseen']:,} unseen:")
        rows = ([name, *map(percent, own.values())] for name, own in open_set["scores"].items())
        _table(("score", "AUROC", "equal error rate", "false positives at 95%"), rows)
    if files:
        print(f"Wrote {' and '.join(files.values())}.")


def show_evaluation(result: dict[str, Any], as_json: bool, files: dict[str, str]) -> None:
    """Print the figures of one model, or of several."""
    for name, figures in result.get("models", {}).items() if not as_json else ():
        show_figures(figures, name, as_json, {})
    if as_json or "models" not in result:
        show_figures(result, f"On {result.get('photos', 0):,} photos", as_json, files)


def show_identified(identified: Identified, output: Path | None, as_json: bool) -> None:
    """Print the answers or, if they went to a file, how many there are at each rank."""
    answers, by_rank = identified.answers, {}
    if "rank" in answers.columns:
        ranks = answers.select(pl.coalesce("rank", "answer")).to_series().drop_nulls()
        by_rank = dict(ranks.value_counts(sort=True).rows())
    if as_json:
        summary = {name: value for name, value in vars(identified).items() if name != "answers"}
        rest = {"output": str(output)} if output else {"answers": answers.to_dicts()}
        print(json.dumps(summary | {"rows": len(answers), "by_rank": by_rank} | rest))
    elif output:
        counts = ", ".join(f"{count:,} {rank}" for rank, count in by_rank.items())
        print(f"Wrote {len(answers):,} rows to {output}{': ' if counts else ''}{counts}.")
    else:
        show_answers(answers, as_json)


def show_answers(answers: pl.DataFrame, as_json: bool) -> None:
    """Print the columns that matter most: of the best guesses, only the deepest."""
    if as_json:
        print(json.dumps({"answers": answers.to_dicts()}))
        return
    plain = [name for name in answers.columns if not name.endswith("_p")]
    guesses = [
        name for name in plain if f"{name}_p" in answers.columns and name.startswith("best_")
    ]
    shown = [n for n in plain if n not in guesses[:-1] and not answers[n].is_null().all()]
    _table(shown, ([_cell(value) for value in row] for row in answers.select(shown).iter_rows()))


def _rank_row(rank: str, own: dict[str, Any]) -> list[str]:
    interval = " to ".join(map(percent, own.get("interval", ())))
    rest = (percent(own.get(name)) for name in ("guessing", "answered", "error"))
    return [rank, f"{own['taxa']:,}", percent(own["accuracy"]), interval, *rest]


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000  # a pipe has no edge to wrap at
    table = Table(box=SIMPLE_HEAD, show_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(table)
