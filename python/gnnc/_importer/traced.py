"""A graph from Dynamo, with the ATen ops that each of its nodes stands for."""

import inspect
import math
import operator
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from gnnc._importer.elementwise import ELEMENTWISE
from gnnc._importer.equivalents import EQUIVALENTS
from gnnc._importer.sizes import Sizes, example_of, is_index, name_of, numbers_in
from gnnc._importer.steps import Place, Refusal
from gnnc._importer.translation import LEAST_COUNT, moves_rows
from gnnc._torch.aten import Call, StandIns, is_stand_in, storage_of, tensors_in, tree_map

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_LIBRARIES = f"{Path(torch.__file__).parent}/", f"{Path(__file__).parents[1]}/"
_MODE_SWITCHES = "_set_grad_enabled", "_enter_autocast", "_exit_autocast"
_SIZE_QUERIES = "size", "numel", "sym_size.int"
_SCALAR_MODULES = "_operator", "builtins", "math"


def place_of(node: fx.Node) -> Place | None:
    """The innermost line that is neither torch's nor gnnc's."""
    frames = _FRAME.findall(node.stack_trace or "")
    own = [frame for frame in frames if not frame[0].startswith(_LIBRARIES)]
    return Place(own[-1][0], int(own[-1][1])) if own else None


@dataclass
class Op:
    """What a node does. `obstacle` is why no rule can apply to it."""

    calls: list[Call] = field(default_factory=list)
    result: Any = None
    obstacle: str = ""
    # The node whose memory its result shares.
    viewed: fx.Node | None = None
    # Whether it only works out numbers, and whether ops can't be moved past it.
    is_scalar: bool = False
    is_barrier: bool = False
    has_counts: bool = False
    # Whether its result is cut off from autograd with no op to show for it, as `.data` is.
    detaches: bool = False


def evaluate(node: fx.Node, values: dict[fx.Node, Any], to_translate: bool = False) -> Any:
    arguments: Any
    options: Any
    arguments, options = fx.map_arg((node.args, node.kwargs), values.__getitem__)
    if to_translate and node.target in EQUIVALENTS and "out" not in options:
        result = EQUIVALENTS[node.target](*arguments, **options)
        if result is not NotImplemented:
            return result.to(example_of(node).dtype)
    if isinstance(node.target, str):
        return getattr(arguments[0], node.target)(*arguments[1:], **options)
    return node.target(*arguments, **options)


def _out_of_place(node: fx.Node) -> tuple[Any, Any, Any] | None:
    """The target and arguments of the same op, with a new tensor for its result."""
    target, name = node.target, name_of(node)
    if isinstance(target, str):
        return (name[:-1], node.args, node.kwargs) if hasattr(Tensor, name[:-1]) else None
    if getattr(operator, name, None) is target and name.startswith("i"):
        return getattr(operator, f"__{name[1:]}__"), node.args, node.kwargs
    for module in torch, torch.nn.functional:
        if name[-1] == "_" and getattr(module, name, None) is target and hasattr(module, name[:-1]):
            return getattr(module, name[:-1]), node.args, node.kwargs
    if (
        inspect.isfunction(target)
        and "inplace" in (signature := inspect.signature(target)).parameters
    ):
        bound = signature.bind(*node.args, **node.kwargs)
        bound.arguments["inplace"] = False
        return target, bound.args, bound.kwargs
    return None


def _fills_by_mask(node: fx.Node) -> bool:
    """Whether it is `x[mask] = number`, as in `scale[scale == inf] = 0`."""
    if node.target is not operator.setitem or not isinstance(number := node.args[2], int | float):
        return False
    x, mask = (example_of(each) if isinstance(each, fx.Node) else None for each in node.args[:2])
    return (
        isinstance(x, Tensor)
        and isinstance(mask, Tensor)
        and x.is_floating_point()
        # Only masked_fill raises on a number that overflows.
        and not torch.finfo(x.dtype).max < abs(number) < math.inf
        and (mask.dtype, mask.dim(), mask.device) == (torch.bool, x.dim(), x.device)
        and statically_known_true(sym_eq(mask.shape, x.shape))
    )


class Traced:
    """Also rewrites the graph, so that it asks fewer tensors for their sizes and changes fewer in
    place. Raises a Refusal if the graph does something whose effects are unknown."""

    def __init__(self, graph: fx.Graph) -> None:
        self.sizes = Sizes(graph)
        self.nodes = [*graph.nodes]
        self.order = {node: position for position, node in enumerate(self.nodes)}
        self.ops: dict[fx.Node, Op] = {}
        # Stand-ins for each node's tensors, and numbers for its symbols.
        self.values: dict[fx.Node, Any] = {}
        self.writes_indices = False
        self._stand_ins = StandIns()
        with torch.set_grad_enabled(torch.is_grad_enabled()):
            for node in self.nodes:
                self.values[node] = tree_map(self._stand_in, example_of(node), is_leaf=_is_size)
                if node.op.startswith("call_"):
                    self.ops[node] = self._describe(node)

    def _stand_in(self, value: Any) -> Any:
        if _is_size(value):
            return torch.Size(map(self.sizes.value, value))
        if not isinstance(value, Tensor):
            return self.sizes.value(value)
        if not is_stand_in(value):
            return None
        shape, strides = ([*map(self.sizes.value, each)] for each in (value.shape, value.stride()))
        try:
            return self._stand_ins.tensor(shape, strides, value.dtype, value.device)
        except (
            RuntimeError,
            ValueError,
            TypeError,
        ):  # It has several counts, and too many elements.
            return None

    def _describe(self, node: fx.Node) -> Op:
        given = [example_of(each) for each in node.all_input_nodes]
        if name_of(node) in _MODE_SWITCHES:
            self.values[node] = evaluate(node, self.values)
            return Op(obstacle="it switches a mode", is_barrier=True)
        takes_only_sizes = name_of(node) in _SIZE_QUERIES or not tensors_in(given)
        if takes_only_sizes and not tensors_in(example_of(node)):
            return self._describe_scalar(node)
        if _fills_by_mask(node):
            node.op, node.target = "call_method", "masked_fill_"
            node.meta["example_value"], self.values[node] = (
                given[0],
                self.values[node.all_input_nodes[0]],
            )
        op = self._expand(node)
        if any(call.reshapes_in_place for call in op.calls):
            raise Refusal(f"{name_of(node)} changes a tensor's shape in place")
        if op.is_barrier and op.calls:
            op = self._without_writing(node) or op
        written = [tensor for call in op.calls for tensor in call.written]
        if op.is_barrier:
            changed = written if op.calls else tensors_in(given)
            self.writes_indices |= any(is_index(tensor) and tensor.dim() for tensor in changed)
        counts = [n for n in numbers_in([*given, example_of(node)]) if self.sizes.varies(n)]
        if not all(type(n) is int and n >= LEAST_COUNT for n in map(self.sizes.value, counts)):
            op.obstacle = op.obstacle or "it computes with the number of nodes or edges"
        op.has_counts = any(not tensors_in(each) for each in given)
        if not op.calls and isinstance(example_of(node), Tensor):
            op.detaches = not example_of(node).requires_grad and any(
                tensor.requires_grad for tensor in tensors_in(given)
            )
        return op

    def _describe_scalar(self, node: fx.Node) -> Op:
        is_assertion = any(word in name_of(node) for word in ("assert", "_check", "constrain"))
        is_known = getattr(node.target, "__module__", "") in _SCALAR_MODULES
        if example_of(node) is None and not is_assertion and name_of(node) != "_log_api_usage_once":
            if not (is_known or node.target is torch.Size):
                raise Refusal(f"the effects of {name_of(node)} are unknown")
            self.values[node] = evaluate(node, self.values)
        return Op(obstacle="it checks a size" if is_assertion else "", is_scalar=True)

    def _expand(self, node: fx.Node) -> Op:
        inputs = {each: self.values[each] for each in node.all_input_nodes}
        is_plain = all(
            len(tensors_in(example_of(each))) == len(tensors_in(self.values[each]))
            for each in (node, *inputs)
        )
        if not is_plain:
            return Op(obstacle="it has tensors that aren't plain and dense", is_barrier=True)
        if node.op == "call_module" or any(
            each.op == "get_attr" and v is None for each, v in inputs.items()
        ):
            return Op(obstacle="it calls other code", is_barrier=True)
        try:
            calls, result = self._stand_ins.expand(
                lambda: evaluate(node, inputs, to_translate=True), self.values[node]
            )
        except Exception as failure:
            return Op(obstacle=f"it needs real tensors ({type(failure).__name__})", is_barrier=True)
        owners = {storage_of(t): each for each, value in inputs.items() for t in tensors_in(value)}
        viewed = next(filter(None, (owners.get(storage_of(t)) for t in tensors_in(result))), None)
        writes = any(storage_of(tensor) in owners for call in calls for tensor in call.written)
        obstacle = "it writes to a tensor that something else may read" if writes else ""
        return Op(calls, result, obstacle, viewed, is_barrier=writes)

    def _without_writing(self, node: fx.Node) -> Op | None:
        """Gives an in-place op a new result, if its tensor is new and has no view that lives on."""
        changed, pure = node.args[0], _out_of_place(node)
        maker = self.ops.get(changed) if isinstance(changed, fx.Node) else None
        if not (
            pure and maker and maker.calls and maker.viewed is None and isinstance(changed, fx.Node)
        ):
            return None
        # Under no_grad, a write leaves the tensor its history, and a new tensor would have none.
        if not torch.is_grad_enabled() and example_of(changed).requires_grad:
            return None
        position, views = self.order[node], [changed]
        for view in views:
            views += [
                user for user in view.users if user in self.ops and self.ops[user].viewed is view
            ]
        if any(self.order[user] >= position for view in views[1:] for user in view.users):
            return None
        before = node.target, node.args, node.kwargs
        node.target, node.args, node.kwargs = pure
        op, old = self._expand(node), self.values[changed]
        is_known = all(call.name in ELEMENTWISE or moves_rows(call) for call in op.calls)
        is_alike = isinstance(op.result, Tensor) and _layout(op.result) == _layout(old)
        if op.obstacle or op.viewed or not (is_known and is_alike):
            node.target, node.args, node.kwargs = before
            return None
        changed.replace_all_uses_with(node, lambda user: self.order[user] > position)
        return op


def _is_size(value: object) -> bool:
    return isinstance(value, torch.Size)


def _layout(tensor: Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.dtype, tensor.is_contiguous()
