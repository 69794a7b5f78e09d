"""Hold an exported folder against the model that it came from."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from keyout.errors import KeyoutError
from keyout.exporting.example import Identifier
from keyout.inputs.context import ContextColumn
from keyout.inputs.readers import read
from keyout.media.drawings import probe_photos
from keyout.options import InputOptions
from keyout.pipeline.identification import identify_dataset
from keyout.pipeline.predictor import Predictor
from keyout.report.pictures import encoded
from keyout.stored_names import by_stored_name

_EXAMPLES = {"season": "2024-06-15", "number": "1", "place": "10.0,20.0"}


def check_export(folder: Path, predictor: Predictor) -> int:
    """Answer for some drawings with the folder's own script, and with the model. Returns how many.

    The folder's thresholds must be the model's too, as no drawing comes near them.
    """
    exported = Identifier(folder)
    for own, task in zip(exported.model["questions"], predictor.classifications, strict=True):
        for name, values in by_stored_name(task.parameters).items():
            if not np.array_equal(np.array(own["dials"][name], values.dtype), values):
                raise _disagrees(name, own["dials"][name], values)
    photos = [encoded(photo, "PNG") for photo in probe_photos(256)]
    context = {own.name: _example(own) for own in predictor.model.context}
    cells = dict(context)
    if "place" in cells:
        cells["latitude"], cells["longitude"] = cells.pop("place").split(",")
    frame = pl.DataFrame(
        {"image": photos} | {name: [value] * len(photos) for name, value in cells.items()}
    )
    expected = identify_dataset(predictor, read(frame, InputOptions())).answers
    for photo, row in zip(photos, expected.iter_rows(named=True), strict=True):
        for name, value in exported.decide([exported.embed(io.BytesIO(photo))], context).items():
            close = isinstance(value, float) and np.isclose(
                value, row[name] or 0, rtol=0.01, atol=0.01
            )
            if not close and value != row[name]:
                raise _disagrees(name, value, row[name])
    return len(photos)


def _example(column: ContextColumn) -> str:
    return _EXAMPLES.get(column.kind) or next(iter(column.levels), "")


def _disagrees(name: str, exported: Any, own: Any) -> KeyoutError:
    return KeyoutError(
        f"The export disagrees with the model on {name} ({str(exported)[:40]} against "
        f"{str(own)[:40]}), so it was not kept. Check the disk, and upgrade onnxruntime."
    )
