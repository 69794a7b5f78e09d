"""Cut any network into a trunk that stays frozen and a tail that is tuned.

Nothing here knows an architecture. One traced pass shows the order in which modules run. To run the
tail alone, the modules before the cut replay what they gave in that pass, and the module at the cut
is handed the real activations. A cut is used only if that reproduces the whole network's output.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from keyout.encoders.backbones import Backbone


@dataclass
class _Call:
    start: int
    end: int = 0
    output: Any = None


class _Reached(Exception):
    """Ends the trunk's pass at the cut."""


class SplitBackbone:
    """A backbone of which the last `blocks` are tuned; all of it, if that is None.

    Attributes:
        depths: For each parameter that is tuned, by name: how many blocks come after it.
        cut: The module at which the tail starts. If it is the backbone, the trunk does nothing.
    """

    def __init__(self, backbone: Backbone, blocks: int | None, *, cache: bool) -> None:
        self.backbone, self.cut = backbone, backbone.get_submodule("")
        shape, device = (2, backbone.size, backbone.size, 3), backbone.mean.device
        noise = torch.randint(256, shape, generator=torch.Generator().manual_seed(0))
        self._probe = noise.to(device, torch.uint8)
        self._calls = _trace(backbone, self._probe[:1])
        order = sorted(_blocks(backbone) & self._calls.keys(), key=lambda m: self._calls[m].start)
        first = order[-blocks] if blocks and blocks < len(order) else backbone
        self.depths = self._thaw(first, [self._calls[block].start for block in order])
        if cache:
            holders = [m for m in self._calls if any(part is first for part in m.modules())]
            for self.cut in reversed(holders):
                if self._cut_holds():
                    break

    @property
    def has_trunk(self) -> bool:
        return self.cut is not self.backbone

    @torch.no_grad()
    def trunk(self, pixels: Tensor) -> Tensor:
        """The activations at the cut."""

        def stop(_: nn.Module, inputs: tuple[Any, ...]) -> None:
            raise _Reached(inputs[0])

        try:
            with self.cut.register_forward_pre_hook(stop):
                return self.backbone(pixels)
        except _Reached as reached:
            return reached.args[0]

    def tail(self, activations: Tensor) -> Tensor:
        """Embeddings [batch, width], from what `trunk` gave."""
        if not self.has_trunk:
            return self.backbone(activations)
        with (
            self._replaying(),
            self.cut.register_forward_pre_hook(lambda _, given: (activations.float(), *given[1:])),
        ):
            return self.backbone(self._probe[:1])

    def _thaw(self, first: nn.Module, starts: list[int]) -> dict[str, int]:
        """Let whatever runs from `first` on learn, if it has any bearing on the output."""
        depth = {
            parameter: sum(start > call.start for start in starts)
            for module, call in self._calls.items()
            if call.start >= self._calls[first].start
            for parameter in module.parameters()
        }
        named = dict(self.backbone.named_parameters())
        for parameter in named.values():
            parameter.requires_grad_(parameter in depth)
        self.backbone(self._probe[:1]).sum().backward()
        for parameter in named.values():
            parameter.requires_grad_(parameter.grad is not None)
            parameter.grad = None
        return {name: depth[p] for name, p in named.items() if p.requires_grad}

    @torch.no_grad()
    def _cut_holds(self) -> bool:
        """False where something bypasses the cut, as a residual connection does inside a block."""
        with suppress(RuntimeError, IndexError, AttributeError):
            found, expected = self.tail(self.trunk(self._probe)), self.backbone(self._probe)
            return found.shape == expected.shape and torch.allclose(found, expected, atol=1e-5)
        return False

    @contextmanager
    def _replaying(self) -> Iterator[None]:
        before = [m for m, call in self._calls.items() if call.end < self._calls[self.cut].start]
        for module in before:
            output = self._calls[module].output
            module.__dict__["forward"] = lambda *_, output=output, **__: output
        try:
            yield
        finally:
            for module in before:
                del module.__dict__["forward"]


@torch.no_grad()
def _trace(network: nn.Module, example: Tensor) -> dict[nn.Module, _Call]:
    """When each module first starts and last ends, in the order of starting."""
    calls: dict[nn.Module, _Call] = {}
    clock = count()

    def starting(module: nn.Module, _: Any) -> None:
        calls.setdefault(module, _Call(next(clock)))

    def ending(module: nn.Module, _: Any, output: Any) -> None:
        calls[module].end, calls[module].output = next(clock), output

    with ExitStack() as hooks:
        for module in network.modules():
            hooks.enter_context(module.register_forward_pre_hook(starting))
            hooks.enter_context(module.register_forward_hook(ending))
        network(example)
    return calls


def _blocks(module: nn.Module) -> set[nn.Module]:
    """The repeated units: the innermost parts of three or more layers that are one of a series."""
    found: set[nn.Module] = set()
    kinds = Counter(map(type, module.children()))
    for child in module.children():
        layers = sum(any(True for _ in m.parameters(recurse=False)) for m in child.modules())
        serial = isinstance(module, nn.Sequential | nn.ModuleList) or kinds[type(child)] >= 3
        found |= _blocks(child) or ({child} if serial and layers >= 3 else set())
    return found
