"""What an explanation of one photo holds."""

from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from keyout.arrays import Floats
from keyout.explaining.neighbours import Neighbour
from keyout.media.sources import Box


@dataclass(frozen=True)
class WhatIf:
    """The probability of the `subject` before and after a `change`, and the best guess after it."""

    change: str
    subject: str
    before: float
    after: float
    best: str
    photo: Image.Image | None = None


@dataclass(frozen=True)
class Explanation:
    """Why a photo got its answer.

    Attributes:
        answer: Its row of `identify`'s answers.
        maps: By caption, arrays [down, across] over the whole `photo`. High values speak for.
        text_maps: The same for each description and text; `eclip_maps` has those by Grad-ECLIP.
        contest: The best guess and the runner-up among the described classes.
        shares: The log-odds that each trait adds for the first of those against the second.
        context: The best guess's probability with each column of context left out.
        frame, boxes: If the finder cut the `photo` out: what from, and all that it found there.
    """

    image: str
    photo: Image.Image
    answer: dict[str, Any]
    maps: dict[str, Floats]
    text_maps: dict[str, Floats] = field(default_factory=dict)
    eclip_maps: dict[str, Floats] = field(default_factory=dict)
    contest: tuple[str, ...] = ()
    shares: dict[str, float] = field(default_factory=dict)
    context: list[WhatIf] = field(default_factory=list)
    what_ifs: list[WhatIf] = field(default_factory=list)
    neighbours: list[Neighbour] = field(default_factory=list)
    frame: Image.Image | None = None
    boxes: list[Box] = field(default_factory=list)
