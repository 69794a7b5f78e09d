"""`keyout.audit`"""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from keyout.arrays import Floats
from keyout.auditing import labels, names, photos
from keyout.auditing.evidence import weigh_labels
from keyout.auditing.finding import NO_PHOTO, Finding, as_table
from keyout.data.labelling import read_labelled
from keyout.data.readers import Inputs, flatten
from keyout.errors import KeyoutError
from keyout.files import StrPath, Writer
from keyout.output.tables import write_table
from keyout.training.preparation import Prepared, Settings, prepare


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
    settings, inputs = Settings.of(options), flatten(data)
    if output and Path(output).suffix.lower() not in (".csv", ".tsv", ".parquet"):
        raise KeyoutError(f"Can't tell the format of {output}. End it in .csv.")
    writer = Writer("audit", [*settings.files, *inputs], overwrite)
    table_file = writer.claim(output) if output else None
    page = writer.claim(Path(output).with_suffix(".html")) if output else None
    dataset = read_labelled(inputs, settings.layout, settings.training.corrections)
    prepared = prepare(dataset, settings, splits=False)
    findings = sorted(find_all(prepared), key=lambda finding: -finding.suspicion)
    table = as_table(findings, prepared.dataset)
    if table_file and page:
        from keyout.report.audit import write_audit_report

        write_table(table, table_file)
        write_audit_report(findings, prepared, page)
    return table


def find_all(prepared: Prepared) -> list[Finding]:
    """Every kind of finding."""
    found = []
    log_p: Floats = np.zeros(len(prepared.dataset))
    for number, target in enumerate(prepared.labels.targets):
        evidence = weigh_labels(prepared.material, target)
        misspelt = list(names.misspellings(prepared, target, evidence))
        explained = photos.belong_nowhere(evidence.similarity)
        explained[[own.row for own in misspelt if own.proposed]] = True
        found += [*misspelt, *labels.doubtful_labels(prepared, target, evidence, explained)]
        if not number:
            found += [*photos.outliers(evidence.similarity), *names.conflicts(prepared, target)]
            log_p = evidence.log_p
    return [
        *photos.duplicates(prepared, log_p),
        *found,
        *labels.doubtful_flags(prepared),
        *labels.odd_for_the_species(prepared),
        *labels.contradicted_descriptions(prepared),
        *names.imbalance(prepared),
        *(
            Finding(NO_PHOTO, "unreadable", 0.4, f"{image}: {why}.")
            for image, why in prepared.skipped
        ),
    ]
