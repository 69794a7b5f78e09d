"""Run an ONNX graph on the processor."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from keyout.errors import KeyoutError, first_line, malformed


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def is_follower() -> bool:
    """Whether this is one of a launcher's processes, such as Accelerate's, but not the first."""
    return os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ


class Session:
    """A graph, which is loaded when it is first run. Any number of threads may call it at once.

    Each call takes one core unless it is given more `threads`: a photo on each core is faster than
    all cores on each photo.
    """

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        self._graph, self._threads, self._loading = graph, threads, threading.Lock()
        self._loaded: Any = None

    def __reduce__(self) -> tuple[type["Session"], tuple[bytes, int]]:
        """A copy, or another process, loads the graph for itself."""
        return Session, (self._graph, self._threads)

    def __call__(self, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Run the graph on those of `arrays` that it takes."""
        with self._loading:
            session = self._loaded = self._loaded or _load(self._graph, self._threads)
        with malformed("The model", "made by Keyout"), _memory_errors():
            results = session.run(
                None, {own.name: arrays[own.name] for own in session.get_inputs()}
            )
            return {own.name: it for own, it in zip(session.get_outputs(), results, strict=True)}


@contextmanager
def _memory_errors() -> Iterator[None]:
    """ONNX Runtime has no exception of its own for running out of memory."""
    try:
        yield
    except Exception as error:
        if re.search("Failed to allocate|bad.alloc", str(error)):
            raise MemoryError(first_line(error)) from error
        raise


def _load(graph: bytes, threads: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for builds that ignore ORT_DISABLE_TELEMETRY
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors reach the caller as exceptions
    try:
        return onnxruntime.InferenceSession(
            graph, options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # its exceptions share no other base class
        raise KeyoutError(
            f"A graph of the model is damaged, or too new to run here ({first_line(error)}). "
            "Copy the model again, or upgrade onnxruntime."
        ) from error
