"""Translates the nodes of a traced graph, each from the layouts of those before it."""

import contextlib
from functools import partial
from typing import Any

from torch import Tensor, fx

from gnnc._importer.by_type import is_looked_up
from gnnc._importer.indices import column_of, find_topologies
from gnnc._importer.layout import MOST_FEATURES, Layout
from gnnc._importer.own_counts import check_extensible, read_counter
from gnnc._importer.sizes import is_index
from gnnc._importer.steps import End, Refusal, locate
from gnnc._importer.traced import Traced, place_of
from gnnc._importer.translation import Translator
from gnnc._importer.views import VIEWS
from gnnc._torch.aten import memory_order, tensors_in, tree_leaves, tree_map


def works_on_indices(traced: Traced, node: fx.Node) -> bool:
    """Whether it makes indices, or compares them."""
    taken = tensors_in([traced.values[each] for each in node.all_input_nodes])
    given = tensors_in(traced.values[node])
    is_exact = bool(given) and not any(tensor.is_floating_point() for tensor in given)
    return is_exact and (all(map(is_index, given)) or (bool(taken) and all(map(is_index, taken))))


class Translation:
    """`layouts` has the nodes that were translated. Any other node's tensor is an input."""

    def __init__(self, traced: Traced, translator: Translator) -> None:
        self.traced, self.translator = traced, translator
        self.layouts: dict[fx.Node, Any] = {}
        self._inputs: dict[fx.Node, Layout] = {}

    def as_input(self, node: fx.Node) -> Layout:
        if node not in self._inputs:
            tensor = self.traced.values[node]
            self._inputs[node] = self.translator.given(
                node, tensor, self.translator.axis_of(tensor)
            )
        return self._inputs[node]

    def add(self, node: fx.Node) -> None:
        op, values = self.traced.ops[node], self.traced.values
        known: dict[int, Any] = {}
        keys: dict[int, fx.Node] = {}
        for source in node.all_input_nodes:
            if source in self.layouts:
                tensors = map(id, tensors_in(values[source]))
                known.update(zip(tensors, tree_leaves(self.layouts[source]), strict=True))
            elif isinstance(values[source], Tensor):
                known[id(values[source])] = partial(self.as_input, source)
                keys[id(values[source])] = source
        # An op that writes is refused, but the index that it uses still counts.
        try:
            self.translator.run(op.calls, known, op.has_counts, keys)
        except Refusal:
            if not op.obstacle:
                raise
        if op.obstacle:
            raise Refusal(op.obstacle)
        result = tree_map(lambda tensor: self._checked(node, tensor, known), op.result)
        expected = [(tuple(tensor.shape), tensor.dtype) for tensor in tensors_in(values[node])]
        if [(layout.shape, layout.dtype) for layout in tree_leaves(result)] != expected:
            raise Refusal("its result depends on more than its inputs' shapes")
        if op.viewed is None:
            if not isinstance(result, Layout):
                raise Refusal("its result is not one tensor")
            # If it couldn't be stored, that would show too late to save the ops before it.
            stored = result.permuted(memory_order(values[node]))
            stored.compact()
            if stored.axis and stored.rows in self.translator.whole_counts:
                raise Refusal("its index counts other nodes elsewhere")
            if self.traced.writes_indices and works_on_indices(self.traced, node):
                raise Refusal("its indices may change")
        place = place_of(node)
        for layout in tree_leaves(result):
            for step in layout.steps:
                locate(step, place)
        self.layouts[node] = result

    def _checked(self, node: fx.Node, tensor: object, known: dict[int, Any]) -> Layout:
        op, found = self.traced.ops[node], known.get(id(tensor))
        if found is None:
            raise Refusal("its result isn't a tensor that gnnc follows")
        layout: Layout = found() if callable(found) else found
        # A weight's transpose needs no copy, but torch is the quicker at any other work on those.
        if layout.rows is None and (
            op.viewed is None or layout.columns.size != layout.steps[0].width
        ):
            raise Refusal("it has no row for each node or edge")
        is_wide = layout.rows and layout.columns.size > MOST_FEATURES
        if is_wide and not all(map(is_looked_up, layout.steps)):
            raise Refusal("its rows are too wide")
        check_extensible(layout.steps, self.translator.whole_counts)
        return VIEWS["detach"](tensor, layout) if op.detaches else layout


def _find_own_counts(survey: Translation) -> dict[int, End]:
    """Each count that is one more than an end's largest index, with that end."""
    traced, found = survey.traced, {}
    for node in () if traced.writes_indices else traced.ops:
        if (counter := read_counter(node)) and traced.values[counter.indices] is not None:
            with contextlib.suppress(Refusal):
                index = survey.layouts.get(counter.indices) or survey.as_input(counter.indices)
                found[traced.values[node] + counter.shortfall] = column_of(index)[0]
    return found


def find_counting_nodes(traced: Traced, translator: Translator) -> set[fx.Node]:
    """Those that read a count which no compiled model needs."""
    return {
        node
        for counter in filter(None, map(read_counter, traced.ops))
        for node in counter.nodes
        if traced.values[counter.nodes[0]] + counter.shortfall in translator.whole_counts
    }


def find_graphs(traced: Traced, follows_loops: bool) -> Translator:
    """A translator that knows which of the function's indices are the ends of edges."""
    survey = Translation(traced, Translator({}, follows_loops, is_survey=True))
    for node, op in traced.ops.items():
        given = tensors_in([traced.values[each] for each in (node, *node.all_input_nodes)])
        if not op.is_scalar and any(map(is_index, given)):
            with contextlib.suppress(Refusal):
                survey.add(node)
            if not works_on_indices(traced, node):
                survey.layouts.pop(node, None)
    own_counts = _find_own_counts(survey)
    topologies = find_topologies(survey.translator.uses, survey.translator.paired, own_counts)
    return Translator(topologies, follows_loops, own_counts)
