"""When a linear map may join a layer's model."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from gnnc._ir.roles import LINEAR_INPUT, LINEAR_WEIGHT, PARAMETER, roles_of
from gnnc._torch.modules import is_unobserved, member
from gnnc.nn._migration import LazyLinear, Linear

__all__ = ["LazyLinear", "Linear"]  # Stored layers name them here.

_DEFINE_LINEAR = ("torch.nn.modules.linear", "torch_geometric.nn.dense.linear")

# An input, a weight and a bias.
Projection = tuple[Tensor | None, Tensor | None, Tensor | None]
PROJECTION_ROLES = roles_of(x=LINEAR_INPUT, weight=LINEAR_WEIGHT, bias=PARAMETER)


def weight_and_bias(module: Module) -> tuple[Tensor, Tensor | None]:
    return member(module, "weight"), member(module, "bias")


def is_plain(module: Any) -> bool:
    """Whether a call would do nothing but apply its `weight` and `bias`."""
    if not isinstance(module, Module):
        return False
    forward = type(module).forward
    return (
        forward.__module__ in _DEFINE_LINEAR
        and forward.__code__.co_qualname == "Linear.forward"  # Dynamo can't compare __qualname__.
        and is_unobserved(module)
    )


def narrows(module: Any) -> bool:
    """Whether it is a plain linear map with fewer outputs than inputs."""
    return is_plain(module) and module.weight.shape[0] < module.weight.shape[1]


def is_dense(x: Tensor) -> bool:
    """Sparse features can only go through torch's own linear map."""
    return x.layout is torch.strided


def projection(module: Any, x: Tensor | None) -> Projection:
    """A map that isn't plain is applied here. Ask in PyG's order: a lazy one draws its weights."""
    if module is None or x is None:
        return None, None, None
    if is_plain(module) and is_dense(x):
        return x, member(module, "weight"), member(module, "bias")
    return module(x), None, None


def edge_projection(module: Any, edge_attr: Tensor | None) -> Projection:
    """As `projection`. A model maps only a matrix."""
    if edge_attr is not None and edge_attr.dim() != 2:
        return module(edge_attr), None, None
    return projection(module, edge_attr)


def plus_projection(out: Tensor, term: Projection) -> Tensor:
    """Adds it with torch's ops, for a model that doesn't."""
    x, weight, bias = term
    if x is None:
        return out
    return out + (x if weight is None else torch.nn.functional.linear(x, weight, bias))


def joined(first: Projection, *others: Projection) -> list[Tensor | None]:
    """Their tensors in a row. A map's input that repeats the first one is None."""
    tensors = [*first]
    for x, weight, bias in others:
        tensors += [None if x is first[0] and weight is not None else x, weight, bias]
    return tensors
