"""The ATen ops that move rows between nodes and edges: gathers and scatters."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gnnc._importer.arithmetic import elementwise
from gnnc._importer.layout import Layout
from gnnc._importer.steps import MOST_TABLE_ROWS, End, Refusal, Step, TableIndex
from gnnc._torch.aten import Call

_REDUCERS = {"sum": "sum", "mean": "mean", "amax": "max", "amin": "min"}


class Move(NamedTuple):
    """A gather from `nodes`, or with `messages` a scatter onto them."""

    nodes: Tensor
    dim: int
    indices: Tensor
    messages: Tensor | None = None
    reducer: str = "sum"
    includes_nodes: bool = True
    factor: float = 1


def _only_index(indices: list[Tensor | None]) -> tuple[int, Tensor]:
    *before, index = indices
    if index is None or any(each is not None for each in before) or index.dim() != 1:
        raise Refusal("it has several indices")
    return len(before), index


def read_move(call: Call) -> Move | None:
    """None if it is neither a gather nor a scatter of floats."""
    given: Any = [*call.arguments.values()]
    if not (given and isinstance(given[0], Tensor) and given[0].is_floating_point()):
        return None
    match call.name.removesuffix("_"):
        case "index_select":
            move = Move(*given)
        case "gather" if not given[3]:
            move = Move(*given[:3])
        case "index":
            move = Move(given[0], *_only_index(given[1]))
        case "embedding" if given[2:] == [-1, False, False]:
            move = Move(given[0], 0, given[1])
        case "scatter_add":
            move = Move(*given)
        case "index_add":
            move = Move(*given[:4])._replace(factor=given[4])
        case "index_put" if given[3]:
            move = Move(given[0], *_only_index(given[1]), given[2])
        case "scatter_reduce" | "index_reduce":
            move = Move(*given[:4])._replace(reducer=given[4], includes_nodes=given[5])
        case _:
            return None
    return move._replace(dim=move.dim % max(move.nodes.dim(), 1))


def check_shapes(move: Move, on_edges: Tensor, index: Layout) -> None:
    """torch allows an index that covers only a part of its tensors."""
    shape = [*move.nodes.shape]
    shape[move.dim] = index.rows or 0
    is_expanded = move.indices.dim() > 1
    if [*on_edges.shape] != shape or (
        is_expanded and (index.axis, index.shape) != (move.dim, (*shape,))
    ):
        raise Refusal("its index doesn't move whole rows")


def gather(out: Tensor, nodes: Layout, end: End, edges: int) -> Layout:
    step = nodes.compact().then("gather", detail=end, rows=edges)
    return Layout.of(step, out.shape, nodes.axis)


def look_up(call: Call, move: Move, table: Step, end: End) -> Layout:
    """A gather by an index that is no end of a graph's edges."""
    if move.dim or move.indices.dim() != 1 or end.loops:
        raise Refusal("its index isn't one row of its table for each node or edge")
    count, out = len(move.nodes), call.result
    if table.rows is not None or count > MOST_TABLE_ROWS or table.op != "input":
        raise Refusal(f"its table isn't a weight of up to {MOST_TABLE_ROWS} rows")
    index = TableIndex(end.source, end.column, count, wraps=call.name == "index")
    step = table.then("lookup", detail=index, rows=len(out), width=math.prod(out.shape[1:]))
    return Layout.of(step, out.shape, 0)


def scatter(move: Move, nodes: Layout, messages: Layout, end: End) -> Layout:
    if move.reducer not in _REDUCERS:
        raise Refusal(f"it reduces by {move.reducer}")
    reducer, dtype, axis = _REDUCERS[move.reducer], nodes.dtype, nodes.axis
    if move.factor != 1:
        messages = elementwise("mul", messages, move.factor, dtype=dtype)
    sent, start = messages.compact(), nodes.compact()
    constant = start.detail if start.op == "constant" else None
    degree = Step("degree", (), nodes.rows, 1, torch.float32, end)
    if reducer == "sum" and sent.op == "constant" and sent.detail == 1:
        step = replace(degree, dtype=dtype)
    else:
        step = sent.then("aggregate", detail=(reducer, end), rows=nodes.rows)
    reduced = Layout.of(step, nodes.shape, axis)

    if move.includes_nodes and reducer == "sum":
        return reduced if constant == 0 else elementwise("add", nodes, reduced, dtype=dtype)
    is_neutral = constant == {"max": -math.inf, "min": math.inf}.get(reducer, math.nan)
    if move.includes_nodes and not is_neutral:
        raise Refusal(f"its {reducer} includes the values that it starts from")
    if constant == 0:
        return reduced
    has_edges = Layout.of(degree.then("gt", 0, dtype=torch.bool), nodes.shape, axis)
    result = elementwise("where", has_edges, reduced, nodes, dtype=dtype)
    result.steps[0].detail = "has edges"
    return result
