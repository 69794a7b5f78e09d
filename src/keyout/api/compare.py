"""`keyout.compare`"""

from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from keyout.comparing.league import league
from keyout.comparing.methods import expand, shared_folds, try_out
from keyout.encoders.cache import EmbeddingCache
from keyout.files import StrPath, Writer
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import Inputs, flatten
from keyout.options import with_config
from keyout.outputs.tables import write_table
from keyout.pipeline.preparation import prepare
from keyout.progress import say

_USUAL_HEADS = ["discriminant", "linear", "knn"]


def compare(
    data: Inputs, *, output: StrPath | None = None, overwrite: bool = False, **options: Any
) -> pl.DataFrame:
    """Try several methods on the same folds. A rerun takes up those that are done.

    Args:
        data: Folders, tables or data frames of labelled photos; one, or a list.
        output: Where to write the page. The table goes beside it, ending in `.csv`.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `train`. Give a list, and each of its values is tried with every
            value of the other lists. With no list, three heads are compared.

    Returns:
        One row a method, the best first.
    """
    given = {"folds": 5} | with_config(options)
    config, validation = given.pop("config", None), given.pop("validation", None)
    candidates = expand(given)
    if len(candidates) == 1 and "head" not in given:
        candidates = expand(given | {"head": _USUAL_HEADS})
    first, inputs = candidates[0].settings, flatten(data)
    writer = Writer("compare", [config, *first.files, *inputs, *flatten(validation)], overwrite)
    files = [writer.claim(path) for path in output_paths(output)] if output else []
    dataset = read_labelled(inputs, first.input_options, first.training.corrections, validation)
    training_input = prepare(dataset, first)
    folds, results = shared_folds(training_input), {}
    with closing(EmbeddingCache()) as cache:
        for number, candidate in enumerate(candidates, start=1):
            say(f"{number} of {len(candidates)}: {candidate.name}")
            results[candidate.name] = try_out(training_input, folds, candidate.settings, cache)
    table = league(results, training_input.labels, training_input.training_set.grouping.groups)
    if files:
        from keyout.report.comparison import write_comparison_report

        page, table_file = files
        write_table(table, table_file)
        write_comparison_report(table, training_input, len(folds), page)
    return table


def output_paths(output: StrPath) -> tuple[Path, Path]:
    """The page and the table, whichever of the two `output` names."""
    return Path(output).with_suffix(".html"), Path(output).with_suffix(".csv")
