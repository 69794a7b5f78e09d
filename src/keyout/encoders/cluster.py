"""Embed on a Ray cluster. The workers read the photos, and only embeddings come back."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from keyout.encoders.cache import EmbeddingCache, cache_key
from keyout.encoders.embed_photo import PhotoEmbedding, embed_one
from keyout.encoders.encoder import Encoder
from keyout.errors import KeyoutError, first_line
from keyout.media.sources import Crop, Frame, Member, Source, stamp

_WINDOW = 100_000
"""Photos handed to Ray at once: enough to keep a large cluster busy, in flat memory here."""
_BLOCK = 32


class _Worker:
    """Has one core. Ray starts another in its place if it dies, and gives that one its photos."""

    def __init__(self, encoders: Any) -> None:
        import ray

        self._encoders: list[Encoder] = ray.get(encoders)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        sources = [source for block in batch["item"] for source in block.sources]
        return {"photo": [embed_one(self._encoders, own, exif=True).packed() for own in sources]}


class _Block:
    """Ray would take a list or a dataclass apart."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = [_absolute(source) for source in sources]


def embed_on_cluster(
    encoders: Sequence[Encoder], sources: Iterable[Source], address: str
) -> Iterator[PhotoEmbedding]:
    """As `embed`. The cache here never reads a photo, and knows it by its size and times."""
    ray, rest = _connected(address), iter(sources)
    shared = ray.put([replace(encoder, weights=b"") for encoder in encoders])
    keys = [encoder.key for encoder in encoders]
    with closing(EmbeddingCache()) as cache:
        while window := list(islice(rest, _WINDOW)):
            stamps = map(stamp, map(_absolute, window))
            names = [cache_key(keys, own).encode() if own else b"" for own in stamps]
            held = [bool(name and cache.get(name)) for name in names]
            fresh = _run(
                ray, shared, [s for s, there in zip(window, held, strict=True) if not there]
            )
            for source, name, there in zip(window, names, held, strict=True):
                packed = cache.get(name) if there else next(fresh)
                photo = (
                    PhotoEmbedding.unpacked(packed)
                    if packed
                    else embed_one(encoders, source, exif=True)
                )
                if name and not there and not photo.problem:
                    cache.put(name, photo.packed())
                yield photo


def _run(ray: Any, encoders: Any, sources: Sequence[Source]) -> Iterator[bytes]:
    blocks = [_Block(sources[start : start + _BLOCK]) for start in range(0, len(sources), _BLOCK)]
    workers = max(1, min(len(blocks), int(ray.cluster_resources().get("CPU", 1))))
    try:
        photos = ray.data.from_items(blocks, override_num_blocks=len(blocks)).map_batches(
            _Worker,
            fn_constructor_args=(encoders,),
            batch_size=None,
            num_cpus=1,
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=workers, max_size=len(blocks)
            ),
        )
        for batch in photos.iter_batches(batch_size=None):
            yield from batch["photo"]
    except ray.exceptions.RayError as error:
        raise KeyoutError(
            f"The Ray cluster failed ({str(error).strip().splitlines()[-1]}). Check that every "
            "node has Keyout installed. The same command carries on from here."
        ) from error


def _connected(address: str) -> Any:
    """Keyout only ever joins a cluster: Ray's own start-up asks the cloud's metadata service."""
    if address == "local":
        raise KeyoutError("--ray takes the address of a running cluster. Start one with ray start.")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray.data

    context = ray.data.DataContext.get_current()
    if not ray.is_initialized():
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise KeyoutError(
                f"Can't reach a Ray cluster at {address}: {first_line(error)}"
            ) from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context.execution_options.preserve_order, context.enable_progress_bars = True, False
    return ray


def _absolute(source: Source) -> Source:
    """Workers don't share this process's working folder."""
    if isinstance(source, Crop):
        return replace(source, photo=_absolute(source.photo))  # type: ignore[arg-type]
    if isinstance(source, Frame):
        return replace(source, video=_absolute(source.video))  # type: ignore[arg-type]
    if isinstance(source, Member):
        return replace(source, archive=str(Path(source.archive).absolute()))
    return str(Path(source).absolute()) if isinstance(source, str) and source else source
