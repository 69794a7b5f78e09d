"""Tables and data frames: one row a photo."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from keyout.data.dataset import Dataset, make_index
from keyout.data.names import LINNAEAN_RANKS
from keyout.data.photos import Source
from keyout.data.readers.loose import as_source
from keyout.data.readers.paths import Finder
from keyout.data.sheets import Sheet, heading, read_sheet
from keyout.data.values import is_missing
from keyout.errors import KeyoutError, listing
from keyout.options import Layout

_IMAGE = (
    *("image", "image_path", "image_file", "file", "file_path", "file_name", "path", "photo"),
    *("image_name", "img", "picture"),
)
_SPECIES = ("scientific_name", "binomial", "species_name")
_LABEL = ("label", "taxon", "category", "class_name")
_OBSERVATION = ("observation", "observation_id", "specimen", "specimen_id", "event_id")
_OCCASION = ("deployment", "deployment_id", "video", "video_id", "day")


def read_table(path: Path, layout: Layout) -> Dataset:
    """Read a CSV or TSV file."""
    sheet = read_sheet(path, [layout.image] if layout.image else _IMAGE)
    image = _image_column(sheet, layout)
    sources = _find_photos(sheet, sheet.cells[image].to_list(), layout.photos or path.parent)
    return _dataset(sheet, image, sources, layout)


def read_frame(frame: Any, layout: Layout) -> Dataset:
    """Read a Polars or pandas frame, whose image column holds paths, PIL images or arrays."""
    values = {str(name): list(frame[name]) for name in frame.columns}
    texts = {name: [_text(v, row) for row, v in enumerate(cells)] for name, cells in values.items()}
    cells = pl.DataFrame(texts, schema=dict.fromkeys(texts, pl.String))
    sheet = Sheet("the data frame", cells, pl.int_range(1, len(frame) + 1, eager=True))
    image = _image_column(sheet, layout)
    if any(map(_is_pixels, values[image])):
        given = zip(values[image], texts[image], strict=True)
        sources = [as_source(value) if _is_pixels(value) else text for value, text in given]
    else:
        sources = _find_photos(sheet, texts[image], layout.photos or Path())
    return _dataset(sheet, image, sources, layout)


def _is_pixels(value: Any) -> bool:
    return isinstance(value, Image.Image | bytes) or getattr(value, "ndim", 0) > 1


def _text(value: Any, row: int) -> str:
    if _is_pixels(value):
        return str(row)
    if isinstance(value, list | tuple | set | pl.Series | np.ndarray):
        return "; ".join(map(str, value))
    if isinstance(value, float | np.floating):  # pandas turns a column with a gap into floats
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    missing = value is None or type(value).__name__ in ("NAType", "NaTType")
    return "" if missing else str(value).strip()


def _image_column(sheet: Sheet, layout: Layout) -> str:
    image = sheet.column(layout.image, "image") if layout.image else sheet.find(_IMAGE)
    if image is None:
        raise KeyoutError(
            f"{sheet.name} has no column called image, file or path. Name the one with the photos "
            f"with --image. Its columns are: {listing(sheet.cells.columns, 30)}."
        )
    if sheet.cells.is_empty():
        raise KeyoutError(f"{sheet.name} has a header but no rows. Add a row for each photo.")
    return image


def _find_photos(sheet: Sheet, names: Sequence[str], root: Path) -> list[Source]:
    finder = Finder(root)
    sources: list[Source] = []
    any_found = False
    for name in names:
        path, found = finder(name)
        sources.append(path)
        any_found |= found
    if not any_found:
        raise KeyoutError(
            f"None of the photos in {sheet.name} is there: looked for {names[0]!r} in "
            f"{root.absolute()}. Give the folder that the names start from with --photos."
        )
    return sources


def _dataset(sheet: Sheet, image: str, sources: list[Source], layout: Layout) -> Dataset:
    def role(given: str | None, option: str, usual: Sequence[str]) -> str | None:
        return sheet.column(given, option) if given else sheet.find(usual)

    ranks = _rank_columns(sheet, layout)
    observation = role(layout.observation, "observation", _OBSERVATION)
    occasion = role(layout.group, "group", _OCCASION)
    cells = sheet.cells
    roles = {"photos": image, "observations": observation, "occasions": occasion}
    found = [f"{job} in {column!r}" for job, column in roles.items() if column]
    if ranks:
        found.insert(1, f"labels in {listing(map(repr, ranks.values()), 20)}")
    jobs = [image, *ranks.values(), observation, occasion]
    return Dataset(
        sources=sources,
        index=make_index(
            cells[image],
            sheet.name,
            sheet.rows,
            _identifiers(cells[observation]) if observation else None,
            _identifiers(cells[occasion]) if occasion else None,
        ),
        labels=pl.DataFrame({rank: cells[column] for rank, column in ranks.items()}),
        cells=cells,
        spare=tuple(column for column in cells.columns if column.strip() and column not in jobs),
        occasion=occasion or "",
        notes=(f"{sheet.name}: {len(sources):,} rows; {'; '.join(found)}.",),
    )


def _identifiers(cells: pl.Series) -> pl.Series:
    """Rows that all say `NA` have nothing in common."""
    return cells.replace(dict.fromkeys(filter(is_missing, cells.unique()), ""))


def _rank_columns(sheet: Sheet, layout: Layout) -> dict[str, str]:
    """For each rank, highest first, its column."""
    if layout.ranks:
        columns = [sheet.column(name, "ranks") for name in layout.ranks]
        return {heading(c) if heading(c) in LINNAEAN_RANKS else c: c for c in columns}
    found = {
        rank: sheet.find((rank, *_SPECIES) if rank == "species" else (rank,))
        for rank in LINNAEAN_RANKS
    }
    ranks = {rank: column for rank, column in found.items() if column}
    if "species" not in ranks and (label := sheet.find(_LABEL)):
        ranks["label"] = label
    return ranks
