"""One rank's share of a graph, and the two ways to overlap an aggregation with its exchange."""

from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from gnnc._torch.constants import never_traced
from gnnc._torch.dispatch import check_tensors
from gnnc._torch.graph import Graph
from gnnc._torch.pieces import Piece, SplitGraph, Step
from gnnc.distributed._exchange import Exchange, Routes
from gnnc.distributed._files import Stored


class Part(SplitGraph):
    """The nodes that a rank owns, and all the edges into them. `load` makes one.

    A layer of gnnc.nn takes it in place of the graph, with a row of features for each of `nodes`,
    and of edge data for each of `edges`. Every rank must make the same calls in the same order.
    """

    nodes: Tensor
    """Each own node's index in the whole graph. These three are on the CPU."""
    halo: Tensor
    """The same for the other ranks' nodes that send to these."""
    edges: Tensor
    """Each edge's index in the whole graph."""

    def __init__(self, stored: Stored, device: torch.device, group: Any) -> None:
        identity, layout = stored.identity, stored.layout
        self.rank, self.num_parts = identity.rank, identity.parts
        self.total_nodes, self.total_edges = identity.total_nodes, identity.total_edges
        self.nodes, self.halo, self.edges = layout.nodes, layout.halo, layout.edges
        self.num_nodes = len(self.nodes)
        self.node_data = {key: tensor.to(device) for key, tensor in stored.node_data.items()}
        self.edge_data = {key: tensor.to(device) for key, tensor in stored.edge_data.items()}
        self._routes = Routes(layout, device, group)
        self.device = self._routes.returns.device
        self._edge_index = layout.edge_index
        self._interior_nodes = int(layout.node_counts[0])
        self._interior_edges, self._own_edges = layout.edge_counts.cumsum(0)[:2].tolist()

        def count(destinations: Tensor) -> Tensor:
            return torch.bincount(destinations, minlength=self.num_nodes).to(device)

        sources, destinations = layout.edge_index
        degrees, from_halo = count(destinations), count(destinations[self._own_edges :])
        self._degrees = degrees.float()
        self._looped_degrees = (degrees - count(destinations[sources == destinations]) + 1).float()
        self._shares = (
            torch.stack([degrees - from_halo, from_halo]) / degrees.clamp(min=1)
        ).float()

    @property
    def num_edges(self) -> int:
        return len(self.edges)

    @cached_property
    def graph(self) -> Graph:
        """The part's edges, from the rows of `with_halo` to its own nodes."""
        return self._graph(*self._edge_index, self.num_nodes + len(self.halo), self.num_nodes)

    @never_traced
    def with_halo(self, x: Tensor) -> Tensor:
        """The rows of `x`, one for each own node, and then the halo's, with gradients."""
        self._check_rows("x", x, self.num_nodes, "nodes")
        return torch.cat([x, Exchange(self._routes, x).halo()])

    def _graph(self, sources: Tensor, destinations: Tensor, *sizes: int) -> Graph:
        edge_index = torch.stack([sources, destinations]).to(self.device)
        return Graph.from_edge_index(edge_index, (sizes[0], sizes[1]))

    @cached_property
    def _by_source(self) -> tuple[Graph, Graph]:
        early, late = self._edge_index.tensor_split([self._own_edges], 1)
        nodes = self.num_nodes
        return (
            self._graph(early[0], early[1], nodes, nodes),
            self._graph(late[0] - nodes, late[1], len(self.halo), nodes),
        )

    @cached_property
    def _by_destination(self) -> tuple[Graph, Graph]:
        """The second graph's sources are the boundary, the interior and then the halo."""
        early, late = self._edge_index.tensor_split([self._interior_edges], 1)
        nodes, interior = self.num_nodes, self._interior_nodes
        sources = torch.where(late[0] < nodes, (late[0] - interior) % max(nodes, 1), late[0])
        return (
            self._graph(early[0], early[1], nodes, interior),
            self._graph(sources, late[1] - interior, nodes + len(self.halo), nodes - interior),
        )

    def _check_rows(self, name: str, tensor: Tensor, rows: int, counted: str) -> None:
        check_tensors(**{name: tensor})
        if tensor.shape[:1] != (rows,):
            raise ValueError(
                f"part {self.rank} has {rows} {counted}, but {name} has shape "
                f"{list(tensor.shape)}: give it the rows that `part.{counted}` lists"
            )
        if tensor.device != self.device:
            raise ValueError(f"the part is on {self.device}, but {name} is on {tensor.device}")

    def _split_edges(self, edges: Tensor | None, first: int) -> tuple[Tensor | None, ...]:
        if edges is None:
            return None, None
        self._check_rows("an edge tensor", edges, self.num_edges, "edges")
        return tuple(edges.split([first, self.num_edges - first]))

    # A rank with no halo or no nodes takes every step too, so that all ranks' backward passes meet
    # their exchanges in the same order. A transfer in flight can't be traced.

    @never_traced
    def _add_up(
        self, step: Step, x: Tensor | None, edges: Tensor | None, is_mean: bool = False
    ) -> Tensor:
        """A sum or a mean, in which all edges from own nodes overlap with the exchange.

        Without `x`, every source has a 1 and nothing is exchanged.
        """
        early_edges, late_edges = self._split_edges(edges, self._own_edges)
        early_graph, late_graph = self._by_source
        if x is None:
            exchange, x = None, self._degrees.new_ones(self.num_nodes, 1)
        else:
            self._check_rows("x", x, self.num_nodes, "nodes")
            exchange = Exchange(self._routes, x)
        early = step(Piece(early_graph, x, None, early_edges, False, True))
        halo = exchange.halo() if exchange else x.new_ones(len(self.halo), 1)
        late = step(Piece(late_graph, halo, None, late_edges, True, False))
        if not is_mean:
            return early + late
        shares = self._shares[..., None]
        return torch.addcmul(early * shares[0], late, shares[1]).to(early.dtype)

    @never_traced
    def _row_by_row(
        self, step: Step, x: Tensor, own: Tensor | None, edges: Tensor | None
    ) -> Tensor:
        """Any aggregation, in which the interior's rows overlap with the exchange."""
        self._check_rows("x", x, self.num_nodes, "nodes")
        counts = [self._interior_nodes, self.num_nodes - self._interior_nodes]
        if own is not None:
            self._check_rows("x", own, self.num_nodes, "nodes")
        early_own, late_own = (None, None) if own is None else own.split(counts)
        early_edges, late_edges = self._split_edges(edges, self._interior_edges)
        early_graph, late_graph = self._by_destination
        exchange = Exchange(self._routes, x)
        early = step(Piece(early_graph, x, early_own, early_edges, False, True))
        interior, boundary = x.split(counts)
        sources = torch.cat([boundary, interior, exchange.halo()])
        late = step(Piece(late_graph, sources, late_own, late_edges, True, True))
        return torch.cat([early, late])

    # Like a Graph, it never changes, so copies of a module that holds one can share it.
    def __deepcopy__(self, _memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a Part belongs to its process group, and can't be pickled: load it again")

    def __repr__(self) -> str:
        return (
            f"Part({self.rank} of {self.num_parts}, num_nodes={self.num_nodes}, "
            f"num_edges={self.num_edges}, halo={len(self.halo)}, device='{self.device}')"
        )
