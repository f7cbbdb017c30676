"""The layers whose attention scores are dot products."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from gnnc._ir.builder import Formula, Function, Types
from gnnc._ir.roles import PARAMETER, ROWS, roles_of
from gnnc._torch.adjacency import Adjacency, Sizes
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.modules import member
from gnnc._torch.pieces import Piece, SplitGraph
from gnnc._torch.scalars import dropout_inputs
from gnnc.nn._attention import Attended, Attention, Heads, project, projection_names, writable
from gnnc.nn._inputs import (
    Edges,
    Features,
    check_for_part,
    check_single,
    dropout_share,
    edge_features,
    is_gpu_autocast,
    is_matrix,
    is_reversed,
)
from gnnc.nn._linear import PROJECTION_ROLES, edge_projection, is_plain, joined, projection
from gnnc.nn._loops import without_repeats

__all__ = ["AGNNConv", "TransformerConv"]

_PROJECTED = "lin_value", "lin_key", "lin_query", "lin_skip", "lin_edge"
_NAMES = f"{projection_names(*_PROJECTED)} raw_edges beta.0 beta.1 beta.2 dropout seed"
_ROLES = PROJECTION_ROLES * 5 + roles_of(
    raw_edges=ROWS, beta=PARAMETER * 3, dropout=PARAMETER, seed=PARAMETER
)
_AGNN_ROLES = roles_of(x=ROWS, beta=PARAMETER)
_RECTANGULAR_AGNN_ROLES = roles_of(x=ROWS, query=ROWS, key=ROWS)


def _transformer(options: tuple[Any, ...], types: Types) -> str:
    model, heads = Function("transformer", types, _NAMES), Heads(*options)
    value = model.linear(model["x"], "lin_value")
    key, query, root, edges = (project(model, name) for name in _PROJECTED[1:])
    results = model.layer(
        "transformer",
        value,
        heads.results(value),
        heads.attributes(),
        query=query,
        key=key,
        edge_features=edges,
        edge_values=model.get("raw_edges"),
        root=root,
        beta=[model[f"beta.{i}"] for i in range(3)] if model.get("beta.0") else [],
        dropout=model.get("dropout"),
        seed=model.get("seed"),
    )
    return model.text(*results)


def _transformer_weights(options: tuple[Any, ...], types: Types) -> str:
    model, heads = Function("transformer", types, "key query edges"), Heads(*options)
    key, operands = model["key"], {"query": model["query"], "key": model["key"]}
    likes, edges = heads.results(key, key), model.get("edges")
    results = model.layer(
        "transformer", key, likes, heads.attributes(), **operands, edge_features=edges
    )
    return model.text(results[1])


def _widened(result: Tensor) -> Tensor:
    """Under a GPU's autocast, PyG's scores are float32, and widen the rest."""
    return result.float() if is_gpu_autocast(result) else result


def _agnn(options: tuple[bool], types: Types) -> str:
    model = Function("agnn", types, "x beta")
    x, loops = model["x"], f"self_loops = {bool(options[0])}".lower()
    return model.text(*model.layer("agnn", x, [x], loops, beta=model["beta"]))


def _unit_rows(x: Tensor) -> Tensor:
    return torch.nn.functional.normalize(x.float(), dim=1)


def _rectangular_agnn(options: tuple[bool], types: Types) -> str:
    model, formula = Function("agnn", types, "x query key"), Formula()
    x, graph = model["x"], model.self_loops() if options[0] else "%graph"
    query, key = formula.read(model["query"], "destination"), formula.read(model["key"], "source")
    score = formula.head_sum(formula.multiply(query, key), 1, x.width)
    return model.text(model.softmax_sum(graph, formula, formula.read(x, "source"), score, x, 1))


class TransformerConv(Attention, pyg.TransformerConv):
    """For each head, the sum of `value[j] + e[j, i]` over edges j>i, weighted by the softmax of

    `query[i] . (key[j] + e[j, i]) / sqrt(out_channels)`

    Then `lin_skip(x[i])` is added, or with `beta`, mixed in by a learned gate.
    """

    _pyg_class = pyg.TransformerConv
    _gnnc_caches = ("_alpha",)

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
        sent, own, sizes = self._gnnc_rows(x, edge_index)
        if own is None:
            raise UnsupportedInput("TransformerConv needs the destinations' features, not None")
        returns_weights = isinstance(return_attention_weights, bool)  # As in PyG, even if False.
        if isinstance(edge_index, SplitGraph):
            check_for_part(self, returns_weights)
            return edge_index._row_by_row(self._gnnc_step, sent, own, edge_attr)
        if returns_weights:
            return self._gnnc_with_weights(sent, own, edge_index, sizes, edge_attr)
        query = projection(member(self, "lin_query"), own)
        key = projection(member(self, "lin_key"), sent)
        value = projection(member(self, "lin_value"), sent)
        mapped, raw = self._gnnc_edge_terms(edge_features(edge_index, edge_attr))
        edges = edge_projection(member(self, "lin_edge"), mapped)
        gate = member(self, "lin_beta") if self.root_weight else None
        gates_later = gate is not None and not (
            raw is None and is_plain(gate) and gate.bias is None
        )
        thirds = [None] * 3 if gate is None or gates_later else gate.weight.view(3, -1).unbind()
        skip = member(self, "lin_skip") if self.root_weight and not gates_later else None
        tensors = joined(value, key, query, projection(skip, own))
        tensors += [*edges, raw, *thirds, *dropout_inputs(dropout_share(self), sent.device)]
        options, reverse = (self.heads, self.concat), is_reversed(self)
        (out,) = run(
            _transformer, options, edge_index, sizes, *tensors, roles=_ROLES, reverse=reverse
        )
        out = _widened(out)
        if gates_later:
            return self._gnnc_with_root(out, own)
        return out if self.root_weight else writable(out)

    def _gnnc_with_root(self, out: Tensor, own: Tensor) -> Tensor:
        root: Tensor = self.lin_skip(own)
        if self.lin_beta is None:
            return out + root
        share: Tensor = self.lin_beta(torch.cat([out, root, out - root], -1)).sigmoid()
        return share * root + (1 - share) * out

    def _gnnc_with_weights(
        self,
        sent: Tensor,
        own: Tensor,
        adjacency: Adjacency,
        sizes: Sizes,
        edge_attr: Tensor | None,
    ) -> Attended:
        query, key, value = self.lin_query(own), self.lin_key(sent), self.lin_value(sent)
        mapped, raw = self._gnnc_edge_terms(edge_features(adjacency, edge_attr))
        edges = None if mapped is None else self.lin_edge(mapped)
        options, tensors = (self.heads, self.concat), (key, query, edges)
        (weights,) = run(
            _transformer_weights,
            options,
            adjacency,
            sizes,
            *tensors,
            roles=ROWS * 3,
            reverse=is_reversed(self),
        )
        weights, added = _widened(weights), raw if edges is None else edges
        out = self._gnnc_weighted_sum(adjacency, sizes, value, weights, added, dropout_share(self))
        return self._gnnc_with_root(out, own) if self.root_weight else out, (adjacency, weights)

    def _gnnc_step(self, piece: Piece) -> Any:
        """The inputs are what ranks send, as one row of them gives both a key and a value."""
        x = piece.sources, piece.destinations
        return self._gnnc_compiled(("sum",), x, piece.graph, piece.edges, None)

    def _gnnc_edge_terms(self, edge_attr: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
        """What `lin_edge` maps and adds to keys and values, and what is added to values alone."""
        if self.lin_edge is not None:
            if edge_attr is None:
                raise UnsupportedInput("TransformerConv with an edge_dim needs edge_attr")
            return edge_attr, None
        if edge_attr is None:
            return None, None
        if edge_attr.dim() != 3:
            raise UnsupportedInput(
                "without an edge_dim, edge_attr must be [edges, heads, out_channels]"
            )
        return None, edge_attr.expand(-1, self.heads, self.out_channels).flatten(1)


class AGNNConv(Attention, pyg.AGNNConv):
    """The sum of `x[j]` over edges j>i, weighted by the softmax of `beta * cosine(x[i], x[j])`."""

    _pyg_class = pyg.AGNNConv
    _gnnc_node_dim = -2

    def forward(self, x: Tensor, edge_index: Edges) -> Any:
        return self._gnnc_forward(x, edge_index)

    def _gnnc_rereads_x(self, *arguments: Any) -> bool:
        return not getattr(arguments[1], "requires_grad", True)

    def _gnnc_compiled(self, *arguments: Any) -> Tensor:
        _, x, edges = arguments
        check_single(self, x)
        sizes, options, beta = self._gnnc_rows(x, edges)[2], (self.add_self_loops,), self.beta
        if isinstance(edges, SplitGraph):
            check_for_part(self)
            return edges._row_by_row(self._gnnc_step, x, beta * _unit_rows(x), None)
        if self.add_self_loops and is_matrix(edges):
            edges = without_repeats(edges)
        out = run(
            _agnn, options, edges, sizes, x, beta, roles=_AGNN_ROLES, reverse=is_reversed(self)
        )[0]
        is_widened = x.dtype is not beta.dtype or is_gpu_autocast(x)
        return writable(out).float() if is_widened else writable(out)

    def _gnnc_step(self, piece: Piece) -> Tensor:
        tensors = piece.sources, piece.destinations, _unit_rows(piece.sources)
        options = (self.add_self_loops,)
        return run(
            _rectangular_agnn, options, piece.graph, None, *tensors, roles=_RECTANGULAR_AGNN_ROLES
        )[0]
