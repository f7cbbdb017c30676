"""torch functions whose own ATen ops have no translation, written with ops that do.

These only stand in while a call is translated, which also casts the result to the call's type. A
call that is left to torch stays as it was. One that returns NotImplemented keeps torch's own ops.
"""

import functools
import math
import operator
import re
import string
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gnnc._importer.sizes import is_index_of_pairs
from gnnc._importer.translation import LEAST_COUNT


def _has_rows(x: Tensor) -> bool:
    """Otherwise it is a weight."""
    return max(x.shape, default=0) >= LEAST_COUNT


def _names_in(equation: str, operands: Sequence[Any]) -> list[str]:
    """Of the dimensions of an einsum's two operands and its result, with digits for an ellipsis."""
    match = re.fullmatch(r"([.\w]+),([.\w]+)->([.\w]+)", equation.replace(" ", ""))
    if not match or len(operands) != 2:
        return []
    pairs = [*zip(match.groups(), operands, strict=False)]
    counts = [x.dim() - len(own.replace("...", "")) for own, x in pairs]
    names = [
        own.replace("...", string.digits[:count][::-1])
        for own, count in zip(match.groups(), [*counts, max(counts)], strict=True)
    ]
    return [] if any(len({*each}) < len(each) for each in names) else names


def _einsum_with_weight(x: Tensor, weight: Tensor, names: Sequence[str]) -> Any:
    own, weights, results = names
    if len(weights) != 2 or own[-1] not in weights or own[-1] in results:
        return NotImplemented
    is_turned = weights[1] == own[-1]
    if results != own[:-1] + weights[not is_turned] or x.shape[-1] != weight.shape[is_turned]:
        return NotImplemented
    return _linear(x, weight if is_turned else weight.t())


def _einsum(equation: Any, *operands: Any) -> Any:
    names = _names_in(str(equation), operands)
    if not (names and any(map(_has_rows, operands))):
        return NotImplemented
    if not all(map(_has_rows, operands)):
        if _has_rows(operands[1]):
            operands, names = operands[::-1], [names[1], names[0], names[2]]
        # With outputs of its own, a weight is a matrix. Otherwise it only scales.
        sizes = zip(names[1], operands[1].shape, strict=True)
        if any(size > 1 and name not in names[0] for name, size in sizes):
            return _einsum_with_weight(operands[0], operands[1], names)
    order = [*dict.fromkeys(names[2] + names[0] + names[1])]
    # An operand that has every dimension keeps their order, so its rows aren't shuffled.
    order = next(([*own] for own in names[::-1] if len(own) == len(order)), order)

    def aligned(x: Tensor, own: str) -> Tensor:
        x = x.float().permute([own.index(name) for name in order if name in own])
        return x[tuple([slice(None) if name in own else None for name in order])]

    products = aligned(operands[0], names[0]) * aligned(operands[1], names[1])
    summed = [dim for dim, name in enumerate(order) if name not in names[2]]
    kept = [name for name in order if name in names[2]]
    return (products.sum(summed) if summed else products).permute([*map(kept.index, names[2])])


def _matmul(left: Tensor, right: Tensor) -> Any:
    """For each head, a product with a vector."""
    has_heads = _has_rows(left) and _has_rows(right) and min(left.dim(), right.dim()) > 3
    if not (has_heads and 1 in (left.shape[-2], right.shape[-1])):
        return NotImplemented
    return (left.float().unsqueeze(-1) * right.float().unsqueeze(-3)).sum(-2)


def _cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    def unit(x: Tensor) -> Tensor:
        length: Tensor = torch.linalg.vector_norm(x, dim=dim, keepdim=True)
        # torch raises a length to `eps` out of autograd's sight.
        return x / torch.where(length < eps, length - length.detach() + eps, length)

    x1, x2 = torch.broadcast_tensors(x1, x2)
    return (unit(x1) * unit(x2)).sum(dim)


def _pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2, eps: float = 1e-6, keepdim: bool = False
) -> Any:
    return torch.linalg.vector_norm(x1 - x2 + eps, p, -1, keepdim)


def _cross(input: Tensor, other: Tensor, dim: int | None = None) -> Any:
    if dim is None:  # The first dimension of size 3, which the rows might be.
        return NotImplemented
    a, b = input.unbind(dim), other.unbind(dim)
    return torch.stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], dim)


def _gather_both_ends(x: Any, index: Any) -> Any:
    """`x[edge_index]`"""
    are_tensors = isinstance(x, Tensor) and isinstance(index, Tensor)
    if not (are_tensors and x.is_floating_point() and is_index_of_pairs(index)):
        return NotImplemented
    dim = index.shape.index(2)
    return torch.stack([x[end] for end in index.unbind(dim)], dim)


def _embedding(
    input: Tensor, weight: Tensor, padding_idx: int | None = None, *options: Any, **named: Any
) -> Any:
    """The padding's row gets no gradient."""
    if padding_idx is None:
        return NotImplemented
    rows = F.embedding(input, weight, None, *options, **named)
    return torch.where((input.float() == padding_idx % len(weight))[..., None], rows.detach(), rows)


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch would multiply a batch that is a slice member by member."""
    return F.linear(input.contiguous() if input.dim() > 2 else input, weight, bias)


def _glu(input: Tensor, dim: int = -1) -> Tensor:
    values, gates = input.chunk(2, dim)
    return values * gates.sigmoid()


def _group_norm(
    input: Tensor, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    if input.dim() != 2:
        return NotImplemented
    groups = torch.unflatten(input, 1, (num_groups, -1))
    x = F.layer_norm(groups, groups.shape[2:], eps=eps).flatten(1)
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _nan_to_num(input: Tensor, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if not input.is_floating_point():
        return NotImplemented
    most = torch.finfo(input.dtype).max
    x = input.masked_fill(input == math.inf, most if posinf is None else posinf)
    x = x.masked_fill(input == -math.inf, -most if neginf is None else neginf)
    return x.masked_fill(input.isnan(), nan or 0.0)


EQUIVALENTS: dict[object, Callable[..., Any]] = {
    operator.getitem: _gather_both_ends,
    torch.linalg.cross: functools.partial(_cross, dim=-1),
    torch.pairwise_distance: _pairwise_distance,
    **dict.fromkeys((torch.cross, "cross"), _cross),
    torch.einsum: _einsum,
    torch.cosine_similarity: _cosine_similarity,
    F.embedding: _embedding,
    F.glu: _glu,
    F.linear: _linear,
    F.group_norm: _group_norm,
    F.logsigmoid: lambda input: -F.softplus(-input),
    **dict.fromkeys((torch.nan_to_num, "nan_to_num"), _nan_to_num),
    **dict.fromkeys((torch.matmul, operator.matmul, "matmul"), _matmul),
}
