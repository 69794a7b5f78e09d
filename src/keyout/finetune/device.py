"""Where tuning runs: the processor, a GPU, or several of either under Accelerate."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import reduce
from numpy.typing import NDArray
from torch import Tensor

from keyout.arrays import Ints
from keyout.errors import is_full_gpu
from keyout.progress import say

T = TypeVar("T")
_PIECE = 256


class Device:
    """This process's share of the work. Unless it must be `exact`, it uses mixed precision.

    Attributes:
        piece: How many photos go through the network at once. It shrinks when memory runs out.
    """

    def __init__(self, *, exact: bool = False) -> None:
        cuda = torch.cuda.is_available()
        self.is_gpu = cuda or torch.backends.mps.is_available()
        # The others wait while the first process decodes every photo.
        self.processes = PartialState(cpu=not self.is_gpu, timeout=timedelta(days=1))
        self.where: torch.device = self.processes.device
        self.piece = _PIECE if self.is_gpu else 16  # on a processor, small pieces stay in its cache
        bf16 = _has_bf16(self.where)
        self._half = torch.bfloat16 if bf16 else torch.float16
        self._mixed = (self.is_gpu or bf16) and not exact
        self.scaler = torch.amp.GradScaler(self.where.type, enabled=self._mixed and not bf16)

    def mixed_precision(self) -> AbstractContextManager[Any]:
        """Half precision, wherever that would not merely be emulated."""
        return torch.autocast(self.where.type, self._half, enabled=self._mixed)

    def put(self, values: NDArray[Any]) -> Tensor:
        """Copy an array to the device, without waiting for it."""
        tensor = torch.from_numpy(np.ascontiguousarray(values))
        pinned = tensor.pin_memory() if self.where.type == "cuda" else tensor
        return pinned.to(self.where, non_blocking=self.where.type == "cuda")

    def share(self, rows: Ints) -> Ints:
        """This process's part of `rows`."""
        return rows[self.processes.process_index :: self.processes.num_processes]

    def total(self, values: Tensor) -> Tensor:
        """The sum over all processes."""
        return reduce(values, "sum") if self.processes.num_processes > 1 else values

    def pieces(self, rows: Ints) -> Iterator[Ints]:
        """`rows`, as many at a time as fit."""
        return (rows[start : start + self.piece] for start in range(0, len(rows), self.piece))

    def within_memory(self, work: Callable[[], T]) -> T:
        """Do `work`, starting it again with smaller pieces whenever memory runs out."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not is_full_gpu(error) or self.piece == 1:
                    raise
            self.piece //= 2
            say(f"The GPU ran out of memory. Going on with {self.piece} photos at a time.")


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cpu":
        return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
