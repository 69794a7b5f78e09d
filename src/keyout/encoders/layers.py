"""A network's layers, for PyTorch's tensors and for ndonnx's symbolic arrays alike.

The array API has no words for these, and each library has one fused operator that is far quicker
than the same thing spelt out. So this is the only place where a network differs between the two.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ndonnx
import numpy as np
from spox.opset.ai.onnx import v21 as onnx

from keyout.arrays import Array, dot, namespace


@dataclass(frozen=True)
class Linear:
    """`weight` is [outputs, inputs]."""

    weight: Array
    bias: Array

    def __call__(self, x: Array) -> Array:
        if _is_symbolic(x):
            return dot(x, ndonnx.asarray(self.weight.T)) + ndonnx.asarray(self.bias)
        return _torch().linear(x, self.weight, self.bias)


@dataclass(frozen=True)
class LayerNorm:
    """Normalises the last axis."""

    weight: Array
    bias: Array
    epsilon: float

    def __call__(self, x: Array) -> Array:
        if _is_symbolic(x):
            return _recorded(self._operator, x, self.weight, self.bias)
        return _torch().layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)

    def _operator(self, *inputs: Any) -> Any:
        return onnx.layer_normalization(*inputs, epsilon=self.epsilon)[0]


@dataclass(frozen=True)
class PatchEmbedding:
    """A convolution whose `weight` [hidden, 3, side, side] sees each pixel once."""

    weight: Array
    bias: Array

    def __call__(self, pixels: Array) -> Array:
        """From [batch, 3, height, width] to [batch, patches, hidden], row by row."""
        xp, stride = namespace(pixels), tuple(self.weight.shape[2:])
        if _is_symbolic(pixels):
            grid = _recorded(onnx.conv, pixels, self.weight, self.bias, strides=stride)
        else:
            grid = _torch().conv2d(pixels, self.weight, self.bias, stride)
        return xp.permute_dims(xp.reshape(grid, (*grid.shape[:2], -1)), (0, 2, 1))


def constant(like: Array, values: Array) -> Array:
    """A network's own `values`, ready to join `like`. PyTorch's are its parameters already."""
    return ndonnx.asarray(values) if _is_symbolic(like) else values


def gelu(x: Array) -> Array:
    """The exact form, by the error function."""
    return _recorded(onnx.gelu, x) if _is_symbolic(x) else _torch().gelu(x)


def softmax(x: Array) -> Array:
    """Along the last axis."""
    return _recorded(onnx.softmax, x) if _is_symbolic(x) else x.softmax(dim=-1)


def normalise(x: Array) -> Array:
    """Rows of length one. A row of zeros stays as it is."""
    if _is_symbolic(x):
        return _recorded(onnx.lp_normalization, x, axis=1)
    return _torch().normalize(x, dim=1)


def largest(x: Array, count: int) -> Array:
    """[rows, count]: the columns of the greatest values in each row of `x`."""
    if _is_symbolic(x):
        return _recorded(lambda *inputs: onnx.top_k(*inputs)[1], x, np.array([count], np.int64))
    return x.topk(count).indices


def take_tokens(x: Array, chosen: Array) -> Array:
    """From `x` [batch, tokens, hidden], each photo's `chosen` [batch, count] tokens."""
    if _is_symbolic(x):
        return _recorded(onnx.gather_nd, x, ndonnx.expand_dims(chosen, axis=2), batch_dims=1)
    return x.gather(1, chosen[:, :, None].expand(-1, -1, x.shape[2]))


def standardise(pixels: Array, mean: Array, spread: Array) -> Array:
    """sRGB bytes [batch, height, width, 3] as a network takes them: [batch, 3, height, width]."""
    xp = namespace(pixels)
    channels = xp.astype(xp.permute_dims(pixels, (0, 3, 1, 2)), xp.float32)
    return (channels - constant(pixels, mean)) / constant(pixels, spread)


def by_channel(shares: Sequence[float]) -> Array:
    """[1, 3, 1, 1]: a mean or spread from 0 to 1, in the units of bytes."""
    return 255 * np.array(shares, np.float32).reshape(1, -1, 1, 1)


def mirrored(network: Callable[[Array], Array], pixels: Array) -> Array:
    """Average over a photo and its mirror image, so that which way an animal faces is lost."""
    xp = namespace(pixels)
    both = network(xp.concat([pixels, xp.flip(pixels, axis=2)]))
    return normalise(xp.sum(xp.reshape(both, (2, pixels.shape[0], -1)), axis=0))


def _is_symbolic(x: Array) -> bool:
    return isinstance(x, ndonnx.Array)


def _recorded(operator: Callable[..., Any], *inputs: Array, **attributes: Any) -> Array:
    values = (ndonnx.asarray(each).unwrap_spox() for each in inputs)
    return ndonnx.asarray(operator(*values, **attributes))


def _torch() -> Any:
    from torch.nn import functional

    return functional
