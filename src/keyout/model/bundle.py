"""What a model says about itself: the JSON half of its file. docs/model-file.md has the format."""

from dataclasses import dataclass, field
from typing import Any

from keyout.calibration.promise import Promise
from keyout.encoders.encoder import EncoderSpec
from keyout.inputs.context import ContextColumn
from keyout.inputs.labels.details import Details
from keyout.inputs.labels.prompts import Description
from keyout.inputs.taxa.taxonomy import Taxonomy

FORMAT = 2
"""Format 2 only added fields, and their defaults are what format 1 meant."""


@dataclass(frozen=True)
class Question:
    """One thing that the model classifies: the taxonomy, or a categorical trait.

    Attributes:
        novelty: The score that tells unseen species; empty if none could be withheld to test it.
        caveat: Why there is no promise, if there is none.
    """

    taxonomy: Taxonomy
    head: str
    promise: Promise
    novelty: str
    caveat: str = ""

    @property
    def is_trait(self) -> bool:
        return self.taxonomy.is_trait


@dataclass(frozen=True)
class Flag:
    """A 0/1 trait, which is 1 from this probability up. `column` held it, if it was a tag."""

    name: str
    threshold: float
    column: str = ""


@dataclass(frozen=True)
class Number:
    """A numeric trait. The truth lies within `reach` of the prediction with this `coverage`."""

    name: str
    reach: float
    coverage: float


@dataclass(frozen=True)
class StoredPrompts:
    """Descriptions, with the numbers of the `question` that they are of and of their `encoder`."""

    question: int
    encoder: int
    descriptions: tuple[Description, ...]


@dataclass(frozen=True)
class Manifest:
    """Everything but graphs and arrays.

    Attributes:
        estimate: The figures that training measured.
        crops: Whether it was trained on boxes, and so needs them.
    """

    format: int
    keyout: str
    encoders: tuple[EncoderSpec, ...]
    context: tuple[ContextColumn, ...]
    questions: tuple[Question, ...]
    flags: tuple[Flag, ...]
    numbers: tuple[Number, ...]
    estimate: dict[str, Any]
    crops: bool = False
    details: Details = field(default_factory=dict)
    wording: StoredPrompts | None = None

    @property
    def traits(self) -> list[str]:
        """The names of the traits of every kind."""
        categories = [q.taxonomy.ranks[0] for q in self.questions if q.is_trait]
        return categories + [f.name for f in self.flags] + [n.name for n in self.numbers]

    @property
    def taxon(self) -> Question | None:
        """The question of what the organism is. It comes first, unless there are only traits."""
        return next((question for question in self.questions if not question.is_trait), None)
