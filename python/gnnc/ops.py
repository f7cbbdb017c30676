"""Operations on a graph and torch tensors, with gradients.

Tensors are float32, float16 or bfloat16, on the graph's device, and all arithmetic is in float32.
An edge tensor has a row per edge, in the order that the graph was given. A graph is a gnnc.Graph, a
sparse matrix with a row per destination, or an edge_index, whose nodes the tensors' rows count.
"""

import operator
from collections.abc import Sequence
from math import prod
from typing import Any, cast

import torch

from gnnc._ir import operations
from gnnc._ir.broadcast import broadcast, expand
from gnnc._ir.builder import Type, check_choice
from gnnc._torch.adjacency import Adjacency, edge_values, sizes_of, stored_entries
from gnnc._torch.constants import memoized
from gnnc._torch.dispatch import check_tensors, model_for, run
from gnnc._torch.graph import Graph
from gnnc._torch.model import Model
from gnnc._torch.scalars import dropout_inputs, scalar

__all__ = ["attention", "edge_softmax", "explain_spmm", "sddmm", "spmm"]


def _one_column(tensor: torch.Tensor) -> torch.Tensor:
    """A model's widths are positive. For an empty row, a stand-in gets the arguments checked."""
    return tensor[..., None].flatten(1).sum(1, keepdim=True)


def _without_values(stand_in: torch.Tensor, row: Sequence[int]) -> torch.Tensor:
    """Zeros with the stand-in's rows and its place in autograd's graph. A sum of nothing is 0."""
    zeros = stand_in[:, :0].sum(1).view(-1, *[1] * len(row))
    return zeros.expand(-1, *row).contiguous()


def _spmm_text(options: tuple[str], types: tuple[Type, Type | None]) -> str:
    (dtype, shape, _), weight = types
    row: Any = shape[1:]
    if weight is None:
        return operations.spmm_text(dtype, prod(row), None, *options)
    weights: Any = weight[1][1:]
    if weights != row[: len(weights)]:
        raise ValueError(
            f"edge_weight's rows have shape {list(weights)}, but may have only the first "
            f"dimensions of x's rows, {list(row)}"
        )
    return operations.spmm_text(
        dtype, prod(row), weight[0], *options, prod(weights) if weights else None
    )


def _model_for(
    _graph: Graph, x: torch.Tensor, edge_weight: torch.Tensor | None, reduce: str
) -> Model:
    return model_for(_spmm_text, (reduce,), (x, edge_weight), "rr")


def _is_fixed_coo(graph: Any, x: torch.Tensor) -> bool:
    is_coo = isinstance(graph, torch.Tensor) and graph.is_sparse and not graph.requires_grad
    return is_coo and (graph.dim(), graph.dense_dim(), x.dim()) == (2, 0, 2) and x.shape[1] > 0


def _multiply_coo(matrix: Any, x: torch.Tensor) -> torch.Tensor:
    """A sum needn't have its repeated entries merged, which would take a sort in each call."""
    (edges, values), sizes = stored_entries(matrix), sizes_of(matrix)
    return run(_spmm_text, ("sum",), edges, sizes, x, values, roles="rr", reverse=True)[0]


def spmm(
    graph: Adjacency, x: torch.Tensor, edge_weight: torch.Tensor | None = None, reduce: str = "sum"
) -> torch.Tensor:
    """`out[i]` is the sum, mean, max or min, over the edges `j -> i`, of `edge_weight[e] * x[j]`.

    `x` is `[sources, width]` or `[sources, heads, width]`. `edge_weight` has a value for each
    edge, for each edge and head, or for each edge and feature. The result has a row per
    destination, and x's type. A mean divides by the number of edges, a node with no edges gets 0,
    and tied extremes share their gradient equally. A sparse matrix's values are the default
    weights.
    """
    if not isinstance(x, torch.Tensor):
        check_tensors(x=x)
    if edge_weight is None:
        if reduce == "sum" and _is_fixed_coo(graph, x):
            return _multiply_coo(graph, x)
        edge_weight = edge_values(graph)
    elif not isinstance(edge_weight, torch.Tensor):
        check_tensors(edge_weight=edge_weight)
    shape = x.shape
    if len(shape) == 2 and shape[1]:
        return run(_spmm_text, (reduce,), graph, None, x, edge_weight, roles="rr")[0]
    if len(shape) not in (2, 3):
        raise ValueError(
            f"x must have shape [sources, width] or [sources, heads, width], not {list(shape)}"
        )
    if 0 in shape[1:]:
        weight = None if edge_weight is None else _one_column(edge_weight)
        return _without_values(spmm(graph, _one_column(x), weight, reduce), shape[1:])
    out = run(_spmm_text, (reduce,), graph, None, x, edge_weight, roles="rr")[0]
    return out.view(-1, shape[1], shape[2])


def explain_spmm(
    graph: Graph, x: torch.Tensor, edge_weight: torch.Tensor | None = None, reduce: str = "sum"
) -> str:
    """What `gnnc.explain` says of the same call of `spmm`. It prepares, but doesn't run."""
    return str(_model_for(graph, x, edge_weight, reduce).prepare(graph).explanation)


def _row_shape(tensor: torch.Tensor, name: str) -> torch.Size:
    if not tensor.dim():
        raise ValueError(f"{name} must have a row per node or edge, but it is a scalar")
    return tensor.shape[1:]


_broadcast = memoized(broadcast)


def _sddmm_text(options: tuple[Any, ...], _types: object) -> str:
    dtype, width, op, heads, inputs = cast(Any, _broadcast(*options)[0])
    return operations.sddmm_text(
        dtype, width, op, heads, [operations.Input(*each) for each in inputs]
    )


def sddmm(
    graph: Adjacency,
    a: torch.Tensor,
    b: torch.Tensor | None = None,
    op: str = "dot",
    endpoints: Sequence[str] = ("source", "destination"),
) -> torch.Tensor:
    """For each edge, the `"add"`, `"sub"`, `"mul"`, `"div"` or `"dot"` of a row of `a` and a row of
    `b`; or a `"copy"` of a's.

    `endpoints` says what each has a row for: `"source"`, `"destination"` or `"edge"`. The rows may
    have any shapes that broadcast. `"dot"` sums over their last dimension and drops it, so
    `[nodes, heads, width]` gives `[edges, heads]`. Their types are promoted as in torch.
    """
    operands = {"a": a} if b is None else {"a": a, "b": b}
    check_tensors(**operands)
    options: Any = (
        op,
        (endpoints,) if isinstance(endpoints, str) else tuple(endpoints),
        *[(_row_shape(tensor, name), tensor.dtype) for name, tensor in operands.items()],
    )
    _, shapes, result = _broadcast(*options)
    if any(0 in tensor.shape[1:] for tensor in operands.values()):
        second, op = (None, op) if b is None else (_one_column(b), "add")
        return _without_values(sddmm(graph, _one_column(a), second, op, endpoints), result)
    inputs = [expand(tensor, *shapes[index]) for index, tensor in enumerate(operands.values())]
    out = run(_sddmm_text, options, graph, None, *inputs, roles="r" * len(inputs))[0]
    return out if out.shape[1:] == result else out.view(-1, *result)


def _edge_softmax_text(options: tuple[str], types: tuple[Any]) -> str:
    ((dtype, (_, *row), _),) = types
    return operations.edge_softmax_text(dtype, prod(row) if row else None, *options)


def edge_softmax(graph: Adjacency, scores: torch.Tensor, by: str = "destination") -> torch.Tensor:
    """The softmax of `scores`, `[edges, ...]`, over the edges of each destination or source."""
    check_tensors(scores=scores)
    row = _row_shape(scores, "scores")
    if 0 in row:
        return _without_values(edge_softmax(graph, _one_column(scores), by), row)
    out = run(_edge_softmax_text, (by,), graph, None, scores, roles="r")[0]
    return out if len(row) < 2 else out.view(scores.shape)


@memoized
def _head_layout(
    score: str, query: torch.Size, key: torch.Size, value: torch.Size
) -> tuple[int, int]:
    """The number of heads and the width that each is computed at, from the shapes of rows."""
    check_choice("score", score, "dot", "additive")
    if len(value) not in (1, 2):
        raise ValueError(f"value's rows must be [width] or [heads, width], not {list(value)}")
    heads = tuple(value[:-1])
    if score == "additive":
        wanted, fits = f"{list(heads)}", query == key == heads
    else:
        wanted = f"[{', '.join([*map(str, heads), 'width'])}]"
        fits = query == key and len(key) == len(value) and key[:-1] == heads
    if not fits:
        raise ValueError(
            f"value's rows are {list(value)}, so for {score} scores query's and key's must both be "
            f"{wanted}, but they are {list(query)} and {list(key)}"
        )
    return prod(heads), max(value[-1], key[-1] if score == "dot" else 0, 1)


def _pad_heads(tensor: torch.Tensor, width: int) -> torch.Tensor:
    """A formula has one width, and zeros that pad a head to it change no sum."""
    if missing := width - tensor.shape[-1]:
        tensor = torch.nn.functional.pad(tensor, (0, missing))
    return tensor


def _number(value: float, name: str) -> float:
    # A tensor would silently lose its gradient.
    if not isinstance(value, (float, int)):
        raise TypeError(f"{name} must be a float, not {type(value).__name__}")
    if not abs(value) <= torch.finfo(torch.float32).max:
        raise ValueError(f"{name} must be finite in float32, not {value}")
    return value


def _attention_text(options: tuple[str, int, int], types: tuple[Type, ...]) -> str:
    score, heads, width = options
    query, key, value, _, dropout, _ = types
    return operations.attention_text(
        score, value[0], heads, width, dropout is not None, (query[0], key[0])
    )


def attention(
    graph: Adjacency,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    score: str = "dot",
    *,
    scale: float | None = None,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
) -> torch.Tensor:
    """`out[i]` is the sum of `value[j]` over the edges `j -> i`, weighted by their scores' softmax.

    `value` is `[sources, width]` or `[sources, heads, width]`, and gives the result its type and
    its rows' shape. `query` has a row per destination and `key` a row per source. A score is:

    - `"dot"`: `scale * query[i] . key[j]`. The two have value's heads and a width of their own,
      and `scale` is by default that width's inverse square root.
    - `"additive"`, as in GAT: `leaky_relu(query[i] + key[j], negative_slope)`. The two have one
      number for each head: `[nodes]` or `[nodes, heads]`.

    `dropout` zeroes that share of the weights and scales up the rest, drawing from torch's
    generator. A node with no edges gets 0. Nothing is stored for each edge, forward or backward.
    """
    check_tensors(query=query, key=key, value=value)
    row = _row_shape(value, "value")
    heads, width = _head_layout(score, _row_shape(query, "query"), _row_shape(key, "key"), row)
    if not heads:
        query, key, value = map(_one_column, (query, key, value))
        return _without_values(attention(graph, query, key, value), row)
    if score == "dot":
        default = max(operator.index(key.shape[-1]), 1) ** -0.5
        factor = default if scale is None else _number(scale, "scale")
        query, key = _pad_heads(query, width), _pad_heads(key, width)
    elif scale is None:
        factor = _number(negative_slope, "negative_slope")
    else:
        raise ValueError("additive scores take no scale")
    if not 0 <= _number(dropout, "dropout") <= 1:
        raise ValueError(f"dropout must be from 0 to 1, not {dropout}")
    numbers = scalar("factor", factor, value.device), *dropout_inputs(dropout, value.device)
    inputs = query, key, _pad_heads(value, width), *numbers
    out = run(_attention_text, (score, heads, width), graph, None, *inputs, roles="rrrppp")[0]
    if len(row) == 2:
        out = out.view(-1, heads, width)
    return out if width == row[-1] else out[..., : row[-1]].contiguous()
