"""One backbone and one set of photos, ready to be tuned on any targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import safetensors.torch
import torch

from keyout.arrays import Floats
from keyout.encoders.backbones import load_backbone
from keyout.encoders.cache import cache_folder, cache_key, remove, trim_folders
from keyout.encoders.checkpoints import fetch
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.graphs import compile_encoder
from keyout.encoders.store import encoder_key
from keyout.errors import gpu_memory
from keyout.finetune.checkpoint import Epoch, Progress, read_checkpoint, write_checkpoint
from keyout.finetune.device import Device
from keyout.finetune.loop import Loop
from keyout.finetune.plan import Plan
from keyout.finetune.split import SplitBackbone
from keyout.finetune.targets import Targets
from keyout.finetune.views import Views
from keyout.media.sources import Source
from keyout.options import FinetuneOptions
from keyout.progress import say


@dataclass(frozen=True)
class TuningPhotos:
    """The photos to learn from, then those to validate on, then any others to embed."""

    sources: Sequence[Source]
    digests: Sequence[bytes]


@dataclass(frozen=True)
class TunedNetwork:
    """A tuned backbone.

    Attributes:
        weights: What changed, as safetensors.
        frozen, tuned: [photos, width] embeddings before and after.
    """

    request: EncoderRequest
    weights: bytes
    history: list[Epoch]
    frozen: Floats
    tuned: Floats

    def compile(self) -> Encoder:
        """The encoder that runs it."""
        return compile_encoder(fetch(self.request.backbone), self.request, self.weights)

    def write(self, path: Path) -> None:
        """Keep it for a rerun."""
        embeddings = {"frozen": torch.tensor(self.frozen), "tuned": torch.tensor(self.tuned)}
        parts = {"weights": safetensors.torch.load(self.weights), "embeddings": embeddings}
        write_checkpoint(path, Progress(history=self.history), parts)

    @classmethod
    def read(cls, request: EncoderRequest, path: Path) -> Self | None:
        """What `write` kept, unless it is absent or damaged."""
        progress, parts = read_checkpoint(path)
        if not parts:
            return None
        frozen, tuned = (parts["embeddings"][name].numpy() for name in ("frozen", "tuned"))
        weights = safetensors.torch.save(parts["weights"])
        return cls(request, weights, progress.history, frozen, tuned)


class TuningRun:
    """Keeps its views and checkpoints on disk until it is left with all its tuning done."""

    def __init__(
        self, request: EncoderRequest, photos: TuningPhotos, tuning: FinetuneOptions, device: Device
    ) -> None:
        self._request, self._photos, self._tuning, self._device = request, photos, tuning, device
        self._leftovers: set[Path] = set()

    def __enter__(self) -> Self:
        trim_folders()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._device.processes.wait_for_everyone()
            for path in self._leftovers:
                remove(path)

    def tune(self, targets: Targets, plan: Plan) -> TunedNetwork:
        """The tuned backbone: that of an earlier run, if one with the same inputs finished."""
        device, checkpoint = self._device, self._checkpoint(targets, plan)
        result = checkpoint.with_stem(f"{checkpoint.stem}-result")
        network = TunedNetwork.read(self._request, result)
        # Every machine must have it, or else they all train.
        lacking = device.total(torch.tensor(int(network is None), device=device.where))
        if network and not lacking:
            say("Using the result of an earlier run with the same photos and settings.")
            return network
        network, _ = self.train(targets, plan)
        if device.processes.is_local_main_process:
            network.write(result)
        self._leftovers.add(checkpoint)
        return network

    @gpu_memory("Choose a smaller backbone or size, or fewer blocks.")
    def train(self, targets: Targets, plan: Plan) -> tuple[TunedNetwork, Loop]:
        """Tune a fresh copy of the backbone. The loop that comes with it holds its heads."""
        request, tuning, device = self._request, self._tuning, self._device
        backbone = load_backbone(fetch(request.backbone), request).to(device.where)
        split = SplitBackbone(backbone, plan.blocks, cache=not device.is_gpu)
        folder = cache_folder() / "tuning" / f"views-{self._views_key(plan)}"
        self._leftovers.add(folder)
        with device.processes.local_main_process_first():
            views = Views(
                split,
                device,
                self._photos.sources,
                folder,
                training_count=plan.training_count,
                count=tuning.views,
                strength=tuning.augment,
                seed=plan.seed,
            )
        loop = Loop(split, views, targets, plan, device)
        history = loop.run(self._checkpoint(targets, plan))
        return TunedNetwork(request, loop.weights(), history, loop.frozen, loop.embeddings()), loop

    def _views_key(self, plan: Plan) -> str:
        photos = b"".join(self._photos.digests), plan.training_count
        settings = plan.blocks, plan.seed, self._tuning.augment, self._device.is_gpu
        return cache_key(encoder_key(self._request), *photos, *settings)

    def _checkpoint(self, targets: Targets, plan: Plan) -> Path:
        labels = (array.tobytes() for array in (targets.classes, targets.flags, targets.numbers))
        key = cache_key(self._views_key(plan), plan, self._tuning.views, targets.counts, *labels)
        return cache_folder() / "tuning" / f"{key}.safetensors"
