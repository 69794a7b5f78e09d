"""Where a run of tuning stands, and the file from which a rerun takes it up."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
from pydantic import TypeAdapter
from torch import Tensor

from keyout.files import replacing

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Epoch:
    """How things stood after an epoch; the first of a run is before any. Losses are per photo."""

    training_loss: float | None
    validation_loss: float
    accuracy: dict[str, float]


@dataclass
class Progress:
    """The epochs that are done, and the steps and the loss so far of the one under way."""

    step: int = 0
    summed_loss: float = 0.0
    history: list[Epoch] = field(default_factory=list)

    @property
    def best(self) -> int:
        """The epoch to keep. Tuning is judged against the frozen model later, so never the 0th."""
        losses = [epoch.validation_loss for epoch in self.history[1:]]
        return 1 + int(np.argmin(losses)) if losses else 0


def write_checkpoint(path: Path, at: Progress, parts: dict[str, Tensors]) -> None:
    """Write the position, with groups of tensors by name."""
    tensors = {
        f"{part}/{name}": value.cpu().contiguous()
        for part, own in parts.items()
        for name, value in own.items()
    }
    position = {"position": TypeAdapter(Progress).dump_json(at).decode()}
    with replacing(path) as stream:
        stream.write(safetensors.torch.save(tensors, position))


def read_checkpoint(path: Path) -> tuple[Progress, dict[str, Tensors]]:
    """What was written; the very start, if the file is absent or damaged."""
    parts: dict[str, Tensors] = {}
    try:
        with safetensors.safe_open(path, "pt") as stored:
            for key in stored.keys():  # noqa: SIM118 - it is no dictionary
                part, name = key.split("/", 1)
                parts.setdefault(part, {})[name] = stored.get_tensor(key).clone()
            return TypeAdapter(Progress).validate_json(stored.metadata()["position"]), parts
    except (OSError, ValueError, safetensors.SafetensorError):
        return Progress(), {}
