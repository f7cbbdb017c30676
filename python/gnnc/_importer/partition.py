"""Divides a traced graph between compiled regions and torch.

The nodes are taken in order. One that has a translation waits. When torch needs a waiting value,
that value and all that it waits on become a region, so each region is as large as it can be. The
other ops stay exactly as they were, and in their order, with their random draws and their writes.
"""

import operator
from collections.abc import Iterable
from typing import Any

from torch import fx

from gnnc._importer.by_type import multiply_by_type
from gnnc._importer.findings import Findings, show
from gnnc._importer.layout import Layout
from gnnc._importer.nodes import Translation, find_counting_nodes, find_graphs, works_on_indices
from gnnc._importer.own_counts import extend
from gnnc._importer.region import Region, Result
from gnnc._importer.sizes import example_of, is_index, name_of
from gnnc._importer.steps import Refusal, Step, Topology, walk
from gnnc._importer.traced import Traced, place_of
from gnnc._importer.translation import GATHERS, Translator, moves_rows
from gnnc._importer.views import FILLS
from gnnc._importer.writer import Writer, ends_used_by
from gnnc._torch.aten import memory_order, tensors_in
from gnnc._torch.evaluator import primitives_of
from gnnc._torch.machine import multiplies_by_type
from gnnc._torch.relations import sum_relations

_JOINS = "cat", "concat", "concatenate", "stack", "hstack", "column_stack"


def _has_gradient(node: fx.Node) -> bool:
    return any(each.requires_grad for each in tensors_in(example_of(node)))


class _Partition:
    def __init__(
        self, traced: Traced, translator: Translator, is_strict: bool, may_use_types: bool
    ) -> None:
        self.graph, self.findings = fx.Graph(), Findings()
        self._may_use_types = may_use_types
        self._traced, self._translator, self._is_strict = traced, translator, is_strict
        self._ops, self._position = traced.ops, 0
        self._trial = Translation(traced, translator)
        # The new graph's node for each value that exists, and each waiting value's graph.
        self._made: dict[fx.Node, fx.Node] = {}
        self._graphs: dict[fx.Node, Topology | None] = {}
        self._indexing = {node for node in self._ops if works_on_indices(traced, node)}
        self._counting = find_counting_nodes(traced, translator)
        for self._position, node in enumerate(traced.nodes):
            self._take(node)
        self._drop_unused_counts()

    def _take(self, node: fx.Node) -> None:
        op = self._ops.get(node)
        if op and op.is_scalar and not op.obstacle:
            self._graphs[node] = None
            return
        if op:
            # The caller may ask for the gradient by a tensor that it gets, so that must be used.
            self._make(each for each in node.all_input_nodes if self._is_watched(each))
            try:
                self._wait(node)
                return
            except Refusal as refusal:
                self._note_stop(node, str(refusal))
        if op and op.is_barrier:
            self._make(each for each in [*self._graphs] if self._is_still_needed(each))
        self._make(node.all_input_nodes)
        self._copy(node)

    def _is_watched(self, node: fx.Node) -> bool:
        return any(user.op == "output" for user in node.users) and _has_gradient(node)

    def _is_still_needed(self, node: fx.Node) -> bool:
        is_kept = node in self._indexing or self._ops[node].is_scalar
        return not is_kept and any(
            self._traced.order[user] >= self._position for user in node.users
        )

    def _wait(self, node: fx.Node) -> None:
        known = len(self._translator.uses)
        try:
            self._trial.add(node)
        except Refusal:
            if self._ops[node].obstacle or not self._moves_features(node):
                raise
            # A tensor that torch makes is taken as it is, however its rows were rearranged.
            self._make(each for each in node.all_input_nodes if not self._graphs.get(each))
            self._trial.add(node)
        own = [self._translator.topologies[use.end] for use in self._translator.uses[known:]]
        graphs = [*own, *filter(None, map(self._graphs.get, node.all_input_nodes))]
        # A model has one graph.
        others = [
            each
            for each in node.all_input_nodes
            if self._graphs.get(each) not in (None, *graphs[:1])
        ]
        self._make(others)
        self._graphs[node] = graphs[0] if graphs else None

    def _moves_features(self, node: fx.Node) -> bool:
        return any(moves_rows(call) and call.result.dim() > 1 for call in self._ops[node].calls)

    def _note_stop(self, node: fx.Node, reason: str) -> None:
        line = f"{name_of(node)} at {show(place_of(node))}: {reason}"
        given = tensors_in([example_of(each) for each in node.all_input_nodes])
        # `sum_relations` is compiled even by itself.
        is_miss = (
            self._moves_features(node)
            and any(map(is_index, given))
            and node.target is not sum_relations
        )
        if is_miss or any(map(self._graphs.get, node.all_input_nodes)):
            self.findings.add(Findings(stops=[line], misses=[line] * is_miss))

    def _copy(self, node: fx.Node) -> None:
        """Has torch compute it."""
        if node not in self._made:
            self._mark(node, self.graph.node_copy(node, self._made.__getitem__))
            if node in self._ops and isinstance(self._ops[node].result, list | tuple):
                for user in node.users:
                    if (
                        user.target is operator.getitem
                        and user.all_input_nodes == [node]
                        and user in self._graphs
                    ):
                        self._copy(user)

    def _mark(self, node: fx.Node, made: fx.Node) -> None:
        self._made[node] = made
        self._graphs.pop(node, None)
        if node not in self._indexing:
            self._trial.layouts.pop(node, None)

    def _is_torchs(self, node: fx.Node) -> bool:
        """Whether torch makes it even beside a region. So a view shares its tensor's memory."""
        op = self._ops[node]
        is_fill = all(call.name in FILLS for call in op.calls)
        return op.viewed is not None or is_fill or node in self._indexing

    def _is_cheap(self, node: fx.Node) -> bool:
        """Whether each region that needs it had better compute it again."""
        is_gather = all(call.name in GATHERS for call in self._ops[node].calls)
        return is_gather or self._is_torchs(node) or node in self._counting

    def _in_order(self, nodes: Iterable[fx.Node]) -> list[fx.Node]:
        return sorted(nodes, key=self._traced.order.__getitem__)

    def _reach(self, nodes: Iterable[fx.Node], passes: Any) -> list[fx.Node]:
        """Those nodes, and the inputs of each one that `passes`."""
        found = dict.fromkeys(nodes)
        stack = [*found]
        while stack:
            if passes(node := stack.pop()):
                stack += [each for each in node.all_input_nodes if each not in found]
                found.update(dict.fromkeys(node.all_input_nodes))
        return self._in_order(found)

    def _make(self, nodes: Iterable[fx.Node]) -> None:
        """Makes waiting values exist."""
        wanted = self._reach(nodes, lambda node: node not in self._made and self._is_torchs(node))
        stored = [node for node in wanted if node not in self._made and not self._is_torchs(node)]
        for graph in sorted(dict.fromkeys(map(self._graphs.get, stored)), key=operator.not_):
            self._compute(
                [n for n in stored if n in self._graphs and self._graphs[n] == graph], graph
            )
        for node in wanted:
            self._copy(node)

    def _is_inside(self, node: fx.Node) -> bool:
        """Indices are followed back to the tensor that was given, even if torch has made them."""
        is_followed = node in self._indexing and node in self._trial.layouts
        return node not in self._made or is_followed or node in self._counting

    def _compute(self, wanted: list[fx.Node], graph: Topology | None) -> None:
        reached = self._reach(wanted, self._is_inside)
        members = [node for node in reached if self._is_inside(node)]
        moves = [node for node in members if self._moves_features(node)]
        if graph and moves:
            try:
                self._compile(
                    members, [n for n in reached if not self._is_inside(n)], wanted, graph
                )
                return
            except Refusal as refusal:
                self._note_stop(moves[0], str(refusal))
        for node in members:
            self._copy(node)

    def _find_outputs(self, members: list[fx.Node], wanted: list[fx.Node]) -> list[fx.Node]:
        inside, needed = {*members}, {*wanted}
        for node in reversed(members):
            for user in node.users:
                is_repeated = user in needed and user not in wanted and self._is_cheap(user)
                if is_repeated or not (user in inside or user in self._made):
                    needed.add(node)
        return [n for n in members if n in wanted or (n in needed and not self._is_cheap(n))]

    def _compile(
        self, members: list[fx.Node], inputs: list[fx.Node], wanted: list[fx.Node], graph: Topology
    ) -> None:
        translation = Translation(self._traced, self._translator)
        for node in members:
            if not (self._ops[node].is_scalar or node in self._counting):
                translation.add(node)
        outputs = self._find_outputs(members, wanted)
        orders = [memory_order(self._traced.values[node]) for node in outputs]
        layouts = [*map(Layout.permuted, map(translation.layouts.__getitem__, outputs), orders)]
        steps = extend([layout.flat() for layout in layouts], self._translator.whole_counts)
        graph = self._narrowed(graph, steps, inputs)
        if self._may_use_types and multiplies_by_type(example_of(outputs[0]).device):
            steps = multiply_by_type(steps, graph.edges)
        writer = Writer("region", graph, lambda node: node.name)
        text = writer.text(steps)
        if _joined_inputs(members, outputs) - writer.differentiated:
            raise Refusal("it leaves a part of a concatenation unused, whose gradient is zeros")
        try:
            primitives_of(text)
        except ValueError as error:
            raise Refusal(str(error).splitlines()[0]) from error
        for node in (*inputs, *members):
            self._traced.sizes.fix(example_of(node))

        results = [*map(Result.of, layouts, orders, map(_has_gradient, outputs))]
        wraps = any(call.name == "index" for node in members for call in self._ops[node].calls)
        original = _subgraph(inputs, members, outputs)
        region = Region(
            text,
            graph,
            inputs,
            [*writer.arguments],
            results,
            original,
            types=writer.types,
            residuals=_residual_inputs(steps, graph),
            wraps_indices=wraps,
            is_strict=self._is_strict,
        )
        counts = [*map(self._read_count, graph.nodes)]
        call = self.graph.call_function(region, (*map(self._made.get, inputs), *counts))
        for index, node in enumerate(outputs):
            made = self.graph.call_function(operator.getitem, (call, index))
            if (layout := translation.layouts[node]).rows in self._translator.whole_counts:
                count = self._read_count(layout.rows)
                made = self.graph.call_method("narrow", (made, layout.axis, 0, count))
            self._mark(node, made)
        self.findings.add(Findings(compiled=[_describe(steps)]))

    def _read_count(self, count: int) -> fx.Node | int:
        if (reader := self._traced.sizes.readers.get(count)) is None:
            return count
        self._make([reader])
        return self._made[reader]

    def _drop_unused_counts(self) -> None:
        """Each would wait for the GPU."""
        for node in reversed(self._in_order(self._counting)):
            if (made := self._made.get(node)) and not made.users:
                self.graph.erase_node(made)

    def _narrowed(self, graph: Topology, steps: list[Step], inputs: list[fx.Node]) -> Topology:
        """A region that uses one end may not have the other's indices, or their count."""
        used, readers = ends_used_by(steps), self._traced.sizes.readers

        def is_known(side: int) -> bool:
            reader = readers.get(graph.nodes[side])
            has_count = reader is None or self._traced.order[reader] < self._position
            return has_count and graph.ends[side].source.key in inputs

        if all(map(is_known, (0, 1))):
            return graph
        for side, end in enumerate(graph.ends):
            if used == {end} and is_known(side):
                return Topology((end, end), (graph.nodes[side],) * 2, graph.edges)
        raise Refusal("its graph isn't known yet")


def _subgraph(inputs: list[fx.Node], members: list[fx.Node], outputs: list[fx.Node]) -> fx.Graph:
    graph = fx.Graph()
    copies = {node: graph.placeholder(f"given_{index}") for index, node in enumerate(inputs)}
    for node in members:
        copies[node] = graph.node_copy(node, copies.__getitem__)
        copies[node].meta = {}
    graph.output([copies[node] for node in outputs])
    return graph


def _joined_inputs(members: list[fx.Node], outputs: list[fx.Node]) -> set[fx.Node]:
    """The inputs that torch gives a gradient through a concatenation, even if it is all zeros."""
    reached, joined = {*outputs}, set[fx.Node]()
    for node in reversed(members):
        if node in reached and _has_gradient(node):
            # Such an op's second tensor gives only its shape or type.
            count = 1 if name_of(node).endswith("_as") or name_of(node) == "to" else None
            operands = [*filter(_has_gradient, node.all_input_nodes[:count])]
            reached.update(operands)
            if node in joined or name_of(node) in _JOINS:
                joined.update(operands)
    return joined - {*members}


def _residual_inputs(results: list[Step], graph: Topology) -> set[fx.Node]:
    """The caller's tensors of nodes, except those that torch saves for a product."""
    steps = [*walk(results)]
    multiplied = {step.operands[0] for step in steps if step.op == "combine"}
    inputs = [step for step in steps if step.op == "input" and step.rows in graph.nodes]
    inputs = [step for step in inputs if step.dtype.is_floating_point]
    found = {step.detail.key for step in inputs if step.detail.key.op == "placeholder"}
    return found - {step.detail.key for step in inputs if step in multiplied}


def _describe(results: list[Step]) -> str:
    steps = [*walk(results)]
    counts = {
        noun: sum(step.op in ops for step in steps)
        for noun, ops in (
            ("gather", ["gather"]),
            ("look-up", ["lookup"]),
            ("aggregation", ["aggregate", "softmax", "relations"]),
            ("product", ["combine"]),
            ("typed product", ["typed_combine"]),
        )
    }
    parts = [f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
    places = [step.place for step in steps if step.place and step.op != "input"]
    first, last = (places[0], places[-1]) if places else (None, None)
    return f"{', '.join(parts)}, from {show(first)} to {show(last)}"


def is_one_region(graph: fx.Graph) -> bool:
    """Whether all that it does is to call one region, on its inputs and their sizes."""
    calls = [node for node in graph.nodes if node.op.startswith("call_")]
    others = [n for n in calls if n.target is not operator.getitem and name_of(n) != "size"]
    return len(others) == 1 and isinstance(others[0].target, Region)


def has_indices(graph: fx.Graph) -> bool:
    return any(map(is_index, tensors_in([*map(example_of, graph.nodes)])))


def import_regions(
    module: fx.GraphModule, is_strict: bool = False, may_use_types: bool = True
) -> tuple[fx.GraphModule, Findings]:
    """The same function, with its gathers and scatters and the work around them compiled."""
    if not has_indices(module.graph):
        return module, Findings()
    try:
        traced = Traced(module.graph)
    except Refusal as refusal:
        module.recompile()
        return module, Findings(stops=[str(refusal)], misses=[str(refusal)])
    translator = find_graphs(traced, follows_loops=True)
    divided = _Partition(traced, translator, is_strict, may_use_types)
    if divided.findings.misses and translator.has_seen_loops:
        # torch can make the new list of edges, which is then a graph like any other.
        divided = _Partition(
            traced, find_graphs(traced, follows_loops=False), is_strict, may_use_types
        )
    return fx.GraphModule(module, divided.graph), divided.findings
