"""Dataclasses as JSON and arrays, under their stored names."""

import io
from dataclasses import is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from keyout.arrays import Array, Bools, Floats, Ints
from keyout.stored_names import by_stored_name, stored_names
from keyout.tasks import KINDS
from keyout.tasks.contract import Task

Members = dict[str, bytes]
"""The files of a zip, by name."""


def store(value: Any, path: str, members: Members) -> Any:
    """`value` as plain data. An array or a graph becomes a member, named after its `path`."""
    if isinstance(value, np.ndarray):
        members[f"{path}.npy"] = array_bytes(value)
        return f"{path}.npy"
    if isinstance(value, bytes):
        members[f"{path}.onnx"] = value
        return f"{path}.onnx"
    if is_dataclass(value):
        kind: dict[str, Any] = {"kind": value.kind} if isinstance(value, Task) else {}
        parts = by_stored_name(value).items()
        return kind | {name: store(own, f"{path}/{name}", members) for name, own in parts}
    if isinstance(value, tuple) and value and is_dataclass(value[0]):
        return [store(own, f"{path}/{number}", members) for number, own in enumerate(value)]
    return value


def restore(hint: Any, stored: Any, members: Members) -> Any:
    """What `store` was given, checked against its type `hint`."""
    if hint in (Array, Bools, Floats, Ints):
        return read_array(members[stored])
    if hint is bytes:
        return members[stored]
    if hint is Task:
        hint = {own.kind: own for own in KINDS}[stored["kind"]]
    if isinstance(hint, type) and is_dataclass(hint):
        return hint(**restore_fields(hint, stored, members))
    inner = next((own for own in get_args(hint) if own is Task or is_dataclass(own)), None)
    if inner and get_origin(hint) is tuple:
        return tuple(restore(inner, own, members) for own in stored)
    if inner:  # a record, or None
        return None if stored is None else restore(inner, stored, members)
    return _adapter(hint).validate_python(stored)


def restore_fields(record: type, stored: dict[str, Any], members: Members) -> dict[str, Any]:
    """Those of a dataclass's fields that are in `stored`."""
    hints = get_type_hints(record)
    return {
        field: restore(hints[field], stored[name], members)
        for field, name in stored_names(record).items()
        if name in stored
    }


def array_bytes(values: NDArray[Any]) -> bytes:
    """An array as a `.npy` file."""
    stream = io.BytesIO()
    np.save(stream, values, allow_pickle=False)
    return stream.getvalue()


def read_array(content: bytes) -> NDArray[Any]:
    """The array in a `.npy` file."""
    return np.load(io.BytesIO(content), allow_pickle=False)


_adapter = cache(TypeAdapter)
