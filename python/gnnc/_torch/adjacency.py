"""The forms that a graph is given in: a Graph, an edge_index or a torch sparse matrix."""

import weakref
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from gnnc._torch.constants import whole_or_eager
from gnnc._torch.graph import Graph, check_edge_shape, plain_edges

Adjacency = torch.Tensor | Graph
Sizes = tuple[int, int]

SPARSE_LAYOUTS = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)

_transposes: weakref.WeakKeyDictionary[Graph, Graph] = weakref.WeakKeyDictionary()
_stored_indices: Any = WeakIdKeyDictionary()
_stand_ins: weakref.WeakKeyDictionary[Graph, torch.Tensor] = weakref.WeakKeyDictionary()
# By a stand-in's id, which it keeps for as long as its graph lives.
_stood_for: dict[int, weakref.ref[Graph]] = {}


def check_adjacency(adjacency: Any) -> None:
    if not isinstance(adjacency, torch.Tensor):
        raise TypeError(
            "graph must be a gnnc.Graph, an edge_index or a torch sparse matrix, "
            f"not {type(adjacency).__name__}"
        )
    if adjacency.layout is not torch.strided:
        if adjacency.layout not in SPARSE_LAYOUTS or adjacency.dim() - adjacency.dense_dim() != 2:
            raise ValueError(
                "a sparse adjacency must be a CSR, CSC or COO matrix, but this is "
                f"{adjacency.layout} with shape {list(adjacency.shape)}"
            )
    elif adjacency.dtype not in (torch.int32, torch.int64):
        raise TypeError(
            "graph must be a gnnc.Graph, a torch sparse matrix or an edge_index of int32 or int64, "
            f"not a dense tensor of {adjacency.dtype}"
        )
    else:
        check_edge_shape(adjacency)


def edge_values(adjacency: Adjacency) -> torch.Tensor | None:
    """A sparse matrix's values, in the order of its edges and with gradients. Otherwise None."""
    if not isinstance(adjacency, torch.Tensor) or adjacency.layout is torch.strided:
        return None
    check_adjacency(adjacency)
    return (adjacency.coalesce() if adjacency.layout is torch.sparse_coo else adjacency).values()


def edge_list(adjacency: torch.Tensor) -> torch.Tensor:
    """A plain edge_index. A sparse matrix's is in the order of `edge_values`."""
    if adjacency.layout is torch.strided:
        return plain_edges(adjacency)
    if adjacency.layout is torch.sparse_coo:
        return adjacency.detach().coalesce().indices().flip(0)
    expand = torch._convert_indices_from_csr_to_coo
    if adjacency.layout is torch.sparse_csr:
        return expand(adjacency.crow_indices(), adjacency.col_indices(), transpose=True)
    return expand(adjacency.ccol_indices(), adjacency.row_indices())


def stored_entries(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A COO matrix's rows and columns, and its values, unsorted and with their repeats. The first
    is the same tensor each time, so that its graph is expected."""
    indices, known = matrix._indices(), _stored_indices.get(matrix)
    if known is None or not known.is_set_to(indices):
        known = _stored_indices[matrix] = indices
    return known, matrix._values()


def sizes_of(adjacency: Adjacency, reverse: bool = False) -> Sizes:
    """The sources and destinations of a Graph or a sparse matrix."""
    if isinstance(adjacency, Graph):
        sources, destinations = adjacency.num_sources, adjacency.num_destinations
    else:
        destinations, sources = adjacency.shape[:2]
    return (destinations, sources) if reverse else (sources, destinations)


def reversed_graph(graph: Graph) -> Graph:
    return _transposes.get(graph) or _transposes.setdefault(graph, graph.transposed())


def stand_in_for(graph: Graph) -> torch.Tensor:
    """An edge_index, for code that takes no Graph. That code may return it, or write to it."""
    if (edges := _stand_ins.get(graph)) is None or edges._version:
        _stood_for.pop(id(edges), None)
        with torch.inference_mode(False):
            edges = _stand_ins[graph] = graph.edge_index()
        key, forget = id(edges), _stood_for.pop
        _stood_for[key] = weakref.ref(graph, lambda _: forget(key, None))
    return edges


def graph_behind(edges: torch.Tensor, sizes: Sizes) -> Adjacency:
    """The Graph that these edges stand in for, which needs no check and no plan. Or else them."""
    graph = (known := _stood_for.get(id(edges))) and known()
    return graph if graph and not edges._version and sizes_of(graph) == sizes else edges


@whole_or_eager
def prepare(adjacency: Adjacency, sizes: Sizes) -> Graph:
    """A fully prepared graph, for the caller to keep."""
    if isinstance(adjacency, Graph):
        return adjacency
    check_adjacency(adjacency)
    if adjacency.layout is not torch.strided:
        sizes = sizes_of(adjacency)
    return Graph._from_edges(edge_list(adjacency), sizes, quick=False)._named()
