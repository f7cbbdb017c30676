"""Writes steps as a model in MLIR, one op for each. The compiler's passes do the fusing."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch

from gnnc._importer.elementwise import ELEMENTWISE, Element, select
from gnnc._importer.layout import MOST_FEATURES
from gnnc._importer.splitting import split_edge_rows
from gnnc._importer.steps import (
    HEAD_OPS,
    End,
    Member,
    Outputs,
    Refusal,
    Source,
    Step,
    TableIndex,
    Topology,
    passes_gradient,
    walk,
)
from gnnc._ir.builder import ELEMENT_TYPES, Formula, Function, Value, literal
from gnnc._ir.typed import Matrices, derive, reduce_each_type


def _as_matrix(tensor: torch.Tensor, shape: tuple[Any, ...], is_transposed: bool) -> torch.Tensor:
    """Gives a weight its two dimensions. Any other tensor only has to flatten to its `shape`."""
    if is_transposed:
        return tensor.reshape(shape[1], shape[0]).T
    return (
        tensor
        if len(shape) == 1 or not shape[0] or tensor.shape == shape
        else tensor.reshape(shape)
    )


def as_weight(
    tensor: torch.Tensor,
    shape: tuple[Any, ...],
    is_transposed: bool,
    outputs: Outputs | None,
    member: Member | None,
) -> torch.Tensor:
    """The part of a tensor that an `Argument` with these fields stands for."""
    if member:
        number, stack_size = member
        tensor = tensor.reshape(stack_size, -1)[number]
    if not outputs:
        return _as_matrix(tensor, shape, is_transposed)
    groups, start, size = outputs
    whole = _as_matrix(tensor, (-1, shape[1]), is_transposed)
    return torch.unflatten(whole, 0, (groups, -1)).narrow(1, start, size).flatten(0, 1)


def _table_rows(tensor: torch.Tensor, picks: TableIndex) -> torch.Tensor:
    """As floats. They are looked up too, so that torch treats a bad index as it would have."""
    index = tensor if tensor.dim() == 1 else tensor.flatten(1)[:, picks.column]
    numbers = torch.arange(picks.table_rows, dtype=torch.float32, device=tensor.device)
    return numbers[index] if picks.wraps else numbers.index_select(0, index)


class Argument(NamedTuple):
    """How a tensor is given to the model: with its rows first, as floats, and in this shape."""

    source: Source
    dtype: torch.dtype
    shape: tuple[int | None, ...]
    is_transposed: bool = False
    # Otherwise its gradient is None, as in torch, and not zeros.
    has_gradient: bool = True
    # Set if the model takes only one column, as the index of a look-up.
    picks: TableIndex | None = None
    # Set if it takes only these of a weight's rows.
    outputs: Outputs | None = None
    member: Member | None = None

    def takes_as_given(self, tensor: torch.Tensor) -> bool:
        """Whether `prepare` would change nothing that matters."""
        is_weight = len(self.shape) > 1 and self.shape[0]
        return (
            (self.has_gradient or not tensor.requires_grad)
            and not (self.source.axis or self.is_transposed or self.outputs or self.member)
            and not (is_weight and tensor.shape != self.shape)
            and tensor.is_floating_point()
        )

    def prepare(self, tensor: torch.Tensor) -> torch.Tensor:
        if not self.has_gradient:
            tensor = tensor.detach()
        if self.source.axis:
            tensor = tensor.movedim(self.source.axis, 0)
        if self.picks:
            return _table_rows(tensor, self.picks)
        tensor = as_weight(tensor, self.shape, self.is_transposed, self.outputs, self.member)
        return tensor if tensor.is_floating_point() else tensor.float()


def _stored_type(step: Step) -> torch.dtype:
    """Truths and integers are float32 in a model."""
    return step.dtype if step.dtype.is_floating_point else torch.float32


def _like(step: Step) -> Value:
    shape = (step.width,) if step.rows is None else (None, step.width)
    return Value("", ELEMENT_TYPES[_stored_type(step)], shape)


def ends_used_by(results: Sequence[Step]) -> set[End]:
    details = [
        step.detail[1] if step.op in ("aggregate", "relations") else step.detail
        for step in walk(results)
    ]
    return {detail.as_given() for detail in details if isinstance(detail, End)}


class Writer:
    """`name_of` names an argument, from the key of its tensor."""

    def __init__(self, name: str, graph: Topology, name_of: Callable[[Any], str]) -> None:
        self.arguments: dict[Argument, Value] = {}
        # If the graph must be typed: the index of its edges' types, and their number.
        self.types: tuple[End, int] | None = None
        self._model, self._graph, self._name_of = Function(name), graph, name_of
        self._values: dict[Step, Value] = {}
        # The keys of the tensors that the results have gradients by.
        self.differentiated: set[Hashable] = set()
        self._graphs: dict[End, str] = {}

    def text(self, results: Sequence[Step]) -> str:
        results = split_edge_rows(results, self._graph.edges)
        self.differentiated = {
            step.detail.key for step in walk(results, passes_gradient) if step.op == "input"
        }
        weights = {step.operands[1] for step in walk(results) if step.op == "combine"}
        # Operands first, so that a long chain doesn't recurse.
        for step in walk(results):
            if step.rows in self._counts and step.op != "constant" and step not in weights:
                self._value(step)
        return self._model.text(*map(self._value, results))

    @property
    def names(self) -> list[str]:
        """Of the arguments, in order."""
        return [*self._model.arguments]

    @property
    def _counts(self) -> tuple[int, ...]:
        return *self._graph.nodes, self._graph.edges

    def _value(self, step: Step) -> Value:
        if step not in self._values:
            if step.rows is not None and step.rows not in self._counts:
                raise Refusal("it stores rows that are neither the graph's nodes nor its edges")
            if step.width > MOST_FEATURES:
                raise Refusal("its rows are too wide")
            self._values[step] = self._write(step)
        return self._values[step]

    def _argument(self, argument: Argument, rows: int | None = None) -> Value:
        argument = argument._replace(has_gradient=argument.source.key in self.differentiated)
        if argument not in self.arguments:
            sources, destinations = self._graph.nodes
            counted = {sources: "sources", destinations: "destinations", self._graph.edges: "edges"}
            label = "" if rows is None or sources == destinations == rows else counted[rows]
            name = self._name_of(argument.source.key)
            name += f".{argument.member.number}" if argument.member else ""
            name += f".from{argument.outputs.start}" if argument.outputs else ""
            while name in self._model.arguments:
                name += "_"
            self.arguments[argument] = self._model.argument(
                name, argument.dtype, argument.shape, rows=label
            )
        return self.arguments[argument]

    def _weight(
        self,
        step: Step,
        shape: tuple[int | None, int],
        is_transposed: bool,
        outputs: Outputs | None = None,
        member: Member | None = None,
    ) -> Value:
        if step.op == "input":
            whole = Argument(step.detail, _stored_type(step), shape, is_transposed)
            return self._argument(whole._replace(outputs=outputs, member=member))
        if step.op not in ("copy", "detach") or step.operands[0].width != step.width:
            raise Refusal("its weight is computed")
        formula = Formula()
        weight = self._weight(step.operands[0], shape, is_transposed, outputs, member)
        given = Element(formula, formula.read(weight))
        return self._model.map(
            formula, ELEMENTWISE[step.op](given).name, _like(step)._replace(shape=shape)
        )

    def _towards(self, end: End) -> str:
        """The graph whose destinations are at `end`."""
        if end not in self._graphs:
            graph = self._model.self_loops() if end.loops == "replaced" else "%graph"
            is_given = self._side(end) == "destination"
            self._graphs[end] = graph if is_given else self._model.reverse(graph)
        return self._graphs[end]

    def _side(self, end: End) -> str:
        if end.as_given() not in self._graph.ends:
            raise Refusal("it works on two graphs")
        if end.loops in ("removed", "replaced"):
            self._require_both_ends(end)
        return "destination" if self._graph.is_destination(end) else "source"

    def _require_both_ends(self, end: End) -> None:
        """In a graph that is made from one end alone, every edge would look like a loop."""
        ends = {*self._graph.ends}
        if len(ends) < 2 or {each.source for each in ends} != {end.source}:
            raise Refusal("it works on two graphs")

    def _degree(self, end: End) -> Value:
        return self._model.degree(self._towards(end))

    def _write(self, step: Step) -> Value:
        model, like = self._model, _like(step)
        if step.op == "input":
            return self._argument(Argument(step.detail, _stored_type(step), like.shape), step.rows)
        if step.op in ("looped", "arange"):
            raise Refusal("it computes with the indices of self loops")
        if step.op in ("aggregate", "degree"):
            return self._aggregate(step)
        if step.op == "relations":
            return self._sum_relations(step)
        if step.op == "typed_combine":
            return self._multiply_by_type(step)
        if step.op == "lookup":
            return self._look_up(step)
        if step.op not in ("softmax", "combine", "concat", "merge_heads", "repeat_heads"):
            return self._map(step)
        first = self._value(step.operands[0])
        if step.op == "softmax":
            model.place = step.place
            return model.edge_softmax(first, self._towards(step.detail))
        if step.op == "combine":
            # Only a weight that is [out, in] can be split, by its inputs or by its outputs.
            may_be_split = step.rows == self._graph.edges or step.detail.outputs is not None
            is_turned = step.detail.is_transposed and may_be_split
            stays = step.detail.is_transposed and not is_turned
            shape = (first.width, step.width) if stays else (step.width, first.width)
            weight = self._weight(
                step.operands[1], shape, is_turned, step.detail.outputs, step.detail.member
            )
            operands = f"{first.name}, {weight.name}{' transposed' if stays else ''}"
            text = f"gnn.combine {operands} : {first.type}, {weight.type}"
        elif step.op == "concat":
            parts = [*map(self._value, step.operands)]
            spans = zip(parts, step.detail, strict=True)
            pieces = ", ".join(f"{part.name}[{a}:{a + count}]" for part, (a, count) in spans)
            text = f"gnn.concat {pieces} : {', '.join(part.type for part in parts)}"
        else:
            text = f"gnn.{step.op} {first}"
        model.place = step.place
        return model.emit(f"{text} -> {like.type}", like)

    def _matrices(self, table: Step, types: End, count: int, shape: Sequence[int]) -> Matrices:
        if self.types not in (None, (types, count)):
            raise Refusal("it works on two graphs")
        self.types = types, count
        value = self._weight(table, (None, table.width // count), False)
        return Matrices(self._model, "", (table.dtype, (None, *shape), table.dtype), value)

    def _sum_relations(self, step: Step) -> Value:
        (x, table), (reducer, end, types, (count, *shape)) = step.operands, step.detail
        if self._side(end) != "destination":
            raise Refusal("it works on two graphs")
        sent, matrices = self._value(x), self._matrices(table, types, count, shape)
        self._model.place = step.place
        return reduce_each_type(self._model, reducer, sent, matrices, _like(step))

    def _multiply_by_type(self, step: Step) -> Value:
        (rows, table), (types, count, is_transposed) = step.operands, step.detail
        shape = (rows.width, step.width) if is_transposed else (step.width, rows.width)
        matrices, graph, endpoint = self._matrices(table, types, count, shape), "%graph", "edge"
        if rows.op == "gather":
            graph = graph if self._side(rows.detail) == "source" else self._model.reverse(graph)
            rows, endpoint = rows.operands[0], "source"
        x = self._value(rows)
        self._model.place = step.place
        return matrices.multiply(derive(self._model, "by_type", graph), endpoint, x, is_transposed)

    def _look_up(self, step: Step) -> Value:
        picks, like = step.detail, _like(step)
        table = self._weight(step.operands[0], (picks.table_rows, step.width), False)
        index = self._argument(
            Argument(picks.source, torch.float32, (None,), picks=picks), step.rows
        )
        self._model.place = step.place
        text = f"gnn.lookup {table.name}[{index.name}] : {table.type}, {index.type}"
        return self._model.emit(f"{text} -> {like.type}", like)

    def _compute(
        self, step: Step, formula: Formula, element_of: Callable[[Step], Element]
    ) -> Element:
        """One step of a formula, whose operands' elements `element_of` gives."""

        def operand(given: Any) -> Any:
            if not isinstance(given, Step):
                return given
            if given.op != "constant":
                return element_of(given)
            number = self._compute(given, formula, element_of)
            # The compiler gives no gradient at a constant bound, as for relu. These share it.
            is_bound = step.op in ("maximum", "minimum") or step.op.startswith("clamp")
            return number.detached() if is_bound else number

        if step.op == "constant":
            return Element(formula, formula.op(f"arith.constant {literal(step.detail)} : f32"))
        if step.op == "is_loop":
            self._require_both_ends(step.detail)
            return Element(formula, formula.op("gnn.is_loop"), is_truth=True)
        if step.op in HEAD_OPS:
            features = step.operands[0].width // step.width
            text = f"gnn.{step.op} {{}} heads {step.width} x {features}"
            return Element(formula, formula.op(text, operand(step.operands[0]).number()))
        if step.op not in ELEMENTWISE:
            raise Refusal(f"its {step.op} needs a row for each self loop")
        result = ELEMENTWISE[step.op](*map(operand, step.operands))
        return Element(formula, result.truth(), True) if step.dtype is torch.bool else result

    def _map(self, step: Step) -> Value:
        formula, is_on_edges = Formula(), step.rows == self._graph.edges
        read = [each for each in step.operands if isinstance(each, Step) and each.op != "constant"]
        values = {each: self._value(each) for each in read}
        # A map gets its rows from an input, and an edge map from the graph.
        is_edge_map = is_on_edges and (step.op == "gather" or not any(each.rows for each in read))
        if step.op == "gather":
            result = formula.read(self._value(step.operands[0]), self._side(step.detail))
        else:
            end = "parameter" if is_edge_map else ""
            result = self._compute(
                step, formula, lambda each: Element(formula, formula.read(values[each], end))
            ).number()
        self._model.place = step.place
        if is_edge_map:
            return self._model.edges("edge_map %graph", formula, result, _like(step))
        if not any(each.rows == step.rows for each in read):
            if step.rows is None:
                raise Refusal("it computes a parameter from constants alone")
            formula.read(self._degree(self._graph.ends[step.rows == self._graph.nodes[1]]))
        return self._model.map(formula, result, _like(step))

    def _aggregate(self, step: Step) -> Value:
        model, like = self._model, _like(step)
        reducer, end = ("sum", step.detail) if step.op == "degree" else step.detail
        sent = step.operands[0] if step.operands else Step("constant", (), None, 1, step.dtype, 1)
        if step.op == "degree" and end.loops in ("", "replaced"):
            model.place = step.place
            return model.sum(self._degree(end), like=like)
        if end.loops:
            return self._aggregate_with_loops(step, reducer, end, sent)
        formula = Formula()
        message = formula.read(self._value(sent), "edge")
        model.place = step.place
        return model.edges(f"aggregate {reducer} {self._towards(end)}", formula, message, like)

    def _inline(self, step: Step, end: End, formula: Formula, is_on_loop: bool = False) -> Element:
        """An edge's value, computed from its nodes' rows. On a loop, those are one row of a map."""
        known: dict[Step, Element] = {}

        def element_of(part: Step) -> Element:
            if part in known:
                return known[part]
            if part.op == "gather" and part.detail.loops == end.loops:
                side = "destination" if self._side(part.detail) == self._side(end) else "source"
                nodes = self._value(part.operands[0])
                known[part] = Element(formula, formula.read(nodes, "" if is_on_loop else side))
            elif part.rows is None and part.op != "constant":
                side = "" if is_on_loop else "parameter"
                known[part] = Element(formula, formula.read(self._value(part), side))
            elif part.op == "is_loop" and is_on_loop:
                known[part] = Element(formula, formula.op("arith.constant true"), is_truth=True)
            else:
                known[part] = self._compute(part, formula, element_of)
            return known[part]

        return element_of(step)

    def _aggregate_with_loops(self, step: Step, reducer: str, end: End, sent: Step) -> Value:
        """No tensor has a row for an added loop, so the whole message is one formula."""
        model, like, formula, graph = self._model, _like(step), Formula(), self._towards(end)
        if end.loops != "replaced" and reducer != "sum":
            raise Refusal(f"it takes a {reducer} over edges that are added or removed")
        factors = sent.operands if sent.op == "mul" and reducer == "sum" else ()
        weights = [each for each in factors if isinstance(each, Step) and each.op == "softmax"]
        if len(weights) == 1 and weights[0].detail == end and end.loops == "replaced":
            other = factors[factors[0] is weights[0]]
            if isinstance(other, Step):
                score, value = (
                    self._inline(x, end, formula) for x in (weights[0].operands[0], other)
                )
                model.place = step.place
                return model.softmax_sum(
                    graph, formula, value.number(), score.number(), like, weights[0].width
                )
        message = self._inline(sent, end, formula)
        if reducer in ("max", "min") and any("gnn.head_sum" in line for line in formula.lines):
            raise Refusal(f"a {reducer} of sums within a row has no gradient over added self loops")
        if end.loops == "removed":
            message = select(Element(formula, formula.op("gnn.is_loop"), True), 0, message)
        model.place = step.place
        total = model.edges(f"aggregate {reducer} {graph}", formula, message.number(), like)
        if end.loops != "added":
            return total
        formula = Formula()
        own = self._inline(sent, end, formula, is_on_loop=True)
        return model.map(formula, (own + Element(formula, formula.read(total))).name, like)
