"""Identify photos with an exported Keyout model. It needs `pip install onnxruntime pillow`.

    python identify.py fish.jpg
    python identify.py side.jpg top.jpg date=2024-03-31 place=47.1,15.4

All the photos are taken as one observation. `name=value` gives context. For an iPhone's HEIC
files, also `pip install pillow-heif`.
"""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image

from keyout.media.pixels import Size, draft, found_square, shown

BOX = ("bboxX", "bboxY", "bboxWidth", "bboxHeight")
Arrays = dict[str, Any]


class Identifier:
    """The graphs in a folder. They hold all the arithmetic, so this only passes arrays along."""

    def __init__(self, folder: Path) -> None:
        self.model = json.loads((folder / "model.json").read_bytes())
        names = ["head", "answer", *(f"encoder-{n}" for n in range(len(self.model["encoders"])))]
        names += ["finder", "regions"] if self.model["finder"] else []
        self.graphs = {
            name: onnxruntime.InferenceSession(folder / f"{name}.onnx") for name in names
        }

    def identify(self, paths: Sequence[Any], context: Mapping[str, str]) -> dict[str, Any]:
        """The columns of `keyout identify`, for the photos of one observation."""
        if not self.model["finder"]:
            answer = self.decide([self.embed(path) for path in paths], context)
            if len(paths) == 1:
                answer.pop("also", None)  # a second species needs a second photo
            return answer
        regions = self.find(paths)
        found = list(zip(regions["frame"], regions["box"].astype(float).round(4), strict=True))
        answer = self.decide([self.embed(paths[n], box) for n, box in found], context, regions)
        answer["boxes"] = [
            {"photo": int(frame), **dict(zip(BOX, box.tolist(), strict=True))}
            for (frame, box), is_drawn in zip(found, regions["is_drawn"], strict=True)
            if is_drawn
        ]
        return answer

    def find(self, paths: Sequence[Any]) -> Arrays:
        """The regions to look at. Each photo has one at least."""
        size = tuple(self.model["finder"]["size"])
        maps = [self.run("finder", {"pixels": pixels(path, size)})["map"][0] for path in paths]
        return self.run("regions", {"maps": as_trained(maps)})

    def embed(self, path: Any, box: Any = None) -> Any:
        """The embedding of a photo, or of a box that was found in it."""
        parts = []
        for number, encoder in enumerate(self.model["encoders"]):
            arrays = {"pixels": pixels(path, (encoder["size"],) * 2, box)}
            parts.append(self.run(f"encoder-{number}", arrays)["embedding"][0])
        return np.concatenate(parts)

    def decide(
        self, embeddings: Sequence[Any], context: Mapping[str, str], regions: Arrays | None = None
    ) -> dict[str, Any]:
        """The columns, from an embedding for each photo or for each of the `regions`."""
        coded = np.array(
            [code(own, context.get(own["name"])) for own in self.model["context"]], np.float32
        ).reshape(1, -1, 2)
        each = {"embedding": as_trained(embeddings), "context": coded.repeat(len(embeddings), 0)}
        found = self.run("answer", self.run("head", each) | {"context": coded} | (regions or {}))
        return {
            name: cell(found[f"column_{number}"])
            for number, name in enumerate(self.model["columns"])
            if not name.startswith("alternatives.")
        }

    def run(self, name: str, arrays: Arrays) -> Arrays:
        """One graph's outputs, from those of the `arrays` that it takes."""
        graph = self.graphs[name]
        outputs = graph.run(None, {own.name: arrays[own.name] for own in graph.get_inputs()})
        return {own.name: values for own, values in zip(graph.get_outputs(), outputs, strict=True)}


def pixels(path: Any, size: Size, box: Any = None) -> Any:
    """Bytes [1, height, width, 3]."""
    cut = None if box is None else partial(found_square, box)
    with Image.open(path) as photo:
        draft(photo, lambda _: size, cut)
        photo.load()
        return np.asarray(shown(photo, lambda _: size, cut))[None]


def as_trained(arrays: Sequence[Any]) -> Any:
    """Keyout keeps embeddings and maps in half precision, so the model learnt from such."""
    return np.array(arrays, np.float16).astype(np.float32)


def cell(column: Any) -> Any:
    """One of the answer graph's outputs as a text, a number or None."""
    if column.dtype == object:
        return "; ".join(filter(None, column)) or None
    return None if np.isnan(column[0]) else json.loads(f"{column[0]:.6g}")


def code(column: Mapping[str, Any], text: str | None) -> list[float]:
    """A value of context as the two numbers that the graphs take."""
    if not text:
        return [np.nan, np.nan]
    if column["kind"] == "place":
        return [round(float(degrees), 1) for degrees in text.split(",")]
    if column["kind"] == "season":
        return [(date.fromisoformat(text).timetuple().tm_yday - 1) / 366, np.nan]
    if column["kind"] == "number":
        return [float(text), np.nan]
    level = " ".join(text.replace("_", " ").split()).casefold()
    return [column["levels"].index(level) if level in column["levels"] else np.nan, np.nan]


if __name__ == "__main__":
    with suppress(ImportError):
        from pillow_heif import register_heif_opener

        register_heif_opener()
    identifier = Identifier(Path(__file__).parent)
    paths = [word for word in sys.argv[1:] if Path(word).exists() or "=" not in word]
    given = dict(word.split("=", 1) for word in sys.argv[1:] if word not in paths)
    if not paths or not set(given) <= {own["name"] for own in identifier.model["context"]}:
        sys.exit(
            f"{__doc__}\nIts context is: {[own['name'] for own in identifier.model['context']]}"
        )
    try:
        print(json.dumps(identifier.identify(paths, given)))
    except (OSError, ValueError) as error:
        sys.exit(f"Check the photos and the context: {error}")
