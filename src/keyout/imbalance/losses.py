"""Losses over many 0/1 labels, for any network that ends in one or two outputs a label.

They are written in the array API, so that autograd differentiates them for a head and PyTorch
does for fine-tuning.
"""

from dataclasses import dataclass

import numpy as np

from keyout.arrays import Array, Floats, Ints, namespace, sigmoid
from keyout.options import MethodOptions

# Each constant is its authors' choice: Lin (focal), Ridnik (asymmetric), Wu (distribution).
_FOCUS = 2
_NEGATIVE_FOCUS, _NEGATIVE_MARGIN = 4, 0.05
_LIFT, _STEEPNESS, _MIDPOINT, _NEGATIVE_SCALE, _BIAS_SCALE = 0.1, 10, 0.3, 5, 0.05
_RAREST = 1e-4
"""The least frequency that a label counts as having, so that its weight stays finite."""


def as_logits(outputs: Array, form: str) -> Array:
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
    frequency: Floats
    positive_weight: float = 0.5

    @classmethod
    def of(cls, labels: Floats, method: MethodOptions) -> "Loss":
        """The loss that `method` names, for these training `labels` [rows, labels]."""
        return cls._counted(np.sum(labels == 1, axis=0), np.sum(~np.isnan(labels), axis=0), method)

    @classmethod
    def of_classes(cls, classes: Ints, count: int, method: MethodOptions) -> "Loss":
        """The same for rows that each have one of `count` classes."""
        return cls._counted(np.bincount(classes, minlength=count), len(classes), method)

    @classmethod
    def _counted(cls, positives: Ints, rows: Ints | int, method: MethodOptions) -> "Loss":
        frequency = np.asarray((positives + 0.5) / (rows + 1), np.float32)
        return cls(method.loss or "plain", frequency, method.positive_weight)

    def __call__(self, logits: Array, labels: Array) -> Array:
        """The mean over rows, for `logits` and `labels` [rows, labels]. Blanks add nothing."""
        xp = namespace(logits)
        positive, negative = (_indicator(labels, value) for value in (1, 0))
        if self.name == "dice":
            p = sigmoid(logits) * (positive + negative)
            overlap, total = xp.sum(positive * p, axis=1), xp.sum(positive + p, axis=1)
            return xp.mean(1 - (2 * overlap + 1) / (total + 1))
        if_positive, if_negative = self._by_label(logits, positive)
        missed = xp.sum(if_positive * positive, axis=1)
        false = xp.sum(if_negative * negative, axis=1)
        weight, count = self.positive_weight, labels.shape[1]
        if self.name == "balanced":
            missed = missed / xp.clip(xp.sum(positive, axis=1), 1, None)
            false = false / xp.clip(xp.sum(negative, axis=1), 1, None)
            return xp.mean(weight * missed + (1 - weight) * false)
        if self.name == "weighted":
            return xp.mean(2 * (weight * missed + (1 - weight) * false) / count)
        return xp.mean((missed + false) / count)

    def _by_label(self, logits: Array, positive: Array) -> tuple[Array, Array]:
        """What each output costs if its label is 1, and if it is 0."""
        xp = namespace(logits)
        frequency = self.frequency.clip(_RAREST, 1 - _RAREST)
        frequency = namespace(positive).asarray(frequency, device=positive.device)
        prior = xp.log(frequency / (1 - frequency))
        match self.name:
            case "focal":
                p = sigmoid(logits)
                return (1 - p) ** _FOCUS * _softplus(-logits), p**_FOCUS * _softplus(logits)
            case "asymmetric":
                p = xp.clip(sigmoid(logits) - _NEGATIVE_MARGIN, 0, 1)
                return _softplus(-logits), -(p**_NEGATIVE_FOCUS) * xp.log1p(-p)
            case "distribution":
                rarity = 1 / frequency
                share = rarity / xp.clip(positive @ rarity, 1, None)[:, None]
                weight = _LIFT + sigmoid(_STEEPNESS * (share - _MIDPOINT))
                logits = logits + _BIAS_SCALE * prior
                tolerant = _softplus(_NEGATIVE_SCALE * logits) / _NEGATIVE_SCALE
                return weight * _softplus(-logits), weight * tolerant
            case "adjusted":
                logits = logits + prior
        return _softplus(-logits), _softplus(logits)


def _indicator(labels: Array, value: int) -> Array:
    xp = namespace(labels)
    return xp.astype(labels == value, xp.float32)


def _softplus(x: Array) -> Array:
    xp = namespace(x)
    return xp.logaddexp(x, xp.zeros_like(x))
