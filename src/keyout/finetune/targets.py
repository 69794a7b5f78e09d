"""What a network learns: a head for each rank and trait, and their summed, masked loss."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from keyout.arrays import Floats, Ints, unit
from keyout.heads.neural import fit_flags, flag_method
from keyout.heads.space import class_means, fit_whitening, whiten
from keyout.imbalance.losses import Loss, as_logits
from keyout.inputs.labels.targets import Labels
from keyout.inputs.taxa.taxonomy import BLANK
from keyout.options import MethodOptions

_SCALE = 10.0
"""From cosines to log-odds. Softer than fits best, so that easy photos still teach."""


@dataclass(frozen=True)
class Targets:
    """Labels as arrays.

    Attributes:
        names: The ranks and categorical traits that have two or more classes.
        classes: [n, names], `BLANK` where a label is missing; counts: how many each has.
        flags, numbers: [n, any], NaN where missing. Numbers are in standard deviations.
    """

    names: tuple[str, ...]
    counts: tuple[int, ...]
    classes: Ints
    flags: Floats
    numbers: Floats

    @classmethod
    def of(cls, labels: Labels, rows: Ints) -> "Targets":
        """The labels of these rows."""
        columns = {
            rank: (taxa[rows], len(names))
            for rank, (names, taxa) in labels.by_rank().items()
            if sum(map(bool, names)) > 1
        }
        flags, numbers = (
            np.column_stack([np.zeros((len(rows), 0)), *(v[rows] for v in kind.values())])
            for kind in (labels.traits.flags, labels.traits.numbers)
        )
        numbers = (numbers - np.nanmean(numbers, axis=0)) / (np.nanstd(numbers, axis=0) + 1e-9)
        classes = np.column_stack(
            [np.zeros((len(rows), 0), int), *(c for c, _ in columns.values())]
        )
        counts = tuple(count for _, count in columns.values())
        return cls(
            tuple(columns), counts, classes, flags.astype(np.float32), numbers.astype(np.float32)
        )

    def one_each(self) -> list["Targets"]:
        """Targets for each rank and categorical trait, and for the other traits together."""
        none = self.flags[:, :0]
        apart = [
            Targets((name,), (count,), self.classes[:, [index]], none, none)
            for index, (name, count) in enumerate(zip(self.names, self.counts, strict=True))
        ]
        rest = replace(self, names=(), counts=(), classes=self.classes[:, :0])
        return apart + ([rest] if self.flags.size or self.numbers.size else [])

    def finest(self, rows: Ints) -> Ints:
        """[rows]: a number for each combination of classes."""
        return np.unique(self.classes[rows], axis=0, return_inverse=True)[1].reshape(len(rows))


class TuningHeads(nn.Module):
    """Cosine heads for classes, and linear ones for flags and numbers."""

    centre: Tensor
    whitening: Tensor

    def __init__(self, targets: Targets, width: int, method: MethodOptions, scaled: bool) -> None:
        super().__init__()
        self._targets, self._method = targets, method
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("whitening", torch.eye(width))
        generator = torch.Generator().manual_seed(0)
        self.classes = nn.ParameterList(
            torch.randn(count, width, generator=generator) / width**0.5 for count in targets.counts
        )
        self._each = 1 if method.outputs == "sigmoid" else 2
        self.flags = nn.Parameter(torch.zeros(width + 1, self._each * targets.flags.shape[1]))
        self.numbers = nn.Parameter(torch.zeros(width + 1, targets.numbers.shape[1]))
        counts = np.array(targets.counts, float)
        self._weights = counts * len(counts) / counts.sum() if scaled else np.ones(len(counts))
        self._flag_loss = Loss.of(targets.flags, flag_method(method))
        self._class_losses = [
            Loss.of_classes(own[own != BLANK], count, method) if method.loss else None
            for own, count in zip(targets.classes.T, targets.counts, strict=True)
        ]

    @torch.no_grad()
    def start_from(self, frozen: Floats, seed: int) -> None:
        """Become the heads that fit the `frozen` embeddings of the first rows.

        Random heads would send gradients of noise through the backbone until they had settled.
        """
        targets, rows = self._targets, np.arange(len(frozen))
        centre = frozen.mean(axis=0)
        if targets.names:
            centre, whitening = fit_whitening(frozen, targets.finest(rows))
            self.whitening.copy_(torch.from_numpy(np.triu(whitening)))
            white, _ = whiten(frozen, centre, whitening)
            for weights, own in zip(self.classes, targets.classes[rows].T, strict=True):
                present, classes = np.unique(own[own != BLANK], return_inverse=True)
                if len(present):
                    means = unit(class_means(white[own != BLANK], classes))
                    weights[present] = torch.from_numpy(means).to(weights)
        self.centre.copy_(torch.from_numpy(centre))
        if targets.flags.size:
            network = fit_flags(frozen, targets.flags[rows], False, self._method, seed)
            fitted = np.vstack([network.layers[0][0] * network.scale, network.layers[0][1]])
            self.flags[:, self._each - 1 :: self._each] = torch.from_numpy(fitted).to(self.flags)

    def forward(self, embeddings: Tensor) -> list[Tensor]:
        """The log-odds of each rank's classes, then those of the flags, then the numbers."""
        centred = embeddings.float() - self.centre
        white = functional.normalize(centred @ self.whitening)
        ranks = [_SCALE * white @ functional.normalize(weights).T for weights in self.classes]
        flags = as_logits(centred @ self.flags[:-1] + self.flags[-1], self._method.outputs)
        return [*ranks, flags, _SCALE * white @ self.numbers[:-1] + self.numbers[-1]]

    def loss(
        self, outputs: list[Tensor], classes: Tensor, flags: Tensor, numbers: Tensor
    ) -> Tensor:
        """The sum over rows. A missing label adds nothing, and its row still teaches the rest."""
        *ranks, odds, estimates = outputs
        total = (estimates - numbers.nan_to_num()).square().mul(~numbers.isnan()).sum()
        if flags.numel():
            total = total + len(flags) * self._flag_loss(odds, flags)
        for logits, own, weight, loss in zip(
            ranks, classes.T, self._weights, self._class_losses, strict=True
        ):
            if loss:
                marks = functional.one_hot(own.clamp(min=0), logits.shape[1]).float()
                part = len(own) * loss(logits, marks.masked_fill(own[:, None] == BLANK, torch.nan))
            else:
                part = functional.cross_entropy(logits, own, ignore_index=BLANK, reduction="sum")
            total = total + float(weight) * part
        return total
