"""RGCN's sum over relations, as one step of a trace, which the importer fuses with the rest."""

from typing import Any

import torch
from torch import Tensor

from gnnc._ir.builder import Function
from gnnc._ir.typed import Matrices, reduce_each_type
from gnnc._torch.aten import is_stand_in
from gnnc._torch.dispatch import check_model, run
from gnnc._torch.typed_edges import with_types

# How the importer knows it. The op itself only ever sees tensors with no data.
RELATIONS = "gnnc.relations"


@torch.library.custom_op("gnnc::relations", mutates_args=())
def _marker(
    x: Tensor, sources: Tensor, destinations: Tensor, types: Tensor, weights: Tensor, reducer: str
) -> Tensor:
    raise NotImplementedError("gnnc::relations only marks a place in a trace")


@_marker.register_fake
def _result_of(x: Tensor, *rest: Any) -> Tensor:
    weights = rest[3]
    return x.new_empty(x.shape[0], weights[0, ..., 0, :].numel())


def _model(options: tuple[str], types: Any) -> str:
    model = Function("relations")
    x = model.argument("x", *types[0])
    matrices = Matrices(model, "weight", types[1])
    return model.text(reduce_each_type(model, options[0], x, matrices, x.resized(matrices.outputs)))


def check_relations(x: Tensor, weights: Tensor, reducer: str) -> None:
    """`sum_relations` has no other way to run, so a trace must ask this first."""
    check_model(_model, (reducer,), (x, weights), "rr")


def sum_relations(
    x: Tensor, edge_index: Tensor, edge_type: Tensor, weights: Tensor, reducer: str
) -> Tensor:
    """Reduces each relation's edges, multiplies by its matrix, and adds the relations up."""
    if is_stand_in(x):
        result: Tensor = _marker(x, edge_index[0], edge_index[1], edge_type, weights, reducer)
        return result
    edges = with_types(edge_index, edge_type, (len(x), len(x)), len(weights))
    return run(_model, (reducer,), edges, (0, 0), x, weights, roles="rr")[0]
