"""Aggregation on its own, for the layers whose other steps can't join its model."""

import torch
from torch import Tensor

from gnnc._ir.builder import Formula, Function, Types, Value, promoted
from gnnc._ir.roles import ROWS, roles_of
from gnnc._torch.adjacency import Sizes
from gnnc._torch.dispatch import run
from gnnc._torch.pieces import Piece, SplitGraph
from gnnc.nn._inputs import Edges, Reducers, check_for_part, fold, is_reversed, unfold
from gnnc.nn._layer import Layer

_ROLES = roles_of(x=ROWS, edge_weight=ROWS, edge_attr=ROWS)


def is_linear(reducers: Reducers) -> bool:
    return reducers in (("sum",), ("mean",))


def can_fuse(reducers: Reducers, x: Tensor) -> bool:
    """Whether the aggregation can share a model with the linear maps after it."""
    if x.dim() != 2 or len(reducers) != 1:
        return False
    # PyG sums float32 features, and their gradients, as they are. A hub's may not fit float16.
    device = "cuda" if x.is_cuda else "cpu"
    return not (
        reducers[0] == "sum"
        and torch.is_autocast_enabled(device)
        and x.dtype is torch.float32
        and torch.get_autocast_dtype(device) is torch.float16
    )


def reduce(model: Function, reducer: str, x: Value, like: Value) -> Value:
    """Reduces `x[j]`, times `edge_weight` or with `edge_attr` as in GINE, if the model has them."""
    formula = Formula()
    message = formula.read(x, "source")
    if weights := model.get("edge_weight"):
        message = formula.multiply(message, formula.read(weights, "edge"))
    if features := model.get("edge_attr"):
        message = formula.add(message, formula.read(features, "edge"))
        message = formula.select(formula.compare(message, "ole", 0.0), 0.0, message)
    return model.edges(f"aggregate {reducer} %graph", formula, message, like)


def _aggregation(reducers: Reducers, types: Types) -> str:
    model = Function("aggregate", types, "x edge_weight edge_attr")
    like = promoted(*model.arguments.values())
    return model.text(*[reduce(model, reducer, model["x"], like) for reducer in reducers])


def aggregate(
    layer: Layer,
    reducers: Reducers,
    x: Tensor,
    adjacency: Edges,
    sizes: Sizes,
    edge_weight: Tensor | None = None,
    edge_attr: Tensor | None = None,
) -> Tensor:
    if edge_attr is not None and x.dim() > 2:
        edge_attr = fold(edge_attr.expand(*x.shape[:-2], -1, -1))
    tensors = fold(x), edge_weight, edge_attr
    if isinstance(adjacency, SplitGraph):
        check_for_part(layer)
        results = _aggregate_part(reducers, adjacency, *tensors)
    else:
        reverse = is_reversed(layer)
        results = run(
            _aggregation, reducers, adjacency, sizes, *tensors, roles=_ROLES, reverse=reverse
        )
    if len(results) == 1:
        return unfold(results[0], x)
    return torch.cat([unfold(result, x) for result in results], -1)


def _aggregate_part(
    reducers: Reducers,
    part: SplitGraph,
    x: Tensor,
    edge_weight: Tensor | None,
    edge_attr: Tensor | None,
) -> list[Tensor]:
    def step(piece: Piece) -> Tensor:
        edges = (piece.edges, None) if edge_attr is None else (None, piece.edges)
        outs = run(_aggregation, reducers, piece.graph, None, piece.sources, *edges, roles=_ROLES)
        return outs[0] if len(outs) == 1 else torch.cat(outs, 1)

    edges = edge_weight if edge_attr is None else edge_attr
    if is_linear(reducers):
        return [part._add_up(step, x, edges, reducers == ("mean",))]
    return list(part._row_by_row(step, x, None, edges).chunk(len(reducers), 1))
