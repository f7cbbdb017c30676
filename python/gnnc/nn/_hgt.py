"""Attention layers that take a dictionary of relations, and run them all as one graph."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn as pyg
from torch_geometric.nn.conv.han_conv import group as weigh_relations

from gnnc._ir.builder import Formula, Function, Value
from gnnc._ir.roles import LINEAR_INPUT, PARAMETER, ROWS, roles_of
from gnnc._ir.typed import Matrices, derive, read_linear
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.joins import Joins
from gnnc._torch.modules import is_unobserved
from gnnc._torch.scalars import dropout_inputs, scalar
from gnnc._torch.typed_edges import joined, spans_of, spans_to_types
from gnnc.nn._hetero import HeteroLinear
from gnnc.nn._inputs import dropout_share
from gnnc.nn._node_types import NodeRows
from gnnc.nn._typed import TypedLayer, check_call, check_edges, join_rows, typed_linear

__all__ = ["HANConv", "HGTConv"]

Relation = tuple[str, str, str]

_HGT_ROLES = roles_of(
    q=LINEAR_INPUT, k=LINEAR_INPUT, v=LINEAR_INPUT, k_rel=LINEAR_INPUT, v_rel=LINEAR_INPUT
)
_FOLDED_ROLES = roles_of(q=LINEAR_INPUT, x=LINEAR_INPUT) + 2 * roles_of(
    weight=LINEAR_INPUT, bias=ROWS
)
_HAN_ROLES = roles_of(
    x=LINEAR_INPUT,
    lin_src=LINEAR_INPUT,
    own_scores=ROWS,
    negative_slope=PARAMETER,
    dropout=PARAMETER,
    seed=PARAMETER,
)


def _attend(model: Function, heads: int, keys: Value, values: Value) -> str:
    formula = Formula()
    product = formula.multiply(formula.read(model["q"], "destination"), formula.read(keys, "edge"))
    score = formula.head_sum(product, heads, keys.width)
    message = formula.read(values, "edge")
    return model.text(model.softmax_sum("%graph", formula, message, score, values, heads))


def _hgt(options: tuple[int], types: Any) -> str:
    model = Function("hgt", types[:3], "q k v")
    by_type = derive(model, "by_type")
    keys = Matrices(model, "k_rel", types[3]).multiply(by_type, "source", model["k"])
    values = Matrices(model, "v_rel", types[4]).multiply(by_type, "source", model["v"])
    return _attend(model, options[0], keys, values)


def _folded_hgt(options: tuple[int], types: Any) -> str:
    """Each relation has one linear map from its sources' features to their keys, and one to their
    values."""
    model = Function("hgt", types[:2], "q x")
    by_type, sent = derive(model, "by_type"), []
    for prefix, (weight, bias) in ("k.", types[2:4]), ("v.", types[4:]):
        formula = Formula()
        total, like = read_linear(
            model, formula, prefix, model["x"], weight, bias, "source", graph=by_type
        )
        sent.append(model.edges(f"edge_map {by_type}", formula, total, like))
    return _attend(model, options[0], *sent)


def _fold(matrices: Tensor, weights: Tensor, biases: Tensor, senders: list[int]) -> list[Tensor]:
    """For each relation, the linear map of its type of `senders` and then its own matrices.

    Axis 0 is (keys, values). Returns the keys' weights and biases, and then the values'.
    """
    affine = torch.cat([weights, biases[..., None]], -1).unbind(1)
    # Unlike an index's, the gradient of a stack is always added in one order.
    sent = torch.stack([affine[kind] for kind in senders], 1).unflatten(2, (matrices.shape[2], -1))
    folded = (matrices.mT @ sent).flatten(2, 3)
    maps = folded[..., :-1].contiguous().unbind(), folded[..., -1].contiguous().unbind()
    return [*chain(*zip(*maps, strict=True))]


def _han(_options: tuple[()], types: Any) -> str:
    x_type, lin_type, own_type, slope_type, share_type, seed_type = types
    model, formula = Function("han"), Formula()
    x = model.argument("x", *x_type)
    sent = Matrices(model, "lin_src", lin_type).multiply(derive(model, "by_type"), "source", x)
    own = model.argument("own_scores", *own_type)
    score = formula.add(formula.read(sent, "edge"), formula.read(own, "destination"))
    score = formula.leaky_relu(score, model.argument("negative_slope", *slope_type))
    share = share_type and model.argument("dropout", *share_type)
    seed = seed_type and model.argument("seed", *seed_type)
    message = formula.dropout(formula.read(x, "source"), share, seed, sent.width)
    return model.text(model.softmax_sum("%graph", formula, message, score, x, sent.width))


def _any_tensor(x_dict: Any) -> object:
    return next(iter(x_dict.values()), None) if isinstance(x_dict, Mapping) else x_dict


def _check_dictionaries(x_dict: Any, edge_index_dict: Any, known: Any) -> None:
    if not (isinstance(x_dict, Mapping) and isinstance(edge_index_dict, Mapping)):
        raise UnsupportedInput("it isn't given two dictionaries")
    if not x_dict or not edge_index_dict:
        raise UnsupportedInput("it is given no nodes or no relations")
    check_call(x_dict.values(), edge_index_dict.values())
    for relation, edge_index in edge_index_dict.items():
        if relation not in known or relation[0] not in x_dict or relation[-1] not in x_dict:
            raise UnsupportedInput(f"it has no parameters or no features for {relation}")
        check_edges(edge_index)


class HGTConv(TypedLayer, pyg.HGTConv):
    """One softmax over all the edges into a node. Each relation maps its keys and values."""

    _pyg_class = pyg.HGTConv

    def forward(self, x_dict: dict[str, Tensor], edge_index_dict: dict[Relation, Any]) -> Any:
        return self._gnnc_typed(_any_tensor(x_dict), x_dict, edge_index_dict)

    def _gnnc_for_pyg(self, *arguments: Any) -> tuple[Any, ...]:
        """PyG takes the relations to come in the metadata's order, and else mixes their weights."""
        x_dict, edges = arguments
        if not isinstance(edges, dict):
            return arguments
        known = [relation for relation in self.edge_types_map if relation in edges]
        return x_dict, {relation: edges[relation] for relation in [*known, *edges]}

    def _gnnc_matrices(self, lin: Any, numbers: list[int]) -> Tensor:
        """[relations, heads, in, out]"""
        matrices: Tensor = lin.weight.unflatten(0, (self.heads, -1)).transpose(0, 1)
        return matrices if len(numbers) == len(matrices) else matrices[numbers]

    def _gnnc_compiled(self, *arguments: Any) -> dict[str, Tensor]:
        _, x_dict, edges = arguments
        _check_dictionaries(x_dict, edges, self.edge_types_map)
        for lin in self.k_rel, self.v_rel:
            if type(lin) not in (pyg.HeteroLinear, HeteroLinear) or not is_unobserved(lin):
                raise UnsupportedInput("its k_rel or v_rel has hooks, or is of another class")
            if lin.bias is not None:
                raise UnsupportedInput("its k_rel or v_rel has a bias")
        relations = [relation for relation in self.edge_types_map if relation in edges]
        nodes = NodeRows({kind: x_dict[kind] for kind in self.node_types if kind in x_dict})
        spans, to_sent = nodes.spans, None
        # The nodes' products come first, so that the GPU is busy while the host does the rest.
        if (stacks := nodes.stack(self.kqv_lin)) is None:
            mapped = self.kqv_lin(x_dict)
            thirds = zip(*[mapped[kind].chunk(3, 1) for kind in spans], strict=True)
            k, q, v = map(join_rows, thirds)
        else:
            parts = [each.unflatten(1, (3, -1)).transpose(0, 1).contiguous() for each in stacks]
            # Then no node needs a key or a value of its own, and the edges' products don't grow.
            if stacks[0].shape[-1] <= self.out_channels:
                (q,) = nodes.project(*[each[1] for each in parts])
                to_sent = parts[0][::2], parts[1][::2]
            else:
                k, q, v = nodes.project(*chain(*zip(*parts, strict=True)))

        numbers = [self.edge_types_map[relation] for relation in relations]
        keys, values = (self._gnnc_matrices(lin, numbers) for lin in (self.k_rel, self.v_rel))
        priors = join_rows([self.p_rel["__".join(relation)] for relation in relations])
        keys = keys * (priors / math.sqrt(self.out_channels // self.heads))[:, :, None, None]
        ends = [(spans[relation[0]], spans[relation[-1]]) for relation in relations]
        graph = joined([edges[each] for each in relations], ends, (len(q), len(q)), relations)
        if to_sent:
            senders = [[*spans].index(relation[0]) for relation in relations]
            maps = _fold(torch.stack([keys, values]), *to_sent, senders)
            out = run(
                _folded_hgt, (self.heads,), graph, (0, 0), q, nodes.x, *maps, roles=_FOLDED_ROLES
            )
        else:
            out = run(_hgt, (self.heads,), graph, (0, 0), q, k, v, keys, values, roles=_HGT_ROLES)
        return self._gnnc_update(nodes, x_dict, out[0])

    def _gnnc_update(self, nodes: NodeRows, x_dict: Any, out: Tensor) -> dict[str, Tensor]:
        spans = nodes.spans
        kinds = [kind for kind in spans if kind in self.dst_node_types]
        if (results := nodes.update(kinds, out, self.out_lin, self.skip)) is not None:
            return results
        parts = torch.nn.functional.gelu(out).split([span.size for span in spans.values()])
        received = {kind: part for kind, part in zip(spans, parts, strict=True) if kind in kinds}
        mapped, results = self.out_lin(received), {}
        for kind in received:
            results[kind], x = mapped[kind], x_dict[kind]
            if x.shape[1] == self.out_channels:
                share = self.skip[kind].sigmoid()
                results[kind] = share * mapped[kind] + (1 - share) * x
        return results


class HANConv(TypedLayer, pyg.HANConv):
    """Attention within each relation, and then among the relations that reach a type of node."""

    _pyg_class = pyg.HANConv

    def forward(
        self,
        x_dict: dict[str, Tensor],
        edge_index_dict: dict[Relation, Any],
        return_semantic_attention_weights: bool = False,
    ) -> Any:
        arguments = x_dict, edge_index_dict, return_semantic_attention_weights
        return self._gnnc_typed(_any_tensor(x_dict), *arguments)

    def _gnnc_compiled(self, *arguments: Any) -> Any:
        _, x_dict, edges, returns_weights = arguments
        _check_dictionaries(x_dict, edges, self.metadata[1])
        share, relations = dropout_share(self), [*edges]
        joins, parts = Joins(len(relations)), [(i,) for i in range(len(relations))]
        readers = [[i for i, each in enumerate(relations) if kind in each[::2]] for kind in x_dict]
        join_types = partial(joins.join, parts=readers)
        nodes = NodeRows(x_dict, join_types)
        if stacks := nodes.stack(self.proj):
            (x,) = nodes.project(*stacks)
        else:
            x = join_types(join_rows, [self.proj[kind](x) for kind, x in x_dict.items()])
        spans, names = nodes.spans, ["__".join(relation) for relation in relations]
        sending, receiving = (
            joins.join(join_rows, [vectors[name] for name in names], parts)[..., None]
            for vectors in (self.lin_src, self.lin_dst)
        )
        # Each relation has its own copy of its destinations, and so its own softmax.
        reached = [spans[relation[-1]] for relation in relations]
        sizes = [span.size for span in reached]
        own = typed_linear(spans_to_types(reached, x), x, receiving, gathers=True)
        ends = zip([spans[relation[0]] for relation in relations], spans_of(sizes), strict=True)
        graph = joined([*edges.values()], [*ends], (len(x), len(own)), relations)
        slope = scalar("negative_slope", self.negative_slope, x.device)
        tensors = x, sending, own, slope, *dropout_inputs(share, x.device)
        out = run(_han, (), graph, (0, 0), *tensors, roles=_HAN_ROLES)[0]

        received: dict[str, list[Tensor]] = {kind: [] for kind in x_dict}
        for relation, part in zip(relations, joins.split(out.relu(), sizes), strict=True):
            received[relation[-1]].append(part)
        pairs = {kind: weigh_relations(outs, self.q, self.k_lin) for kind, outs in received.items()}
        outs, weights = ({kind: pair[i] for kind, pair in pairs.items()} for i in (0, 1))
        return (outs, weights) if returns_weights else outs
