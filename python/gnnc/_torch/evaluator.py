"""Computes a model with torch's own ops, where a kernel can't serve.

That is on the CPU, under torch.func, and for second derivatives. The arithmetic is in float32, and
the random draws are the kernels'.
"""

import dataclasses
import functools
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gnnc._ir.builder import ELEMENT_TYPES
from gnnc._native.capi import list_primitives
from gnnc._torch import edge_ops, typed_ops
from gnnc._torch.adjacency import Adjacency, Sizes, check_adjacency, edge_list, sizes_of
from gnnc._torch.edge_ops import Edges
from gnnc._torch.errors import NodeIndexError, UnsupportedInput
from gnnc._torch.executable import Counts, Port
from gnnc._torch.formulas import compute, widened
from gnnc._torch.graph import Graph

_DTYPES = {element: dtype for dtype, element in ELEMENT_TYPES.items()}

primitives_of = functools.cache(list_primitives)
# Only the CPU needs them in every call, and a GPU has less memory to spare.
_cpu_edges: weakref.WeakKeyDictionary[Graph, Tensor] = weakref.WeakKeyDictionary()


def edge_index_of(graph: Graph) -> Tensor:
    """Not to be written to."""
    if graph.device.type != "cpu":
        return graph.edge_index()
    if graph not in _cpu_edges:
        with torch.inference_mode(False):
            _cpu_edges[graph] = graph.edge_index()
    return _cpu_edges[graph]


def _check_indices(edges: Edges) -> None:
    ends = zip(("source", "destination"), (edges.sources, edges.destinations), strict=True)
    for (name, nodes), count in zip(ends, edges.sizes, strict=True):
        if (is_bad := (nodes < 0) | (nodes >= count)).any():
            edge = int(is_bad.nonzero()[0])
            raise NodeIndexError(
                f"edge {edge} has {name} {int(nodes[edge])}, but the graph has {count} {name} nodes"
            )


def _edges_of(adjacency: Adjacency, sizes: Sizes, reverse: bool) -> Edges:
    if isinstance(adjacency, Graph):
        edges = Edges.of(edge_index_of(adjacency), sizes_of(adjacency))
        if adjacency.num_types is not None:
            types, count = adjacency.edge_type(), adjacency.num_types
            edges = dataclasses.replace(edges, types=types, type_count=count)
        return edges.reversed() if reverse else edges
    check_adjacency(adjacency)
    if adjacency.layout is not torch.strided:
        sizes = sizes_of(adjacency, reverse)
    edge_index = edge_list(adjacency).long()
    edges = Edges.of(edge_index.flip(0) if reverse else edge_index, sizes)
    if not torch._C._functorch.is_batchedtensor(edge_index):
        _check_indices(edges)
    return edges


def _conformed(tensor: Tensor, port: Port, counts: Counts, device: torch.device) -> Tensor:
    wanted = port.shape_for(counts)
    if tensor.layout is not torch.strided:
        raise UnsupportedInput(f"'{port.name}' must be dense, but is {tensor.layout}")
    if tensor.device != device:
        raise UnsupportedInput(f"'{port.name}' is on {tensor.device}, but the graph is on {device}")
    if tensor.dtype is not port.dtype:
        raise UnsupportedInput(f"'{port.name}' must be {port.dtype}, but is {tensor.dtype}")
    if not port.accepts(tensor.shape, counts):
        counted = f" (the graph has {wanted[0]} {port.rows})" if port.rows else ""
        raise UnsupportedInput(
            f"'{port.name}' has shape {list(tensor.shape)}, "
            f"but the model needs {list(wanted)}{counted}"
        )
    return tensor.reshape(wanted)


def _width(value: Any) -> int:
    return value["shape"][-1] or 1


def _as_matrix(tensor: Tensor, value: Any) -> Tensor:
    if len(value["shape"]) == 1:
        tensor = tensor[:, None] if value["shape"][0] is None else tensor[None]
    return tensor.float()


def _as_declared(matrix: Tensor, value: Any) -> Tensor:
    tensor = widened(matrix, _width(value))
    if len(value["shape"]) == 1:
        tensor = tensor[:, 0] if value["shape"][0] is None else tensor[0]
    return tensor.to(_DTYPES[value["type"]])


def _table_rows(indices: Tensor, count: int) -> Tensor:
    """`count` stands for each index that is no row's number."""
    is_row = (indices >= 0) & (indices < count) & (indices == indices.floor())
    return indices.where(is_row, count)[:, 0].long()


def _row_op(op: Any, x: list[Tensor]) -> Tensor:
    width = _width(op["results"][0])
    match op["name"]:
        case "gnn.map":
            rows = torch.broadcast_shapes(*[each.shape[:1] for each in x])
            return compute(op["formula"], x, x[0].device)[0].expand(*rows, -1)
        case "gnn.combine":
            return x[0] @ (x[1] if op["attributes"].get("transposed") else x[1].T)
        case "gnn.outer":
            return x[0].T @ x[1]
        case "gnn.lookup":
            extended = torch.nn.functional.pad(x[0], (0, 0, 0, 1), value=torch.nan)
            return extended[_table_rows(x[1], len(x[0]))]
        case "gnn.sum_by":
            count = op["results"][0]["shape"][0]
            sums = x[0].new_zeros(count + 1, width)
            return sums.index_put((_table_rows(x[1], count),), x[0], accumulate=True)[:count]
        case "gnn.sum_rows":
            return x[0].sum(0, keepdim=True)
        case "gnn.concat":
            inputs, spans = iter(x), (op["attributes"][name] for name in ("starts", "counts"))
            pieces = [
                x[0].new_zeros(len(x[0]), count)
                if start < 0
                else next(inputs).narrow(1, start, count)
                for start, count in zip(*spans, strict=True)
            ]
            return torch.cat(pieces, 1)
        case "gnn.merge_heads":
            return torch.unflatten(x[0], 1, (-1, width)).sum(1)
        case "gnn.repeat_heads":
            return x[0].repeat(1, width // x[0].shape[1])
    raise NotImplementedError(f"{op['name']} runs only as a kernel")


def _results(op: Any, operands: list[Any]) -> list[Any]:
    first, *rest = operands
    match op["name"]:
        case "gnn.self_loops":
            return [first.with_loops(float(op["attributes"].get("fill", 1)))]
        case "gnn.reverse":
            return [first.reversed()]
        case "gnn.by_type" | "gnn.into_pairs" | "gnn.from_pairs":
            return [typed_ops.derive(op["name"], first)]
        case "gnn.typed_combine":
            return [typed_ops.combine(op, first, *rest)]
        case "gnn.typed_outer":
            return [typed_ops.outer(op, first, *rest)]
        case "gnn.degree":
            return [first.degrees()]
        case "gnn.aggregate":
            widths, reducer = [*map(_width, op["results"])], op["attributes"]["reducer"]
            results = edge_ops.aggregate(op, reducer, first, rest, widths)
            for i, other in enumerate(op["attributes"].get("other_reducers", ()), 1):
                results[i] = edge_ops.aggregate(op, other, first, rest, widths)[i]
            return results
        case "gnn.edge_map":
            return [edge_ops.edge_map(op, first, rest)]
        case "gnn.edge_softmax":
            return [edge_ops.edge_softmax(first, *rest)]
    return [_row_op(op, operands)]


def evaluate(
    text: str,
    ports: Sequence[Port],
    adjacency: Adjacency,
    sizes: Sizes,
    reverse: bool,
    inputs: Sequence[Tensor],
) -> list[Tensor]:
    """`ports` are the model's inputs. Only an edge_index needs `sizes`."""
    model, edges = primitives_of(text), _edges_of(adjacency, sizes, reverse)
    # Only the ops that read a tensor of pairs can count those.
    counts: Counts = {
        port.rows: x.shape[0] for port, x in zip(ports, inputs, strict=True) if x.dim()
    }
    counts.update(enumerate((*edges.sizes, edges.row_count)), types=edges.type_count)
    device = edges.rows.device
    if edges.sizes[0] != edges.sizes[1] and any(port.rows == "nodes" for port in ports):
        raise UnsupportedInput(
            f"the model needs a square graph, but this has {counts[0]} sources and {counts[1]} "
            "destinations"
        )
    given = [_conformed(*pair, counts, device) for pair in zip(inputs, ports, strict=True)]
    # By each value's number: its tensor or graph, and its description.
    known = {v["id"]: (x, v) for v, x in zip(model["arguments"], [edges, *given], strict=True)}
    with torch.autocast(device.type, enabled=False):
        for op in model["ops"]:
            operands = [known[number] for number in op["operands"]]
            matrices = [_as_matrix(x, v) if isinstance(x, Tensor) else x for x, v in operands]
            for value, x in zip(op["results"], _results(op, matrices), strict=True):
                known[value["id"]] = _as_declared(x, value) if "shape" in value else x, value
    results: list[Any] = [known[number][0] for number in model["results"]]
    # As a kernel's would be, each is a tensor of its own, which the caller may change in place.
    return [result.clone(memory_format=torch.contiguous_format) for result in results]
