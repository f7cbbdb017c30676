"""Applies the rule of each ATen op to the layouts of its operands."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from math import prod
from typing import Any

import torch
from torch import Tensor

from gnnc._importer import edges, indices
from gnnc._importer.arithmetic import ARITHMETIC, elementwise
from gnnc._importer.elementwise import ELEMENTWISE
from gnnc._importer.indices import Use
from gnnc._importer.layout import Layout, row_shape
from gnnc._importer.own_counts import check_extensible
from gnnc._importer.steps import MOST_COPIES, End, Refusal, Relations, Source, Step, Topology
from gnnc._importer.views import FILLS, VIEWS, filled
from gnnc._ir.builder import ELEMENT_TYPES
from gnnc._torch.aten import Call, tensors_in, tree_leaves, tree_map_only
from gnnc._torch.relations import RELATIONS

# A count that varies is traced as a number above this, which no width is.
LEAST_COUNT = 2**24

_INTEGERS = torch.int32, torch.int64
_TYPES = {*ELEMENT_TYPES, *_INTEGERS, torch.bool, torch.uint8, torch.int8, torch.int16}
_RESHAPES = "view", "_unsafe_view"
GATHERS = "index_select", "gather", "index", "embedding"
_SCATTERS = "scatter_add", "index_add", "index_put", "scatter_reduce", "index_reduce"


def moves_rows(call: Call) -> bool:
    """Whether it gathers or scatters floats."""
    is_move = call.name.removesuffix("_") in (*GATHERS, *_SCATTERS, RELATIONS)
    return is_move and isinstance(call.result, Tensor) and call.result.is_floating_point()


class Translator:
    """Knows the graphs of one traced function, and so which dimensions count rows."""

    def __init__(
        self,
        topologies: dict[End, Topology],
        follows_loops: bool = False,
        own_counts: Mapping[int, End] | None = None,
        is_survey: bool = False,
    ) -> None:
        """A survey knows no graph yet. It only collects the `uses` that graphs are found from."""
        self.topologies, self.follows_loops = topologies, follows_loops
        self._is_survey = is_survey
        self._own_counts = own_counts or {}
        # For each count that an end's largest index gives, the graph's count at that end.
        self.whole_counts = {
            count: graph.nodes[graph.is_destination(end)]
            for count, end in self._own_counts.items()
            if (graph := topologies.get(end.as_given())) and count not in graph.nodes
        }
        self._counts = {n for each in topologies.values() for n in (*each.nodes, each.edges)}
        # Every gather and scatter that it has been given, whether or not it has a graph.
        self.uses: list[Use] = []
        self.paired: set[object] = set()
        self.has_seen_loops = False

    def axis_of(self, tensor: Tensor) -> int | None:
        shape = tensor.shape
        if varying := [dim for dim, size in enumerate(shape) if size >= LEAST_COUNT]:
            return varying[0]
        if tensor.dtype in _INTEGERS and shape[:-1] in ((), (2,)) and shape:
            return len(shape) - 1
        return 0 if shape and shape[0] in self._counts else None

    def given(self, key: Hashable, tensor: Tensor, axis: int | None) -> Layout:
        """A tensor that the model takes."""
        rows = None if axis is None else tensor.shape[axis]
        width = prod(row_shape(tensor.shape, axis))
        step = Step("input", (), rows, width, tensor.dtype, Source(key, axis))
        return Layout.of(step, tensor.shape, axis)

    def run(
        self,
        calls: Sequence[Call],
        known: dict[int, Any],
        has_counts: bool = False,
        keys: Mapping[int, Hashable] | None = None,
    ) -> None:
        """Adds each result's layout to `known`, which has the operands' by their `id`.

        A value there may be a function that makes the layout. With `has_counts`, some numbers
        among the arguments stand for counts of rows. `keys` has those of the model's inputs.
        """

        def layout_of(tensor: Tensor) -> Any:
            if id(tensor) not in known:
                raise Refusal("it uses a tensor that has no translation")
            if callable(known[id(tensor)]):
                known[id(tensor)] = known[id(tensor)]()
            return known[id(tensor)]

        for call in self._unfolded(calls):
            tensors = tensors_in([call.arguments, call.result])
            if call.name == "empty":  # Scratch space inside another op.
                continue
            if unknown := {tensor.dtype for tensor in tensors} - _TYPES:
                raise Refusal(f"it has {unknown.pop()} tensors")
            if len({tensor.device for tensor in tensors if tensor.dim()}) > 1:
                raise Refusal("its tensors are on several devices")
            numbers = [
                n for n in call.arguments.values() if type(n) is int and abs(n) >= LEAST_COUNT
            ]
            if has_counts and numbers and call.name not in ("slice", "arange"):
                raise Refusal("it computes with the number of nodes or edges")
            if call.name == RELATIONS:
                layouts = [self._sum_relations(call, layout_of, keys or {})]
            else:
                layouts = tree_leaves(self._apply(call, layout_of, keys or {}))
            known.update(zip(map(id, tree_leaves(call.result)), layouts, strict=False))

    def _unfolded(self, calls: Sequence[Call]) -> Sequence[Call]:
        """To multiply `[batch, edges, features]`, torch views it as a matrix, and the product back
        again. That product is given the tensor itself instead."""
        edges = {each.edges for each in self.topologies.values()}
        views = {id(call.result): call for call in calls if call.name in _RESHAPES}
        for product, back in pairwise(calls):
            name = {"mm": "self", "addmm": "mat1"}.get(product.name, "")
            fold = views.get(id(product.arguments.get(name)))
            if not (fold and back.name in _RESHAPES and back.arguments["self"] is product.result):
                continue
            x = fold.arguments["self"]
            copies = [len(product.result) // size for size in x.shape[:-1] if size in edges]
            if x.shape[:-1] == back.result.shape[:-1] and copies and 1 < copies[0] <= MOST_COPIES:
                whole = product._replace(
                    arguments=product.arguments | {name: x}, result=back.result
                )
                others = [call for call in calls if call is not fold and call is not back]
                return [whole if call is product else call for call in others]
        return calls

    def _apply(self, call: Call, layout_of: Any, keys: Mapping[int, Hashable]) -> Any:
        name, out = call.name, call.result
        if move := edges.read_move(call):
            return self._move(call, move, layout_of, keys)
        if "out_dtype" in call.arguments:
            raise Refusal("its product has another type than its factors")
        if call.written:
            raise Refusal("it writes to a tensor that something else may read")
        if name in FILLS:
            value = call.arguments.get("fill_value", call.arguments.get("s"))
            return filled(out, self.axis_of(out), value if FILLS[name] is None else FILLS[name])
        if not (name in VIEWS | ELEMENTWISE | ARITHMETIC or name in ("expand", "index", "arange")):
            raise Refusal(f"the dialect has no {name}")
        arguments = [*tree_map_only(Tensor, layout_of, call.arguments).values()]
        if name == "expand":
            axis = arguments[0].axis_in(out.dim())
            axis = self.axis_of(out) if axis is None else axis
            rows = None if axis is None else out.shape[axis]
            return arguments[0].broadcast(out.shape, axis).spread(rows)
        operands = tensors_in(call.arguments)
        is_integer = [tensor.dtype in _INTEGERS for tensor in operands]
        if self.follows_loops and all(is_integer[:1]):
            if name == "index":
                return indices.remove_loops(out, *arguments)
            if name == "arange":
                return indices.count_nodes(out, *arguments)
            if name == "cat" and arguments[1] % out.dim() == arguments[0][0].axis:
                return indices.add_loops(out, arguments[0])
        if name in VIEWS:
            return VIEWS[name](out, *arguments)
        if name in ("eq", "ne") and is_integer == [True, True]:
            return self._compare_ends(name, out, *arguments)
        if name in ARITHMETIC and tensors_in(out)[0].is_floating_point():
            return ARITHMETIC[name](out, *arguments)
        if name in ELEMENTWISE and name != "copy" and _is_float_or_logic(out, operands):
            return elementwise(name, *arguments, dtype=out.dtype)
        raise Refusal("it computes with integers")

    def _compare_ends(self, name: str, out: Tensor, first: Layout, second: Layout) -> Layout:
        ends = {indices.end_of(each)[0].as_given() for each in (first, second)}
        # Otherwise torch compares them, and a region reads its result as a value on each edge.
        if not self._is_survey and all({*each.ends} != ends for each in self.topologies.values()):
            self.has_seen_loops = self.follows_loops
            raise Refusal("it compares integers")
        return indices.compare_ends(name, out, first, second)

    def _sum_relations(self, call: Call, layout_of: Any, keys: Mapping[int, Hashable]) -> Layout:
        x, *given, weights, reducer = call.arguments.values()
        (sources, holder), (destinations, _), (types, _) = map(
            indices.end_of, map(layout_of, given)
        )
        for end in sources, destinations:
            self.uses.append(
                Use(end.as_given(), len(x), len(given[0]), end is destinations, x.shape[1])
            )
        if holder.width == 2:
            self.paired.add(sources.source)
        graph = self.topologies.get(destinations)
        if not graph or graph.ends != (sources, destinations) or {*graph.nodes} != {len(x)}:
            raise Refusal("its indices are no graph's edges")
        if (rows := layout_of(x)).axis != 0 or id(weights) not in keys:
            raise Refusal("its features aren't rows of nodes, or its weights are computed")
        table = _table(weights, keys[id(weights)])
        detail = Relations(reducer, destinations, types, (*weights.shape,))
        step = rows.flat().then("relations", table, detail=detail, width=call.result.shape[1])
        return Layout.of(step, call.result.shape, 0)

    def _move(
        self, call: Call, move: edges.Move, layout_of: Any, keys: Mapping[int, Hashable]
    ) -> Layout | tuple[()]:
        index = layout_of(move.indices)
        column = indices.column_of(index)[0]
        is_end = column.as_given() in self.topologies
        if move.messages is None and index.rows in self._counts and not is_end:
            key = keys.get(id(move.nodes)) if self.axis_of(move.nodes) is None else None
            table = layout_of(move.nodes).flat() if key is None else _table(move.nodes, key)
            return edges.look_up(call, move, table, column)
        end, holder = indices.end_of(index)
        edges.check_shapes(move, call.result if move.messages is None else move.messages, index)
        given: Any = holder.operands[0] if end.loops else holder
        count = move.nodes.shape[move.dim]
        width = prod(size for dim, size in enumerate(move.nodes.shape) if dim != move.dim)
        self.uses.append(Use(end.as_given(), count, given.rows, move.messages is not None, width))
        self.has_seen_loops |= bool(end.loops)
        if given.width == 2:
            self.paired.add(end.source)
        if call.written:
            raise Refusal("it writes to a tensor that something else may read")
        if self._is_survey and move.messages is None:
            return ()  # No refusal yet, as this op may gather by the other end too.
        graph = self.topologies.get(end.as_given())
        if graph is None:
            raise Refusal("its index is no end of a graph's edges")
        is_part = count in self.whole_counts and self._own_counts[count] == end
        if count != graph.nodes[graph.is_destination(end)] and not is_part:
            raise Refusal("its index counts other nodes elsewhere")
        if end.loops and (given.width < 2 or {*graph.nodes} != {holder.detail[1] or count}):
            raise Refusal("its graph has loops for only some nodes")
        nodes = layout_of(move.nodes)
        check_extensible(nodes.steps, self.whole_counts)
        messages = None if move.messages is None else layout_of(move.messages)
        if any(each and each.axis != move.dim for each in (nodes, messages)):
            raise Refusal("it indexes features, not rows")
        if messages is None:
            return edges.gather(call.result, nodes, end, index.rows)
        return edges.scatter(move, nodes, messages, end)


def _table(tensor: Tensor, key: Hashable) -> Step:
    """An input with no layout, since it may have far too many elements for one."""
    return Step("input", (), None, tensor.numel(), tensor.dtype, Source(key, None))


def _is_float_or_logic(out: Tensor, operands: Sequence[Tensor]) -> bool:
    """A formula computes in float32, which holds an integer only as well as such a result does."""
    has_integers = any(
        not (each.is_floating_point() or each.dtype is torch.bool) for each in operands
    )
    return out.is_floating_point() or (out.dtype is torch.bool and not has_integers)
