"""What every source of regions keeps to."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from keyout.encoders.embed_photo import PhotoEmbedding
from keyout.encoders.encoder import Encoder
from keyout.inputs.sample import Region, Sample
from keyout.media.sources import Source
from keyout.regions.finder import Finder

Frames = Sequence[Sample]
"""The frames of one observation."""
Regions = tuple[Region, ...]
"""Those of one frame, the likeliest subject first."""
Embed = Callable[[Sequence[Encoder], Iterable[Source]], Iterator[PhotoEmbedding]]


@dataclass(frozen=True)
class RegionTools:
    """What a source may work with.

    Attributes:
        finder: The model's, if it has one.
        embed: Runs networks on photos wherever the user asked, in order and through the cache.
        classes: The names that the model has learnt, in lower case.
    """

    finder: Finder | None
    embed: Embed
    classes: Collection[str] = ()


RegionSource = Callable[[Iterable[Frames], RegionTools], Iterator[list[Regions]]]
"""For each observation in turn, the regions of each frame. A frame with none goes to the next
source. A source may read ahead of what it has answered for."""
