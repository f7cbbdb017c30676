"""Operations on a graph and torch tensors."""

import functools

import torch

from gnnc._graph import Graph
from gnnc._model import Model
from gnnc._scheduling import Scheduling, current_scheduling
from gnnc._spmm import spmm_text
from gnnc._torch import matmul_allows_tf32

__all__ = ["explain_spmm", "spmm"]


@functools.cache
def _spmm_model(
    dtype: torch.dtype,
    width: int,
    weight_dtype: torch.dtype | None,
    reduce: str,
    scheduling: Scheduling,
    tf32: bool,
) -> Model:
    if tf32:
        scheduling = Scheduling.of({"tf32": True, **dict(scheduling.forced)}, scheduling.autotune)
    return Model(spmm_text(dtype, width, weight_dtype, reduce), scheduling=scheduling)


def _model_for(
    graph: Graph, x: torch.Tensor, edge_weight: torch.Tensor | None, reduce: str
) -> Model:
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a gnnc.Graph, not {type(graph).__name__}")
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"x must be a torch.Tensor, not {type(x).__name__}")
    if edge_weight is not None and not isinstance(edge_weight, torch.Tensor):
        raise TypeError(f"edge_weight must be a torch.Tensor, not {type(edge_weight).__name__}")
    shape = x.shape
    if len(shape) != 2:
        raise ValueError(f"x must have shape [sources, width], not {list(shape)}")
    dtype = x.dtype
    return _spmm_model(
        dtype,
        shape[1] or 1,
        None if edge_weight is None else edge_weight.dtype,
        reduce,
        current_scheduling.get(),
        dtype is torch.float32 and matmul_allows_tf32(),
    )


def spmm(
    graph: Graph, x: torch.Tensor, edge_weight: torch.Tensor | None = None, reduce: str = "sum"
) -> torch.Tensor:
    """`out[i]` is the sum or mean, over the edges `j -> i`, of `edge_weight[e] * x[j]`.

    `x` is `[sources, width]`, and `edge_weight` has a value per edge, in the order that the graph
    was given. Each is float32, float16 or bfloat16, on the graph's device. The result is
    `[destinations, width]`, in x's type. A mean divides by the number of edges, and a node with no
    edges gets 0. No gradient is computed.
    """
    model = _model_for(graph, x, edge_weight, reduce)
    if x.shape[1] == 0:
        # A model's widths are positive. One stand-in column gets the arguments checked.
        return spmm(graph, x.sum(1, keepdim=True), edge_weight, reduce)[:, :0]
    return (model(graph, x) if edge_weight is None else model(graph, x, edge_weight))[0]


def explain_spmm(
    graph: Graph, x: torch.Tensor, edge_weight: torch.Tensor | None = None, reduce: str = "sum"
) -> str:
    """The schedule that the same call of `spmm` uses and the reason for it, for people to read.

    It compiles and plans as that call would, but doesn't run.
    """
    remarks = _model_for(graph, x, edge_weight, reduce).prepare(graph).remarks
    return "\n".join(line.partition(": ")[2] for line in remarks.splitlines())
