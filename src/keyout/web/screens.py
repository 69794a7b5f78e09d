"""What the labelling page and its server send each other."""

import hashlib
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

Mode = Literal["label", "spot-check", "change"]
Text = Annotated[str, Field(max_length=300)]


def fingerprint(*parts: object) -> str:
    """Stands for a photo in an address, whatever else the input holds and in whichever order."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=10).hexdigest()


@dataclass(frozen=True)
class Tile:
    """An observation, or the photo of a finding.

    Attributes:
        seen: Stands for its decision so far. A new one is refused if that has changed.
        frames, clearest: How many frames it has, and which shows the subject best.
    """

    id: str
    name: str
    seen: str = ""
    frames: int = 1
    clearest: int = 0
    caption: str = ""


@dataclass(frozen=True)
class Screen:
    """One question. `proposed` is what Enter confirms, and `keys` are on the number keys."""

    kind: Literal["alike", "doubtful", "sure", "check", "finding", "wait", "done"]
    question: str
    remark: str = ""
    tiles: list[Tile] = field(default_factory=list)
    proposed: str = ""
    keys: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ClassRow:
    """A name in use: how many observations have it, and how many more wait to be confirmed."""

    name: str
    labelled: int
    sure: int


@dataclass(frozen=True)
class SpotCheck:
    """How many are `checked` of those `needed`, and `wrong` of the answers that were `judged`."""

    checked: int
    needed: int
    judged: int
    wrong: int
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Outcome:
    """What finishing has come to, in sentences."""

    state: Literal["running", "done", "failed"]
    lines: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ReviewProgress:
    """How far the work is, in observations. `advice` is the step that comes next."""

    table: str
    total: int
    decided: int
    embedded: int
    unreadable: int = 0
    skipped: int = 0
    sure: int = 0
    classes: list[ClassRow] = field(default_factory=list)
    spot_check: SpotCheck | None = None
    advice: Literal["label", "spot-check", "finish"] = "label"
    outcome: Outcome | None = None
    problem: str = ""


@dataclass(frozen=True)
class Verdict:
    """What a person did.

    Attributes:
        items: The `seen` of each tile that it is for, by id.
        taken_out: The ids of those on the screen that it is not for.
        said: What the screen proposed.
        as_typed: The name is meant, though it is close to another.
    """

    action: Literal["name", "remove", "skip", "clear", "accept", "reject"]
    items: Annotated[dict[Text, Text], Field(min_length=1, max_length=1000)]
    name: Text = ""
    mode: Mode = "label"
    taken_out: Annotated[list[Text], Field(max_length=1000)] = field(default_factory=list)
    said: Text = ""
    as_typed: bool = False


@dataclass(frozen=True)
class Renaming:
    """A class's new name. If that is another class's, the two are merged."""

    old: Text
    new: Text
    as_typed: bool = False


@dataclass(frozen=True)
class Saved:
    """A sentence, and the token that takes the decision back."""

    message: str
    undo: str


@dataclass(frozen=True)
class Listing:
    """Some of the `total` decisions that match a search."""

    tiles: list[Tile]
    total: int
