"""torch functions whose own ATen ops have no translation, written with ops that do.

These only stand in while a call is translated, which also casts the result to the call's type. A
call that is left to torch stays as it was.
"""

import math
import operator
import re
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gnnc._importer.translation import LEAST_COUNT


def _have_rows(*operands: Any) -> bool:
    """If one hasn't, it is a weight, and the call is a matrix product."""
    is_pair = len(operands) == 2 and all(isinstance(each, Tensor) for each in operands)
    return is_pair and all(max(each.shape, default=0) >= LEAST_COUNT for each in operands)


def _einsum(equation: Any, *operands: Any) -> Tensor:
    match = re.fullmatch(r"(\w+),(\w+)->(\w+)", str(equation).replace(" ", ""))
    names = match.groups() if match and _have_rows(*operands) else ()
    if not names or any(len({*each}) < len(each) for each in names):
        return torch.einsum(equation, *operands)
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


def _matmul(left: Tensor, right: Tensor) -> Tensor:
    """For each head, a product with a vector."""
    has_heads = _have_rows(left, right) and min(left.dim(), right.dim()) > 3
    if not (has_heads and 1 in (left.shape[-2], right.shape[-1])):
        return torch.matmul(left, right)
    return (left.float().unsqueeze(-1) * right.float().unsqueeze(-3)).sum(-2)


def _cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    def unit(x: Tensor) -> Tensor:
        length: Tensor = torch.linalg.vector_norm(x, dim=dim, keepdim=True)
        # torch raises a length to `eps` out of autograd's sight.
        return x / torch.where(length < eps, length - length.detach() + eps, length)

    x1, x2 = torch.broadcast_tensors(x1, x2)
    return (unit(x1) * unit(x2)).sum(dim)


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch would multiply a batch that is a slice member by member."""
    return F.linear(input.contiguous() if input.dim() > 2 else input, weight, bias)


def _glu(input: Tensor, dim: int = -1) -> Tensor:
    values, gates = input.chunk(2, dim)
    return values * gates.sigmoid()


def _group_norm(
    input: Tensor, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Tensor:
    if input.dim() != 2:
        return F.group_norm(input, num_groups, weight, bias, eps)
    groups = torch.unflatten(input, 1, (num_groups, -1))
    x = F.layer_norm(groups, groups.shape[2:], eps=eps).flatten(1)
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _nan_to_num(input: Tensor, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    if not input.is_floating_point():
        return torch.nan_to_num(input, nan, posinf, neginf)
    most = torch.finfo(input.dtype).max
    x = input.masked_fill(input == math.inf, most if posinf is None else posinf)
    x = x.masked_fill(input == -math.inf, -most if neginf is None else neginf)
    return x.masked_fill(input.isnan(), nan or 0.0)


EQUIVALENTS: dict[object, Callable[..., Tensor]] = {
    torch.einsum: _einsum,
    torch.cosine_similarity: _cosine_similarity,
    F.glu: _glu,
    F.linear: _linear,
    F.group_norm: _group_norm,
    F.logsigmoid: lambda input: -F.softplus(-input),
    **dict.fromkeys((torch.nan_to_num, "nan_to_num"), _nan_to_num),
    **dict.fromkeys((torch.matmul, operator.matmul, "matmul"), _matmul),
}
