"""What a model consists of, and how that is kept in one zip file."""

import io
import json
import zipfile
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from keyout.arrays import Ints
from keyout.calibration.decision import DecisionParameters
from keyout.calibration.out_of_fold import OutOfFold
from keyout.encoders.cache import cache_key
from keyout.encoders.encoder import Encoder, EncoderSpec
from keyout.errors import KeyoutError, first_line
from keyout.files import Output, StrPath
from keyout.heads.concepts import ConceptHead
from keyout.model.bundle import FORMAT, Manifest

Record = TypeVar("Record", DecisionParameters, OutOfFold, ConceptHead)
MAX_BYTES = 8 << 30
_MAX_SIDE, _MAX_WIDTH = 4096, 1 << 20
_MAX_EXPANSION = 50
"""Graphs are stored as they are and the rest is small, so no honest file expands this much."""


@dataclass(frozen=True)
class ModelBundle:
    """A model, as data.

    Attributes:
        head: The ONNX graph from a photo's embedding to its scores.
        decision: The ONNX graph from an observation's scores to its answer.
        parameters: For each question, the thresholds that keep its promise.
        out_of_fold: For each question, the held-out trials from which other thresholds can be set.
        photos: A short hash of each training photo, so that `evaluate` can leave those out.
        shares: If there are descriptions, the head on those alone.
    """

    manifest: Manifest
    encoders: tuple[Encoder, ...]
    head: bytes = field(repr=False)
    decision: bytes = field(repr=False)
    parameters: tuple[DecisionParameters, ...] = field(repr=False)
    out_of_fold: tuple[OutOfFold, ...] = field(repr=False)
    photos: Ints = field(repr=False)
    shares: ConceptHead | None = field(default=None, repr=False)

    @cached_property
    def key(self) -> str:
        """Stands for everything that decides an answer."""
        graphs = (self.head, self.decision, *(encoder.key for encoder in self.encoders))
        arrays = (
            a.tobytes() for own in (*self.parameters, *self.out_of_fold) for a in vars(own).values()
        )
        return cache_key(TypeAdapter(Manifest).dump_json(self.manifest), *graphs, *arrays)

    def with_estimate(self, estimate: dict[str, Any]) -> "ModelBundle":
        """The same model, saying this about itself."""
        return replace(self, manifest=replace(self.manifest, estimate=estimate))


def short_hashes(digests: list[bytes]) -> Ints:
    """[n]: what a model keeps of each photo's digest."""
    return np.array([int.from_bytes(digest[:8]) for digest in digests], np.uint64)


def write_parts(parts: ModelBundle, file: Output) -> None:
    """Write the file. The same parts give the same bytes."""
    members = {
        "manifest.json": TypeAdapter(Manifest).dump_json(parts.manifest),
        "head.onnx": parts.head,
        "decision.onnx": parts.decision,
        "photos.npy": _npy(parts.photos),
    }
    for index, encoder in enumerate(parts.encoders):
        members[f"encoder-{index}.onnx"] = encoder.graph
        members |= {f"tuned-{index}.safetensors": encoder.weights} if encoder.weights else {}
    shares = (parts.shares,) if parts.shares else ()
    for folder, records in (
        ("dials", parts.parameters),
        ("trials", parts.out_of_fold),
        ("shares", shares),
    ):
        for index, record in enumerate(records):
            members |= {f"{folder}-{index}/{name}.npy": _npy(a) for name, a in vars(record).items()}
    with file.open() as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            method = (
                zipfile.ZIP_DEFLATED if name.endswith((".json", ".npy")) else zipfile.ZIP_STORED
            )
            archive.writestr(zipfile.ZipInfo(name), content, method)


def read_parts(path: StrPath) -> ModelBundle:
    """Read the file. Nothing in it is unpacked to disk, and nothing is run as Python."""
    if not Path(path).is_file():
        raise KeyoutError(f"There is no model at {path}. Check the path, or train one.")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > min(MAX_BYTES, _MAX_EXPANSION * Path(path).stat().st_size):
                raise ValueError("it expands beyond any real model")
            return _checked(_read(archive, path))
    except KeyoutError:
        raise
    except Exception as error:  # zip, zlib, JSON, NumPy and Pydantic each fail in their own way
        raise KeyoutError(
            f"{path} is damaged, or is not a Keyout model ({first_line(error)}). "
            "Copy it again, or retrain."
        ) from error


def _read(archive: zipfile.ZipFile, path: StrPath) -> ModelBundle:
    stated = json.loads(archive.read("manifest.json"))
    if stated["format"] > FORMAT:
        raise KeyoutError(
            f"{path} was made by a newer Keyout (file format {stated['format']}; this one reads "
            f"up to {FORMAT}). Upgrade Keyout."
        )
    manifest = TypeAdapter(Manifest).validate_python(stated)

    def array(name: str) -> NDArray[Any]:
        return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

    def records(kind: type[Record], folder: str, count: int) -> tuple[Record, ...]:
        return tuple(
            kind(*(array(f"{folder}-{index}/{part.name}") for part in fields(kind)))
            for index in range(count)
        )

    def encoder(index: int, spec: EncoderSpec) -> Encoder:
        weights = archive.read(f"tuned-{index}.safetensors") if spec.tuned else b""
        return Encoder(spec, archive.read(f"encoder-{index}.onnx"), weights)

    return ModelBundle(
        manifest=manifest,
        encoders=tuple(encoder(index, spec) for index, spec in enumerate(manifest.encoders)),
        head=archive.read("head.onnx"),
        decision=archive.read("decision.onnx"),
        parameters=records(DecisionParameters, "dials", len(manifest.questions)),
        out_of_fold=records(OutOfFold, "trials", len(manifest.questions)),
        photos=array("photos"),
        shares=records(ConceptHead, "shares", 1)[0] if manifest.wording else None,
    )


def _checked(parts: ModelBundle) -> ModelBundle:
    """The zip's checksums catch chance damage. This catches parts that don't belong together."""
    manifest = parts.manifest
    fits = [
        bool(manifest.encoders),
        bool(manifest.questions or manifest.traits),
        parts.photos.ndim == 1,
    ]
    fits += [
        0 < spec.size <= _MAX_SIDE and 0 < spec.width <= _MAX_WIDTH for spec in manifest.encoders
    ]
    for question, parameters, out_of_fold in zip(
        manifest.questions, parts.parameters, parts.out_of_fold, strict=True
    ):
        taxonomy, promise = question.taxonomy, question.promise
        ranks, counts = len(taxonomy.ranks), np.diff(taxonomy.offsets)
        shapes = [(taxonomy.offsets[-1],), (1,), (1,), (2, ranks), (1,)]
        fits += [
            [values.shape for values in vars(parameters).values()] == shapes,
            all(
                values.shape in ((len(out_of_fold.known),), (len(out_of_fold.known), ranks))
                for values in vars(out_of_fold).values()
            ),
            bool(
                (
                    (out_of_fold.best >= 0)
                    & (out_of_fold.best < counts)
                    & (out_of_fold.truth < counts)
                ).all()
            ),
            len(counts) == ranks and 0 < promise.max_error < 1 and 0 <= promise.unseen < 1,
        ]
    if not all(fits):
        raise ValueError("its parts don't fit together")
    return parts


def _npy(values: NDArray[Any]) -> bytes:
    stream = io.BytesIO()
    np.save(stream, values, allow_pickle=False)
    return stream.getvalue()
