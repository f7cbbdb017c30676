"""A whole traced function as one model, with nothing left to torch."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from gnnc._importer.by_type import multiply_by_type
from gnnc._importer.findings import show
from gnnc._importer.nodes import Translation, find_counting_nodes, find_graphs
from gnnc._importer.own_counts import extend
from gnnc._importer.sizes import name_of
from gnnc._importer.steps import Refusal, Topology
from gnnc._importer.traced import Traced, evaluate, place_of
from gnnc._importer.writer import Writer, ends_used_by
from gnnc._torch.aten import tree_leaves
from gnnc._torch.evaluator import primitives_of


class Whole(NamedTuple):
    text: str
    weights: dict[str, Tensor]


def _translate(translation: Translation, fixed: dict[fx.Node, Any]) -> None:
    """Adds to `fixed` whatever is computed from the weights alone."""
    counting = find_counting_nodes(translation.traced, translation.translator)
    for node, op in translation.traced.ops.items():
        is_fixed = all(each in fixed for each in node.all_input_nodes)
        if op.is_scalar or node in counting or name_of(node) == "_set_grad_enabled":
            if is_fixed and op.is_scalar:
                fixed[node] = evaluate(node, fixed)
            continue
        try:
            translation.add(node)
        except Refusal as refusal:
            if not is_fixed or op.is_barrier or any(call.is_random for call in op.calls):
                raise Refusal(f"{name_of(node)} at {show(place_of(node))}: {refusal}") from None
        if is_fixed:
            fixed[node] = evaluate(node, fixed)


def import_whole(
    module: fx.GraphModule,
    values: Sequence[Any],
    inputs: Mapping[int, str],
    weights: Mapping[int, str],
) -> Whole:
    """`values` are the graph's arguments. `inputs` and `weights` name some tensors, by their `id`.
    Any other tensor that the function reads is stored among the weights too."""
    given = dict(zip(module.graph.find_nodes(op="placeholder"), values, strict=True))
    names = {node: (inputs | weights).get(id(value)) for node, value in given.items()}  # type: ignore[operator]
    fixed = {k: v for k, v in given.items() if isinstance(v, Tensor) and id(v) not in inputs}
    fixed |= {n: getattr(module, n.target) for n in module.graph.find_nodes(op="get_attr")}
    traced = Traced(module.graph)
    if traced.sizes.branches_on_counts():
        raise Refusal("its code branches on the number of nodes or edges")
    translation = Translation(traced, find_graphs(traced, follows_loops=True))
    _translate(translation, fixed)

    returned = tree_leaves(module.graph.output_node().args)
    layouts = [translation.layouts.get(node) for node in returned]
    if not layouts or any(layout is None or layout.axis != 0 for layout in layouts):
        raise Refusal("each result must be computed, and have a row for each node or edge")
    steps = [layout.flat() for layout in filter(None, layouts)]
    if any(step.rows in translation.translator.whole_counts for step in steps):
        raise Refusal("a result ends at an index's largest value: give its scatter a size")
    steps = extend(steps, translation.translator.whole_counts)
    graphs: set[Topology] = {translation.translator.topologies[end] for end in ends_used_by(steps)}
    if len(graphs) != 1:
        raise Refusal(f"a model has one graph, but this has {len(graphs)}")
    (graph,) = graphs
    if any(end.source.key not in given for end in graph.ends):
        raise Refusal("its edges are computed, not given")
    writer = Writer("model", graph, lambda node: names.get(node) or node.name)
    text = writer.text(multiply_by_type(steps, graph.edges))
    primitives_of(text)
    if writer.types and writer.types[0].source.key not in given:
        raise Refusal("its edges' types are computed, not given")

    stored = {}
    for (argument, value), name in zip(writer.arguments.items(), writer.names, strict=True):
        node: Any = argument.source.key
        if node in fixed:
            tensor = argument.prepare(fixed[node]).detach().cpu()
            shape = [size or len(tensor) for size in value.shape]
            stored[name] = tensor.reshape(shape).clone(memory_format=torch.contiguous_format)
        elif (
            argument.source.axis
            or argument.is_transposed
            or argument.outputs
            or argument.member
            or (argument.picks and given[node].numel() != len(given[node]))
            or name != names.get(node)
        ):
            raise Refusal(f"it takes {names.get(node)} in another layout than it is given in")
    return Whole(text, stored)
