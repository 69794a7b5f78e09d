"""Results on the terminal, as tables for people or as one JSON object."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

from keyout.pipeline.identification import Identifications
from keyout.report.words import percent

if TYPE_CHECKING:
    from keyout.api.count import CountedSurvey
    from keyout.explaining.explanation import Explanation
    from keyout.explaining.overview import Overview


def show_figures(figures: dict[str, Any], title: str, as_json: bool, files: dict[str, str]) -> None:
    """Print what `train`, `evaluate` or `calibrate` measured, and the `files` that it wrote."""
    if as_json:
        return print(json.dumps(figures | files))
    for warning in figures["warnings"]:
        print(warning)
    if figures.get("photos") == 0:
        return _wrote(files)
    print(f"\n{title}:")
    if figures["ranks"]:
        header = "", "taxa", "best guess right", "95% interval", "guessing", "answered", "wrong"
        _table(header, (_rank_row(rank, own) for rank, own in figures["ranks"].items()))
    if flags := figures.get("flags"):
        print(
            f"Traits of 0 or 1 ({len(flags['each'])}): mean average precision "
            f"{percent(flags.get('map'))}, macro-F1 {percent(flags.get('macro_f1'))}."
        )
    for name, own in figures.get("numbers", {}).items():
        if own["tested"]:
            print(f"{name}: mean error {own['mean_error']:.3g}; guessing, {own['guessing']:.3g}.")
    for name, context in figures.get("context", {}).items():
        print(f"Context for the {name}: {context['fusion'] or 'left out, as it does not help'}.")
    for name, count in figures.get("unlabelled", {}).get("learnt_from", {}).items():
        of = f"of the {figures['unlabelled']['photos']:,} unlabelled photos"
        if count:
            print(f"The {name} was also learnt from {count:,} {of}.")
        else:
            print(f"The {name} was learnt from none {of}, as they did not help on held-out photos.")
    if open_set := figures.get("open_set"):
        print(f"{open_set['known']:,} known against {open_set['unseen']:,} unseen:")
        rows = ([name, *map(percent, own.values())] for name, own in open_set["scores"].items())
        _table(("score", "AUROC", "equal error rate", "false positives at 95%"), rows)
    if outside := figures.get("outside"):
        print(f"{percent(outside['animals_called_blank'])} of the animals were called blank.")
    if by := figures.get("by"):
        names = list(dict.fromkeys(n for own in by["values"].values() for n in own["accuracy"]))
        rows = (
            [value, f"{own['tested']:,}", *(percent(own["accuracy"].get(name)) for name in names)]
            for value, own in by["values"].items()
        )
        _table((by["column"], "tested", *names), rows)
    return _wrote(files)


def show_training(estimate: dict[str, Any], as_json: bool, files: dict[str, str]) -> None:
    """Print what `train` measured, on the test split too if there was one."""
    test = None if as_json else estimate.get("test")
    show_figures(estimate, "On held-out photos", as_json, {} if test else files)
    if test:
        show_figures(test, f"On the {test['photos']:,} test photos", as_json, files)


def show_evaluation(result: dict[str, Any], as_json: bool, files: dict[str, str]) -> None:
    """Print the figures of one model, or of several."""
    if as_json or "models" not in result:
        return show_figures(result, f"On {result.get('photos', 0):,} photos", as_json, files)
    for name, figures in result["models"].items():
        show_figures(figures, name, as_json, {})
    if "ranks" in result:
        show_figures(
            result, f"The ensemble ({percent(result['total_accuracy'])} in total)", as_json, {}
        )
    for step in (own for own in result.get("changes", ()) if own["tested"]):
        change, low, high = (f"{100 * share:+.1f}" for share in (step["change"], *step["interval"]))
        print(
            f"\nFrom {step['before']} to {step['after']}: {change} points (95% interval {low} to "
            f"{high}) on {step['tested']:,} that neither was trained on. "
            f"{len(step['worse']):,} got worse."
        )
        if step["worse"]:
            header = "", "tested", "right before", "right after"
            _table(header, (list(map(str, own.values())) for own in step["worse"]))
    return _wrote(files)


def show_comparison(table: pl.DataFrame, as_json: bool, files: dict[str, str]) -> None:
    """Print one row a method."""
    if as_json:
        print(json.dumps({"methods": table.to_dicts()} | files))
        return
    figures = table.columns[1 : table.columns.index("by")]
    rows = (
        [
            row["method"],
            *(percent(row[name]) for name in figures),
            f"{100 * row['behind']:.1f} +/- {100 * (row['behind_high'] - row['behind']):.1f}",
            *(str(row[name]) for name in ("verdict", "fit_s", "photo_ms", "size_mb")),
        ]
        for row in table.iter_rows(named=True)
    )
    _table(("", *figures, "points behind", "", "s a fold", "ms a photo", "MB"), rows)
    _wrote(files)


def show_explained(
    found: "list[Explanation] | Overview", as_json: bool, files: dict[str, str]
) -> None:
    """Print each photo's answer, or a set's background check."""
    if isinstance(found, list):
        if as_json:
            answers, shares = [own.answer for own in found], [own.shares for own in found]
            return print(json.dumps({"answers": answers, "shares": shares} | files))
        show_answers(pl.DataFrame([own.answer for own in found]), as_json)
    else:
        check = {name: own for name, own in vars(found.background).items() if name != "examples"}
        if as_json:
            return print(json.dumps({"background": check, "importance": found.importance} | files))
        whole, hidden, guessing = (percent(check[n]) for n in ("whole", "hidden", "guessing"))
        print(
            f"Right on {whole} of photos; with the specimen hidden, {hidden}; "
            f"by guessing, {guessing}."
        )
    return _wrote(files)


def show_counts(title: str, counts: dict[str, int], as_json: bool, files: dict[str, str]) -> None:
    """Print how many there are of each kind of thing."""
    if as_json:
        print(json.dumps({"counts": counts} | files))
        return
    _table((title, "rows"), ([name, f"{count:,}"] for name, count in counts.items()))
    _wrote(files)


def show_identified(identified: Identifications, output: Path | None, as_json: bool) -> None:
    """Print the answers or, if they went to a file, how many there are at each rank."""
    by_rank: Counter[str | None] = Counter()
    for piece in identified.pieces:
        named = "rank" in piece.collect_schema()
        ranks = pl.coalesce("rank", "answer") if named else pl.repeat(None, pl.len())
        by_rank.update(piece.select(ranks).collect().to_series().to_list())
    rows, counts = by_rank.total(), {rank: n for rank, n in by_rank.most_common() if rank}
    if as_json:
        summary = {"photos": identified.photos, "unreadable": identified.unreadable}
        rest = {"output": str(output)} if output else {"answers": identified.answers.to_dicts()}
        print(
            json.dumps(
                summary | {"warnings": identified.warnings, "rows": rows, "by_rank": counts} | rest
            )
        )
    elif output:
        listed = ", ".join(f"{count:,} {rank}" for rank, count in counts.items())
        print(f"Wrote {rows:,} answers to {output}{': ' if listed else ''}{listed}.")
    else:
        show_answers(identified.answers, as_json)


def show_survey(counted: "CountedSurvey", output: Path | None, as_json: bool) -> None:
    """Print the counts or, if they went to a file, where; and how many more to check."""
    summary, table = counted.summary, counted.table
    files = {"output": str(output), "page": str(counted.page)} if output else {}
    if as_json:
        return print(json.dumps(asdict(summary) | (files or {"counts": table.to_dicts()})))
    if not output:
        rows = table.filter(pl.col("high") > 0).iter_rows()
        _table(table.columns, (["" if own is None else str(own) for own in row] for row in rows))
    print(summary.basis, summary.advice)
    return _wrote(files)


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


def _wrote(files: dict[str, str]) -> None:
    if files:
        print(f"Wrote {' and '.join(files.values())}.")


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
