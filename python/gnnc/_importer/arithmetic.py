"""The ATen ops that work within each row: elementwise ones, reductions and matrix products."""

from collections.abc import Callable, Sequence
from math import lcm, prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnc._importer.layout import Layout, concatenate, widened
from gnnc._importer.patterns import recognize
from gnnc._importer.steps import MOST_COPIES, Member, Product, Refusal, Step

_F32 = torch.float32


def elementwise(op: str, *operands: Any, dtype: torch.dtype = _F32) -> Layout:
    tensors = [each for each in operands if isinstance(each, Layout)]
    shape = np.broadcast_shapes(*[each.columns.shape for each in tensors])
    leader = next((each for each in tensors if each.axis is not None), tensors[0])
    axis = leader.axis_in(len(shape))
    if any(each.rows not in (None, leader.rows) for each in tensors):
        raise Refusal("its operands have different rows")
    broadcast = {each: each.broadcast(shape, axis) for each in tensors}
    widest = max(tensors, key=lambda each: (each.axis is not None, each.columns.size))
    order = broadcast[widest].stored_order()
    steps = {each: layout.permuted(order).compact() for each, layout in broadcast.items()}
    width = lcm(*[step.width for step in steps.values()])
    # A formula repeats one value for each head, and has one number of heads.
    heads = max([step.width for step in steps.values() if step.width < width], default=1)
    steps = {
        k: step if step.width in (1, heads) else widened(step, width) for k, step in steps.items()
    }
    arguments = tuple(steps[each] if isinstance(each, Layout) else each for each in operands)
    step = recognize(Step(op, arguments, leader.rows, width, dtype))
    return _restored(Layout.of(step, [shape[dim] for dim in order], axis), order)


def _restored(x: Layout, order: list[int]) -> Layout:
    """Undoes `permuted(order)`."""
    return x.permuted([*map(order.index, sorted(order))])


def _feature_dims(x: Layout, dims: Sequence[int] | None) -> list[int]:
    rank = x.columns.ndim
    found = sorted({dim % max(rank, 1) for dim in dims or range(rank)} & {*range(rank)})
    if x.axis in found:
        raise Refusal("it works across nodes or edges")
    return found


def _reduce(op: str, x: Layout, dims: Sequence[int] | None) -> Layout:
    """In float32, and keeping each dimension. `op` is `head_sum` or `head_peak`."""
    reduced, order = _feature_dims(x, dims), x.stored_order()
    if order != sorted(order):
        return _restored(_reduce(op, x.permuted(order), [*map(order.index, reduced)]), order)
    kept = [dim for dim in range(x.columns.ndim) if dim not in reduced]
    shape = [1 if dim in reduced else size for dim, size in enumerate(x.columns.shape)]
    width = prod(shape)
    if width == x.columns.size:
        same = x.cast(_F32)
        return same if op == "head_sum" else elementwise("detach", same)
    first = min(dim for dim in reduced if x.columns.shape[dim] > 1)
    if op == "head_sum" and x.rows and prod(shape[first:]) > 1:
        step = x.permuted(reduced + kept).flat().then("merge_heads", width=width)
    else:
        step = x.permuted(kept + reduced).flat().then(op, width=width, dtype=_F32)
    return Layout.of(step, shape, x.axis)


def _count(x: Layout, dims: Sequence[int] | None) -> int:
    return prod(x.shape[dim] for dim in _feature_dims(x, dims))


def _mean(x: Layout, dims: Sequence[int] | None) -> Layout:
    return elementwise("div", _reduce("head_sum", x.cast(_F32), dims), _count(x, dims))


def _squares(x: Layout, dims: Sequence[int] | None) -> Layout:
    return _reduce("head_sum", elementwise("mul", x, x), dims)


def _variance(x: Layout, dims: Sequence[int] | None, correction: float) -> Layout:
    squares = _squares(elementwise("sub", x, _mean(x, dims)), dims)
    return elementwise("div", squares, max(_count(x, dims) - correction, 0))


def _reduction(compute: Callable[..., Layout]) -> Callable[..., Layout]:
    return lambda out, *arguments: compute(*arguments).reshaped(out.shape).cast(out.dtype)


def _dims_in(arguments: Sequence[Any]) -> Sequence[int] | None:
    """An overload that reduces everything has no such argument."""
    return arguments[0] if arguments and isinstance(arguments[0], list | tuple) else None


def _norm(x: Layout, order: float, dims: Sequence[int] | None, *_: object) -> Layout:
    if order == 1:
        return _reduce("head_sum", elementwise("abs", x), dims)
    if order != 2:
        raise Refusal(f"it takes a norm of order {order}")
    return elementwise("root", _squares(x, dims))


def _var(x: Layout, dims: Sequence[int] | None, correction: float | None, *_: object) -> Layout:
    return _variance(x, dims, 1 if correction is None else correction)


def _exponentials(x: Layout, dim: int) -> tuple[Layout, Layout, Layout]:
    """The values less their peak, their exponentials, and the sum of those."""
    shifted = elementwise("sub", x, _reduce("head_peak", x, [dim]))
    powers = elementwise("exp", shifted)
    return shifted, powers, _reduce("head_sum", powers, [dim])


def _softmax(out: Tensor, x: Layout, dim: int, *_: object) -> Layout:
    return elementwise("div", *_exponentials(x, dim)[1:], dtype=out.dtype)


def _log_softmax(out: Tensor, x: Layout, dim: int, *_: object) -> Layout:
    shifted, _powers, total = _exponentials(x, dim)
    return elementwise("sub", shifted, elementwise("log", total), dtype=out.dtype)


def _normalized(x: Layout, mean: Layout, variance: Layout, epsilon: float, *affine: Any) -> Layout:
    scale = elementwise("rsqrt", elementwise("add", variance, epsilon))
    x = elementwise("mul", elementwise("sub", x, mean), scale)
    for op, operand in zip(("mul", "add"), affine, strict=True):
        x = x if operand is None else elementwise(op, x, operand)
    return x


def _layer_norm(outs: Any, x: Layout, shape: Sequence[int], *rest: Any) -> list[Layout]:
    *affine, epsilon = rest
    dims = range(-len(shape), 0)
    normalized = _normalized(x, _mean(x, dims), _variance(x, dims, 0), epsilon, *affine)
    return [normalized.cast(outs[0].dtype)]


def _rms_norm(
    outs: Any, x: Layout, shape: Sequence[int], weight: Any, epsilon: Any
) -> list[Layout]:
    if epsilon is None:
        raise Refusal("its epsilon depends on the device")
    squares = _mean(elementwise("mul", x, x), range(-len(shape), 0))
    x = elementwise("mul", x, elementwise("rsqrt", elementwise("add", squares, epsilon)))
    return [(x if weight is None else elementwise("mul", x, weight)).cast(outs[0].dtype)]


def _batch_norm(outs: Any, x: Layout, *rest: Any) -> list[Layout]:
    weight, bias, mean, variance, is_training, _momentum, epsilon = rest
    if is_training or x.columns.ndim != 2:
        raise Refusal("it works across nodes or edges")
    return [_normalized(x, mean, variance, epsilon, weight, bias).cast(outs[0].dtype)]


def _product(x: Layout, weight: Layout) -> Layout:
    """`weight` is `[in, out]`."""
    if x.axis in (None, x.columns.ndim - 1) or weight.axis is not None:
        raise Refusal("it isn't a product of rows and a weight")
    inputs, outputs = weight.shape
    stored = weight.steps[0]
    size = inputs * outputs
    member = Member(int(weight.columns.min()) // size, stored.width // size)
    is_whole = len(weight.steps) == 1 and stored.width % size == 0
    for is_transposed, columns in (False, weight.columns.T), (True, weight.columns):
        if is_whole and np.array_equal(columns.ravel() - member.number * size, np.arange(size)):
            copies, own = x.columns.size // inputs, member if member.stack_size > 1 else None
            product = Product(is_transposed, copies, member=own)
            step = x.flat().then("combine", stored, detail=product, width=product.copies * outputs)
            return Layout.of(step, (*x.columns.shape[:-1], outputs), x.axis)
    raise Refusal("its weight is a part of a tensor")


def _addmm(
    out: Tensor, addend: Layout, x: Layout, weight: Layout, beta: float, alpha: float
) -> Layout:
    product = _product(x, weight)
    product = product if alpha == 1 else elementwise("mul", product, alpha, dtype=out.dtype)
    return product if beta == 0 else elementwise("add", product, addend, beta, dtype=out.dtype)


def _mv(out: Tensor, x: Layout, vector: Layout) -> Layout:
    products = elementwise("mul", x, vector)
    return _reduce("head_sum", products, [1]).reshaped(out.shape).cast(out.dtype)


def _products_with_stack(x: Layout, weights: Layout) -> Layout:
    """`[batch, rows, in]` times `[batch, in, out]`, as with a weight for each head."""
    products = [
        _product(Layout(x.steps, rows, 0), Layout(weights.steps, weight, None))
        for rows, weight in zip(x.columns, weights.columns, strict=True)
    ]
    return concatenate([each.reshaped((1, *each.shape)) for each in products], 0)


def _bmm(out: Tensor, left: Layout, right: Layout) -> Layout:
    if (left.axis, right.axis) == (1, None) and len(out) <= MOST_COPIES:
        return _products_with_stack(left, right)
    # Each row has a matrix of its own, as in NNConv, and multiplies it by a vector.
    if (left.axis, right.axis) != (0, 0) or 1 not in out.shape[1:]:
        raise Refusal("it isn't a product of rows and a weight")
    (rows, height, depth), width = left.shape, out.shape[2]
    products = elementwise(
        "mul", left.reshaped((rows, height, depth, 1)), right.reshaped((rows, 1, depth, width))
    )
    return _reduce("head_sum", products, [2]).reshaped(out.shape).cast(out.dtype)


ARITHMETIC: dict[str, Callable[..., Any]] = {
    "sum": _reduction(lambda x, *rest: _reduce("head_sum", x.cast(_F32), _dims_in(rest))),
    "mean": _reduction(lambda x, *rest: _mean(x, _dims_in(rest))),
    "linalg_vector_norm": _reduction(_norm),
    "var": _reduction(_var),
    "std": _reduction(lambda *arguments: elementwise("root", _var(*arguments))),
    "_softmax": _softmax,
    "_log_softmax": _log_softmax,
    "native_layer_norm": _layer_norm,
    "_fused_rms_norm": _rms_norm,
    **dict.fromkeys(("native_batch_norm", "cudnn_batch_norm"), _batch_norm),
    "mm": lambda _out, x, weight: _product(x, weight),
    "addmm": _addmm,
    "mv": _mv,
    "bmm": _bmm,
}
