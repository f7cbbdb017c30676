"""The self loops that layers put in place of a graph's own."""

import math
from typing import Any

import torch
from torch import Tensor

from gnnc._ir.builder import SCALARS, Formula, Function, Types
from gnnc._ir.roles import ROWS
from gnnc._torch.adjacency import Adjacency, Sizes, edge_list
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc.nn._inputs import is_matrix

Fill = float | Tensor | str | None

_IDENTITIES = {"add": 0.0, "sum": 0.0, "mean": 0.0, "max": -math.inf, "min": math.inf}


def _spoilt_by_repeats(matrix: Any, major: Tensor, minor: Tensor) -> Tensor:
    """A capture can't learn how many entries merging would leave. So a repeat gets a bad index."""
    places = (major * max(matrix.shape[:2]) + minor).sort().values
    has_repeats = (places[1:] == places[:-1]).any()
    starts = matrix.crow_indices() if matrix.layout is torch.sparse_csr else matrix.ccol_indices()
    indices = minor.masked_fill(has_repeats, -1).to(starts.dtype)
    return torch.sparse_compressed_tensor(
        starts, indices, matrix.values(), matrix.shape, layout=matrix.layout, check_invariants=False
    )


def without_repeats(matrix: Any) -> Any:
    """As PyG adds loops to a compressed matrix, it also adds up the entries that share a place."""
    if matrix.layout is torch.sparse_coo:
        return matrix
    sources, destinations = edges = edge_list(matrix).long()
    major, minor = (destinations, sources) if matrix.layout is torch.sparse_csr else edges
    if matrix.is_cuda and torch.cuda.is_current_stream_capturing():
        return _spoilt_by_repeats(matrix, major, minor)
    if not ((major[1:] == major[:-1]) & (minor[1:] <= minor[:-1])).any():
        return matrix
    entries = edges.flip(0), matrix.values(), matrix.shape
    merged = torch.sparse_coo_tensor(*entries, check_invariants=False).coalesce()
    return with_values(matrix, merged.indices().flip(0), merged.values())


def _reduce_others(options: tuple[str], types: Types) -> str:
    model = Function("loop_features", types, "edge_attr")
    (fill,), features = options, model["edge_attr"]
    formula = Formula()
    message = formula.on_loops(_IDENTITIES[fill], formula.read(features, "edge"))
    reducer = fill if fill in ("max", "min") else "sum"
    reduced = model.edges(f"aggregate {reducer} %graph", formula, message, features.in_f32())
    formula = Formula()
    counts = model.edges("aggregate sum %graph", formula, formula.on_loops(0.0, 1.0), SCALARS)
    formula = Formula()
    element, count = formula.read(reduced), formula.read(counts)
    if fill == "mean":
        element = formula.op("arith.divf {}, {} : f32", element, count)
    element = formula.select(formula.compare(count, "oeq", 0.0), 0.0, element)
    return model.text(model.map(formula, element, features))


def loop_features(
    adjacency: Adjacency, sizes: Sizes, edge_attr: Tensor, fill_value: Fill
) -> Tensor:
    """A row for each node that receives. Whatever the flow, PyG groups edges by `edge_index[1]`."""
    if isinstance(fill_value, str):
        if fill_value not in _IDENTITIES:
            known = ", ".join(_IDENTITIES)
            raise UnsupportedInput(
                f"no kernel has {fill_value=}, but only numbers, tensors, {known}"
            )
        return run(_reduce_others, (fill_value,), adjacency, sizes, edge_attr, roles=ROWS)[0]
    shape = sizes[1], edge_attr.shape[1]
    if isinstance(fill_value, Tensor):
        return fill_value.to(edge_attr).expand(shape)
    return edge_attr.new_full(shape, 1.0 if fill_value is None else fill_value)


def _zero_loop_rows(_options: tuple[()], types: Types) -> str:
    model, formula = Function("zero_loop_rows", types, "edge_attr"), Formula()
    kept = formula.on_loops(0.0, formula.read(model["edge_attr"], "edge"))
    return model.text(model.edges("edge_map %graph", formula, kept, model["edge_attr"]))


def zero_loop_rows(adjacency: Adjacency, sizes: Sizes, edge_attr: Tensor) -> Tensor:
    """PyG drops those rows. A NaN there, as in `d / d.norm()`, would reach a weight's gradient."""
    return run(_zero_loop_rows, (), adjacency, sizes, edge_attr, roles=ROWS)[0]


def replace_loops(
    adjacency: Adjacency, nodes: int, edge_attr: Tensor | None, loop_attr: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """An edge_index with the new loops in it, in PyG's order, and its features."""
    edges = adjacency.edge_index() if isinstance(adjacency, Graph) else edge_list(adjacency)
    kept = (edges[0] != edges[1]).nonzero()[:, 0]
    # PyG's loops are int64, and widen an int32 edge_index.
    dtype = edges.dtype if is_matrix(adjacency) else torch.int64
    loops = torch.arange(nodes, dtype=dtype, device=edges.device).expand(2, -1)
    edges = torch.cat([edges[:, kept], loops], 1)
    if edge_attr is not None and loop_attr is not None:
        edge_attr = torch.cat([edge_attr[kept], loop_attr[:nodes]])
    if isinstance(adjacency, Graph) or not is_matrix(adjacency):
        return edges, edge_attr
    order = (edges[1].long() * adjacency.shape[1] + edges[0]).argsort(stable=True)
    return edges[:, order], None if edge_attr is None else edge_attr[order]


def with_values(matrix: Tensor, edges: Tensor, values: Tensor) -> Tensor:
    """A matrix of these edges, in CSR if `matrix` is, and otherwise in COO."""
    shape = (*matrix.shape[:2], *values.shape[1:])
    if matrix.layout != torch.sparse_csr:
        return torch.sparse_coo_tensor(
            edges.flip(0), values, shape, check_invariants=False
        ).coalesce()
    rows = torch.arange(shape[0] + 1, dtype=edges.dtype, device=edges.device)
    starts = torch.searchsorted(edges[1].contiguous(), rows).to(edges.dtype)
    return torch.sparse_csr_tensor(starts, edges[0], values, shape, check_invariants=False)
