"""The files of an export."""

import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from keyout.encoders.cache import cache_key
from keyout.exporting.graphs import answer_graph, regions_graph
from keyout.exporting.runtime import VERSION, runtime_files
from keyout.inputs.dataset import Dataset
from keyout.inputs.sample import Sample
from keyout.media.pixels import FOUND_SIDE
from keyout.pipeline.model_card import describe
from keyout.pipeline.predictor import Predictor
from keyout.progress import say
from keyout.report.words import percent
from keyout.web.guard import MAX_PHOTOS

SETTINGS = "model.json"
SCRIPT = "identify.py"
_PAGE = ("index.html", "style.css", "app.js", "card.js", "page.js", "record.js", "store.js")
_OFFLINE = ("backend.js", "exif.js", "pixels.js", "updates.js", "app.webmanifest", "icon.svg")
_PIXELS_IMPORT = re.compile(r"^from keyout\.media\.pixels import .*$", re.MULTILINE)
_MANIFEST_LINK = b'<link rel="manifest" href="app.webmanifest">\n</head>'


def graph_files(predictor: Predictor) -> dict[str, bytes]:
    """The model's own graphs, and what is fed to them. A checklist is built in."""
    model = predictor.model
    anywhere = Dataset([Sample(b"", "", "an export")])
    checklist = predictor.checklist(anywhere)
    for note in checklist.notes:
        say(note)
    answer = answer_graph(predictor, checklist.allowed[0])
    settings: dict[str, Any] = describe(predictor) | {
        "allowed": checklist.allowed[0].tolist(),
        "columns": answer.names,
        "limits": {"photos": MAX_PHOTOS},
    }
    graphs = {f"encoder-{number}.onnx": own.graph for number, own in enumerate(model.encoders)}
    graphs |= {
        "head.onnx": model.head,
        "decision.onnx": model.decision,
        "answer.onnx": answer.graph,
    }
    if model.finder:
        graphs["finder.onnx"] = model.finder.map_graph
        graphs["regions.onnx"] = regions_graph(model.finder, predictor)
        settings["finder"] |= {"shape": model.finder.shape, "side": FOUND_SIDE}
    return graphs | {SETTINGS: json.dumps(settings).encode()}


def script_file() -> dict[str, bytes]:
    """The example for a small device. It stands alone, with Keyout's own way to read a photo."""
    example = (files("keyout.exporting") / "example.py").read_text("utf-8")
    pixels = (files("keyout.media") / "pixels.py").read_text("utf-8").split('"""', 2)[2]
    return {SCRIPT: _PIXELS_IMPORT.sub(lambda _: pixels, example).encode()}


def page_files(graphs: dict[str, bytes], runtime: Path | None) -> dict[str, bytes]:
    """The server's page, with the model running in it, and a worker that keeps it offline."""
    page, offline = files("keyout.web") / "static", files("keyout.exporting") / "offline"
    found = {name: (page / name).read_bytes() for name in _PAGE}
    found |= {name: (offline / name).read_bytes() for name in _OFFLINE}
    found["index.html"] = found["index.html"].replace(b"</head>", _MANIFEST_LINK)
    # Not every web server knows that .mjs is a script.
    found |= {name.replace(".mjs", ".js"): own for name, own in runtime_files(runtime).items()}
    every = graphs | found
    stated = {"VERSION": cache_key(*every.values()), "FILES": ["./", *every]}
    head = "".join(f"const {name} = {json.dumps(value)};\n" for name, value in stated.items())
    return found | {"worker.js": head.encode() + (offline / "worker.js").read_bytes()}


def card_file(predictor: Predictor, web: bool) -> dict[str, bytes]:
    """What the model is, how well it does, and on what terms."""
    environment = Environment(
        loader=PackageLoader("keyout.exporting", "."), trim_blocks=True, finalize=_as_text
    )
    environment.filters["percent"] = percent
    card = environment.get_template("card.md").render(
        model=predictor.model,
        figures=predictor.model.estimate,
        card=describe(predictor),
        runtime=web and VERSION,
        checklist=bool(predictor.options.checklist),
    )
    return {"MODEL_CARD.md": card.encode()}


def _as_text(value: object) -> str:
    """Names are the user's, and must not become Markdown or HTML."""
    return re.sub(r"([\\`*<>\[\]|])", r"\\\1", " ".join(str(value).splitlines()))
