"""Embed on a GPU, with the network that an encoder's graph was made from.

The processor's threads decode, and hand their photos to whichever of two lanes is free. Each lane
has its own stream, pinned buffer and captured graph, so one copies while the other computes.
A network that can't be captured runs step by step, and one that overflows in fp16 runs in bf16.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, lru_cache, partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from keyout.arrays import Floats, Ints
from keyout.encoders.backbones import Mirrored, rebuild
from keyout.encoders.cache import cache_key
from keyout.encoders.encoder import Encoder
from keyout.errors import KeyoutError, gpu_memory, is_full_gpu
from keyout.media.drawings import probe_photos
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
        precision = torch.float32 if self.device.type == "cpu" else torch.float16
        lanes = [Lane(network, self.spec.size, self.device, precision) for _ in range(count)]
        return Batcher(lanes, BATCH)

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


class Lane:
    """On CUDA every batch is padded to one size, so no embedding depends on how full it was.

    fp16 is the finer of the two half precisions, but it ends at 65,504. bf16 takes over for a
    network that overflows on the probes, and for any single photo that overflows later.
    """

    def __init__(
        self, network: nn.Module, size: int, device: torch.device, precision: torch.dtype
    ) -> None:
        self._network, self._device, cuda = network, device, device.type == "cuda"
        if precision == torch.float16:
            probes = torch.from_numpy(np.array(probe_photos(size))).to(device)
            if not self._forward(probes, precision).isfinite().all():
                precision = torch.bfloat16
        self.precision = precision
        self._staged = torch.zeros(BATCH, size, size, 3, dtype=torch.uint8, pin_memory=cuda)
        self._stream = torch.cuda.Stream() if cuda else None
        if self._stream:
            self._pixels = self._staged.to(device)
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._run = captured(partial(self._forward, self._pixels, precision), self._stream)

    def __call__(self, photos: list[Ints]) -> list[Floats]:
        count = len(photos)
        np.stack(photos, out=self._staged.numpy()[:count])
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            if self._stream:
                self._pixels[:count].copy_(self._staged[:count], non_blocking=True)
                embeddings = self._run()[:count].cpu().numpy()
            else:
                self._pixels = self._staged[:count].to(self._device)
                embeddings = self._forward(self._pixels, self.precision).cpu().numpy()
            overflowed = ~np.isfinite(embeddings).all(axis=1)
            if self.precision == torch.float16 and overflowed.any():
                wider = self._forward(self._pixels, torch.bfloat16)[:count].cpu().numpy()
                embeddings[overflowed] = wider[overflowed]
        return list(embeddings)

    def _forward(self, pixels: Tensor, precision: torch.dtype) -> Tensor:
        half = precision != torch.float32
        with torch.autocast(self._device.type, precision, enabled=half, cache_enabled=False):
            return self._network(pixels).half()


def captured(forward: Callable[[], Tensor], stream: torch.cuda.Stream) -> Callable[[], Tensor]:
    """`forward` as one CUDA graph; or as it is, if it must wait for the processor on its way."""
    forward()  # the libraries choose their kernels before the capture
    try:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            output = forward()
    except RuntimeError as error:
        if is_full_gpu(error):
            raise
        return forward

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay
