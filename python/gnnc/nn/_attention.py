"""What the attention layers share."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gnnc._ir.builder import Formula, Function, Types, Value, promoted
from gnnc._ir.roles import PARAMETER, ROWS, roles_of
from gnnc._torch.adjacency import Adjacency, Sizes
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.scalars import dropout_inputs
from gnnc.nn._inputs import Edges, Features, Size, is_reversed, sides
from gnnc.nn._layer import Layer

__all__: list[str] = []

Attended = Tensor | tuple[Tensor, tuple[Adjacency, Tensor]]

_SUM_ROLES = roles_of(x=ROWS, weights=ROWS, edges=ROWS, dropout=PARAMETER, seed=PARAMETER)


def projection_names(*names: str) -> str:
    """Names for the tensors of `joined` projections. The first input is `x`."""
    inputs = ["x", *(f"{name}.x" for name in names[1:])]
    return " ".join(f"{x} {name}.weight {name}.bias" for x, name in zip(inputs, names, strict=True))


def project(model: Function, name: str) -> Value | None:
    x = model.get(f"{name}.x")
    return model.linear(x or model["x"], name) if x or model.get(f"{name}.weight") else None


def writable(sums: Tensor) -> Tensor:
    """The backward pass reads the weighted sums, but a caller may change its output in place."""
    return sums.clone() if sums.requires_grad else sums


class Heads(NamedTuple):
    number: int
    concat: bool

    def attributes(self) -> str:
        return f"heads = {self.number} : i32, concat = {str(bool(self.concat)).lower()}"

    def results(self, values: Value, weights: Value | None = None) -> list[Value]:
        """A layer op's result types. Given `weights`, it also returns those, of that type."""
        out = values if self.concat else values.resized(values.width // self.number)
        return [out, weights.resized(self.number)] if weights else [out]


def _weighted_sum(_options: tuple[()], types: Types) -> str:
    model, formula = Function("weighted_sum", types, "x weights edges dropout seed"), Formula()
    x, weights, edges = model["x"], model["weights"], model.get("edges")
    value = formula.read(x, "source")
    if edges:
        value = formula.add(value, formula.read(edges, "edge"))
    weight = formula.read(weights, "edge")
    weight = formula.dropout(weight, model.get("dropout"), model.get("seed"), weights.width)
    message, like = formula.multiply(value, weight), promoted(x, weights, edges)
    return model.text(model.edges("aggregate sum %graph", formula, message, like))


class Attention(Layer):
    _gnnc_known_reducers = ("sum",)
    _gnnc_takes_lists = False
    _gnnc_node_dim = 0

    def _gnnc_rows(
        self, x: Features, adjacency: Edges, size: Size = None
    ) -> tuple[Any, Any, Sizes]:
        first, second, sizes = sides(self, x, adjacency, size)
        if first.dim() != 2 or (second is not None and second.dim() != 2):
            name = type(self).__name__
            raise UnsupportedInput(f"{name} takes x as [nodes, features], with no batch")
        return first, second, sizes

    def _gnnc_weighted_sum(
        self,
        adjacency: Adjacency,
        sizes: Sizes,
        values: Tensor,
        weights: Tensor,
        edge_values: Tensor | None = None,
        dropout: float = 0.0,
    ) -> Tensor:
        """The second half of a call that returns its weights. The result is made from those very
        weights, so that the caller can ask for its gradient by them."""
        tensors = values, weights, edge_values, *dropout_inputs(dropout, values.device)
        (sums,) = run(
            _weighted_sum,
            (),
            adjacency,
            sizes,
            *tensors,
            roles=_SUM_ROLES,
            reverse=is_reversed(self),
        )
        return sums if self.concat else torch.unflatten(sums, 1, (self.heads, -1)).mean(1)
