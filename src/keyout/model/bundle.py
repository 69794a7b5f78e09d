"""What a model consists of."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keyout.arrays import Bools, Ints
from keyout.encoders.encoder import Encoder
from keyout.heads.concepts import ConceptHead
from keyout.inputs.context import ContextColumn
from keyout.inputs.labels.prompts import Description
from keyout.regions.finder import Finder
from keyout.tasks.contract import Task
from keyout.tasks.taxon import Taxon

_MAX_SIDE, _MAX_WIDTH = 4096, 1 << 20


@dataclass(frozen=True)
class StoredPrompts:
    """Descriptions, with the numbers of the `task` that they are of and of their `encoder`.

    Attributes:
        concepts: The head on the descriptions alone.
    """

    task: int
    encoder: int
    descriptions: tuple[Description, ...]
    concepts: ConceptHead


@dataclass(frozen=True, eq=False)
class ModelBundle:
    """A model, as data.

    Attributes:
        version: Of the Keyout that trained it.
        tasks: What it predicts. The taxon comes first, unless there are only traits.
        estimate: The figures that training measured.
        head: The ONNX graph from a photo's embedding to its scores.
        decision: The ONNX graph from an observation's scores to its answer.
        photos: A short hash of each training photo.
        crops: Whether it was trained on boxes, and so needs them.
        finder: What draws its boxes, if it finds its subjects itself.
    """

    version: str
    encoders: tuple[Encoder, ...]
    context: tuple[ContextColumn, ...]
    tasks: tuple[Task, ...]
    estimate: dict[str, Any]
    head: bytes = field(repr=False)
    decision: bytes = field(repr=False)
    photos: Ints = field(repr=False)
    crops: bool = False
    prompts: StoredPrompts | None = None
    finder: Finder | None = None

    def __post_init__(self) -> None:
        specs = (encoder.spec for encoder in self.encoders)
        sound = all(0 < own.size <= _MAX_SIDE and 0 < own.width <= _MAX_WIDTH for own in specs)
        if not (sound and self.encoders and self.tasks and self.photos.ndim == 1):
            raise ValueError("its parts don't fit together")

    @property
    def taxon(self) -> Taxon | None:
        """The task of naming the organism, if it has that."""
        return self.tasks[0] if isinstance(self.tasks[0], Taxon) else None

    @property
    def traits(self) -> list[str]:
        """The names of the traits of every kind."""
        return [name for task in self.tasks if task is not self.taxon for name in task.names]

    def was_trained_on(self, digests: list[bytes]) -> Bools:
        """[n]: which of the photos with these digests it learnt from."""
        return np.isin(short_hashes(digests), self.photos)


def short_hashes(digests: list[bytes]) -> Ints:
    """[n]: what a model keeps of each photo's digest."""
    return np.array([int.from_bytes(digest[:8]) for digest in digests], np.uint64)
