"""A model's forward and backward stages, as one node of torch's autograd."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gnnc._torch.checkpointing import is_checkpointed, marker_of
from gnnc._torch.constants import whole_or_eager
from gnnc._torch.evaluator import evaluate
from gnnc._torch.executable import Training
from gnnc._torch.graph import Graph
from gnnc._torch.program import Program
from gnnc._torch.recognition import Launched
from gnnc._torch.tensors import current_capture, guard_for, is_transformed

_MOST_GUARDS = 4

Gradients = Sequence[Tensor | None]


class Stages:
    """A `Training`, bound to a graph."""

    def __init__(self, training: Training, graph: Graph) -> None:
        self.training, self.explanation = training, training.explanation
        # What a CUDA graph capture binds runs only there, and the backward pass may get its own.
        is_captured = current_capture(graph._memory.gpu)
        # In this order, a quick graph plans for both passes in one sort.
        self._backward = graph if is_captured else Program(training.backward, graph)
        self.forward = Program(training.forward, graph)
        self._partial: dict[tuple[int, ...], Program] = {}
        self.ports, self.run = self.forward.ports, self.forward.run
        gathers = training.forward.gathers + training.backward.gathers
        self.edge_bytes = training.forward.row_bytes * max(gathers, 2)

    def run_backward(
        self, inputs: Sequence[Tensor], may_be_transformed: bool = True
    ) -> list[Tensor]:
        """Nothing if the inputs are batched or carry tangents, which no kernel sees."""
        bound, guards = self._backward, self.training.guards
        program = Program(self.training.backward, bound) if isinstance(bound, Graph) else bound
        for matches in guards if forward_ad._current_level < 0 else ():
            if matches(*inputs):
                return program.run(inputs, is_familiar=True)
        if may_be_transformed and is_transformed(inputs):
            return []
        gradients = program.run(inputs)
        has_rows = [bool(port.rows) for port in program.ports]
        if len(guards) < _MOST_GUARDS and (guard := guard_for(inputs, has_rows)):
            guards.append(guard)
        return gradients

    def run_part(
        self, graph: Graph, wanted: tuple[int, ...], inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        """As `run_backward`, for only some of the gradients."""
        if is_transformed(inputs):
            return []
        if wanted not in self._partial:
            self._partial[wanted] = Program(self.training.backward_for(graph, wanted), graph)
        return self._partial[wanted].run(inputs)


def _is_asked_for(node: Any) -> bool:
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # It refuses to answer for the leaves that `autograd.grad` was given.
        return True


def _wanted(context: Any, graph: Graph, wrt: tuple[int, ...]) -> tuple[int, ...]:
    """Those of `wrt` that this backward pass needs. Forces, say, need no weight's gradient."""
    edges = context.next_functions
    # The last input is usually a parameter, and asking for each would slow every training step.
    if _is_asked_for(edges[wrt[-1]][0]) or current_capture(graph._memory.gpu):
        return wrt
    return tuple([i for i in wrt if _is_asked_for(edges[i][0])]) or wrt


@functools.cache
def _nothing(device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.empty(0, dtype=dtype, device=device)


def _version_watch(tensor: Tensor) -> Tensor:
    """Shares the tensor's version, but neither its memory nor its place in autograd's graph."""
    watch = tensor.detach()
    watch.data = _nothing(tensor.device, tensor.dtype)
    return watch


def _are_intact(watches: Sequence[tuple[Tensor, int]]) -> bool:
    return all(tensor._version == version for tensor, version in watches)


class _Recorded(torch.autograd.Function):
    """The backward kernels read only some inputs, and the caller may overwrite the others.

    A second derivative may need those too. So each that has rows is saved under an alias whose
    version nothing checks. The alias is also an output, which hands its gradient straight to the
    input. Parameters are small and long-lived, and are simply kept.

    The caller may also overwrite a result that was saved. It is then computed again.
    """

    @staticmethod
    def forward(
        context: Any, launch: Callable[[], Launched], *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        graph, stages, outputs = launch()
        training = stages.training
        known = [*inputs, *outputs]
        aliases, watched = [], []
        for i in training.unread:
            tensor = inputs[i]
            if tensor.is_inference():
                tensor = tensor.clone()
            if i in training.aliased:
                aliases.append(tensor.data)
                tensor = _version_watch(tensor)
            watched.append((tensor, tensor._version))
        saved, results = [known[i] for i in training.saved], []
        for i in training.saved_results:
            results.append((_version_watch(saved[i]), saved[i]._version))
            saved[i] = saved[i].data
        marker = [marker_of((training.text, *training.saved))] if is_checkpointed() else []
        shapes = {i: inputs[i].shape for i in training.wrt}
        context.state = graph, stages, shapes, watched, results, len(marker)
        context.save_for_backward(*marker, *saved, *aliases)
        context.set_materialize_grads(False)
        return *outputs[: training.result_count], *aliases

    @staticmethod
    @whole_or_eager
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        graph, stages, shapes, watched, saved_results, first = context.state
        training = stages.training
        results: list[Tensor | None] = [None] * (1 + len(training.forward.inputs))
        given = gradients[: training.result_count]
        if given[0] is not None or any(gradient is not None for gradient in given):
            found: Gradients = ()
            wanted = _wanted(context, graph, training.wrt)
            is_intact = not saved_results or _are_intact(saved_results)
            # An unused result is left out if it can be: zero times an infinite derivative is NaN.
            has_unused = len(given) > 1 and any(given[i] is None for i in training.gradients)
            if is_intact and not (torch.is_grad_enabled() or (has_unused and _are_intact(watched))):
                read = [*context.saved_tensors[first : first + len(training.saved)]]
                for i in training.gradients:
                    gradient = given[i]
                    # A sum's gradient is one number, expanded. No guard would take that.
                    read.append(
                        stages.forward.zero_output(i) if gradient is None else gradient.contiguous()
                    )
                is_whole = wanted is training.wrt
                found = (
                    stages.run_backward(read) if is_whole else stages.run_part(graph, wanted, read)
                )
            found = found or _differentiate_from_inputs(context, given, wanted)
            for i, gradient in zip(wanted, found, strict=True):
                if gradient is not None:
                    shape = shapes[i]
                    is_shaped = gradient.shape == shape
                    results[1 + i] = gradient if is_shaped else gradient.reshape(shape)
        if len(gradients) > len(given):
            for i, gradient in zip(training.aliased, gradients[len(given) :], strict=True):
                if gradient is not None and i in training.wrt:
                    earlier = results[1 + i]
                    results[1 + i] = gradient if earlier is None else earlier + gradient
        return tuple(results)


def _restored_inputs(context: Any) -> list[Tensor]:
    graph, stages, _, watched, _, first = context.state
    training, saved = stages.training, context.saved_tensors[first:]
    known = dict(zip(training.saved, saved, strict=False))
    aliases = iter(saved[len(training.saved) :])
    for i, (tensor, version) in zip(training.unread, watched, strict=True):
        if tensor._version != version:
            raise RuntimeError(
                f"a second derivative or a batched gradient needs '{stages.ports[i].name}', but it "
                "has been modified by an in-place operation"
            )
        known[i] = next(aliases) if i in training.aliased else tensor

    # The gradients don't depend on any other input.
    def zeros(i: int) -> Tensor:
        port = stages.ports[i]
        shape = port.shape_for(stages.forward.counts)
        return torch.zeros(shape, dtype=port.dtype, device=graph.device)

    return [known[i] if i in known else zeros(i) for i in range(len(stages.ports))]


def _differentiate_from_inputs(
    context: Any, gradients: Gradients, wrt: tuple[int, ...]
) -> Gradients:
    graph, stages = context.state[:2]
    inputs = _restored_inputs(context)
    if is_transformed([gradient for gradient in gradients if gradient is not None]):
        return _differentiate_with_torch(graph, stages, inputs, gradients, wrt)
    found: Gradients = stages.training.from_inputs(graph, inputs, gradients, wrt)
    return found


def _differentiate_with_torch(
    graph: Graph,
    stages: Stages,
    inputs: Sequence[Tensor],
    gradients: Gradients,
    wrt: tuple[int, ...],
) -> Sequence[Tensor]:
    """Computes the model again with torch's ops, which can take batched gradients."""
    is_recorded = torch.is_grad_enabled()
    with torch.enable_grad():
        # Each view gets its own share, even if two inputs are one tensor or one comes from another.
        inputs = [tensor.view_as(tensor) for tensor in inputs]
        for i in wrt:
            inputs[i].requires_grad_()
        results = evaluate(stages.training.text, stages.ports, graph, (0, 0), False, inputs)
    pairs = [(y, g) for y, g in zip(results, gradients, strict=True) if g is not None]
    return torch.autograd.grad(
        [y for y, _ in pairs if y.requires_grad],
        [inputs[i] for i in wrt],
        [g for y, g in pairs if y.requires_grad],
        create_graph=is_recorded,
        materialize_grads=True,
    )


# `_Recorded.apply`, without the microseconds that it spends on torch.func's transforms.
_record: Any = super(torch.autograd.Function, _Recorded).apply


def record(launch: Callable[[], Launched], inputs: Sequence[Tensor]) -> list[Tensor]:
    """`launch` runs a forward stage on `inputs`. Returns the model's results."""
    outputs = _record(launch, *inputs)
    return [*outputs[: outputs[0].grad_fn.state[1].training.result_count]]
