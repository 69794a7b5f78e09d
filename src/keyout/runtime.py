"""Run an ONNX graph on the processor."""

import os
from collections.abc import Mapping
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
    """A loaded graph. Any number of threads may call it at once."""

    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for builds that ignore ORT_DISABLE_TELEMETRY
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # one photo a core is faster than all cores on each
        options.log_severity_level = 4  # errors reach the caller as exceptions
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # its exceptions share no other base class
            raise KeyoutError(
                f"A graph of the model is damaged, or too new to run here ({first_line(error)}). "
                "Copy the model again, or upgrade onnxruntime."
            ) from error
        with malformed("The model", "made by Keyout"):
            self.inputs: list[str] = [item.name for item in self._session.get_inputs()]
            self.outputs: list[str] = [item.name for item in self._session.get_outputs()]

    def __call__(self, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Run the graph on those of `arrays` that it takes."""
        with malformed("The model", "made by Keyout"):
            results = self._session.run(None, {name: arrays[name] for name in self.inputs})
        return dict(zip(self.outputs, results, strict=True))
