"""Losses over many 0/1 labels, for any network that ends in one or two outputs a label."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from keyout.arrays import Floats, Ints
from keyout.options import Method

# Each constant is its authors' choice: Lin (focal), Ridnik (asymmetric), Wu (distribution).
_FOCUS = 2
_NEGATIVE_FOCUS, _NEGATIVE_MARGIN = 4, 0.05
_LIFT, _STEEPNESS, _MIDPOINT, _NEGATIVE_SCALE, _BIAS_SCALE = 0.1, 10, 0.3, 5, 0.05


def as_logits(outputs: Tensor, form: str) -> Tensor:
    """One log-odds a label. A two-way softmax is the sigmoid of its two outputs' difference."""
    return outputs if form == "sigmoid" else outputs[..., 1::2] - outputs[..., 0::2]


@dataclass(frozen=True)
class Loss:
    """A loss by name.

    Attributes:
        name: One of `options.LossName`.
        frequency: [labels], the share of training rows that have each label.
        positive_weight: The weight of positives in the balanced and weighted losses.
    """

    name: str
    frequency: Tensor
    positive_weight: float = 0.5

    @classmethod
    def of(cls, labels: Floats, method: Method) -> "Loss":
        """The loss that `method` names, for these training `labels` [rows, labels]."""
        return cls._counted(np.sum(labels == 1, axis=0), np.sum(~np.isnan(labels), axis=0), method)

    @classmethod
    def of_classes(cls, classes: Ints, count: int, method: Method) -> "Loss":
        """The same for rows that each have one of `count` classes."""
        return cls._counted(np.bincount(classes, minlength=count), len(classes), method)

    @classmethod
    def _counted(cls, positives: Ints, rows: Ints | int, method: Method) -> "Loss":
        frequency = torch.tensor((positives + 0.5) / (rows + 1), dtype=torch.float32)
        return cls(method.loss or "plain", frequency, method.positive_weight)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The mean over rows, for `logits` and `labels` [rows, labels]. Blanks add nothing."""
        positive, negative = (labels == 1).float(), (labels == 0).float()
        if self.name == "dice":
            p = logits.sigmoid() * (positive + negative)
            overlap, total = (positive * p).sum(dim=1), (positive + p).sum(dim=1)
            return (1 - (2 * overlap + 1) / (total + 1)).mean()
        if_positive, if_negative = self._by_label(logits, positive)
        missed, false = (if_positive * positive).sum(dim=1), (if_negative * negative).sum(dim=1)
        weight, count = self.positive_weight, labels.shape[1]
        if self.name == "balanced":
            missed = missed / positive.sum(dim=1).clamp(min=1)
            false = false / negative.sum(dim=1).clamp(min=1)
            return (weight * missed + (1 - weight) * false).mean()
        if self.name == "weighted":
            return (2 * (weight * missed + (1 - weight) * false) / count).mean()
        return ((missed + false) / count).mean()

    def _by_label(self, logits: Tensor, positive: Tensor) -> tuple[Tensor, Tensor]:
        """What each output costs if its label is 1, and if it is 0."""
        frequency = self.frequency.to(logits.device)
        prior = frequency.logit(eps=1e-4)
        match self.name:
            case "focal":
                p = logits.sigmoid()
                return (1 - p) ** _FOCUS * softplus(-logits), p**_FOCUS * softplus(logits)
            case "asymmetric":
                p = (logits.sigmoid() - _NEGATIVE_MARGIN).clamp(min=0)
                return softplus(-logits), -(p**_NEGATIVE_FOCUS) * torch.log1p(-p)
            case "distribution":
                rarity = 1 / frequency.clamp(min=1e-4)
                share = rarity / (positive @ rarity).clamp(min=1)[:, None]
                weight = _LIFT + torch.sigmoid(_STEEPNESS * (share - _MIDPOINT))
                logits = logits + _BIAS_SCALE * prior
                tolerant = softplus(_NEGATIVE_SCALE * logits) / _NEGATIVE_SCALE
                return weight * softplus(-logits), weight * tolerant
            case "adjusted":
                logits = logits + prior
        return softplus(-logits), softplus(logits)
