"""What the tail learns from: pixels, or the trunk's activations, kept on disk."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.lib.format import header_data_from_array_1_0, write_array_header_1_0
from numpy.typing import NDArray
from torch import Tensor

from keyout.arrays import Ints
from keyout.files import replacing
from keyout.finetune.augment import augment
from keyout.finetune.device import Device
from keyout.finetune.split import SplitBackbone
from keyout.media.photos import Photo
from keyout.media.sources import Source
from keyout.progress import track
from keyout.runtime import cores

_CHUNK = 64


class Views:
    """Photos as the tail takes them. It learns from the first `training_count` of them.

    With no trunk they are pixels, changed anew at every step. With one, the trunk runs once for
    each of `count` fixed views: the photo, its mirror image, and then random changes.
    """

    def __init__(
        self,
        split: SplitBackbone,
        device: Device,
        sources: Sequence[Source],
        folder: Path,
        *,
        training_count: int,
        count: int,
        strength: str,
        seed: int,
    ) -> None:
        self._split, self._device, self._strength = split, device, strength
        size = split.backbone.size
        pixels = _kept(folder / "pixels.npy", _decode(sources, size), len(sources))
        self._views = [pixels]
        if split.has_trunk:
            lengths = [len(sources), *[training_count] * (count - 1 if strength != "none" else 0)]
            self._views = [
                _kept(folder / f"view-{view}.npy", self._activations(pixels[:n], view, seed), n)
                for view, n in enumerate(lengths)
            ]

    def __len__(self) -> int:
        return len(self._views[0])

    def plain(self, rows: Ints) -> Tensor:
        """The photos as they are."""
        return self._device.put(self._views[0][rows])

    def varied(self, rows: Ints, epoch: int, seed: int) -> Tensor:
        """The photos, each in another view than in the epoch before."""
        if not self._split.has_trunk:
            return augment(self.plain(rows), self._strength, seed)
        views = self._views
        return self._device.put(np.stack([views[(row + epoch) % len(views)][row] for row in rows]))

    def _activations(self, pixels: NDArray[Any], view: int, seed: int) -> Iterable[NDArray[Any]]:
        def run(start: int) -> NDArray[Any]:
            x = self._device.put(pixels[start : start + _CHUNK].copy())
            if view:
                x = (
                    x.flip(2)
                    if view == 1
                    else augment(x, self._strength, hash((seed, view, start)))
                )
            with self._device.mixed_precision():
                pieces = [self._split.trunk(piece) for piece in x.split(self._device.piece)]
            return torch.cat(pieces).half().cpu().numpy()

        starts = range(0, len(pixels), _CHUNK)
        for start in track(starts, f"Running the frozen blocks, view {view + 1}", len(starts)):
            yield self._device.within_memory(partial(run, start))


def _decode(sources: Sequence[Source], size: int) -> Iterable[NDArray[Any]]:
    def one(source: Source) -> NDArray[Any]:
        return np.asarray(Photo(source).pixels(lambda _: (size, size)))

    starts = range(0, len(sources), _CHUNK)
    with ThreadPoolExecutor(cores()) as pool:
        for start in track(starts, "Decoding photos", len(starts)):
            yield np.stack(list(pool.map(one, sources[start : start + _CHUNK])))


def _kept(path: Path, chunks: Iterable[NDArray[Any]], rows: int) -> NDArray[Any]:
    """The array in `path`, mapped into memory. It is written from `chunks` unless it is there."""
    if not path.exists():
        rest = iter(chunks)
        first = next(rest)
        header = header_data_from_array_1_0(np.ascontiguousarray(first))
        with replacing(path) as stream:
            write_array_header_1_0(stream, {**header, "shape": (rows, *first.shape[1:])})
            for chunk in chain([first], rest):
                stream.write(chunk.tobytes())
    return np.load(path, mmap_mode="r", allow_pickle=False)
