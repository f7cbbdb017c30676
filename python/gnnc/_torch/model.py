"""A model written in MLIR, compiled for each graph that it meets."""

import ctypes
import functools
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from gnnc._native import capi
from gnnc._native.capi import CompileOptions, Handle, library
from gnnc._torch.adjacency import Adjacency, Sizes, reversed_graph
from gnnc._torch.autograd import Gradients, Stages, record
from gnnc._torch.constants import untraced
from gnnc._torch.evaluator import primitives_of
from gnnc._torch.executable import Executable, Training
from gnnc._torch.graph import Graph
from gnnc._torch.history import is_prepared_unasked
from gnnc._torch.program import Program
from gnnc._torch.recognition import Launched, on_edges
from gnnc._torch.scheduling import DEFAULT, Scheduling
from gnnc._torch.tensors import current_capture, refuse_capture
from gnnc._torch.typed_edges import TypedEdges, on_typed_edges
from gnnc._torch.watching import current_watch


def wanted_gradients(inputs: Sequence[torch.Tensor]) -> tuple[int, ...]:
    if torch.is_grad_enabled():
        for tensor in inputs:  # Quicker than any().
            if tensor.requires_grad:
                return tuple([i for i, each in enumerate(inputs) if each.requires_grad])
    return ()


def _values_behind(model: Any, results: Sequence[int]) -> set[int]:
    """The numbers of the values that these results are computed from."""
    needed = {model["results"][i] for i in results}
    for op in reversed(model["ops"]):
        if any(result["id"] in needed for result in op["results"]):
            needed.update(op["operands"])
    return needed


@functools.cache
def _without_ignored(text: str, ignored: tuple[int, ...], wrt: tuple[int, ...]) -> tuple[int, ...]:
    """`wrt`, less the inputs that only the `ignored` results read."""
    if not ignored:
        return wrt
    model = primitives_of(text)
    used = [i for i in range(len(model["results"])) if i not in ignored]
    unneeded = _values_behind(model, ignored) - _values_behind(model, used)
    return tuple([i for i in wrt if model["arguments"][1 + i]["id"] not in unneeded])


class Model:
    """`Model(text)(graph, *inputs)` returns the list of the model's results.

    `arch` replaces the GPU's own architecture as the target. In each method, `wrt` has the
    positions of the inputs that get gradients.
    """

    def __init__(
        self, mlir_text: str, arch: str | None = None, scheduling: Scheduling = DEFAULT
    ) -> None:
        self.text = mlir_text
        self._arch = arch
        self._scheduling = scheduling
        self._bound: weakref.WeakKeyDictionary[Graph, dict[tuple[int, ...], Any]] = (
            weakref.WeakKeyDictionary()
        )
        self._for_quick_graphs: dict[object, Executable | Training] = {}
        self._gradient_models: dict[object, Model] = {}

    def __call__(self, graph: Graph, *inputs: torch.Tensor) -> list[torch.Tensor]:
        if wrt := wanted_gradients(inputs):
            return record(functools.partial(self.launch, graph, (0, 0), False, wrt, inputs), inputs)
        return self.launch(graph, (0, 0), False, (), inputs)[2]

    def launch(
        self,
        adjacency: Adjacency | TypedEdges,
        sizes: Sizes,
        reverse: bool,
        wrt: tuple[int, ...],
        inputs: Sequence[torch.Tensor],
        familiar_on: torch.device | None = None,
    ) -> Launched:
        """Runs the model, or with `wrt` its forward stage, and records nothing for autograd.

        `familiar_on` is a device on which it has taken inputs that differ only in their rows.
        """

        def on_graph(graph: Graph) -> Launched:
            try:
                runner = self._bound[graph][wrt]
            except KeyError:
                runner = None
            runner = runner or self.prepare(graph, wrt)
            return graph, runner, runner.run(inputs, graph._memory.device == familiar_on)

        if isinstance(adjacency, Graph):
            launched = on_graph(reversed_graph(adjacency) if reverse else adjacency)
        elif isinstance(adjacency, TypedEdges):
            launched = on_typed_edges(adjacency, on_graph)
        else:
            launched = on_edges(adjacency, sizes, reverse, on_graph)
        if (watch := current_watch.get()) is not None:
            watch.calls.append((self.text, launched[1]))
        return launched

    def prepare(self, graph: Graph, wrt: tuple[int, ...] = ()) -> Any:
        """A Program, or with `wrt` Stages. Compiles and plans, unless that is done."""
        known = self._bound.setdefault(graph, {})
        if wrt in known:
            return known[wrt]
        may_be_captured = is_prepared_unasked(graph) and graph.num_types is None
        if may_be_captured and (graph.device, wrt) not in self._for_quick_graphs:
            # A capture of this call will use a quick graph, and can't compile for it then.
            loop = torch.zeros(2, 1, dtype=torch.int32, device=graph.device)
            self._bind(Graph._from_edges(loop, (1, 1), quick=True), wrt)
        bound = self._bind(graph, wrt)
        # Binding in a capture computes nothing until a replay, so later calls can't rely on it.
        return bound if current_capture(graph._memory.gpu) else known.setdefault(wrt, bound)

    def _bind(self, graph: Graph, wrt: tuple[int, ...]) -> Program | Stages:
        if not graph.is_quick:
            code = self.compile(graph, wrt)
        elif (key := (graph.device, wrt)) in self._for_quick_graphs:
            code = self._for_quick_graphs[key]
        else:
            code = self._for_quick_graphs[key] = self.compile(graph, wrt)
        return Stages(code, graph) if isinstance(code, Training) else Program(code, graph)

    def compile(self, graph: Graph, wrt: tuple[int, ...] = ()) -> Executable | Training:
        if not wrt:
            return self._compile(graph)
        options = {"wrt": capi.size_array(wrt), "wrt_count": len(wrt)}
        forward = self._compile(graph, gradients=capi.GRADIENTS_FORWARD, **options)
        options |= {"gradients": capi.GRADIENTS_BACKWARD, "drop_unused_inputs": True}
        backwards: dict[tuple[int, ...], Executable] = {}

        def backward_for(given: Graph, wanted: tuple[int, ...]) -> Executable:
            if wanted not in backwards:
                ignored = [place for place, i in enumerate(wrt) if i not in wanted]
                backwards[wanted] = self._compile(
                    given, ignored=capi.size_array(ignored), ignored_count=len(ignored), **options
                )
            return backwards[wanted]

        backward = backward_for(graph, wrt)
        return Training(self.text, forward, backward, wrt, self._gradients, backward_for)

    def _gradients(
        self, graph: Graph, inputs: Sequence[torch.Tensor], given: Gradients, wrt: tuple[int, ...]
    ) -> Gradients:
        """The gradients from the inputs and the results' gradients, as a model of their own. An
        input that only results without a gradient read gets None."""
        ignored = tuple([i for i, gradient in enumerate(given) if gradient is None])
        if not (reached := _without_ignored(self.text, ignored, wrt)):
            return [None] * len(wrt)
        if (key := (reached, ignored)) not in self._gradient_models:
            text = capi.differentiate(self.text, *key)
            self._gradient_models[key] = Model(text, self._arch, self._scheduling)
        used = [gradient for gradient in given if gradient is not None]
        found = self._gradient_models[key](graph, *inputs, *used)
        return [*map(dict(zip(reached, found, strict=True)).get, wrt)]

    def executable_text(self, graph: Graph) -> str:
        """The saved executable for a graph: JSON that holds its CUDA, plans and launches."""
        return self._compile(graph).text()

    def _compile(self, graph: Graph, **options: object) -> Executable:
        refuse_capture(graph._memory.gpu)
        text = self.text.encode()
        handle = Handle(
            library.gnncCompileWithOptions,
            graph._memory.place(),
            text,
            len(text),
            graph._handle,
            CompileOptions(
                size=ctypes.sizeof(CompileOptions),
                arch=self._arch and self._arch.encode(),
                techniques=self._scheduling.technique_list().encode(),
                autotune=self._scheduling.autotune,
                **options,
            ),
            destroy=library.gnncExecutableDestroy,
        )
        return Executable(handle)


@functools.cache
def model_of(text: str, scheduling: Scheduling) -> Model:
    """Everything that has this text shares its executables and programs."""
    return Model(text, scheduling=scheduling)


@functools.cache
def outline(text: str, wrt: tuple[int, ...] = ()) -> Any:
    """An Executable, or with `wrt` a Training, whose ports hold for every graph.

    Compiling for an empty graph, and the target that has every instruction, also finds each mistake
    that doesn't depend on those two.
    """
    with untraced():
        empty = Graph.from_edge_index(torch.empty(2, 0, dtype=torch.long, device="cpu"), 0)
    return Model(text, arch="sm_90a").compile(empty, wrt)
