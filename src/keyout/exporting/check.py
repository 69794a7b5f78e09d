"""Hold an exported folder against the model that it came from."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import ExifTags, Image, ImageCms

from keyout.errors import KeyoutError
from keyout.exporting.example import BOX, Identifier
from keyout.inputs.context import ContextColumn
from keyout.inputs.dataset import Dataset
from keyout.inputs.presence import found_box
from keyout.inputs.sample import Sample
from keyout.media.drawings import probe_photos
from keyout.pipeline.answers import answer_rows
from keyout.pipeline.predictor import Predictor

_CLOSE = 0.01
_TOGETHER = 3
_EXAMPLES = {"season": "2024-06-15", "number": "1", "place": "10.0,20.0"}


def check_export(folder: Path, predictor: Predictor) -> int:
    """Answer for some awkward files with the export's script and with the model. Returns how many.

    They are taken one by one, and then as one observation. The folder's thresholds and names must
    be the model's too, as no drawing comes near them.
    """
    exported = Identifier(folder)
    for own, task in zip(exported.model["questions"], predictor.classifications, strict=True):
        if own["names"] != [list(names) for names in task.taxonomy.names]:
            raise _disagrees("the names", own["names"], task.taxonomy.names)
        for name, values in task.settings().items():
            if not np.array_equal(np.array(own["dials"][name], values.dtype), values):
                raise _disagrees(name, own["dials"][name], values)
    photos = awkward_files()
    context = {own.name: _example(own) for own in predictor.model.context}
    for observation in [*([photo] for photo in photos), photos[:_TOGETHER]]:
        found = exported.identify(list(map(io.BytesIO, observation)), context)
        _compare(found, _own_answer(predictor, observation, context))
    return len(photos)


def awkward_files() -> list[bytes]:
    """Drawings, saved in the ways that a careless reader gets wrong."""
    plain, sideways, large, deep, profiled, clear = probe_photos(256)[:6]
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    clear.putalpha(Image.linear_gradient("L"))
    return [
        _saved(plain, "PNG"),
        _saved(sideways.resize((300, 400)), "JPEG", exif=turned),
        _saved(large.resize((2000, 1500)), "JPEG"),
        _saved(Image.fromarray(np.asarray(deep.convert("L"), np.uint16) * 257), "PNG"),
        _saved(profiled, "PNG", icc_profile=_swapped_profile()),
        _saved(clear, "PNG"),
    ]


def _saved(image: Image.Image, kind: str, **options: Any) -> bytes:
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def _swapped_profile() -> bytes:
    """sRGB with its red and blue exchanged, so that ignoring it shows."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return re.sub(b"[rb]XYZ", lambda tag: b"bXYZ" if tag[0] == b"rXYZ" else b"rXYZ", profile)


def _own_answer(
    predictor: Predictor, photos: list[bytes], context: dict[str, str]
) -> dict[str, Any]:
    cells = dict(context)
    if "place" in cells:
        cells["latitude"], cells["longitude"] = cells.pop("place").split(",")
    dataset = Dataset(
        [Sample(photo, "", "an export", observation="one") for photo in photos],
        cells=pl.DataFrame({name: [value] * len(photos) for name, value in cells.items()}),
    )
    (batch,) = predictor.score(dataset)
    boxes = [box for box in map(found_box, batch.samples) if box]
    return answer_rows(predictor, dataset, predictor.predict(batch))[0] | {"boxes": boxes}


def _compare(exported: dict[str, Any], own: dict[str, Any]) -> None:
    boxes = [[box[name] for name in BOX] for box in exported.pop("boxes", [])]
    if len(boxes) != len(own["boxes"]) or not np.allclose(boxes, own["boxes"], atol=_CLOSE):
        raise _disagrees("the boxes", boxes, own["boxes"])
    for name, value in exported.items():
        are_numbers = isinstance(value, int | float) and own[name] is not None
        if not (
            np.isclose(value, own[name], _CLOSE, _CLOSE) if are_numbers else value == own[name]
        ):
            raise _disagrees(name, value, own[name])


def _example(column: ContextColumn) -> str:
    return _EXAMPLES.get(column.kind) or next(iter(column.levels), "")


def _disagrees(name: str, exported: Any, own: Any) -> KeyoutError:
    return KeyoutError(
        f"The export disagrees with the model on {name} ({str(exported)[:40]} against "
        f"{str(own)[:40]}), so it was not kept. Check the disk, and upgrade onnxruntime."
    )
