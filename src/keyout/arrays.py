"""Array arithmetic that is written once and runs two ways.

Heads and the decision are functions of the array API standard. Given NumPy arrays they compute,
which is what cross-validation needs. Given ndonnx's symbolic arrays they record an ONNX graph,
which is what the model file keeps. DINOv2 and the losses also take PyTorch's tensors.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""An array of NumPy, ndonnx or PyTorch."""
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Record = TypeVar("Record")
"""A dataclass of arrays that all have one row for each of the same things."""

TINY = 1e-6
"""The smallest probability that survives a running sum in single precision."""
NEVER = -1e4
"""A score so low that its probability is zero, while differences of it stay finite."""


def namespace(x: Array) -> Any:
    """The library that `x` belongs to."""
    if hasattr(x, "__array_namespace__"):
        return x.__array_namespace__()
    from array_api_compat import torch  # PyTorch's own functions depart from the standard

    return torch


def weights(like: Array, values: Floats, *, half: bool = False) -> Array:
    """`values` in single precision. A graph stores them in `half` where that will do."""
    xp = namespace(like)
    stored = np.asarray(values, np.float16 if half and xp is not np else np.float32)
    return xp.astype(xp.asarray(stored), xp.float32, copy=False)


def dot(a: Array, b: Array) -> Array:
    """`a @ b`. ndonnx's own operator wraps each product in a branch, which is slow to record."""
    if not hasattr(a, "unwrap_spox"):
        return a @ b
    from spox.opset.ai.onnx import v21

    return namespace(a).asarray(v21.matmul(a.unwrap_spox(), b.unwrap_spox()))


def take(x: Array, columns: Ints) -> Array:
    """Columns of a matrix, the same ones for every row."""
    xp = namespace(x)
    return xp.take(x, xp.asarray(columns.astype(np.int64)), axis=1)


def look_up(table: Array, index: Array, width: int = 1) -> Array:
    """`table[index]`, for a vector `table` and an `index` of shape [n] or [n, width]."""
    xp = namespace(index)
    found = xp.take(xp.asarray(table), xp.reshape(index, (-1,)))
    return found if index.ndim == 1 else xp.reshape(found, (-1, width))


def pick(x: Array, column: Array) -> Array:
    """From each row of `x` [n, m], the value at that row's `column` [n]."""
    return namespace(x).take_along_axis(x, column[:, None], axis=1)[:, 0]


def unit(x: Array) -> Array:
    """Rows scaled to length one."""
    xp = namespace(x)
    return x / xp.sqrt(xp.sum(x * x, axis=1, keepdims=True) + 1e-12)


def row_max(x: Array) -> Array:
    """Each row's maximum, as a column. ndonnx's own checks for NaN, which is slow to record."""
    xp = namespace(x)
    if not hasattr(x, "unwrap_spox"):
        return xp.max(x, axis=1, keepdims=True)
    from spox.opset.ai.onnx import v21

    return xp.asarray(v21.reduce_max(x.unwrap_spox(), v21.const([1])))


def log_sum_exp(x: Array) -> Array:
    """The soft maximum of each row, as a column."""
    xp = namespace(x)
    top = row_max(x)
    return top + xp.log(xp.sum(xp.exp(x - top), axis=1, keepdims=True))


def softmax(x: Array) -> Array:
    """Rows of scores as probabilities."""
    return namespace(x).exp(x - log_sum_exp(x))


def sigmoid(x: Array) -> Array:
    """Log-odds as probabilities."""
    return 0.5 + 0.5 * namespace(x).tanh(0.5 * x)


def logit(p: Array) -> Array:
    """Probabilities as log-odds, kept finite."""
    xp = namespace(p)
    p = xp.clip(p, TINY, 1 - TINY)
    return xp.log(p / (1 - p))


def run_sums(x: Array, bounds: Ints) -> Array:
    """Sums of neighbouring columns: result `i` adds columns `bounds[i]` up to `bounds[i + 1]`."""
    if len(bounds) - 1 == bounds[-1] and np.all(np.diff(bounds) == 1):
        return x
    totals = namespace(x).cumulative_sum(x, axis=1, include_initial=True)
    return take(totals, bounds[1:]) - take(totals, bounds[:-1])


def shared_weights(groups: Ints) -> Floats:
    """[n]: weights under which the rows of each group add up to one."""
    return 1 / np.bincount(groups)[groups]


def rows_of(record: Record, rows: Array) -> Record:
    """Some rows of every array in `record`."""
    return type(record)(**{name: values[rows] for name, values in vars(record).items()})


def concatenate(records: Sequence[Record]) -> Record:
    """One record with the rows of all of these."""
    parts = [vars(record) for record in records]
    return type(records[0])(**{n: np.concatenate([part[n] for part in parts]) for n in parts[0]})
