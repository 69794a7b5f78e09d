"""Embed on a GPU, with the network that an encoder's graph was made from.

The processor's threads decode, and hand their photos to whichever of two lanes is free. Each lane
has its own stream, pinned buffer and captured graph, so one copies while the other computes.
"""

from contextlib import nullcontext
from functools import cached_property, lru_cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from keyout.arrays import Floats, Ints
from keyout.encoders.backbones import Mirrored, rebuild
from keyout.encoders.cache import cache_key
from keyout.encoders.encoder import Encoder
from keyout.errors import KeyoutError, gpu_memory
from keyout.threads import Batcher

BATCH, LANES = 64, 2


class TorchEncoder(Encoder):
    """An encoder that runs in PyTorch, in half precision on a GPU."""

    device: torch.device

    @cached_property
    def key(self) -> bytes:
        """Its embeddings differ a little from the graph's, so they are cached apart."""
        return bytes.fromhex(cache_key(self.graph, self.device.type))

    @cached_property
    def batcher(self) -> Batcher[Ints, Floats]:
        network: nn.Module = rebuild(self)
        if self.spec.mirror:
            network = Mirrored(network)  # type: ignore[arg-type]
        network.to(self.device).requires_grad_(False)
        count = LANES if self.device.type == "cuda" else 1
        return Batcher([_Lane(network, self.spec.size, self.device) for _ in range(count)], BATCH)

    def __call__(self, image: Image.Image) -> Floats:
        return self.batcher(np.asarray(image))


@lru_cache(maxsize=4)
def on_device(encoder: Encoder, device: str) -> TorchEncoder:
    """`encoder`, loaded on "cuda" or "mps"."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if not available.get(device, True):
        raise KeyoutError(f"PyTorch finds no {device} device here. Leave out --device.")
    loaded = TorchEncoder(encoder.spec, encoder.graph, encoder.weights, encoder.folder)
    loaded.__dict__["device"] = torch.device(device)
    with gpu_memory("Leave out --device, or choose a smaller backbone."):
        loaded.batcher  # noqa: B018 - made here, before threads could each make one
    return loaded


class _Lane:
    """On CUDA every batch is padded to one size, so no embedding depends on how full it was."""

    def __init__(self, network: nn.Module, size: int, device: torch.device) -> None:
        self._network, self._device, cuda = network, device, device.type == "cuda"
        self._staged = torch.zeros(BATCH, size, size, 3, dtype=torch.uint8, pin_memory=cuda)
        self._stream = torch.cuda.Stream() if cuda else None
        if self._stream:
            self._pixels, self._graph = self._staged.to(device), torch.cuda.CUDAGraph()
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._forward(self._pixels)  # the libraries choose their kernels before the capture
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._embeddings = self._forward(self._pixels)

    def __call__(self, photos: list[Ints]) -> list[Floats]:
        count = len(photos)
        np.stack(photos, out=self._staged.numpy()[:count])
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            if self._stream:
                self._pixels[:count].copy_(self._staged[:count], non_blocking=True)
                self._graph.replay()
            else:
                self._embeddings = self._forward(self._staged[:count].to(self._device))
            return list(self._embeddings[:count].cpu().numpy())

    def _forward(self, pixels: Tensor) -> Tensor:
        half = self._device.type != "cpu"
        with torch.autocast(self._device.type, torch.float16, enabled=half, cache_enabled=False):
            return self._network(pixels).half()
