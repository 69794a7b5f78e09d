"""Heads trained by gradient descent: a linear layer, or one hidden layer before it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from keyout.arrays import Array, Floats, dot, log_sum_exp, namespace, weights
from keyout.heads.contract import Examples, Head
from keyout.imbalance.losses import Loss, as_logits
from keyout.imbalance.samplers import SAMPLERS, Draw
from keyout.options import LossName, MethodOptions, SamplerName

# Enough for a linear head to settle, in a second or two for a few thousand photos.
_BATCH, _FEWEST_STEPS, _FEWEST_EPOCHS = 256, 300, 5
_RATE, _DECAY, _DROPOUT = 0.1, 0.3, 0.2
_HIDDEN = 512
_BETAS, _EPSILON = (0.9, 0.999), 1e-8
"""Adam's usual constants (Kingma and Ba, 2015)."""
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


def fit_flags(
    raw: Floats, labels: Floats, hidden: bool, method: MethodOptions, seed: int
) -> Network:
    """Log-odds for many 0/1 `labels` [n, labels], of which any may be NaN."""
    method = flag_method(method)
    return _train(raw, labels, (_HIDDEN,) if hidden else (), Loss.of(labels, method), method, seed)


def flag_method(method: MethodOptions) -> MethodOptions:
    """`method`, with the loss and sampler that suit flags where it names none."""
    return replace(method, loss=method.loss or _FLAG_LOSS, sampler=method.sampler or _FLAG_SAMPLER)


def _class_head(examples: Examples, hidden: tuple[int, ...]) -> Head:
    labels = np.zeros((len(examples.classes), examples.count), np.float16)
    labels[np.arange(len(labels)), examples.classes] = 1
    method = examples.method
    loss = Loss.of(labels, method) if method.loss else None
    network = _train(examples.raw, labels, hidden, loss, method, examples.seed)
    return lambda photos: network(photos.raw)


def _train(
    raw: Floats,
    labels: Floats,
    hidden: tuple[int, ...],
    label_loss: Loss | None,
    method: MethodOptions,
    seed: int,
) -> Network:
    """Minimise `label_loss`, or without one the cross-entropy of a softmax over the labels."""
    from autograd import grad  # not at the top: identifying loads this module too

    loss: Callable[[Array, Array], Array] = label_loss or _cross_entropy
    form = method.outputs if label_loss else "sigmoid"
    rng = np.random.default_rng(seed)
    centre = raw.mean(axis=0)
    scale = float(1 / max((raw - centre).std(), 1e-6))
    inputs = ((raw - centre) * scale).astype(np.float32)
    widths = (raw.shape[1], *hidden, labels.shape[1] * (1 if form == "sigmoid" else 2))
    matrices = [rng.standard_normal(shape, np.float32) * bool(hidden) for shape in pairwise(widths)]
    biases = [np.zeros(width, np.float32) for width in widths[1:]]

    def batch_loss(parameters: tuple[list[Array], list[Array]], batch: Draw) -> Array:
        x = inputs[batch.rows]
        for depth, (matrix, bias) in enumerate(zip(*parameters, strict=True)):
            kept = rng.random(x.shape, np.float32) > _DROPOUT
            x = x * (kept & (x > 0) if depth else kept)
            # Divided by the root of its fan-in, so that one rate suits every width.
            x = x @ matrix / (len(matrix) ** 0.5 * (1 - _DROPOUT)) + bias
        return loss(as_logits(x, form), batch.labels.astype(np.float32))

    optimisers = [_AdamW(m, _DECAY) for m in matrices] + [_AdamW(b, 0.0) for b in biases]
    steps = max(_FEWEST_STEPS, _FEWEST_EPOCHS * len(raw) // _BATCH)
    for step, batch in enumerate(islice(_batches(labels, method, rng), steps)):
        by_matrix, by_bias = grad(batch_loss)((matrices, biases), batch)
        for optimiser, gradient in zip(optimisers, [*by_matrix, *by_bias], strict=True):
            optimiser.step(gradient, _RATE * (1 - step / steps))
    layers = [(m / len(m) ** 0.5, b) for m, b in zip(matrices, biases, strict=True)]
    layers[-1] = as_logits(layers[-1][0], form), as_logits(layers[-1][1], form)
    return Network(centre, scale, tuple(layers))


def _batches(labels: Floats, method: MethodOptions, rng: np.random.Generator) -> Iterator[Draw]:
    """Epoch after epoch, without end."""
    while True:
        epoch = SAMPLERS[method.sampler or "none"](labels, rng)
        for start in range(0, len(epoch.rows), _BATCH):
            yield Draw(epoch.rows[start : start + _BATCH], epoch.labels[start : start + _BATCH])


def _cross_entropy(logits: Array, labels: Array) -> Array:
    return namespace(logits).sum(labels * (log_sum_exp(logits) - logits)) / len(labels)


class _AdamW:
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019). It changes `values`."""

    def __init__(self, values: Floats, decay: float) -> None:
        self._values, self._decay, self._steps = values, decay, 0
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: Floats, rate: float) -> None:
        self._steps += 1
        self._mean += (1 - _BETAS[0]) * (gradient - self._mean)
        self._square += (1 - _BETAS[1]) * (gradient * gradient - self._square)
        mean_bias, square_bias = (1 - beta**self._steps for beta in _BETAS)
        self._values *= 1 - rate * self._decay
        spread = np.sqrt(self._square / square_bias) + _EPSILON
        self._values -= rate / mean_bias * self._mean / spread
