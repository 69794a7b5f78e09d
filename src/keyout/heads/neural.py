"""Heads trained by gradient descent: a linear layer, or one hidden layer before it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from keyout.arrays import Array, Floats, dot, namespace, weights
from keyout.heads.contract import Examples, Head
from keyout.imbalance.losses import Loss, as_logits
from keyout.imbalance.samplers import SAMPLERS
from keyout.options import LossName, Method, SamplerName

# Enough for a linear head to settle, in a second or two for a few thousand photos.
_BATCH, _FEWEST_STEPS, _FEWEST_EPOCHS = 256, 300, 5
_RATE, _DECAY, _DROPOUT = 0.1, 0.3, 0.2
_HIDDEN = 512
_FLAG_LOSS: LossName = "distribution"
_FLAG_SAMPLER: SamplerName = "ml-ros"
"""The best of benchmarks/imbalance.py."""


@dataclass(frozen=True)
class Network:
    """Layers of weights and biases, with a rectifier between them."""

    centre: Floats
    scale: float
    layers: tuple[tuple[Floats, Floats], ...]

    def __call__(self, raw: Array) -> Array:
        x = (raw - weights(raw, self.centre)) * self.scale
        for depth, (weight, bias) in enumerate(self.layers):
            x = namespace(x).maximum(x, 0.0) if depth else x
            x = dot(x, weights(x, weight)) + weights(x, bias)
        return x


def fit_linear(examples: Examples) -> Head:
    """A linear probe on the embedding."""
    return _class_head(examples, ())


def fit_mlp(examples: Examples) -> Head:
    """A network with one hidden layer on the embedding."""
    return _class_head(examples, (_HIDDEN,))


def fit_flags(raw: Floats, labels: Floats, hidden: bool, method: Method, seed: int) -> Network:
    """Log-odds for many 0/1 `labels` [n, labels], of which any may be NaN."""
    method = flag_method(method)
    return _train(raw, labels, (_HIDDEN,) if hidden else (), Loss.of(labels, method), method, seed)


def flag_method(method: Method) -> Method:
    """`method`, with the loss and sampler that suit flags where it names none."""
    return replace(method, loss=method.loss or _FLAG_LOSS, sampler=method.sampler or _FLAG_SAMPLER)


def _class_head(examples: Examples, hidden: tuple[int, ...]) -> Head:
    labels = np.zeros((len(examples.classes), examples.count), np.float16)
    labels[np.arange(len(labels)), examples.classes] = 1
    method = examples.method
    loss = Loss.of(labels, method) if method.loss else None
    network = _train(examples.raw, labels, hidden, loss, method, examples.seed)
    return lambda photos: network(photos.raw)


@torch.enable_grad()
def _train(
    raw: Floats,
    labels: Floats,
    hidden: tuple[int, ...],
    label_loss: Loss | None,
    method: Method,
    seed: int,
) -> Network:
    """Minimise `label_loss`, or without one the cross-entropy of a softmax over the labels."""
    loss: Callable[[Tensor, Tensor], Tensor] = label_loss or torch.nn.functional.cross_entropy
    form = method.outputs if label_loss else "sigmoid"
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    centre = raw.mean(axis=0)
    scale = float(1 / max((raw - centre).std(), 1e-6))
    inputs = torch.from_numpy((raw - centre) * scale)
    widths = (raw.shape[1], *hidden, labels.shape[1] * (1 if form == "sigmoid" else 2))
    # Each layer's output is divided by the root of its fan-in, so one rate suits every width.
    matrices = [torch.randn(a, b, generator=generator) * bool(hidden) for a, b in pairwise(widths)]
    biases = [torch.zeros(width) for width in widths[1:]]
    for parameter in (*matrices, *biases):
        parameter.requires_grad_()
    groups = [{"params": matrices, "weight_decay": _DECAY}, {"params": biases, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, lr=_RATE)
    steps = max(_FEWEST_STEPS, _FEWEST_EPOCHS * len(raw) // _BATCH)
    step = 0
    while step < steps:
        sample = SAMPLERS[method.sampler or "none"](labels, rng)
        for start in range(0, len(sample.rows), _BATCH)[: steps - step]:
            x = inputs[sample.rows[start : start + _BATCH]]
            for depth, (matrix, bias) in enumerate(zip(matrices, biases, strict=True)):
                kept = torch.rand(x.shape, generator=generator) > _DROPOUT
                x = (x.relu() if depth else x) * kept / (1 - _DROPOUT)
                x = x @ matrix / len(matrix) ** 0.5 + bias
            targets = torch.from_numpy(sample.labels[start : start + _BATCH]).float()
            optimiser.zero_grad()
            loss(as_logits(x, form), targets).backward()
            for group in optimiser.param_groups:
                group["lr"] = _RATE * (1 - step / steps)
            optimiser.step()
            step += 1
    layers = [
        (m.detach() / len(m) ** 0.5, b.detach()) for m, b in zip(matrices, biases, strict=True)
    ]
    layers[-1] = as_logits(layers[-1][0], form), as_logits(layers[-1][1], form)
    return Network(centre, scale, tuple((m.numpy(), b.numpy()) for m, b in layers))
