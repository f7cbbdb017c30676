"""Runs the layers of many small relations as one typed graph, in a few launches.

That serves HeteroConv and `to_hetero`, whose layers each see one relation.
"""

import functools
import inspect
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from gnnc._ir.builder import Function
from gnnc._ir.roles import LINEAR_INPUT, ROWS, roles_of
from gnnc._ir.typed import Matrices, reduce_each_type
from gnnc._torch.checkpointing import initialize_lazy_parts, is_checkpointed
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.joins import Joins
from gnnc._torch.modules import is_unobserved, member
from gnnc._torch.typed_edges import Span, joined, spans_of, spans_to_types
from gnnc.nn._layer import REDUCERS, Layer
from gnnc.nn._linear import is_plain
from gnnc.nn._obstacles import class_obstacle, instance_obstacle, reducers_of
from gnnc.nn._sage import GraphConv, SAGEConv
from gnnc.nn._typed import (
    check_edges,
    check_tensors,
    is_capturing,
    is_left_to_pyg,
    join_rows,
    typed_linear,
)

# For each class, PyG's, and the names of its neighbours' linear map and the node's own.
_SAGE, _GRAPH = (pyg.SAGEConv, "lin_l", "lin_r"), (pyg.GraphConv, "lin_rel", "lin_root")
JOINED_CLASSES = {pyg.SAGEConv: _SAGE, SAGEConv: _SAGE, pyg.GraphConv: _GRAPH, GraphConv: _GRAPH}

# A relation whose edges read more than this keeps a GPU busy alone, and may then use tiles.
_MOST_BYTES = 2**28
_ROLES = roles_of(x=LINEAR_INPUT, weight=LINEAR_INPUT, edge_weight=ROWS)


class Call(NamedTuple):
    """`layer(*args, **kwargs)`. The results of calls with one `target` are added up."""

    name: Any
    layer: Any
    args: Sequence[Any]
    kwargs: dict[str, Any]
    target: Hashable

    def run(self) -> Any:
        return self.layer(*self.args, **self.kwargs)


class _Maps(NamedTuple):
    """All that a layer does: it reduces its neighbours, and applies two linear maps."""

    parameter_names: tuple[str, ...]
    reducer: str
    lin: Any
    root: Any


class _Relation(NamedTuple):
    call: Call
    sent: Tensor
    own: Tensor
    edge_index: Tensor
    edge_weight: Tensor | None
    reducer: str
    weight: Tensor
    bias: Tensor | None
    root: Tensor | None

    def kind(self) -> Hashable:
        """Relations of one kind can share a model."""
        _, sent, own, _, edge_weight, reducer, weight, bias, root = self
        return (
            (reducer, sent.device, sent.dtype, sent.shape[1], weight.dtype, weight.shape),
            edge_weight is None or edge_weight.dtype,
            bias is None or bias.dtype,
            root is None or (root.dtype, root.shape, own.dtype, own.shape[1]),
        )


@functools.cache
def _parameter_names(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind.forward).parameters)[1:]  # type: ignore[attr-defined]


def _find_maps(layer: Any) -> _Maps | None:
    kind, lin_name, root_name = JOINED_CLASSES[type(layer)]
    options, reducers = vars(layer), reducers_of(layer)
    if (
        options.get("project")
        or options.get("normalize")
        or (layer.flow, layer.node_dim) != ("source_to_target", -2)
        or len(reducers) != 1
        or reducers[0] not in REDUCERS
        or instance_obstacle(layer, kind)
        or class_obstacle(type(layer), kind)
    ):
        return None
    lin = member(layer, lin_name)
    root = member(layer, root_name) if options.get("root_weight", True) else None
    if not is_plain(lin) or not (root is None or (is_plain(root) and root.bias is None)):
        return None
    return _Maps(_parameter_names(kind), reducers[0], lin, root)


def _maps_of(layer: Any) -> _Maps | None:
    if type(layer) not in JOINED_CLASSES or not is_unobserved(layer):
        return None
    warm = layer._gnnc_warm_calls() if isinstance(layer, Layer) else None
    return warm.recall(_find_maps, layer) if warm else _find_maps(layer)


def _as_relation(call: Call) -> _Relation | None:
    """None unless the call can run together with others."""
    if (maps := _maps_of(call.layer)) is None:
        return None
    names, reducer, lin, root = maps
    given = dict(zip(names, call.args, strict=False), **call.kwargs)
    if len(given) < len(call.args) + len(call.kwargs) or given.keys() - names:
        return None
    x: Any = given.get("x")
    edge_index, edge_weight = given.get("edge_index"), given.get("edge_weight")
    sent, own = x if isinstance(x, tuple) and len(x) == 2 else (x, x)
    for each in sent, own, edge_index:
        if not isinstance(each, Tensor) or each.ndim != 2:
            return None
    assert edge_index is not None
    edges = edge_index.shape[1]
    if given.get("size") is not None or edges * sent.shape[1] * sent.itemsize > _MOST_BYTES:
        return None
    if edge_weight is not None and getattr(edge_weight, "shape", None) != (edges,):
        return None
    parameters = member(lin, "weight"), member(lin, "bias"), root and member(root, "weight")
    return _Relation(call, sent, own, edge_index, edge_weight, reducer, *parameters)


def _check(relations: Sequence[_Relation]) -> None:
    # Many relations share a few tensors of features.
    features = {id(x): x for each in relations for x in (each.sent, each.own)}
    check_tensors(features.values(), [each.edge_index for each in relations])
    for each in relations:
        check_edges(each.edge_index)


def _neighbours(options: tuple[str], types: Any) -> str:
    x_type, weight_type, edge_type = types
    model = Function("relations")
    x = model.argument("x", *x_type)
    matrices = Matrices(model, "weight", weight_type)
    edge_weight = edge_type and model.argument("edge_weight", *edge_type)
    like = x.resized(matrices.inputs)
    out = reduce_each_type(model, options[0], x, matrices, like, edge_weight, transposed=False)
    return model.text(out)


def _join_distinct(
    joins: Joins, readers: Iterable[tuple[Tensor, int]]
) -> tuple[Tensor, dict[int, Span]]:
    """Takes tensors, each with a part that reads it. Gives the rows of each different tensor, and
    by its id where they are."""
    distinct: dict[int, tuple[Tensor, list[int]]] = {}
    for tensor, part in readers:
        distinct.setdefault(id(tensor), (tensor, []))[1].append(part)
    tensors, parts = zip(*distinct.values(), strict=True)
    spans = spans_of([each.shape[0] for each in tensors])
    return joins.join(join_rows, [*tensors], parts), dict(zip(distinct, spans, strict=True))


def _sum_each(joins: Joins, groups: Sequence[Sequence[Any]]) -> Tensor:
    """In three launches, however many groups there are."""
    longest = max(map(len, groups))
    zeros = [torch.zeros_like(groups[0][0])] * longest if longest > 1 else []
    terms = [term for each in groups for term in [*each, *zeros][:longest]]
    padded = joins.join(torch.stack, terms, [(i // longest,) for i in range(len(terms))])
    return padded.unflatten(0, (-1, longest)).sum(1) if longest > 1 else padded


def _run_joined(relations: Sequence[_Relation]) -> list[tuple[Hashable, Tensor]]:
    # The result has a part for each target, and for each tensor that it comes with.
    numbers: dict[tuple[Hashable, int], int] = {}
    parts = [numbers.setdefault((r.call.target, id(r.own)), len(numbers)) for r in relations]
    groups: list[list[_Relation]] = [[] for _ in numbers]
    for each, part in zip(relations, parts, strict=True):
        groups[part].append(each)
    joins, first, own_parts = Joins(len(groups)), relations[0], [(part,) for part in parts]
    owners = [(group[0].own, part) for part, group in enumerate(groups)]
    senders = [(each.sent, part) for each, part in zip(relations, parts, strict=True)]
    sizes = [own.shape[0] for own, _ in owners]
    reached = spans_of(sizes)

    # Usually every type of node both sends and receives, and one copy of their rows serves both.
    is_shared = first.root is not None and {id(x) for x, _ in owners} == {id(x) for x, _ in senders}
    x, sent = _join_distinct(joins, [*owners, *senders] if is_shared else senders)
    ends = [(sent[id(rows)], reached[part]) for rows, part in senders]
    names = [each.call.name for each in relations]
    graph = joined([each.edge_index for each in relations], ends, (len(x), sum(sizes)), names)
    weights = joins.join(torch.stack, [each.weight for each in relations], own_parts)
    on_edges = [each.edge_weight for each in relations if each.edge_weight is not None]
    tensors = x, weights, joins.join(join_rows, on_edges, own_parts) if on_edges else None
    out = run(_neighbours, (first.reducer,), graph, (0, 0), *tensors, roles=_ROLES)[0]

    bias = None
    if first.bias is not None:
        bias = _sum_each(joins, [[each.bias for each in group] for group in groups])
    if first.root is not None:
        own, spans = (x, sent) if is_shared else _join_distinct(joins, owners)
        roots = _sum_each(joins, [[each.root for each in group] for group in groups])
        rows = spans_to_types([spans[id(each)] for each, _ in owners], own)
        gathers = len(own) != len(out)
        out = typed_linear(rows, own, roots, bias, out, gathers=gathers, transposed=False)
    results = joins.split(out, sizes)
    if first.root is None and bias is not None:
        biases = joins.split(bias.to(out.dtype), [1] * len(groups))
        results = [*map(torch.add, results, biases)]
    return [(target, result) for (target, _), result in zip(numbers, results, strict=True)]


def _run_with_pyg(relations: Sequence[_Relation]) -> list[tuple[Hashable, Tensor]]:
    """A capture can't plan a joined graph, and nothing was compiled for these layers alone."""
    results = []
    for _, layer, args, kwargs, target in [each.call for each in relations]:
        results.append((target, JOINED_CLASSES[type(layer)][0].forward(layer, *args, **kwargs)))
    return results


def _first_tensor(call: Call) -> object:
    x = call.args[0] if call.args else call.kwargs.get("x")
    return x[0] if isinstance(x, tuple) and x else x


def run_relations(calls: Sequence[Call]) -> dict[Hashable, list[Any]]:
    """For each target, the results to add up. Relations that ran together have one between them."""
    results: dict[Hashable, list[Any]] = {call.target: [] for call in calls}
    if not calls or is_left_to_pyg(_first_tensor(calls[0])):
        for call in calls:
            results[call.target].append(call.run())
        return results
    alike: dict[Hashable, list[_Relation]] = {}
    for call in calls:
        if is_checkpointed():
            initialize_lazy_parts(call.layer, call.run)
        if relation := _as_relation(call):
            alike.setdefault(relation.kind(), []).append(relation)
    done = set()
    for relations in [each for each in alike.values() if len(each) > 1]:
        run_all = _run_with_pyg if is_capturing(relations[0].sent) else _run_joined
        try:
            _check(relations)
            for target, result in run_all(relations):
                results[target].append(result)
        except UnsupportedInput:
            continue  # Each layer says by itself what is wrong, or falls back.
        done |= {id(each.call) for each in relations}
    for call in calls:
        if id(call) not in done:
            results[call.target].append(call.run())
    return results
