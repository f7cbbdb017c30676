"""Graph isomorphism layers."""

from typing import Any

from torch import Tensor
from torch.nn import ReLU, Sequential
from torch_geometric import nn as pyg

from gnnc._ir.builder import Function, Types, promoted
from gnnc._ir.roles import LINEAR_INPUT, LINEAR_WEIGHT, PARAMETER, ROWS, roles_of
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.modules import is_unobserved, member
from gnnc._torch.pieces import SplitGraph
from gnnc.nn._aggregation import aggregate, can_fuse, is_linear, reduce
from gnnc.nn._inputs import (
    Edges,
    Features,
    Reducers,
    Size,
    edge_features,
    is_reversed,
    matrix_values,
    sides,
)
from gnnc.nn._layer import Layer
from gnnc.nn._linear import Projection, edge_projection, is_plain, weight_and_bias

__all__ = ["GINConv", "GINEConv"]

_LINEAR_ROLES = roles_of(weight=LINEAR_WEIGHT, bias=PARAMETER)


def _roles(linear_maps: int, maps_edges: bool) -> str:
    """Autocast narrows the rows that a linear map in the model follows."""
    nodes, edges = (LINEAR_INPUT if is_mapped else ROWS for is_mapped in (linear_maps, maps_edges))
    rows = roles_of(x=nodes, x_dst=nodes, eps=PARAMETER, edge_weight=ROWS, edge_attr=edges)
    return rows + _LINEAR_ROLES * (1 + linear_maps)


def _gin(options: tuple[Any, ...], types: Types) -> str:
    reducer, steps = options
    names = [f"nn.{i}.weight nn.{i}.bias" for i, step in enumerate(steps) if step == "linear"]
    first = "x x_dst eps edge_weight edge_attr lin.weight lin.bias"
    model = Function("gin", types, " ".join([first, *names]))
    x, own, eps = model["x"], model.get("x_dst"), model.get("eps")
    features = model.linear(model["edge_attr"], "lin") if model.get("edge_attr") else None
    edges = {"edge_features": features, "edge_weight": model.get("edge_weight")}
    # Without a linear map to narrow it, the sum has the type that torch would promote it to.
    like = x if "linear" in steps else promoted(x, own, eps, *edges.values())
    if eps:
        aggr = f'aggr = "{reducer}"'
        [out] = model.layer("gin", x, [like], aggr, destinations=own, eps=eps, **edges)
    else:  # The destinations have no features of their own.
        out = reduce(model, reducer, x, like)
    for i, step in enumerate(steps):
        out = model.linear(out, f"nn.{i}") if step == "linear" else model.relu(out)
    return model.text(out)


def _split(nn: Any) -> tuple[list[str], list[Tensor | None], list[Any]]:
    """The leading steps of `nn` that can join the model, their parameters, and what is left."""
    modules: list[Any] = list(nn) if type(nn) is Sequential and is_unobserved(nn) else [nn]
    steps: list[str] = []
    parameters: list[Tensor | None] = []
    for module in modules:
        if type(module) is ReLU and is_unobserved(module):
            steps.append("relu")
        elif is_plain(module):
            steps.append("linear")
            parameters += weight_and_bias(module)
        else:
            break
    return steps, parameters, modules[len(steps) :]


class _Isomorphism(Layer):
    def _gnnc_run(
        self,
        reducers: Reducers,
        x: Features,
        adjacency: Edges,
        size: Size,
        edge_weight: Tensor | None,
        edge_attr: Tensor | None = None,
        lin: Any = None,
    ) -> Any:
        sent, own, sizes = sides(self, x, adjacency, size)
        is_fused = can_fuse(reducers, sent) and not isinstance(adjacency, SplitGraph)
        edges: Projection = edge_attr, None, None
        if lin is not None and edge_attr is not None:
            joins = is_fused and own is not None
            edges = edge_projection(lin, edge_attr) if joins else (lin(edge_attr), None, None)
        edge_attr, maps_edges = edges[0], edges[1] is not None
        if edge_attr is not None and not maps_edges and edge_attr.shape[-1] != sent.shape[-1]:
            raise UnsupportedInput(
                f"edge_attr has {edge_attr.shape[-1]} features, but x has {sent.shape[-1]}: "
                "give GINEConv an edge_dim"
            )
        if isinstance(adjacency, SplitGraph) or not is_fused:
            out = aggregate(self, reducers, sent, adjacency, sizes, edge_weight, edge_attr)
            return self.nn(out if own is None else out + (1 + self.eps) * own)
        steps, parameters, rest = _split(member(self, "nn"))
        eps = None if own is None else member(self, "eps")
        if not isinstance(eps, (Tensor, type(None))):
            raise UnsupportedInput(f"eps must be a tensor, not a {type(eps).__name__}")
        tensors = sent, None if own is sent else own, eps, edge_weight, *edges, *parameters
        roles = _roles(len(parameters) // 2, maps_edges)
        options, reverse = (reducers[0], tuple(steps)), is_reversed(self)
        out = run(_gin, options, adjacency, sizes, *tensors, roles=roles, reverse=reverse)[0]
        for module in rest:
            out = module(out)
        return out


class GINConv(_Isomorphism, pyg.GINConv):
    """`out[i] = nn((1 + eps) * x[i] + sum over edges j>i of x[j])`"""

    _pyg_class = pyg.GINConv

    def forward(self, x: Features, edge_index: Edges, size: Size = None) -> Any:
        return self._gnnc_forward(x, edge_index, size)

    def _gnnc_rereads_x(self, *arguments: Any) -> bool:
        return not is_linear(arguments[0])

    def _gnnc_compiled(self, *arguments: Any) -> Any:
        reducers, x, edges, size = arguments
        values = matrix_values(edges) if self.fuse else None
        return self._gnnc_run(reducers, x, edges, size, values)


class GINEConv(_Isomorphism, pyg.GINEConv):
    """GINConv, with the message `relu(x[j] + e[j, i])`. With `edge_dim`, `e` goes through `lin`."""

    _pyg_class = pyg.GINEConv

    def forward(
        self, x: Features, edge_index: Edges, edge_attr: Tensor | None = None, size: Size = None
    ) -> Any:
        return self._gnnc_forward(x, edge_index, edge_attr, size)

    def _gnnc_rereads_x(self, *arguments: Any) -> bool:
        return True

    def _gnnc_compiled(self, *arguments: Any) -> Any:
        reducers, x, edges, edge_attr, size = arguments
        edge_attr, lin = edge_features(edges, edge_attr), member(self, "lin")
        if edge_attr is None:
            raise UnsupportedInput("GINEConv needs edge_attr")
        return self._gnnc_run(reducers, x, edges, size, None, edge_attr, lin)
