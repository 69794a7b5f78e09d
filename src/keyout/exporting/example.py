"""Identify photos with an exported Keyout model. It needs `pip install onnxruntime pillow`.

    python identify.py fish.jpg
    python identify.py side.jpg top.jpg date=2024-03-31 place=47.1,15.4

All the photos are taken as one observation. `name=value` gives context.
"""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


class Identifier:
    """The graphs in a folder. They hold all the arithmetic, so this only passes arrays along."""

    def __init__(self, folder: Path) -> None:
        self.model = json.loads((folder / "model.json").read_bytes())
        names = ["head", "decision", *(f"encoder-{n}" for n in range(len(self.model["encoders"])))]
        self.graphs = {
            name: onnxruntime.InferenceSession(folder / f"{name}.onnx") for name in names
        }

    def run(self, name: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
        graph = self.graphs[name]
        outputs = graph.run(None, {own.name: arrays[own.name] for own in graph.get_inputs()})
        return {own.name: values for own, values in zip(graph.get_outputs(), outputs, strict=True)}

    def embed(self, path: Any) -> Any:
        parts = []
        for number, encoder in enumerate(self.model["encoders"]):
            size = (encoder["size"],) * 2
            with Image.open(path) as photo:
                photo.draft(None, size)
                upright = ImageOps.exif_transpose(photo).convert("RGBA")
            flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
            pixels = np.asarray(
                flat.convert("RGB").resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
            )
            parts.append(self.run(f"encoder-{number}", {"pixels": pixels[None]})["embedding"][0])
        return np.concatenate(parts).astype(np.float16)  # as they were when the model was trained

    def decide(self, embeddings: Sequence[Any], context: Mapping[str, str]) -> dict[str, Any]:
        model, count = self.model, len(embeddings)
        coded = np.array(
            [code(own, context.get(own["name"])) for own in model["context"]], np.float32
        ).reshape(1, -1, 2)
        arrays = self.run(
            "head",
            {"embedding": np.array(embeddings, np.float32), "context": coded.repeat(count, 0)},
        )
        arrays |= {
            "members": np.ones((1, count), np.float32),
            "context": coded,
            "allowed": np.array([model["allowed"]], bool),
        }
        for index, question in enumerate(model["questions"]):
            for name, values in question["dials"].items():
                arrays[f"{name}_{index}"] = np.array(
                    values, bool if name == "fixed" else np.float32
                )
        found = {name: own[0].tolist() for name, own in self.run("decision", arrays).items()}
        answer: dict[str, Any] = {}
        for index, question in enumerate(model["questions"]):
            ranks, depth, sure = (
                question["ranks"],
                found[f"depth_{index}"],
                found[f"confidence_{index}"],
            )
            best = [
                own[taxon]
                for own, taxon in zip(question["names"], found[f"best_{index}"], strict=True)
            ]
            name = best[depth] if depth >= 0 else "unknown"
            if question["is_trait"]:
                answer |= {ranks[0]: name, f"{ranks[0]}_p": sure[0]}
            else:
                rank = ranks[depth] if depth >= 0 and name not in question["outside"] else None
                answer |= {
                    "answer": name,
                    "rank": rank,
                    "confidence": sure[depth] if depth >= 0 else None,
                }
                answer["known_p"] = found[f"known_p_{index}"]
            answer |= {f"best_{rank}": own or None for rank, own in zip(ranks, best, strict=True)}
        for flag, p in zip(model["flags"], found.get("flags", ()), strict=True):
            answer |= {flag["name"]: int(p >= flag["threshold"]), f"{flag['name']}_p": p}
        return answer | {
            own["name"]: v
            for own, v in zip(model["numbers"], found.get("numbers", ()), strict=True)
        }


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
    identifier = Identifier(Path(__file__).parent)
    paths = [word for word in sys.argv[1:] if Path(word).exists() or "=" not in word]
    given = dict(word.split("=", 1) for word in sys.argv[1:] if word not in paths)
    if not paths or not set(given) <= {own["name"] for own in identifier.model["context"]}:
        sys.exit(
            f"{__doc__}\nIts context is: {[own['name'] for own in identifier.model['context']]}"
        )
    print(json.dumps(identifier.decide([identifier.embed(path) for path in paths], given)))
