"""The numbers that stand for the sizes in a traced function, and where each can be read."""

import contextlib
import operator
from collections.abc import Iterable
from typing import Any

import torch
from sympy import Integer, Ne, false, preorder_traversal
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from gnnc._torch.aten import tensors_in, tree_leaves

_SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool
_FIRST_COUNT, _COUNT_STEP, _EXTREME_STEP = 2**30 + 3, 2**20 + 7, 977
_SMALL_COUNT, _LARGE_COUNT = 2, 2**30


def example_of(node: fx.Node) -> Any:
    """What Dynamo found that a node gives: tensors with no data, and symbols."""
    return node.meta.get("example_value")


def name_of(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target))


def numbers_in(value: Any) -> list[Any]:
    """The scalars in a value, and the sizes of its tensors."""
    found = []
    for leaf in tree_leaves(value):
        shape = leaf.shape if isinstance(leaf, Tensor) else leaf
        found += [*shape] if isinstance(shape, torch.Size) else [leaf]
    return found


def _symbols(numbers: Iterable[Any]) -> set[Any]:
    return {s for n in numbers if isinstance(n, _SYMBOLIC) for s in n.node.expr.free_symbols}


def is_index(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.int32, torch.int64)


def _is_two(size: Any) -> bool:
    """For now. Asking a symbol itself would tie the trace to the answer."""
    return bool((size.node.hint if isinstance(size, torch.SymInt) else size) == 2)


def is_index_of_pairs(tensor: Tensor) -> bool:
    """Whether it could hold both ends of some edges."""
    return is_index(tensor) and tensor.dim() == 2 and any(map(_is_two, tensor.shape))


def _operands(node: fx.Node) -> tuple[list[Tensor], list[Tensor]]:
    """Its floats and its indices."""
    given = tensors_in(fx.map_arg((node.args, node.kwargs), example_of))
    return [x for x in given if x.is_floating_point()], [*filter(is_index, given)]


def _read_scatter(node: fx.Node) -> tuple[Tensor, Tensor, Tensor, int] | None:
    """Its nodes, messages, index and dimension, if it is a scatter."""
    floats, indices = _operands(node)
    dim = node.kwargs.get("dim", next((n for n in node.args if type(n) is int), 0))
    is_scatter = name_of(node).startswith(("index_add", "index_put", "index_reduce", "scatter"))
    if not (is_scatter and type(dim) is int and (len(floats), len(indices)) == (2, 1)):
        return None
    (nodes, messages), (index,) = floats, indices
    fits = nodes.dim() == messages.dim() > 0 and index.dim() in (1, nodes.dim())
    return (nodes, messages, index, dim) if fits else None


def _equate(size: Any, other: Any) -> None:
    with contextlib.suppress(GuardOnDataDependentSymNode):
        bool(size == other)  # Asking makes them one symbol.


def _equate_sizes(graph: fx.Graph) -> None:
    """Dynamo gives each input its own symbols. But a scatter's operands must agree, and tensors
    that are gathered from are taken to have the same nodes as long as they have as many rows."""
    node_counts: dict[int, Any] = {}
    for node in graph.nodes:
        result, (floats, indices) = example_of(node), _operands(node)
        counts = []
        if scatter := _read_scatter(node):
            nodes, messages, index, dim = scatter
            like: Any = [*nodes.shape]
            like[dim] = index.shape[dim if index.dim() > 1 else 0]
            for size, other in zip(messages.shape, like, strict=True):
                _equate(size, other)
            counts = [nodes.shape[dim]]
        elif indices and len(floats) == 1 and isinstance(result, Tensor):
            counts = [n for n in floats[0].shape if _symbols([n]) - _symbols(result.shape)]
        for count in counts:
            if isinstance(count, torch.SymInt) and count.node.hint is not None:
                _equate(count, node_counts.setdefault(count.node.hint, count))


def _row_symbols(graph: fx.Graph) -> set[Any]:
    """What differs between the floats that an op with an index takes and gives."""
    found = set()
    for node in graph.nodes:
        result, (floats, indices) = example_of(node), _operands(node)
        if scatter := _read_scatter(node):
            found |= _symbols(each.shape[scatter[3]] for each in scatter[:2])
        elif indices and isinstance(result, Tensor) and result.is_floating_point() and result.dim():
            sizes = [_symbols(each.shape) for each in (result, *floats)]
            pairs = filter(is_index_of_pairs, indices if node.target is operator.getitem else ())
            ends = _symbols(size for each in pairs for size in each.shape if _is_two(size))
            found |= set.union(*sizes) - set.intersection(*sizes) - ends
            found |= _symbols(each.shape[0] for each in indices if each.dim() == 1)
    return found


class Sizes:
    """A count of nodes or edges is traced as a huge number, which is like no other size. Any other
    symbol is traced as its present value, and `fix` makes Dynamo trace again if that changes."""

    def __init__(self, graph: fx.Graph) -> None:
        _equate_sizes(graph)
        numbers = [n for node in graph.nodes for n in numbers_in(example_of(node))]
        self._shapes = next((n.node.shape_env for n in numbers if isinstance(n, _SYMBOLIC)), None)
        known = {} if self._shapes is None else vars(self._shapes)
        # The second is its name in torch 2.8.
        self._hints = hints = known.get("backed_var_to_val", known.get("var_to_val", {}))
        counts = _row_symbols(graph) | (_symbols(numbers) - {*hints})
        ordered = enumerate(sorted(counts, key=str), 1)
        self._counts = {symbol: _FIRST_COUNT + i * i * _COUNT_STEP for i, symbol in ordered}
        self._values = hints | {symbol: Integer(count) for symbol, count in self._counts.items()}
        self._values |= self._extremes(numbers)
        # For each count, the earliest node that gives it.
        self.readers: dict[int, fx.Node] = {}
        self._redirect_queries(graph)

    def _extremes(self, numbers: list[Any]) -> dict[Any, Any]:
        """The smaller or the larger of two counts may be either, so it has a number of its own."""
        found = {
            part
            for number in numbers
            if self.varies(number)
            for part in preorder_traversal(number.node.expr)
            if type(part).__name__ in ("Min", "Max")
            # A traced count is at least 2.
            and not any(each.is_number and each <= _SMALL_COUNT for each in part.args)
            and not part.free_symbols.isdisjoint(self._counts)
        }
        return {
            part: Integer(_FIRST_COUNT - i * _EXTREME_STEP)
            if type(part).__name__ == "Min"
            else part.xreplace(self._values) + i * _EXTREME_STEP
            for i, part in enumerate(sorted(found, key=str), 1)
        }

    def varies(self, number: Any) -> bool:
        return not _symbols([number]).isdisjoint(self._counts)

    def value(self, number: Any) -> Any:
        if not isinstance(number, _SYMBOLIC):
            return number
        return number.node.pytype(number.node.expr.xreplace(self._values))

    def fix(self, value: Any) -> None:
        for number in numbers_in(value):
            if isinstance(number, _SYMBOLIC) and not self.varies(number):
                number.node.pytype(number)

    def branches_on_counts(self) -> bool:
        """Whether the code compared a count of nodes or edges, and other counts could take the
        other branch. Small and large ones are tried, in both orders."""
        if self._shapes is None:
            return False
        guards = [self._shapes.replace(guard.expr) for guard in self._shapes.guards]
        symbols = [*self._counts]
        trials = [
            self._hints | {symbol: Integer(least + i) for i, symbol in enumerate(ordered)}
            for least in (_SMALL_COUNT, _LARGE_COUNT)
            for ordered in (symbols, symbols[::-1])
        ]
        # torch asks whether sizes differ for its own broadcasting.
        comparisons = [guard for guard in guards if not isinstance(guard, Ne)]
        return any(guard.xreplace(trial) == false for guard in comparisons for trial in trials)

    def _redirect_queries(self, graph: fx.Graph) -> None:
        """`x_j.size(0)` would need `x_j`, which may never be stored."""
        after_inputs = next(node for node in graph.nodes if node.op != "placeholder")
        for node in [*graph.nodes]:
            value = example_of(node)
            queried = example_of(node.args[0]) if _asks_size(node) else None
            if isinstance(queried, Tensor) and any(map(self.varies, queried.shape)):
                self._answer(graph, node, value)
            elif isinstance(value, torch.SymInt) and self.varies(value):
                self.readers.setdefault(self.value(value), node)
            elif isinstance(value, Tensor):
                for dim, size in enumerate(value.shape):
                    if self.varies(size) and self.value(size) not in self.readers:
                        with graph.inserting_before(
                            after_inputs if node.op == "placeholder" else node.next
                        ):
                            reader = graph.call_method("size", (node, dim))
                        reader.meta["example_value"] = size
                        self.readers[self.value(size)] = reader

    def _answer(self, graph: fx.Graph, node: fx.Node, value: Any) -> None:
        self.fix(value)
        sizes = [
            self.readers[self.value(n)] if self.varies(n) else self.value(n)
            for n in numbers_in(value)
        ]
        answer = sizes[0]
        if isinstance(value, torch.Size):
            with graph.inserting_before(node):
                answer = graph.call_function(torch.Size, (sizes,))
            answer.meta["example_value"] = value
        for user in [*node.users]:
            user.args, user.kwargs = fx.map_arg(
                (user.args, user.kwargs), lambda each: answer if each is node else each
            )
        graph.erase_node(node)


def _asks_size(node: fx.Node) -> bool:
    if node.op == "call_method":
        return node.target == "size"
    is_shape = node.target is getattr and node.args[1] == "shape"
    return is_shape or node.target is torch.ops.aten.sym_size.int
