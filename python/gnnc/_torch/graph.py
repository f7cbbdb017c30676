"""The graph that operations run on."""

import operator
from collections.abc import Callable
from typing import Self

import torch

from gnnc._native.capi import Handle, check, library
from gnnc._torch import tokens
from gnnc._torch.constants import never_traced, untraced
from gnnc._torch.tensors import GraphMemory, batch_memory, describe, describe_rows

MAX_NODES = 2**31 - 2**25


def node_count(count: int) -> int:
    # ctypes would wrap a count that is too large for C.
    count = operator.index(count)
    if not 0 <= count <= MAX_NODES:
        raise ValueError(f"a node count must be from 0 to {MAX_NODES}, not {count}")
    return count


def check_edge_shape(edge_index: torch.Tensor) -> None:
    if edge_index.dim() != 2 or edge_index.shape[0] != 2:
        raise ValueError(f"edge_index must have shape [2, edges], not {list(edge_index.shape)}")


def plain_edges(edge_index: torch.Tensor) -> torch.Tensor:
    """PyG's EdgeIndex has no memory of its own."""
    return edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index


class Graph:
    """An immutable directed multigraph, on the device of the arrays that it is made from.

    Make one with `from_csr` or `from_edge_index`, and reuse it: the first use with each width and
    element type compiles and plans, and later ones only launch. It copies its arrays.
    """

    __module__ = "gnnc"

    _handle: Handle
    _memory: GraphMemory
    _sources: int
    _destinations: int
    _edges: int
    _types: int | None
    _token: torch.Tensor

    def __init__(self) -> None:
        raise TypeError("make a Graph with Graph.from_csr or Graph.from_edge_index")

    @classmethod
    def from_csr(
        cls, indptr: torch.Tensor, indices: torch.Tensor, num_sources: int | None = None
    ) -> Self:
        """Row `i` lists the nodes that send to `i`. Without `num_sources`, the graph is square."""
        indptr, indices = torch.as_tensor(indptr), torch.as_tensor(indices)
        sources = max(indptr.numel() - 1, 0) if num_sources is None else num_sources
        indptr, indices = indptr.contiguous(), indices.contiguous()
        arguments = describe(indptr), describe(indices), node_count(sources)
        return cls._own(library.gnncGraphFromCsr, GraphMemory(indptr.device), *arguments)._named()

    @classmethod
    def from_edge_index(
        cls,
        edge_index: torch.Tensor,
        num_nodes: int | tuple[int, int],
        *,
        quick: bool = False,
        edge_type: torch.Tensor | None = None,
        num_types: int | None = None,
    ) -> Self:
        """Edge `e` runs from `edge_index[0, e]` to `edge_index[1, e]`, as in PyG.

        For a rectangular graph, `num_nodes` is the pair (sources, destinations).

        `quick` is for edges that are used once, such as a sampled batch: planning costs about one
        sort and never waits for the GPU, and what is compiled for one quick graph serves them all.
        On a GPU, a bad index then makes every result NaN, and a later call raises; see `check`.

        `edge_type` gives each edge a type below `num_types`. Such a graph is checked at once.
        """
        if not isinstance(edge_index, torch.Tensor):  # as_tensor would move it to a default device.
            edge_index = torch.as_tensor(edge_index)
        check_edge_shape(edge_index)
        counts = num_nodes if isinstance(num_nodes, tuple) else (num_nodes, num_nodes)
        edge_index = plain_edges(edge_index)
        if edge_type is None and num_types is None:
            return cls._from_edges(edge_index, counts, quick)._named()
        if edge_type is None or num_types is None:
            raise TypeError("edge_type and num_types must be given together")
        if not isinstance(edge_type, torch.Tensor):
            edge_type = torch.as_tensor(edge_type, device=edge_index.device)
        return cls._from_typed_edges(edge_index, edge_type, counts, num_types, quick)._named()

    @classmethod
    def _from_typed_edges(
        cls,
        edge_index: torch.Tensor,
        edge_type: torch.Tensor,
        counts: tuple[int, int],
        num_types: int,
        quick: bool,
    ) -> Self:
        edge_index, edge_type = edge_index.contiguous(), edge_type.contiguous()
        tensors = *describe_rows(edge_index), describe(edge_type)
        sizes = map(node_count, (*counts, num_types))
        memory = GraphMemory(edge_index.device, quick)
        return cls._own(library.gnncGraphFromTypedEdges, memory, *tensors, *sizes, quick)

    @classmethod
    def _from_edges(cls, edge_index: torch.Tensor, counts: tuple[int, int], quick: bool) -> Self:
        if edge_index.stride(1) != 1:
            edge_index = edge_index.contiguous()
        sources, destinations = map(node_count, counts)
        create = library.gnncGraphQuickFromEdges if quick else library.gnncGraphFromEdges
        memory = (batch_memory if quick else GraphMemory)(edge_index.device)
        rows, known = describe_rows(edge_index), (sources, destinations, edge_index.shape[1])
        return cls._own(create, memory, *rows, sources, destinations, counts=known)

    @classmethod
    def _own(
        cls,
        create: Callable[..., int | None],
        memory: GraphMemory,
        *arguments: object,
        counts: tuple[int, int, int] | None = None,
    ) -> Self:
        """`counts` are the sources, destinations and edges, if known, of a graph without types."""
        graph = object.__new__(cls)
        graph._memory = memory
        graph._handle = handle = Handle(
            create, memory.place(), *arguments, destroy=library.gnncGraphDestroy, outlived_by=memory
        )
        # torch.compile can follow attributes, but no call into C.
        graph._sources, graph._destinations, graph._edges = counts or (
            library.gnncGraphSourceCount(handle),
            library.gnncGraphDestinationCount(handle),
            library.gnncGraphEdgeCount(handle),
        )
        types = -1 if counts else library.gnncGraphTypeCount(handle)
        graph._types = None if types < 0 else types
        return graph

    def _named(self) -> Self:
        """Lets a traced call take it. A graph that gnnc makes for itself is never passed to one."""
        self._token = tokens.naming(self)
        return self

    def _expect(self, edge_index: torch.Tensor) -> None:
        """Has the GPU compare a quick graph with these edges. A difference makes results NaN."""
        rows = describe_rows(edge_index)
        check(library.gnncGraphExpectEdges(self._memory.enqueueing_place(), self._handle, *rows))

    def transposed(self) -> Self:
        """A new graph with every edge reversed. Edge weights keep this graph's order."""
        return self._own(library.gnncGraphTranspose, self._memory, self._handle)._named()

    @never_traced
    def edge_index(self) -> torch.Tensor:
        """A new int64 tensor of the edges, `[2, edges]`, in the order that they were given."""
        if self.is_quick:
            self.check()
        with untraced():
            edges = torch.empty(2, self._edges, dtype=torch.int64, device=self.device)
            place = self._memory.enqueueing_place()
            check(library.gnncGraphCopyEdges(place, self._handle, *describe_rows(edges)))
        return edges

    @never_traced
    def edge_type(self) -> torch.Tensor | None:
        """A new int64 tensor of the edges' types, or None if they have none."""
        if self._types is None:
            return None
        with untraced():
            types = torch.empty(self._edges, dtype=torch.int64, device=self.device)
            place = self._memory.enqueueing_place()
            check(library.gnncGraphCopyTypes(place, self._handle, describe(types)))
        return types

    def check(self) -> None:
        """Waits for a quick graph's indices to be checked, and raises if one is out of range."""
        check(library.gnncGraphCheck(self._memory.place(), self._handle))

    @property
    def is_quick(self) -> bool:
        return self._memory.is_quick

    @property
    def device(self) -> torch.device:
        return self._memory.device

    @property
    def num_sources(self) -> int:
        return self._sources

    @property
    def num_destinations(self) -> int:
        return self._destinations

    @property
    def num_edges(self) -> int:
        return self._edges

    @property
    def num_types(self) -> int | None:
        return self._types

    @property
    def plan_bytes(self) -> int:
        """The memory that its plans and row orders hold so far, beyond its own arrays."""
        return int(library.gnncGraphPlanBytes(self._handle))

    # A graph never changes, so copies of a module that holds one can share it.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        sizes = self._sources, self._destinations
        types = () if self._types is None else (self.edge_type(), self._types)
        return load_graph, (self.edge_index().int(), sizes, self.is_quick, *types)

    def __repr__(self) -> str:
        types = "" if self._types is None else f"num_types={self._types}, "
        return (
            f"Graph(num_sources={self.num_sources}, num_destinations={self.num_destinations}, "
            f"num_edges={self.num_edges}, {types}device='{self.device}')"
        )


def load_graph(
    edge_index: torch.Tensor,
    sizes: tuple[int, int],
    quick: bool,
    edge_type: torch.Tensor | None = None,
    num_types: int | None = None,
) -> Graph:
    """A Graph is pickled as its edges. Plans are made again by whoever loads it."""
    return Graph.from_edge_index(
        edge_index, sizes, quick=quick, edge_type=edge_type, num_types=num_types
    )


# Stored pickles name it so.
load_graph.__module__, load_graph.__qualname__ = "gnnc._pickling", "_load_graph"
