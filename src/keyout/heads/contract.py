"""What every head keeps to.

A head is fitted by a function from `Examples` to a `Head`. It is then a pure function of the array
API, so the same code scores folds with NumPy and becomes the model's ONNX graph.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from keyout.arrays import Array, Floats, Ints
from keyout.heads.space import PhotoFeatures, Space
from keyout.options import MethodOptions


@dataclass(frozen=True)
class Examples:
    """What a head is fitted on. At least two classes occur, and each from 0 to `count` - 1 does.

    Attributes:
        raw: [n, width] embeddings.
        white: [n, width], the same in `space`.
        context: [n, any] coded context, for the heads that join it to the embedding.
        classes: [n]
        boosting: XGBoost's settings, where a search has found some.
    """

    raw: Floats
    white: Floats
    context: Floats
    classes: Ints
    count: int
    space: Space
    method: MethodOptions
    seed: int
    boosting: dict[str, float]


class Head(Protocol):
    """Scores each class. Any scale will do, as a temperature is fitted afterwards."""

    def __call__(self, photos: PhotoFeatures) -> Array:
        """[n, classes]"""


FitHead = Callable[[Examples], Head]
