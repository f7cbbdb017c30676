"""A compiled model that is not yet bound to a graph."""

import ctypes
import functools
import json
import operator
from collections.abc import Callable, Sequence
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import torch

from gnnc._native.capi import Handle, check, library
from gnnc._torch.tensors import Guard, Layout

# A graph's sources, destinations and edges, in a tuple. If a model also counts types or pairs, it
# is a dictionary that has those by name too.
Counts = Any
_COUNTED = {"sources": 0, "destinations": 1, "nodes": 1, "edges": 2}


def _key_of(rows: str | None) -> int | str | None:
    return _COUNTED.get(rows or "", rows)


class Port(NamedTuple):
    """An input or an output. `rows` is what its first dimension counts, and `shape` is the rest."""

    name: str
    dtype: torch.dtype
    rows: str | None
    shape: tuple[int, ...]

    def shape_for(self, counts: Counts) -> tuple[int, ...]:
        return self.shape if self.rows is None else (counts[_key_of(self.rows)], *self.shape)

    def strides(self) -> tuple[int, ...]:
        first = 1 if self.rows is None else 0
        return tuple(prod(self.shape[i:]) for i in range(first, len(self.shape) + 1))

    def accepts(self, shape: torch.Size, counts: Counts) -> bool:
        """Whether a tensor of this shape flattens to the port's."""
        if self.rows is None:
            return _flattens_to(shape, self.shape)
        return shape[:1] == (counts[_key_of(self.rows)],) and _flattens_to(shape[1:], self.shape)


@functools.cache
def _flattens_to(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    """Whether joining neighbouring dimensions, or adding and removing ones of size 1, is enough."""
    given, needed = (list(accumulate(sizes, operator.mul, initial=1)) for sizes in (shape, wanted))
    return given[-1] == needed[-1] and set(needed) <= set(given)


def read_port(saved: dict[str, Any]) -> Port:
    first, *rest = shape = saved["shape"]
    rows, fixed = (first, rest) if isinstance(first, str) else (None, shape)
    return Port(saved["name"], getattr(torch, saved["type"]), rows, tuple(fixed))


def _widest_row(ports: list[Port]) -> int:
    return max(
        (prod(port.shape) * port.dtype.itemsize for port in ports if port.rows in _COUNTED),
        default=0,
    )


def _count_gathers(saved: dict[str, Any]) -> int:
    """The launches that go through a gather's plan, and so gain from a prepared graph."""
    return sum(
        isinstance(argument, dict) and argument.get("array") == "items"
        for step in saved["steps"]
        for argument in step.get("arguments", ())
    )


class Executable:
    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        remarks = library.gnncExecutableRemarks(handle).decode(errors="replace")
        self.explanation = "\n".join(line.partition(": ")[2] for line in remarks.splitlines())
        saved = json.loads(self.text())
        self.signature: dict[str, Any] = saved["signature"]
        self.inputs = [read_port(port) for port in self.signature["inputs"]]
        self.outputs = [read_port(port) for port in self.signature["outputs"]]
        # Binding to a sampled batch should take no time, so what it needs is laid out here.
        self.counted_inputs = [
            (i, _key_of(port.rows)) for i, port in enumerate(self.inputs) if port.rows
        ]
        self._layouts = [
            (_key_of(port.rows), port.shape, port.strides(), port.dtype) for port in self.outputs
        ]
        # For each other count, a side and a position among the ports that has it.
        self.other_counts = {
            port.rows: (side, i)
            for side, ports in enumerate((self.inputs, self.outputs))
            for i, port in enumerate(ports)
            if port.rows and port.rows not in _COUNTED
        }
        # About what a kernel fetches for each edge: a layer aggregates on its narrower side.
        self.row_bytes = max(min(_widest_row(self.inputs), _widest_row(self.outputs)), 32)
        self.gathers = _count_gathers(saved)

    def output_layouts(self, counts: Counts) -> list[Layout]:
        return [
            (shape if rows is None else (counts[rows], *shape), strides, dtype)
            for rows, shape, strides, dtype in self._layouts
        ]

    def text(self) -> str:
        """JSON that holds its CUDA, plans and launches."""
        text = ctypes.c_char_p()
        check(library.gnncExecutableSave(self.handle, text, ctypes.c_size_t()))
        return ctypes.string_at(text).decode()


class Training:
    """The forward and backward executables that give gradients to the inputs at `wrt`."""

    def __init__(
        self,
        text: str,
        forward: Executable,
        backward: Executable,
        wrt: tuple[int, ...],
        from_inputs: Callable[..., Sequence[torch.Tensor | None]],
        backward_for: Callable[[Any, tuple[int, ...]], Executable],
    ) -> None:
        # Takes a graph, the inputs, the results' gradients and a part of `wrt`. Its results have
        # gradients too.
        self.from_inputs = from_inputs
        # Takes a graph and a part of `wrt`. Its executable has the same inputs as `backward`.
        self.backward_for = backward_for
        self.text, self.forward, self.backward, self.wrt = text, forward, backward, wrt
        self.explanation = f"{forward.explanation}\nbackward:\n{backward.explanation}"

        # The backward stage is offered the forward stage's inputs and outputs, then a gradient per
        # result. Only what it takes is saved, so the rest may be freed or changed in place.
        known = len(forward.inputs) + len(forward.outputs)
        *positions, offered = [
            i
            for i in range(known + len(forward.outputs) + 1)
            if not library.gnncExecutableDropsInput(backward.handle, i)
        ][: len(backward.inputs) + 1]
        self.result_count = offered - known
        self.saved = [i for i in positions if i < known]
        self.gradients = [i - known for i in positions if i >= known]
        # A second derivative computes saved outputs anew, and for that it needs every input.
        saves_outputs = any(i >= len(forward.inputs) for i in self.saved)
        self.unread = [
            i for i in range(len(forward.inputs)) if saves_outputs and i not in positions
        ]
        # Where the results are among the saved tensors.
        results = range(len(forward.inputs), len(forward.inputs) + self.result_count)
        self.saved_results = [place for place, i in enumerate(self.saved) if i in results]
        self.aliased = [i for i in self.unread if forward.inputs[i].rows]
        # Tests for inputs like those that the backward stage has taken.
        self.guards: list[Guard] = []
