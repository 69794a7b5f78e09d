"""Read the photos that are to be labelled, which a table of answers may stand for."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from keyout.errors import KeyoutError
from keyout.inputs.dataset import Dataset
from keyout.inputs.readers import read
from keyout.inputs.tables import sheet_files
from keyout.inputs.tables.sheets import Sheet
from keyout.options import InputOptions
from keyout.pipeline.answers import one_row_a_box
from keyout.pipeline.predictor import Predictor


def lone_table(inputs: list[Any]) -> Sheet | None:
    """The input's cells, if it is one table."""
    if len(inputs) != 1 or not isinstance(inputs[0], str):
        return None
    path = Path(inputs[0])
    is_table = path.suffix.lower() in sheet_files.SUFFIXES and path.is_file()
    return sheet_files.read_sheet(path, ["image", "observation"]) if is_table else None


def with_photos_found(inputs: list[Any], options: InputOptions) -> InputOptions:
    """Answers name photos as their input did: often from the folder that they were made in."""
    sheet = lone_table(inputs)
    if not (sheet and sheet.has("answer")):
        return options
    if sheet.has("observation") and not sheet.has("image"):
        raise KeyoutError(
            f"{inputs[0]} names observations, not photos. Give the input that it came from."
        )
    if not options.photos and read(inputs, options, present=False).missing:
        return replace(options, photos=Path())
    return options


def read_to_label(inputs: list[Any], options: InputOptions, predictor: Predictor | None) -> Dataset:
    """As `identify` would read them."""
    if predictor and predictor.taxon is None:
        raise KeyoutError("Labelling is of names, and this model predicts traits alone.")
    return one_row_a_box(predictor.read(inputs, options) if predictor else read(inputs, options))
