"""The model of a message function."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import torch
from torch import Tensor

from gnnc._importer.arithmetic import elementwise
from gnnc._importer.edges import gather
from gnnc._importer.layout import Layout
from gnnc._importer.steps import End, Refusal, Source, Step, Topology
from gnnc._importer.translation import Translator
from gnnc._importer.views import VIEWS, filled
from gnnc._importer.writer import Argument, Writer
from gnnc._ir.builder import element_type
from gnnc._torch.aten import Call, NeedsValues, StandIns, is_stand_in, storage_of, tensors_in

Shape = tuple[int, ...]
# A parameter's name, its endpoint, and its value: for a tensor, its dtype and the shape of a row.
Parameter = tuple[str, str, Any]

_ENDS = End(Source("edges", 1), 0), End(Source("edges", 1), 1)
_NODES = 2**30 + 3, 2**30 + 7
# No width is a multiple of these primes.
_EDGE_COUNTS = 2**31 - 1, 2**29 - 3


def _result_type(parameters: Sequence[Parameter]) -> torch.dtype:
    # Parameters and edge weights are often float32 beside narrower features.
    types = [(value[0], end) for _, end, value in parameters if isinstance(value, tuple)]
    of_nodes = {dtype for dtype, end in types if end in ("source", "destination")}
    first, *others = of_nodes or {dtype for dtype, _ in types} or {torch.float32}
    return torch.float32 if others else first


class _Trace:
    """One call of the function, on float32 stand-ins with a row for each of `edges` edges."""

    def __init__(self, parameters: Sequence[Parameter], edges: int) -> None:
        self.graph = Topology(_ENDS, _NODES, edges)
        self._stand_ins, self._translator = StandIns(), Translator({})
        self._known: dict[int, Any] = {}
        # The first tensor in each piece of memory, and the ops that made the others.
        self._owners: dict[object, Tensor] = {}
        self._views: list[Call] = []
        self._arguments = {
            name: self._stand_in(name, end, *value) if isinstance(value, tuple) else value
            for name, end, value in parameters
        }

    def _stand_in(self, name: str, endpoint: str, dtype: torch.dtype, row: Shape) -> Tensor:
        element_type(dtype, name)
        if 0 in row:
            raise ValueError(f"{name} has no values, with the shape {list(row)}")
        shape = row if endpoint == "parameter" else (self.graph.edges, *row)
        strides = [prod(shape[dim + 1 :]) for dim in range(len(shape))]
        tensor = self._stand_ins.tensor(shape, strides, torch.float32, "cpu")
        side = {"source": 0, "destination": 1}.get(endpoint)
        axis = None if endpoint == "parameter" else 0
        rows = None if axis is None else self.graph.edges if side is None else _NODES[side]
        step = Step("input", (), rows, prod(row), dtype, Source(name, axis))
        layout = Layout.of(step, shape, axis)
        if side is not None:
            layout = gather(tensor, layout, _ENDS[side], self.graph.edges)
        self._known[id(tensor)] = layout.cast(torch.float32)
        self._owners[storage_of(tensor)] = tensor
        return tensor

    def call(self, function: Callable[..., Any]) -> list[Layout]:
        """The message, and its score if it has one."""
        try:
            calls, returned = self._stand_ins.expand(lambda: function(**self._arguments))
        except NeedsValues:
            raise NotImplementedError(
                "a message function can't use control flow that depends on a tensor's values, or a "
                "tensor as a Python number: choose with torch.where, and take torch's functions"
            ) from None
        except (RuntimeError, IndexError) as error:
            raise ValueError(
                f"{self.show(error)} (in a message function, only names that end in _i or _j, or "
                "start with edge_, have a row per edge)"
            ) from error
        for call in calls:
            try:
                self._translate(call)
            except Refusal as refusal:
                reason = f"a message function can't use {call.name!r} here: {refusal}"
                raise NotImplementedError(reason) from None
        parts = returned if isinstance(returned, tuple) and len(returned) == 2 else [returned]
        return [*map(self._per_edge, parts, ("message", "score"))]

    def _translate(self, call: Call) -> None:
        operands = tensors_in(call.arguments)
        if call.name == "lift_fresh" and operands[0].numel() == 1 and not is_stand_in(operands[0]):
            self._known[id(call.result)] = filled(call.result, None, operands[0].item())
            return
        if not all(map(is_stand_in, operands)):
            raise Refusal("it takes a tensor that is not one of its arguments")
        if call.written:
            self._write_in_place(call)
            return
        self._translator.run([call], self._known)
        for result in tensors_in(call.result):
            if not call.is_recorded and id(result) in self._known:
                self._known[id(result)] = VIEWS["detach"](result, self._known[id(result)])
            if self._owners.setdefault(storage_of(result), result) is not result:
                self._views.append(call)

    def _write_in_place(self, call: Call) -> None:
        """As in PyG, `x_j += 1` leaves x alone. Every view of `x_j` sees it."""
        changed = call.written[0]
        owner = self._owners[storage_of(changed)]
        is_whole = (
            changed.numel() == owner.numel() and changed.is_contiguous() and owner.is_contiguous()
        )
        if not (is_whole and call.is_recorded and self._known[id(owner)].rows):
            raise Refusal(
                "it changes a parameter, or a part of a tensor, or hides that from autograd"
            )
        self._translator.run(
            [call._replace(name=call.name.removesuffix("_"), written=[])], self._known
        )
        self._known[id(owner)] = self._known[id(changed)].reshaped(owner.shape)
        self._translator.run(self._views, self._known)

    def _per_edge(self, value: object, what: str) -> Layout:
        layout: Layout | None = self._known.get(id(value))
        if layout is None or layout.axis != 0:
            found = self.show([*value.shape]) if isinstance(value, Tensor) else type(value).__name__
            raise ValueError(f"a {what} must be a tensor with a row per edge, not {found}")
        return layout

    def show(self, text: object) -> str:
        return str(text).replace(str(self.graph.edges), "edges")


def _write(
    function: Callable[..., Any], reduce: str, parameters: Sequence[Parameter], edges: int
) -> tuple[str, Shape, tuple[Argument, ...]]:
    trace = _Trace(parameters, edges)
    sent, *scores = trace.call(function)
    row = sent.shape[1:]
    for score in scores:
        if reduce != "sum":
            raise ValueError(f"a message with a score needs reduce='sum', not {reduce!r}")
        heads = score.columns.size
        if heads not in [prod(row[:n]) for n in range(len(row) + 1)]:
            raise ValueError(
                "a score has one value for each edge, or each edge and head, but this is "
                + trace.show(f"{[*score.shape]} for a message of {[*sent.shape]}")
            )
        weights = score.cast(torch.float32).flat().then("softmax", detail=_ENDS[1])
        sent = elementwise("mul", sent, Layout.of(weights, sent.shape, 0))
    changes = {"rows": _NODES[1], "dtype": _result_type(parameters)}
    result = sent.flat().then("aggregate", detail=(reduce, _ENDS[1]), **changes)
    writer = Writer("message", trace.graph, str)
    return writer.text([result]), row, tuple(writer.arguments)


def trace_message(
    function: Callable[..., Any], reduce: str, parameters: Sequence[Parameter]
) -> tuple[str, Shape, tuple[Argument, ...]]:
    """The model's text, the shape of a result's row, and the model's arguments."""
    try:
        first, second = (_write(function, reduce, parameters, edges) for edges in _EDGE_COUNTS)
    except Refusal as refusal:
        raise NotImplementedError(f"this message function can't be compiled: {refusal}") from None
    if first != second:
        raise NotImplementedError(
            "a message function can't use the number of edges, except as a size of a view"
        )
    return first
