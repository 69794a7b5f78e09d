"""A model as one zip file. docs/model-file.md has the format."""

import json
import zipfile
from pathlib import Path
from weakref import WeakKeyDictionary

from pydantic_core import to_json

from keyout.encoders.cache import cache_key
from keyout.encoders.encoder import Encoder, EncoderSpec
from keyout.errors import KeyoutError, first_line
from keyout.files import Output, StrPath
from keyout.model.bundle import ModelBundle
from keyout.model.migrations import FORMAT, migrate
from keyout.model.records import Members, array_bytes, read_array, restore, restore_fields, store
from keyout.stored_names import by_stored_name

MAX_BYTES = 8 << 30
_MAX_EXPANSION = 50
"""Graphs are stored as they are and the rest is small, so no honest file expands this much."""
_MANIFEST, _HEAD, _DECISION, _PHOTOS = "manifest.json", "head.onnx", "decision.onnx", "photos.npy"
_hashes: WeakKeyDictionary[ModelBundle, str] = WeakKeyDictionary()


def write_model(model: ModelBundle, file: Output) -> None:
    """Write the file. The same model gives the same bytes."""
    with file.open() as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in _members(model).items():
            packs = name.endswith((".json", ".npy"))
            method = zipfile.ZIP_DEFLATED if packs else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, method)


def read_model(path: StrPath) -> ModelBundle:
    """Read the file. Nothing in it is unpacked to disk, and nothing is run as Python."""
    if not Path(path).is_file():
        raise KeyoutError(f"There is no model at {path}. Check the path, or train one.")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > min(MAX_BYTES, _MAX_EXPANSION * Path(path).stat().st_size):
                raise ValueError("it expands beyond any real model")
            members = {name: archive.read(name) for name in archive.namelist()}
        model = _model(dict(members), path)
        _hashes[model] = _hash(members, model)
    except (KeyoutError, MemoryError):
        raise
    except Exception as error:  # zip, zlib, JSON, NumPy and Pydantic each fail in their own way
        raise KeyoutError(
            f"{path} is damaged, or is not a Keyout model ({first_line(error)}). "
            "Copy it again, or retrain."
        ) from error
    return model


def model_hash(model: ModelBundle) -> str:
    """Stands for everything that decides an answer. A file keeps its hash in every later Keyout."""
    if model not in _hashes:
        _hashes[model] = _hash(_members(model), model)
    return _hashes[model]


def _members(model: ModelBundle) -> Members:
    values = by_stored_name(model)
    members = {_MANIFEST: b"", _HEAD: values.pop("head"), _DECISION: values.pop("decision")}
    members[_PHOTOS] = array_bytes(values.pop("photos"))
    for index, encoder in enumerate(model.encoders):
        members[f"encoder-{index}.onnx"] = encoder.graph
        if encoder.weights:
            members[f"tuned-{index}.safetensors"] = encoder.weights
    values["encoders"] = tuple(encoder.spec for encoder in model.encoders)
    manifest = {name: store(value, name, members) for name, value in values.items()}
    members[_MANIFEST] = to_json({"format": FORMAT} | manifest, inf_nan_mode="null")
    return members


def _model(members: Members, path: StrPath) -> ModelBundle:
    manifest = json.loads(members[_MANIFEST])
    if manifest["format"] > FORMAT:
        raise KeyoutError(
            f"{path} was made by a newer Keyout (file format {manifest['format']}; this one reads "
            f"up to {FORMAT}). Upgrade Keyout."
        )
    migrate(manifest, members)
    specs = restore(tuple[EncoderSpec, ...], manifest.pop("encoders"), members)
    encoders = tuple(
        Encoder(
            spec,
            members[f"encoder-{index}.onnx"],
            members[f"tuned-{index}.safetensors"] if spec.tuned else b"",
        )
        for index, spec in enumerate(specs)
    )
    return ModelBundle(
        encoders=encoders,
        head=members[_HEAD],
        decision=members[_DECISION],
        photos=read_array(members[_PHOTOS]),
        **restore_fields(ModelBundle, manifest, members),
    )


def _hash(members: Members, model: ModelBundle) -> str:
    graphs = members[_HEAD], members[_DECISION], *(encoder.key for encoder in model.encoders)
    if model.finder:
        graphs += model.finder.encoder.key, model.finder.detection_graph
    deciding = (name for name in members if "dials" in name or "trials" in name)
    arrays = (read_array(members[name]).tobytes() for name in deciding)
    return cache_key(members[_MANIFEST], *graphs, *arrays)
