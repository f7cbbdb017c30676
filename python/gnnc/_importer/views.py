"""The ATen ops that compute nothing: they rearrange a tensor, or fill a new one with a number.

Like every rule, each takes the op's result, for its shape and type, and then the op's arguments.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnc._importer.layout import Layout, concatenate, row_shape
from gnnc._importer.steps import Refusal, Step


def _feature_dim(x: Layout, dim: int) -> int:
    if (dim := dim % x.columns.ndim) == x.axis:
        raise Refusal("it works across nodes or edges")
    return dim


def _take(x: Layout, dim: int, index: Any) -> Layout:
    columns = x.columns[(slice(None),) * _feature_dim(x, dim) + (index, ...)]
    loses_dim = isinstance(index, int) and x.axis is not None and dim % x.columns.ndim < x.axis
    row_shape(columns.shape, None)
    return Layout(x.steps, columns, x.axis and x.axis - loses_dim)


def _view(out: Tensor, x: Layout, *_: object) -> Layout:
    if out.dtype is not x.dtype:
        raise Refusal("it reads the bits as another type")
    return x.reshaped(out.shape)


def _slice(out: Tensor, x: Layout, dim: int, start: Any, end: Any, step: int) -> Layout:
    return x if out.shape == x.shape else _take(x, dim, slice(start, end, step))


def _split(outs: Sequence[Tensor], x: Layout, _sizes: object, dim: int) -> list[Layout]:
    ends = [*accumulate((out.shape[dim] for out in outs), initial=0)]
    return [_take(x, dim, slice(*ends[i : i + 2])) for i in range(len(outs))]


def _transpose(_out: Tensor, x: Layout, first: int = 0, second: int = -1) -> Layout:
    dims = [*range(x.columns.ndim)]
    if dims:
        dims[first], dims[second] = dims[second], dims[first]
    return x.permuted(dims)


def _repeat(_out: Tensor, x: Layout, repeats: Sequence[int]) -> Layout:
    axis = x.axis_in(len(repeats))
    if axis is not None and repeats[axis] != 1:
        raise Refusal("it repeats nodes or edges")
    row_shape(np.multiply(repeats, (1,) * (len(repeats) - x.columns.ndim) + x.columns.shape), axis)
    return Layout(x.steps, np.tile(x.columns, repeats), axis)


def _flip(_out: Tensor, x: Layout, dims: Sequence[int]) -> Layout:
    return replace(x, columns=np.flip(x.columns, tuple(_feature_dim(x, dim) for dim in dims)))


def _cat(out: Tensor, parts: Sequence[Layout], dim: int) -> Layout:
    if len({(part.axis, part.rows, part.columns.ndim) for part in parts}) > 1:
        raise Refusal("its parts have different rows")
    return concatenate([part.cast(out.dtype) for part in parts], _feature_dim(parts[0], dim))


def _stack(out: Tensor, parts: Sequence[Layout], dim: int) -> Layout:
    shape = [*out.shape]
    shape[dim] = 1
    return _cat(out, [part.reshaped(shape) for part in parts], dim)


def _detach(_out: object, x: Layout) -> Layout:
    if not x.dtype.is_floating_point:
        return x
    return x.with_steps(lambda step: step if step.op == "constant" else step.then("detach"))


VIEWS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("view", "_unsafe_view", "squeeze", "unsqueeze"), _view),
    **dict.fromkeys(("alias", "clone", "_to_copy"), lambda out, x, *_: x.cast(out.dtype)),
    **dict.fromkeys(("split", "split_with_sizes"), _split),
    **dict.fromkeys(("transpose", "t"), _transpose),
    "permute": lambda out, x, dims: x.permuted([dim % out.dim() for dim in dims]),
    "select": lambda _, x, dim, index: _take(x, dim, index),
    "unbind": lambda outs, x, dim: [_take(x, dim, i) for i in range(len(outs))],
    "slice": _slice,
    "repeat": _repeat,
    "flip": _flip,
    "cat": _cat,
    "stack": _stack,
    "detach": _detach,
}

# The number that each fills its result with, or None if that is an argument.
FILLS = {
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros"), 0),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), 1),
    **dict.fromkeys(("full", "full_like", "new_full", "scalar_tensor"), None),
}


def filled(out: Tensor, axis: int | None, value: Any) -> Layout:
    # As torch stores it, a number is rounded to the tensor's type.
    stored = float(torch.tensor(value, dtype=torch.float64, device="cpu").to(out.dtype))
    rows = None if axis is None else out.shape[axis]
    return Layout.of(Step("constant", (), rows, 1, out.dtype, stored), out.shape, axis)
