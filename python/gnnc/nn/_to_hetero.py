"""Lets the relations of a model that `to_hetero` made run together."""

import operator
from functools import reduce
from itertools import groupby
from typing import Any

import torch
from torch import fx

from gnnc.nn._joinable import JOINED_CLASSES
from gnnc.nn._relation_calls import Call
from gnnc.nn._relations import run_relations


def call_together(layers: Any, calls: Any) -> list[Any]:
    """`calls` has each layer's name in `layers`, its arguments, and the number of its result."""
    listed = [Call(name, layers[name], args, dict(named), to) for name, args, named, to in calls]
    results = run_relations(layers, listed)
    return [reduce(torch.add, results[target]) for target in range(len(results))]


def _owner_of(model: fx.GraphModule, node: fx.Node) -> str | None:
    """The dictionary of layers that a node calls one of, if that can run with others."""
    if (
        node.op != "call_module"
        or type(model.get_submodule(str(node.target))) not in JOINED_CLASSES
    ):
        return None
    owner = str(node.target).rpartition(".")[0]
    return owner if isinstance(model.get_submodule(owner), torch.nn.ModuleDict) else None


def _find_sums(graph: fx.Graph, calls: list[fx.Node]) -> dict[fx.Node, list[fx.Node]]:
    """Each node that only adds up some of the calls, or is one, and isn't added to another."""
    sums = {call: [call] for call in calls}
    for node in graph.find_nodes(op="call_function", target=torch.add):
        terms = node.all_input_nodes
        is_plain = len(terms) == len(node.args) == 2 and not node.kwargs
        if is_plain and all(term in sums and len(term.users) == 1 for term in terms):
            sums[node] = [call for term in terms for call in sums.pop(term)]
    return sums


def _erase_with_terms(graph: fx.Graph, node: fx.Node, calls: list[fx.Node]) -> None:
    terms = [] if node in calls else node.all_input_nodes
    graph.erase_node(node)
    for term in terms:
        _erase_with_terms(graph, term, calls)


def _join(graph: fx.Graph, owner: str, calls: list[fx.Node]) -> None:
    sums = _find_sums(graph, calls)
    targets = {call: number for number, terms in enumerate(sums.values()) for call in terms}
    listed = [
        (str(call.target).rpartition(".")[2], call.args, call.kwargs, targets[call])
        for call in calls
    ]
    with graph.inserting_before(calls[0]):
        results = graph.call_function(call_together, (graph.get_attr(owner), listed))
        parts = [graph.call_function(operator.getitem, (results, i)) for i in range(len(sums))]
    for node, part in zip(sums, parts, strict=True):
        node.replace_all_uses_with(part)
        _erase_with_terms(graph, node, calls)


def join_relations(model: fx.GraphModule) -> None:
    """Replaces each run of calls into one dictionary of layers, with their sums, by one call."""
    runs = groupby([*model.graph.nodes], lambda node: _owner_of(model, node))
    found = [(owner, [*calls]) for owner, calls in runs if owner]
    found = [
        (owner, calls)
        for owner, calls in found
        if len(calls) > 1 and not any(user in calls for call in calls for user in call.users)
    ]
    for owner, calls in found:
        _join(model.graph, owner, calls)
    if found:
        model.recompile()
