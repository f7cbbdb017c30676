"""The layers that multiply by GCN's normalized adjacency matrix."""

import functools
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch_geometric import nn as pyg
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from gnnc._ir.roles import LINEAR_INPUT, LINEAR_WEIGHT, PARAMETER, ROWS, roles_of
from gnnc._torch.adjacency import prepare
from gnnc._torch.constants import is_intercepted
from gnnc._torch.dispatch import Build, run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc._torch.modules import member
from gnnc._torch.pieces import SplitGraph
from gnnc._torch.scalars import dropout_inputs, scalar
from gnnc.nn._aggregation import is_linear
from gnnc.nn._gcn_models import appnp_model, gcn_model, sgc_model
from gnnc.nn._gcn_part import PartMatrix
from gnnc.nn._inputs import (
    Edges,
    Reducers,
    check_for_part,
    check_single,
    dropout_share,
    edge_weights,
    fold,
    is_matrix,
    is_reversed,
    sides,
    unfold,
)
from gnnc.nn._layer import REDUCERS, Layer
from gnnc.nn._linear import is_dense, is_plain, narrows
from gnnc.nn._loops import without_repeats

__all__ = ["APPNP", "GCNConv", "SGConv"]

_WITH_LIN = roles_of(x=LINEAR_INPUT, edge_weight=ROWS, weight=LINEAR_WEIGHT, bias=PARAMETER)
_WITHOUT_LIN = roles_of(x=ROWS, edge_weight=ROWS, weight=PARAMETER, bias=PARAMETER)
_APPNP_ROLES = roles_of(
    x=ROWS, edge_weight=ROWS, alpha=PARAMETER, dropout=PARAMETER, seed=PARAMETER
)


class _Edges(NamedTuple):
    adjacency: Edges
    weight: Tensor | None
    normalize: bool
    fill: float
    is_sparse: bool = False


class _Cache:
    """The first call's edges. PyG's code reads it as their normalized edge_index and weights."""

    def __init__(self, edges: _Edges, nodes: int | None, flow: str, dtype: torch.dtype) -> None:
        self.edges, self._nodes, self._flow, self._dtype = edges, nodes, flow, dtype

    def __len__(self) -> int:
        return 2

    def __getitem__(self, position: int) -> Any:
        return self._normalized[position]

    @functools.cached_property
    def _normalized(self) -> Any:
        given, weight, _, fill, is_sparse = self.edges
        edges: Any = given.edge_index() if isinstance(given, Graph) else given
        nodes = given.num_sources if isinstance(given, Graph) else self._nodes
        if is_sparse and weight is not None and not is_matrix(edges):
            shape = [nodes or 0] * 2
            edges = torch.sparse_coo_tensor(edges.flip(0), weight, shape, check_invariants=False)
            edges, weight = edges.coalesce(), None
        return gcn_norm(edges, weight, nodes, fill == 2, fill > 0, self._flow, self._dtype)


def _kept(weight: Tensor) -> Tensor:
    """A copy that can be differentiated once, like PyG's cache. It won't follow later updates."""
    return weight * weight.new_ones(()) if weight.requires_grad else weight.clone()


class _Normalized(Layer):
    _gnnc_known_reducers = REDUCERS
    _gnnc_takes_lists = False
    _gnnc_caches: ClassVar[tuple[str, ...]] = "_cached_edge_index", "_cached_adj_t"
    _cached_edge_index: Any

    def __setstate__(self, state: dict[str, Any]) -> None:
        # gnnc 0.1.0 stored the edges bare.
        if isinstance(old := state.get("_cached_edge_index"), _Edges):
            cache = _Cache(old, None, state["flow"], torch.float32)
            state["_cached_edge_index"] = cache if old.normalize else old[:2]
        super().__setstate__(state)

    def _gnnc_rereads_x(self, *arguments: Any) -> bool:
        reducers, _, _, weight = arguments
        learns_weights = isinstance(weight, Tensor) and weight.requires_grad
        return not isinstance(self, pyg.GCNConv) and (learns_weights or not is_linear(reducers))

    def _gnnc_edges(
        self, adjacency: Edges, weight: Tensor | None, normalize: bool, improved: bool = False
    ) -> _Edges:
        if not normalize:
            return _Edges(adjacency, edge_weights(self, adjacency, weight), False, 0.0)
        is_sparse = is_matrix(adjacency)
        if is_sparse and self.add_self_loops:
            adjacency = without_repeats(adjacency)
        weight = edge_weights(self, adjacency, None if is_sparse else weight)
        # As in PyG, `improved` changes nothing without weights.
        fill = 2.0 if improved and weight is not None else 1.0
        return _Edges(adjacency, weight, True, fill if self.add_self_loops else 0.0, is_sparse)

    def _gnnc_recall(
        self, x: Tensor, adjacency: Edges, weight: Tensor | None, improved: bool = False
    ) -> _Edges:
        """With `cached`, the first call's edges, which are worth planning in full."""
        cache = self._cached_edge_index if self.normalize else None
        if isinstance(cache, _Cache):
            return cache.edges
        if cache is not None:
            return self._gnnc_edges(cache[0], cache[1], normalize=False)
        edges = self._gnnc_edges(adjacency, weight, self.normalize, improved)
        if not (self.normalize and self.cached):
            return edges
        sizes, adjacency = sides(self, x, edges.adjacency, None)[2], edges.adjacency
        if not (is_intercepted() or isinstance(adjacency, SplitGraph)):
            adjacency = prepare(adjacency, sizes)
        elif isinstance(adjacency, Tensor):
            adjacency = adjacency.clone()
        weight = None if edges.weight is None else _kept(edges.weight)
        edges = _Edges(adjacency, weight, True, edges.fill, edges.is_sparse)
        self._cached_edge_index = _Cache(edges, sizes[0], self.flow, x.dtype)
        return edges

    def _gnnc_part_matrix(
        self, reducers: Reducers, part: SplitGraph, edges: _Edges, x: Tensor, dropout: float = 0
    ) -> PartMatrix:
        check_for_part(self)
        sides(self, x, part, None)
        return PartMatrix(part, reducers[0], edges.weight, edges.normalize, edges.fill, dropout > 0)

    def _gnnc_multiply(
        self,
        build: Build,
        options: tuple[object, ...],
        edges: _Edges,
        x: Tensor,
        *others: Tensor | None,
        roles: str,
    ) -> Tensor:
        """`options` are the reducer and then the model's own."""
        adjacency, weight, normalize, fill, is_sparse = edges
        assert not isinstance(adjacency, SplitGraph)
        sizes = sides(self, x if normalize else (x, None), adjacency, None)[2]
        options = (options[0], normalize, fill, is_sparse, *options[1:])
        tensors, reverse = (fold(x), weight, *others), is_reversed(self)
        return unfold(
            run(build, options, adjacency, sizes, *tensors, roles=roles, reverse=reverse)[0], x
        )


class GCNConv(_Normalized, pyg.GCNConv):
    """`out[i] = bias + sum over edges j>i of w[j, i] * lin(x[j]) / sqrt(degree[j] * degree[i])`"""

    _pyg_class = pyg.GCNConv

    def forward(self, x: Tensor, edge_index: Edges, edge_weight: Tensor | None = None) -> Any:
        return self._gnnc_forward(x, edge_index, edge_weight)

    def _gnnc_compiled(self, *arguments: Any) -> Tensor:
        reducers, x, edge_index, edge_weight = arguments
        check_single(self, x)
        edges = self._gnnc_recall(x, edge_index, edge_weight, self.improved)
        lin, bias = member(self, "lin"), member(self, "bias")
        is_product = is_dense(x) and is_plain(lin) and member(lin, "bias") is None
        # PyG normalizes in x's type, which autocast leaves as it is.
        options = reducers[0], x.dtype if edges.normalize and edges.weight is None else None
        if isinstance(edges.adjacency, SplitGraph):
            matrix = self._gnnc_part_matrix(reducers, edges.adjacency, edges, x)
            # The narrower rows are the ones to send.
            sends_x = is_product and is_linear(reducers) and not narrows(lin)
            out: Tensor = lin(matrix.times(x)) if sends_x else matrix.times(lin(x))
        elif is_product and x.dim() == 2:
            weight = member(lin, "weight")
            return self._gnnc_multiply(gcn_model, options, edges, x, weight, bias, roles=_WITH_LIN)
        else:
            out = self._gnnc_multiply(
                gcn_model, options, edges, lin(x), None, None, roles=_WITHOUT_LIN
            )
        return out if bias is None else out + bias


class SGConv(_Normalized, pyg.SGConv):
    """`lin(A^K x)`, where A is GCNConv's matrix. `cached` keeps the first call's `A^K x`."""

    _pyg_class = pyg.SGConv
    _gnnc_caches = ("_cached_x",)
    _cached_x: Tensor | None

    def forward(self, x: Tensor, edge_index: Edges, edge_weight: Tensor | None = None) -> Any:
        return self._gnnc_forward(x, edge_index, edge_weight)

    def _gnnc_compiled(self, *arguments: Any) -> Any:
        reducers, x, edge_index, edge_weight = arguments
        lin, options = self.lin, (reducers[0], self.K)
        if self._cached_x is not None:
            x = self._cached_x.detach()
        elif self.K > 0:
            check_single(self, x)
            edges = self._gnnc_edges(edge_index, edge_weight, True)
            if isinstance(edge_index, SplitGraph):
                matrix = self._gnnc_part_matrix(reducers, edge_index, edges, x)
                for _ in range(self.K):
                    x = matrix.times(x)
            elif x.dim() == 2 and not self.cached and is_plain(lin):
                parameters = lin.weight, lin.bias
                return self._gnnc_multiply(
                    sgc_model, options, edges, x, *parameters, roles=_WITH_LIN
                )
            else:
                x = self._gnnc_multiply(
                    sgc_model, options, edges, x, None, None, roles=_WITHOUT_LIN
                )
            if self.cached:
                self._cached_x = x.detach()
        return lin(x)


class APPNP(_Normalized, pyg.APPNP):
    """K rounds of `h = (1 - alpha) * A h + alpha * x` from `h = x`, where A is GCNConv's matrix."""

    _pyg_class = pyg.APPNP

    def forward(self, x: Tensor, edge_index: Edges, edge_weight: Tensor | None = None) -> Any:
        return self._gnnc_forward(x, edge_index, edge_weight)

    def _gnnc_compiled(self, *arguments: Any) -> Any:
        reducers, x, edge_index, edge_weight = arguments
        if self.K <= 0:
            return x
        check_single(self, x)
        alpha, dropout = self.alpha, dropout_share(self)
        if isinstance(alpha, Tensor) and alpha.numel() != 1:
            raise UnsupportedInput(f"alpha must be one number, but has shape {list(alpha.shape)}")
        edges = self._gnnc_recall(x, edge_index, edge_weight)
        if isinstance(edges.adjacency, SplitGraph):
            matrix = self._gnnc_part_matrix(reducers, edges.adjacency, edges, x, dropout)
            return matrix.personalized(x, self.K, alpha, dropout)
        if isinstance(alpha, Tensor):
            alpha = alpha.to(x.device).reshape(1)
        else:
            alpha = scalar("alpha", alpha, x.device)
        numbers = alpha, *dropout_inputs(dropout, x.device)
        return self._gnnc_multiply(
            appnp_model, (reducers[0], self.K), edges, x, *numbers, roles=_APPNP_ROLES
        )
