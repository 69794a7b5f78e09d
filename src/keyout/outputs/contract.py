"""What every output format keeps to."""

from collections.abc import Callable
from dataclasses import dataclass

from keyout.files import Output
from keyout.inputs.dataset import Dataset
from keyout.pipeline.identification import Identifications


@dataclass(frozen=True)
class Format:
    """A way to write a run's answers to one file.

    Attributes:
        suffixes: What the file's name may end in.
        check: Refuses, before the long part, an input that the format would get wrong.
        needs_names: Whether it is of no use for a model that predicts traits alone.
    """

    suffixes: tuple[str, ...]
    write: Callable[[Identifications, Output], None]
    check: Callable[[Dataset, Output], None] = lambda *_: None
    needs_names: bool = True
