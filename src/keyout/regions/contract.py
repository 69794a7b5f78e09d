"""What every source of regions keeps to."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from keyout.encoders.cache import EmbeddingCache
from keyout.encoders.embed_photo import PhotoEmbedding
from keyout.encoders.encoder import Encoder
from keyout.inputs.frames import frames_of
from keyout.inputs.sample import Region, Sample
from keyout.media.sources import Source
from keyout.regions.finder import Finder

Frames = Sequence[Sample]
"""The frames of one observation."""
Regions = tuple[Region, ...]
"""Those of one frame, the likeliest subject first."""
Embed = Callable[[Sequence[Encoder], Iterable[Source]], Iterator[PhotoEmbedding]]


def _cached_frames(samples: Iterable[Sample]) -> Iterator[list[Sample]]:
    with closing(EmbeddingCache()) as cache:
        yield from frames_of(samples, cache)


@dataclass(frozen=True)
class RegionTools:
    """What a source may work with.

    Attributes:
        finder: The model's, if it has one.
        embed: Runs networks on photos wherever the user asked, in order and through the cache.
        classes: The names that the model has learnt, in lower case.
        frames: Gives the frames of each photo or video, by default through the cache.
    """

    finder: Finder | None
    embed: Embed
    classes: Collection[str] = ()
    frames: Callable[[Iterable[Sample]], Iterator[list[Sample]]] = _cached_frames


RegionSource = Callable[[Iterable[Frames], RegionTools], Iterator[list[Regions]]]
"""For each observation in turn, the regions of each frame. A frame with none goes to the next
source. A source may read ahead of what it has answered for."""
