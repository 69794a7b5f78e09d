"""Compile each backbone once and keep it, so that later runs need no download and start at once."""

import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from keyout.encoders.cache import cache_folder, cache_key, trim_folders
from keyout.encoders.encoder import Encoder, EncoderRequest, EncoderSpec
from keyout.errors import KeyoutError
from keyout.files import replacing
from keyout.progress import say

_RECIPE = 5
"""Raise it when a change to the code makes the same backbone compile to another graph."""


def get_encoder(request: EncoderRequest) -> Encoder:
    """The encoder for a backbone's name or folder."""

    def compile_graph() -> dict[str, bytes]:
        from keyout.encoders.checkpoints import fetch
        from keyout.encoders.graphs import compile_encoder

        encoder = compile_encoder(fetch(request.backbone), request)
        return {"spec.json": json.dumps(asdict(encoder.spec)).encode(), "graph.onnx": encoder.graph}

    path = cache_folder() / "encoders" / f"{encoder_key(request)}.zip"
    files = compiled_once(path, request.backbone, compile_graph)
    spec = EncoderSpec(**json.loads(files["spec.json"]))
    return Encoder(spec, files["graph.onnx"], folder=request.folder)


def compiled_once(path: Path, name: str, build: Callable[[], dict[str, bytes]]) -> dict[str, bytes]:
    """The files in the zip at `path`. If it is absent or damaged, `build` makes them."""
    with suppress(OSError, ValueError, zipfile.BadZipFile), zipfile.ZipFile(path) as kept:
        return {member: kept.read(member) for member in kept.namelist()}

    say(f"Preparing {name}. This happens once.")
    trim_folders()
    files = build()
    try:
        with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
            for member, content in files.items():
                archive.writestr(member, content)
    except KeyoutError as error:
        say(f"Going on without keeping it. {error}")
    return files


def encoder_key(request: EncoderRequest) -> str:
    """Stands for the network that `request` makes."""
    return cache_key(_RECIPE, request, _fingerprint(request.backbone))


def _fingerprint(name: str) -> object:
    """A folder's weights may be replaced under the same name."""
    if not Path(name).is_dir():
        return None
    files = sorted(path for path in Path(name).resolve().iterdir() if path.is_file())
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
