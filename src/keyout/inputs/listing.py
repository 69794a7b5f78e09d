"""A dataset as a plain table, which reads back as the same dataset with no options."""

import os
from pathlib import Path

import polars as pl

from keyout.inputs.boxes import BOX_COLUMNS, box_table
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers.paths import printable
from keyout.inputs.readers.roles import OCCASION, USUAL
from keyout.inputs.tables.sheets import heading
from keyout.media.sources import Source, path_of


def as_table(dataset: Dataset, folder: Path) -> pl.DataFrame:
    """One row a photo, with paths that start from `folder`."""
    samples = dataset.samples
    images = [path_from(folder, sample.file) or sample.image for sample in samples]
    columns = [pl.Series("image", images, pl.String), *dataset.labels]
    if dataset.has_observations:
        several = len({sample.part for sample in samples}) > 1
        names = [
            f"{s.part} {s.observation}" if several and s.observation else s.observation
            for s in samples
        ]
        columns.append(pl.Series("observation", names))
    occasions = pl.Series([sample.occasion or sample.event for sample in samples], dtype=pl.String)
    if (occasions != "").any():
        usual = heading(dataset.occasion) in map(heading, OCCASION)
        columns.append(occasions.alias(dataset.occasion if usual else "occasion"))
    columns.extend(box_table(dataset.sources) if dataset.cropped else ())
    # Of a photo's several annotations only one is left, whose box would pass for the only one.
    stale = BOX_COLUMNS if dataset.cropped or any(own.annotation for own in samples) else ()
    taken = USUAL | {heading(column.name) for column in columns}
    for name in (own for own in dataset.spare if own not in stale):
        # A column such as Darwin Core's `day` must not be taken for the occasion.
        columns.append(
            dataset.cells[name].alias(f"{name} (as given)" if heading(name) in taken else name)
        )
    return pl.DataFrame(columns)


def path_from(folder: Path, source: Source) -> str | None:
    """How a table in `folder` names a photo."""
    if (path := path_of(source)) is None:
        return None
    path, start = os.path.realpath(path), os.path.realpath(folder)
    same_drive = Path(path).drive == Path(start).drive
    return printable(Path(os.path.relpath(path, start) if same_drive else path).as_posix())
