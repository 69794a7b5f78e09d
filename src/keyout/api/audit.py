"""`keyout.audit`"""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Floats
from keyout.auditing import labels, names, photos
from keyout.auditing.finding import NO_PHOTO, Finding, as_table
from keyout.auditing.label_scores import score_labels
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer
from keyout.inputs.labels.reading import read_labelled
from keyout.inputs.readers import Inputs, flatten
from keyout.outputs.tables import write_table
from keyout.pipeline.preparation import TrainingInput, TrainSettings, prepare


def audit(
    data: Inputs, *, output: StrPath | None = None, overwrite: bool = False, **options: Any
) -> pl.DataFrame:
    """Find what may be wrong with labelled photos. The user's own files are never changed.

    Args:
        data: Folders, tables or data frames of labelled photos; one, or a list.
        output: A `.csv` file for the proposed corrections. A page of photos goes beside it.
        overwrite: Replace files that this function did not write, or that have been changed.
        **options: Any option of `train`.

    Returns:
        The findings, most suspect first, as `train`'s `corrections` takes them.
    """
    settings, inputs = TrainSettings.of(options), flatten(data)
    if output and Path(output).suffix.lower() not in (".csv", ".tsv", ".parquet"):
        raise KeyoutError(f"Can't tell the format of {output}. End it in .csv.")
    writer = Writer("audit", [*settings.files, *inputs], overwrite)
    table_file = writer.claim(output) if output else None
    page = writer.claim(Path(output).with_suffix(".html")) if output else None
    dataset = read_labelled(inputs, settings.input_options, settings.training.corrections)
    training_input = prepare(dataset, settings, splits=False)
    findings = sorted(find_all(training_input), key=lambda finding: -finding.suspicion)
    table = as_table(findings, training_input.dataset)
    if table_file and page:
        from keyout.report.audit import write_audit_report

        write_table(table, table_file)
        write_audit_report(findings, training_input, table_file.path, page)
    return table


def find_all(training_input: TrainingInput) -> list[Finding]:
    """Every kind of finding."""
    found = []
    log_p: Floats = np.zeros(len(training_input.dataset))
    for number, target in enumerate(training_input.labels.targets):
        evidence = score_labels(training_input.training_set, target)
        misspelt = list(names.misspellings(training_input, target, evidence))
        explained = photos.belong_nowhere(evidence.similarity)
        explained[[own.row for own in misspelt if own.proposed]] = True
        found += [*misspelt, *labels.doubtful_labels(training_input, target, evidence, explained)]
        if not number:
            found += [
                *photos.outliers(evidence.similarity),
                *names.conflicts(training_input, target),
            ]
            log_p = evidence.log_p
    return [
        *photos.duplicates(training_input, log_p),
        *found,
        *labels.doubtful_flags(training_input),
        *labels.odd_for_the_species(training_input),
        *labels.contradicted_descriptions(training_input),
        *names.imbalance(training_input),
        *(
            Finding(NO_PHOTO, "unreadable", 0.4, f"{image}: {why}.")
            for image, why in training_input.skipped
        ),
    ]
