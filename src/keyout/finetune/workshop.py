"""One backbone and one set of photos, ready to be tuned on any lessons."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keyout.arrays import Floats
from keyout.data.sources import Source
from keyout.encoders.backbones import load_backbone
from keyout.encoders.cache import cache_folder, cache_key, remove, trim_folders
from keyout.encoders.checkpoints import fetch
from keyout.encoders.encoder import Encoder, EncoderRequest
from keyout.encoders.graphs import compile_encoder
from keyout.encoders.store import encoder_key
from keyout.errors import gpu_memory
from keyout.finetune.checkpoint import Epoch
from keyout.finetune.device import Device
from keyout.finetune.lessons import Lessons
from keyout.finetune.loop import Loop
from keyout.finetune.plan import Plan
from keyout.finetune.stages import Stages
from keyout.finetune.views import Views
from keyout.options import Tuning


@dataclass(frozen=True)
class Photos:
    """The photos to learn from, then those to validate on, then any others to embed."""

    sources: Sequence[Source]
    digests: Sequence[bytes]


@dataclass(frozen=True)
class Network:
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


class Workshop:
    """Keeps the views on disk until it is left with all its tuning done."""

    def __init__(
        self, request: EncoderRequest, photos: Photos, tuning: Tuning, device: Device
    ) -> None:
        self._request, self._photos, self._tuning, self._device = request, photos, tuning, device
        self._folders: set[Path] = set()

    def __enter__(self) -> Self:
        trim_folders()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._device.processes.wait_for_everyone()
            for folder in self._folders:
                remove(folder)

    @gpu_memory("Choose a smaller backbone or size, or fewer blocks.")
    def tune(self, lessons: Lessons, plan: Plan) -> tuple[Network, Loop]:
        """Tune a fresh copy of the backbone. The loop that comes with it holds its heads."""
        request, tuning, device = self._request, self._tuning, self._device
        backbone = load_backbone(fetch(request.backbone), request).to(device.where)
        stages = Stages(backbone, plan.blocks, cache=not device.is_gpu)
        seen = encoder_key(request), b"".join(self._photos.digests), plan.taught, plan.blocks
        key = cache_key(*seen, stages.has_trunk, tuning.augment, plan.seed)
        self._folders.add(folder := cache_folder() / "tuning" / f"views-{key}")
        with device.processes.local_main_process_first():
            views = Views(
                stages,
                device,
                self._photos.sources,
                folder,
                taught=plan.taught,
                count=tuning.views,
                strength=tuning.augment,
                seed=plan.seed,
            )
        labels = (array.tobytes() for array in (lessons.classes, lessons.flags, lessons.numbers))
        run = cache_key(key, plan, tuning.views, lessons.counts, *labels)
        loop = Loop(stages, views, lessons, plan, device)
        history = loop.run(cache_folder() / "tuning" / f"{run}.safetensors")
        return Network(request, loop.weights(), history, loop.frozen, loop.embeddings()), loop
