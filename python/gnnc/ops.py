"""Operations on a graph and torch tensors."""

import functools

import torch

from gnnc._graph import Graph
from gnnc._model import Model
from gnnc._spmm import spmm_text

__all__ = ["spmm"]


@functools.cache
def _spmm_model(
    dtype: torch.dtype, width: int, weight_dtype: torch.dtype | None, reduce: str
) -> Model:
    return Model(spmm_text(dtype, width, weight_dtype, reduce))


def spmm(
    graph: Graph, x: torch.Tensor, edge_weight: torch.Tensor | None = None, reduce: str = "sum"
) -> torch.Tensor:
    """`out[i]` is the sum or mean, over the edges `j -> i`, of `edge_weight[e] * x[j]`.

    `x` is `[sources, width]`, and `edge_weight` has a value per edge, in the order that the graph
    was given. Each is float32, float16 or bfloat16, on the graph's device. The result is
    `[destinations, width]`, in x's type. A mean divides by the number of edges, and a node with no
    edges gets 0. No gradient is computed.
    """
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a gnnc.Graph, not {type(graph).__name__}")
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"x must be a torch.Tensor, not {type(x).__name__}")
    if edge_weight is not None and not isinstance(edge_weight, torch.Tensor):
        raise TypeError(f"edge_weight must be a torch.Tensor, not {type(edge_weight).__name__}")
    shape = x.shape
    if len(shape) != 2:
        raise ValueError(f"x must have shape [sources, width], not {list(shape)}")
    if shape[1] == 0:
        # A model's widths are positive. One stand-in column gets the arguments checked.
        return spmm(graph, x.sum(1, keepdim=True), edge_weight, reduce)[:, :0]
    if edge_weight is None:
        return _spmm_model(x.dtype, shape[1], None, reduce)(graph, x)[0]
    return _spmm_model(x.dtype, shape[1], edge_weight.dtype, reduce)(graph, x, edge_weight)[0]
