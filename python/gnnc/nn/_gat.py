"""Graph attention layers."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from gnnc._torch.adjacency import Adjacency, Sizes, edge_list, sizes_of
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.modules import member
from gnnc._torch.pieces import Piece, SplitGraph
from gnnc._torch.scalars import dropout_inputs, scalar
from gnnc.nn._attention import Attended, Attention, writable
from gnnc.nn._gat_model import ROLES, gat_model
from gnnc.nn._inputs import (
    Edges,
    Features,
    Size,
    check_for_part,
    dropout_share,
    edge_features,
    is_matrix,
    is_reversed,
)
from gnnc.nn._linear import is_dense, is_plain, joined, plus_projection, projection
from gnnc.nn._loops import (
    loop_features,
    replace_loops,
    with_values,
    without_repeats,
    zero_loop_rows,
)

__all__ = ["GATConv", "GATv2Conv"]


class _Additive(Attention):
    def _gnnc_edges(self, adjacency: Edges) -> Any:
        merges = self.add_self_loops and is_matrix(adjacency)
        return without_repeats(adjacency) if merges else adjacency

    def _gnnc_edge_terms(self, edge_attr: Tensor) -> Tensor:
        """What edge features add to a score, ahead of its leaky ReLU."""
        raise NotImplementedError

    def _gnnc_edge_inputs(self, edge_attr: Tensor) -> tuple[Tensor, Tensor | None]:
        """Those terms, or else the features and a weight, for the model to multiply."""
        return self._gnnc_edge_terms(edge_attr), None

    def _gnnc_attend(
        self,
        op: str,
        ends: list[Any],
        vectors: list[Tensor | None],
        own: Tensor | None,
        edges: Edges,
        sizes: Sizes,
        edge_attr: Tensor | None,
        returns_weights: bool,
    ) -> Attended:
        """`ends` has a linear map and its input, for the sources and then the destinations."""
        residual = projection(member(self, "res"), own)
        if not (returns_weights or isinstance(edges, SplitGraph)):
            tensors = [*joined(projection(*ends[0]), projection(*ends[1]), residual), *vectors]
            return self._gnnc_run(op, tensors, edges, sizes, edge_attr)

        def attend(sent: Tensor, queries: Tensor | None, graph: Adjacency, *rest: Any) -> Any:
            tensors = [sent, None, None, queries, *[None] * 5, *vectors]
            run_with = self._gnnc_run_with_weights if returns_weights else self._gnnc_run
            return run_with(op, tensors, graph, *rest)

        def step(piece: Piece) -> Any:
            sizes = sizes_of(piece.graph)
            return attend(piece.sources, piece.destinations, piece.graph, sizes, piece.edges)

        # On a part, rows are projected by their owner before they are sent.
        sent, queries = (None if x is None else lin(x) for lin, x in ends)
        assert sent is not None
        if isinstance(edges, SplitGraph):
            check_for_part(self, returns_weights)
            queries = sent if ends[1][0] is None else queries
            return plus_projection(edges._row_by_row(step, sent, queries, edge_attr), residual)
        out, weights = attend(sent, queries, edges, sizes, edge_attr)
        return plus_projection(out, residual), weights

    def _gnnc_run(
        self,
        op: str,
        tensors: list[Any],
        adjacency: Adjacency,
        sizes: Sizes,
        edge_attr: Tensor | None,
        gives_weights: bool = False,
    ) -> Tensor:
        """`tensors` are the model's, up to its `edges`. For weights, the edges have their loops."""
        self_loops, reverse = self.add_self_loops and not gives_weights, is_reversed(self)
        loop_attr = None
        if self_loops and edge_attr is not None:
            if torch.is_grad_enabled():
                edge_attr = zero_loop_rows(adjacency, sizes, edge_attr)
            # A layer op takes the mean after the linear map.
            is_mean = isinstance(self.fill_value, str) and self.fill_value == "mean"
            if reverse or not is_mean or not is_plain(self.lin_edge):
                loop_attr = loop_features(adjacency, sizes, edge_attr, self.fill_value)
        edges, weight = (None, None) if edge_attr is None else self._gnnc_edge_inputs(edge_attr)
        loops = None if loop_attr is None else self._gnnc_edge_terms(loop_attr)
        options = op, (self.heads, self.concat), self_loops, gives_weights
        bias, device = None if gives_weights else member(self, "bias"), adjacency.device
        slope = scalar("negative_slope", self.negative_slope, device)
        tensors += [edges, weight, loops, bias, slope, *dropout_inputs(dropout_share(self), device)]
        roles = ROLES[weight is not None]
        (out,) = run(gat_model, options, adjacency, sizes, *tensors, roles=roles, reverse=reverse)
        return writable(out) if bias is None and not gives_weights else out

    def _gnnc_run_with_weights(
        self, op: str, tensors: list[Any], given: Adjacency, sizes: Sizes, edge_attr: Tensor | None
    ) -> Attended:
        """The first of `tensors` is the projected sources."""
        adjacency, loop_attr = given, None
        if self.add_self_loops:
            if edge_attr is not None:
                loop_attr = loop_features(given, sizes, edge_attr, self.fill_value)
            adjacency, edge_attr = replace_loops(given, min(sizes), edge_attr, loop_attr)
        weights = self._gnnc_run(op, tensors, adjacency, sizes, edge_attr, gives_weights=True)
        out = self._gnnc_weighted_sum(adjacency, sizes, tensors[0], weights)
        if isinstance(given, Tensor) and isinstance(adjacency, Tensor) and is_matrix(given):
            adjacency = with_values(given, edge_list(adjacency), weights)
        return out if self.bias is None else out + self.bias, (adjacency, weights)


class GATConv(_Additive, pyg.GATConv):
    """For each head, the sum of `z[j] = lin(x[j])` over edges j>i, weighted by the softmax of

    `leaky_relu(att_src . z[j] + att_dst . z[i] + att_edge . lin_edge(e[j, i]))`
    """

    _pyg_class = pyg.GATConv

    def _gnnc_edge_terms(self, edge_attr: Tensor) -> Tensor:
        lin: Any = self.lin_edge
        att: Any = self.att_edge
        if not is_plain(lin) or lin.bias is not None:
            return (lin(edge_attr).unflatten(1, att.shape[1:]) * att).sum(-1)  # type: ignore[no-any-return]
        weight = (lin.weight.unflatten(0, att.shape[1:]) * att[0, :, :, None]).sum(1)
        return torch.nn.functional.linear(edge_attr, weight)

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        return self._gnnc_forward(x, edge_index, edge_attr, size, return_attention_weights)

    def _gnnc_compiled(self, *arguments: Any) -> Attended:
        _, x, edge_index, edge_attr, size, return_attention_weights = arguments
        first, second, sizes = self._gnnc_rows(x, edge_index, size)
        edge_index = self._gnnc_edges(edge_index)
        lin = member(self, "lin")
        ends: list[Any] = (
            [(lin, first), (lin, second)]
            if lin is not None
            else [(self.lin_src, first), (self.lin_dst, second)]
        )
        vectors = [member(self, "att_src"), None if second is None else member(self, "att_dst")]
        if lin is not None and first is second:
            ends[1] = None, None
        has_edge_map = member(self, "lin_edge") is not None
        edge_attr = edge_features(edge_index, edge_attr) if has_edge_map else None
        returns = bool(return_attention_weights)
        return self._gnnc_attend(
            "gat", ends, vectors, second, edge_index, sizes, edge_attr, returns
        )


class GATv2Conv(_Additive, pyg.GATv2Conv):
    """For each head, the sum of `lin_l(x[j])` over edges j>i, weighted by the softmax of

    `att . leaky_relu(lin_l(x[j]) + lin_r(x[i]) + lin_edge(e[j, i]))`
    """

    _pyg_class = pyg.GATv2Conv

    def _gnnc_edge_terms(self, edge_attr: Tensor) -> Tensor:
        if self.lin_edge is None:
            raise UnsupportedInput("GATv2Conv takes edge_attr only if it has an edge_dim")
        terms: Tensor = self.lin_edge(edge_attr)
        return terms

    def _gnnc_edge_inputs(self, edge_attr: Tensor) -> tuple[Tensor, Tensor | None]:
        lin: Any = self.lin_edge
        if is_plain(lin) and lin.bias is None and edge_attr.dim() == 2 and is_dense(edge_attr):
            return edge_attr, lin.weight
        return self._gnnc_edge_terms(edge_attr), None

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        return self._gnnc_forward(x, edge_index, edge_attr, return_attention_weights)

    def _gnnc_compiled(self, *arguments: Any) -> Attended:
        _, x, edge_index, edge_attr, return_attention_weights = arguments
        first, second, sizes = self._gnnc_rows(x, edge_index)
        edge_index = self._gnnc_edges(edge_index)
        if second is None:
            raise UnsupportedInput("GATv2Conv needs the destinations' features, not None")
        ends: list[Any] = [(member(self, "lin_l"), first), (member(self, "lin_r"), second)]
        if self.share_weights and isinstance(x, Tensor):
            ends[1] = None, None
        vectors = [member(self, "att"), None]
        edge_attr, returns = edge_features(edge_index, edge_attr), bool(return_attention_weights)
        return self._gnnc_attend(
            "gatv2", ends, vectors, second, edge_index, sizes, edge_attr, returns
        )
