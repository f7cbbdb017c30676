"""Translates the nodes of a traced graph, each from the layouts of those before it."""

import contextlib
from functools import partial
from typing import Any

from torch import Tensor, fx

from gnnc._importer.by_type import is_looked_up
from gnnc._importer.indices import find_topologies
from gnnc._importer.layout import MOST_FEATURES, Layout
from gnnc._importer.sizes import is_index
from gnnc._importer.steps import Refusal, locate
from gnnc._importer.traced import Traced, place_of
from gnnc._importer.translation import Translator
from gnnc._importer.views import VIEWS
from gnnc._torch.aten import tensors_in, tree_leaves, tree_map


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
            if not (isinstance(result, Layout) and values[node].is_contiguous()):
                raise Refusal("its result is not one contiguous tensor")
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
        return VIEWS["detach"](tensor, layout) if op.detaches else layout


def find_graphs(traced: Traced, follows_loops: bool) -> Translator:
    """A translator that knows which of the function's indices are the ends of edges."""
    survey = Translation(traced, Translator({}, follows_loops))
    for node, op in traced.ops.items():
        given = tensors_in([traced.values[each] for each in (node, *node.all_input_nodes)])
        if not op.is_scalar and any(map(is_index, given)):
            with contextlib.suppress(Refusal):
                survey.add(node)
            if not works_on_indices(traced, node):
                survey.layouts.pop(node, None)
    return Translator(
        find_topologies(survey.translator.uses, survey.translator.paired), follows_loops
    )
