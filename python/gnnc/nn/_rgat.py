"""Attention over edges that each have their relation's matrix."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from gnnc._ir.builder import Formula, Function, Value
from gnnc._ir.roles import LINEAR_INPUT, PARAMETER, ROWS, roles_of
from gnnc._ir.typed import Matrices, derive, rows_argument
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.scalars import dropout_inputs, scalar
from gnnc.nn._inputs import dropout_share, is_gpu_autocast
from gnnc.nn._rgcn import Relational, mix_bases
from gnnc.nn._typed import check_call

__all__ = ["RGATConv"]

_MODS = "additive", "scaled", "f-additive", "f-scaled"
_SCORE_ROLES = roles_of(
    query=LINEAR_INPUT, key=LINEAR_INPUT, edge_scores=ROWS, negative_slope=PARAMETER
)
_SUM_ROLES = roles_of(x=LINEAR_INPUT, weight=LINEAR_INPUT, dropout=PARAMETER, seed=PARAMETER)


class _Options(NamedTuple):
    heads: int
    # The scores for each head. A model has all the heads' first scores, then their second ones.
    dim: int
    is_within_relation: bool
    mod: str | None
    is_wide: bool


def _weights(model: Function, options: _Options, x: Value, types: Any) -> Value:
    query_type, key_type, edge_type, slope_type = types
    at_destination = derive(model, "by_type", model.reverse())
    query = Matrices(model, "query", query_type).multiply(at_destination, "source", x)
    key = Matrices(model, "key", key_type).multiply(derive(model, "by_type"), "source", x)
    formula = Formula()
    join = formula.add if slope_type else formula.multiply
    score = join(formula.read(query, "edge"), formula.read(key, "edge"))
    if own := rows_argument(model, "edge_scores", edge_type):
        score = join(score, formula.read(own, "edge"))
    if slope_type:
        score = formula.leaky_relu(score, model.argument("negative_slope", *slope_type))
    scores = model.edges("edge_map %graph", formula, score, key.in_f32())
    return model.edge_softmax(
        scores, derive(model, "into_pairs") if options.is_within_relation else "%graph"
    )


def _rgat_weights(given: tuple[Any, ...], types: Any) -> str:
    options, model = _Options(*given), Function("rgat_weights")
    x = model.argument("x", *types[0])
    alpha = _weights(model, options, x, types[1:])
    return model.text(alpha if options.is_wide else model.sum(alpha, like=x.resized(alpha.width)))


def _rgat(given: tuple[Any, ...], types: Any) -> str:
    """Gives a sum for each of `dim`, then what the `mod` needs. Its last inputs are the attention
    weights, or else what they are made from."""
    options, model = _Options(*given), Function("rgat")
    x = model.argument("x", *types[0])
    values = Matrices(model, "weight", types[1]).multiply(derive(model, "by_type"), "source", x)
    dropout = [
        each and model.argument(name, *each)
        for name, each in zip(("dropout", "seed"), types[2:4], strict=True)
    ]
    weights = alpha = rows_argument(model, "alpha", types[4]) or _weights(
        model, options, x, types[5:]
    )
    formula = Formula()
    weight = formula.read(alpha, "edge")
    if options.mod == "f-additive":
        weight = formula.select(
            formula.compare(weight, "ogt", 0.0), formula.add(weight, 1.0), weight
        )
    weight = formula.dropout(weight, dropout[0], dropout[1], alpha.width)
    if formula.lines:
        weights = model.edges("edge_map %graph", formula, weight, alpha)

    like, results = values.in_f32() if options.is_wide else values, []
    for start in range(0, alpha.width, options.heads):
        part = weights.resized(options.heads)
        piece = f"{weights.name}[{start}:{start + options.heads}] : {weights.type} -> {part.type}"
        part, formula = model.emit(f"gnn.concat {piece}", part), Formula()
        message = formula.multiply(formula.read(values, "edge"), formula.read(part, "edge"))
        results.append(model.edges("aggregate sum %graph", formula, message, like))
    if options.mod == "additive":
        formula = Formula()
        message = formula.read(values, "edge")
        results.append(model.edges("aggregate sum %graph", formula, message, like))
    elif options.mod in ("scaled", "f-scaled"):
        results.append(model.degree())
    return model.text(*results)


class RGATConv(Relational, pyg.RGATConv):
    """`out[i] = sum over edges j>i of alpha[j, i] * x[j] @ weight[r]`, for each edge's relation."""

    _pyg_class = pyg.RGATConv

    def forward(
        self,
        x: Tensor,
        edge_index: Any,
        edge_type: Tensor | None = None,
        edge_attr: Tensor | None = None,
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        rest = edge_type, edge_attr, size, return_attention_weights
        return self._gnnc_typed(x, x, edge_index, *rest)

    def _gnnc_matrices(self) -> Tensor:
        matrices: Tensor = (
            self.weight if self.num_bases is None else mix_bases(self.att, self.basis)
        )
        return matrices

    def _gnnc_by_dim(self, columns: Tensor) -> Tensor:
        return torch.unflatten(columns, 1, (self.heads, self.dim)).transpose(1, 2).flatten(1)

    def _gnnc_scoring(self, matrices: Tensor, vectors: Tensor) -> Tensor:
        """Each relation's matrix from a node's features straight to its scores."""
        vectors = self._gnnc_by_dim(vectors)
        if matrices.dim() == 3:
            return matrices @ vectors
        return (matrices @ torch.unflatten(vectors, 0, (matrices.shape[1], -1))).flatten(1, 2)

    def _gnnc_compiled(self, *arguments: Any) -> Any:
        _, x, edges, edge_type, edge_attr, size, returns_weights = arguments
        graph = self._gnnc_edges([x], edges, edge_type)
        if size is not None and tuple(size) != (len(x), len(x)):
            raise UnsupportedInput(f"its size is {size}, but x has {len(x)} rows")
        if self.attention_mechanism not in ("within-relation", "across-relation"):
            raise UnsupportedInput(f"its attention_mechanism is {self.attention_mechanism!r}")
        edge_scores = None
        if edge_attr is not None:
            edge_attr = edge_attr.view(-1, 1) if edge_attr.dim() == 1 else edge_attr
            check_call([x, edge_attr])
            if self.lin_edge is None:
                raise UnsupportedInput("it is given edge_attr, but has no edge_dim")
            edge_scores = self.lin_edge(edge_attr) @ self._gnnc_by_dim(self.e)

        is_additive = self.attention_mode == "additive-self-attention"
        mod = self.mod if self.mod in _MODS else None
        is_within = self.attention_mechanism == "within-relation"
        options = tuple(_Options(self.heads, self.dim, is_within, mod, is_gpu_autocast(x)))
        matrices = self._gnnc_matrices()
        scoring = (
            self._gnnc_scoring(matrices, self.q),
            self._gnnc_scoring(matrices, self.k),
            edge_scores,
            scalar("negative_slope", self.negative_slope, x.device) if is_additive else None,
        )

        def attend(*attention: Tensor | None) -> Tensor:
            dropout = dropout_inputs(0.0 if mod else dropout_share(self), x.device)
            tensors = x, matrices, *dropout, *attention
            results = run(
                _rgat, options, graph, (0, 0), *tensors, roles=_SUM_ROLES + ROWS + _SCORE_ROLES
            )
            heads = [each.unflatten(1, (self.heads, -1)) for each in results[: self.dim]]
            out = self._gnnc_modified(torch.stack(heads, 2), results[self.dim :])
            updated: Tensor = self.update(out[:, :, 0] if is_additive else out)
            return updated

        if not isinstance(returns_weights, bool):
            return attend(None, *scoring)
        # The result is made from the returned weights, so that it has a gradient by them.
        (by_dim,) = run(
            _rgat_weights, options, graph, (0, 0), x, *scoring, roles=LINEAR_INPUT + _SCORE_ROLES
        )
        alpha = by_dim.unflatten(1, (self.dim, self.heads)).transpose(1, 2).flatten(1)
        return attend(self._gnnc_by_dim(alpha), *[None] * len(scoring)), (edges, alpha)

    def _gnnc_modified(self, out: Tensor, extras: list[Tensor]) -> Tensor:
        """`out` is [nodes, heads, dim, features]."""
        if self.mod == "additive":
            sums = extras[0].view(len(out), self.heads, 1, self.out_channels)
            return torch.addcmul(out, sums, self.w)
        if self.mod not in ("scaled", "f-scaled"):
            return out
        factors = extras[0].detach().to(out.dtype)[:, None]
        if self.mod == "scaled":
            # A node with no edges has no messages to scale, even by a factor that isn't finite.
            scales = self.activation(factors @ self.l1 + self.b1) @ self.l2 + self.b2
            factors = scales.where(factors > 0, 0)
        return out * factors[:, None, None]
