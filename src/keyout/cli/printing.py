"""Results on the terminal, as tables for people or as one JSON object."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

from keyout.pipeline.identification import Identifications
from keyout.report.summary import Measured, summarise
from keyout.report.words import counted, percent, singular
from keyout.tasks.contract import Figures

if TYPE_CHECKING:
    from keyout.api.count import CountedSurvey
    from keyout.explaining.explanation import Explanation
    from keyout.explaining.overview import Overview


def show_figures(
    figures: Figures, title: str, measured: Measured, as_json: bool, files: dict[str, str]
) -> None:
    """Print what `train`, `evaluate` or `calibrate` measured, and the `files` that it wrote."""
    if as_json:
        return print(json.dumps(figures | files))
    for warning in figures["warnings"]:
        print(warning)
    if figures.get("photos") != 0:
        print(f"\n{title}:")
        _show_ranks(figures)
        _show_rest(figures)
    print("", *astuple(summarise(figures, measured)), sep="\n")
    return _wrote(files)


def show_training(estimate: Figures, as_json: bool, files: dict[str, str]) -> None:
    """Print what `train` measured, on the test split too if there was one."""
    test = None if as_json else estimate.get("test")
    title = "Each photo was tested on a model that had not seen it"
    show_figures(estimate, title, Measured.IN_TRAINING, as_json, {} if test else files)
    if test:
        title = f"On the {counted(test['photos'], 'test photo')}"
        show_figures(test, title, Measured.IN_EVALUATION, as_json, files)


def show_evaluation(result: Figures, as_json: bool, files: dict[str, str]) -> None:
    """Print the figures of one model, or of several."""
    if as_json or "models" not in result:
        title = f"On {counted(result.get('photos', 0), 'photo')}"
        return show_figures(result, title, Measured.IN_EVALUATION, as_json, files)
    for name, figures in result["models"].items():
        show_figures(figures, name, Measured.IN_EVALUATION, as_json, {})
    if "ranks" in result:
        print(f"\nThe ensemble ({percent(result['total_accuracy'])} in total):")
        _show_ranks(result)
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
    _table(("", *figures, "points behind", "", "s to train", "ms a photo", "MB"), rows)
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
            f"The best guess is right for {whole} of {counted(check['tested'], 'photo')}. With the "
            f"specimen hidden it is right for {hidden}, and guessing would get {guessing}."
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


def show_survey(survey: "CountedSurvey", output: Path | None, as_json: bool) -> None:
    """Print the counts or, if they went to a file, where; and how many more to check."""
    summary, table = survey.summary, survey.table
    files = {"output": str(output), "page": str(survey.page)} if output else {}
    if as_json:
        counts = {} if output else {"counts": table.to_dicts()}
        return print(json.dumps(asdict(summary) | files | counts))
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


def _show_ranks(figures: Figures) -> None:
    header = "", "names", "best guess right", "95% interval", "by guessing", "answered", "wrong"
    rows = [
        [
            rank,
            f"{own['taxa']:,}",
            _rate(own["accuracy"], own["tested"]),
            " to ".join(map(percent, own.get("interval", ()))),
            percent(own.get("guessing")),
            percent(own["answered"]),
            _rate(own["error"], own["checked"]),
        ]
        for rank, own in figures["ranks"].items()
    ]
    if rows:
        _table(header, rows)


def _show_rest(figures: Figures) -> None:
    """A line for each trait and the like. The report has the detail."""
    if flags := figures.get("flags"):
        print(
            f"Traits of yes or no ({len(flags['each'])}): mean average precision "
            f"{percent(flags.get('map'))}, macro-F1 {percent(flags.get('macro_f1'))}. "
            "Both are 100% at best."
        )
    for name, own in figures.get("numbers", {}).items():
        if own["tested"]:
            print(
                f"The {name} is off by {own['mean_error']:.3g} on average, over {own['tested']:,} "
                f"tests. Guessing the median is off by {own['guessing']:.3g}."
            )
    for name, context in figures.get("context", {}).items():
        use = "is used" if context["fusion"] else "is left out, as it does not help"
        print(f"For the {singular(name)}, the context {use}.")
    for name, count in figures.get("unlabelled", {}).get("learnt_from", {}).items():
        of = f"of the {figures['unlabelled']['photos']:,} unlabelled photos"
        if count:
            print(f"The {singular(name)} was also learnt from {count:,} {of}.")
        else:
            print(f"The {singular(name)} was learnt from none {of}: they did not help in the test.")
    if open_set := figures.get("open_set"):
        print(
            f"It tells the {open_set['known']:,} of known species from the {open_set['unseen']:,} "
            f"of unseen ones with an AUROC of {open_set['auroc']:.2f} (0.5 is chance, 1 is best)."
        )
    if outside := figures.get("outside"):
        share = _rate(outside["animals_called_blank"], outside["animals"])
        print(f"Animals that were called blank: {share}.")
    if by := figures.get("by"):
        names = list(dict.fromkeys(n for own in by["values"].values() for n in own["accuracy"]))
        rows = (
            [value, f"{own['tested']:,}", *(percent(own["accuracy"].get(name)) for name in names)]
            for value, own in by["values"].items()
        )
        print(f"\nBest guess right, by {by['column']}:")
        _table((by["column"], "tested", *names), rows)


def _rate(share: float | None, cases: int) -> str:
    return percent(share) if share is None else f"{percent(share)} of {cases:,}"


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
