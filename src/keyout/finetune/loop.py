"""The training loop: layer-wise rates, early stopping, and checkpoints that a rerun takes up."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from keyout.arrays import Floats, Ints
from keyout.errors import KeyoutError
from keyout.finetune.checkpoint import Epoch, Progress, read_checkpoint, write_checkpoint
from keyout.finetune.device import Device
from keyout.finetune.plan import Plan
from keyout.finetune.split import SplitBackbone
from keyout.finetune.targets import Targets, TuningHeads
from keyout.finetune.views import Views
from keyout.imbalance.samplers import SAMPLERS
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.progress import say, track

_WARM_UP = 0.1
_WEIGHT_DECAY, _MOMENTUM, _CLIP = 0.05, 0.9, 1.0
_SAVE_EVERY_STEPS = 200
_DIVERGED = 4
"""A validation loss this many times the first one, and one more, will not come back."""


class Loop:
    """Trains the tail and its heads on the training views, and validates on those after them."""

    def __init__(
        self, split: SplitBackbone, views: Views, targets: Targets, plan: Plan, device: Device
    ) -> None:
        self.split, self.views, self.targets = split, views, targets
        self.plan, self.device = plan, device
        self.frozen = self.embeddings()
        self.heads = TuningHeads(targets, self.frozen.shape[1], plan.method, plan.scaled).to(
            device.where
        )
        if plan.pretrained:
            self.heads.start_from(self.frozen[: plan.training_count], plan.seed)
        self._network = nn.ModuleDict({"backbone": split.backbone, "heads": self.heads})
        self._learning = [p for p in self._network.parameters() if p.requires_grad and p.numel()]
        self._optimiser = self._make_optimiser()
        self._at, self._best = Progress(), self._state()

    def run(self, checkpoint: Path) -> list[Epoch]:
        """Train, or carry on from `checkpoint`, and leave the network as at its best epoch."""
        self._resume(checkpoint)
        plan, at = self.plan, self._at
        if not at.history:
            at.history.append(self._validate(None))
            self._save(checkpoint)
        while (epoch := len(at.history)) <= plan.epochs and epoch - at.best <= plan.patience:
            result = self._validate(self._train(epoch, checkpoint))
            if not result.validation_loss < _DIVERGED * (at.history[0].validation_loss + 1):
                raise self._diverged(result.validation_loss, checkpoint)
            at.history.append(result)
            at.step, at.summed_loss = 0, 0.0
            if at.best == epoch:
                self._best = self._state()
            self._save(checkpoint)
            say(
                f"Epoch {epoch} of up to {plan.epochs}: loss {result.training_loss:.3f} in "
                f"training, {result.validation_loss:.3f} in validation."
            )
        self._network.load_state_dict(self._best, strict=False)
        return at.history

    def embeddings(self) -> Floats:
        """[views, width], as the network stands."""

        @torch.no_grad()
        def run() -> Floats:
            pieces = self.device.pieces(np.arange(len(self.views)))
            return np.concatenate([self._embed(self.views.plain(p)).cpu().numpy() for p in pieces])

        return self.device.within_memory(run)

    def weights(self) -> bytes:
        """What has changed in the backbone, as safetensors in half precision."""
        prefix, state = "backbone.", self._state()
        own = {n.removeprefix(prefix): v.half() for n, v in state.items() if n.startswith(prefix)}
        return safetensors.torch.save(own)

    def _train(self, epoch: int, checkpoint: Path) -> float:
        plan, at = self.plan, self._at
        rows, flags = self._draw(np.random.default_rng([plan.seed, epoch]))
        batches = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / plan.batch))
        self.split.backbone.train(not plan.pretrained)  # pretrained statistics beat a batch's
        summed = torch.zeros((), device=self.device.where)
        for batch in track(batches[at.step :], f"Epoch {epoch}", len(batches) - at.step):
            own = self.device.share(batch)
            work = partial(self._backward, rows[own], flags[own], epoch, len(batch))
            summed += self.device.within_memory(work)
            self._update((epoch - 1 + (at.step + 0.5) / len(batches)) / plan.epochs)
            at.step += 1
            if at.step % _SAVE_EVERY_STEPS == 0 or at.step == len(batches):
                at.summed_loss += float(self.device.total(summed))
                summed = torch.zeros_like(summed)
                if not math.isfinite(at.summed_loss):
                    raise self._diverged(at.summed_loss, checkpoint)
                if at.step < len(batches):
                    self._save(checkpoint)
        self.split.backbone.eval()
        for buffer in self._statistics().values():
            buffer.copy_(self.device.total(buffer) / self.device.processes.num_processes)
        return at.summed_loss / len(rows)

    def _draw(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """The rows of an epoch, and their flags, which a sampler may have split."""
        flags, sampler = self.targets.flags[: self.plan.training_count], self.plan.sampler
        if flags.size or sampler == "none":
            sample = SAMPLERS[sampler](flags, rng)
            return sample.rows, sample.labels
        classes = self.targets.finest(np.arange(self.plan.training_count))
        rows = SAMPLERS[sampler](np.eye(classes.max() + 1, dtype=np.float16)[classes], rng).rows
        return rows, flags[rows]

    def _backward(self, rows: Ints, flags: Floats, epoch: int, batch: int) -> Tensor:
        """Gradients for this process's part of a batch. Pieces of any size give the same."""
        self._optimiser.zero_grad()
        summed = torch.zeros((), device=self.device.where)
        for piece in self.device.pieces(np.arange(len(rows))):
            seed = hash((self.plan.seed, epoch, self._at.step, int(rows[piece[0]])))
            outputs = self.heads(self._embed(self.views.varied(rows[piece], epoch, seed)))
            loss = self._loss(outputs, rows[piece], flags[piece])
            self.device.scaler.scale(loss / batch).backward()
            summed += loss.detach()
        return summed

    def _update(self, progress: float) -> None:
        scaler = self.device.scaler
        if self.device.processes.num_processes > 1:
            own = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._learning]
            every = self.device.total(torch.cat([gradient.flatten() for gradient in own]))
            for p, part in zip(self._learning, every.split([g.numel() for g in own]), strict=True):
                p.grad = part.view_as(p)
        scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._learning, _CLIP)
        pace = min(progress / _WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * pace
        scaler.step(self._optimiser)
        scaler.update()

    def _validate(self, training_loss: float | None) -> Epoch:
        targets, rows = (
            self.targets,
            np.arange(
                self.plan.training_count, self.plan.training_count + self.plan.validation_count
            ),
        )

        @torch.no_grad()
        def run() -> Tensor:
            sums = torch.zeros(1 + len(targets.names), device=self.device.where)
            for piece in self.device.pieces(self.device.share(rows)):
                outputs = self.heads(self._embed(self.views.plain(piece)))
                truth = self.device.put(targets.classes[piece]).T
                hits = [(o.argmax(dim=1) == t).sum() for o, t in zip(outputs, truth, strict=False)]
                sums += torch.stack([self._loss(outputs, piece, targets.flags[piece]), *hits])
            return sums

        loss, *hits = self.device.total(self.device.within_memory(run)).tolist()
        labelled = np.sum(targets.classes[rows] != BLANK, axis=0).tolist()
        accuracy = {n: h / c for n, h, c in zip(targets.names, hits, labelled, strict=True) if c}
        return Epoch(training_loss, loss / len(rows), accuracy)

    def _embed(self, inputs: Tensor) -> Tensor:
        with self.device.mixed_precision():
            return self.split.tail(inputs).float()

    def _loss(self, outputs: list[Tensor], rows: Ints, flags: Floats) -> Tensor:
        labels = self.targets.classes[rows], flags, self.targets.numbers[rows]
        return self.heads.loss(outputs, *map(self.device.put, labels))

    def _make_optimiser(self) -> torch.optim.Optimizer:
        """Earlier blocks hold more general features, so each learns more slowly than the next."""
        plan, named = self.plan, dict(self.split.backbone.named_parameters())
        members: dict[tuple[float, float], list[Tensor]] = {}
        for name, depth in self.split.depths.items():
            decay = _WEIGHT_DECAY if named[name].ndim > 1 and plan.optimiser == "adamw" else 0.0
            members.setdefault((plan.rate * plan.slowing**depth, decay), []).append(named[name])
        heads = [p for p in self.heads.parameters() if p.numel()]
        members.setdefault((plan.head_rate, 0.0), []).extend(heads)
        groups = [{"params": p, "peak": r, "weight_decay": d} for (r, d), p in members.items()]
        if plan.optimiser == "sgd":
            return torch.optim.SGD(groups, momentum=_MOMENTUM, nesterov=True)
        return torch.optim.AdamW(groups, fused=self.device.where.type != "mps")

    def _statistics(self) -> dict[str, Tensor]:
        """Batch normalisation's, which only a network from scratch updates."""
        buffers = () if self.plan.pretrained else self._network.named_buffers()
        return {name: buffer for name, buffer in buffers if "running" in name}

    def _state(self) -> dict[str, Tensor]:
        learnt = {name: p for name, p in self._network.named_parameters() if p.requires_grad}
        state = learnt | self._statistics()
        return {name: value.detach().cpu().contiguous().clone() for name, value in state.items()}

    def _save(self, path: Path) -> None:
        if not self.device.processes.is_local_main_process:
            return
        parts = {"now": self._state(), "best": self._best}
        parts |= {str(n): own for n, own in self._optimiser.state_dict()["state"].items()}
        write_checkpoint(path, self._at, parts)

    def _resume(self, path: Path) -> None:
        at, parts = read_checkpoint(path)
        # Machines that were stopped between their writes would disagree, and start afresh.
        own = torch.tensor([len(at.history), at.step], device=self.device.where)
        differs = (self.device.total(own) != own * self.device.processes.num_processes).sum()
        if self.device.total(differs) or not at.history:
            return
        say(f"Carrying on from the checkpoint after epoch {len(at.history) - 1}.")
        self._at, self._best = at, parts.pop("best")
        self._network.load_state_dict(parts.pop("now"), strict=False)
        state = {int(number): own for number, own in parts.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})

    def _diverged(self, loss: float, checkpoint: Path) -> KeyoutError:
        return KeyoutError(
            f"Fine-tuning diverged in epoch {len(self._at.history)}: the loss reached {loss:.3g}, "
            f"so the rate of {self.plan.rate:g} is too high. Set a lower rate in the config file. "
            f"The last good checkpoint is {checkpoint}."
        )
