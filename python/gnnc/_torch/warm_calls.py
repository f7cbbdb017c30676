"""Repeats a module's compiled call, without working out again whether and how to compile it.

That work takes longer than a small graph's kernels do. It depends only on the module, on the kinds
of its inputs and on torch's modes, and seeing that none of them has changed is quick.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import Module

from gnnc._torch.adjacency import Sizes
from gnnc._torch.autograd import record
from gnnc._torch.dispatch import Familiar, noting_calls
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc._torch.modules import ModuleState
from gnnc._torch.scalars import is_kept_scalar
from gnnc._torch.scheduling import current_scheduling
from gnnc._torch.tensors import autocast_types, matmul_allows_tf32
from gnnc._torch.watching import interprets


class Call(NamedTuple):
    # What it depends on, beside its module and its tensors.
    modes: tuple[object, ...]
    edges: Tensor | Graph
    # The features of the sources, any of the destinations, and then those of the edges.
    tensors: list[Tensor]
    sizes: Sizes


def repeatable_call(x: Any, edges: Any, rest: tuple[object, ...]) -> Call | None:
    """`module(x, edges, *rest)`, if such a call can be repeated."""
    is_pair = type(x) is tuple and len(x) == 2
    x, own = x if is_pair else (x, x)
    if type(x) is not Tensor or type(own) is not Tensor or not (x.ndim and own.ndim):
        return None
    tensors = [x, own] if is_pair else [x]
    for argument in rest:
        if argument is not None:
            # No layer takes two tensors of edges.
            if type(argument) is not Tensor or argument is not rest[0]:
                return None
            tensors.append(argument)
    if type(edges) is Tensor and edges.layout is torch.strided:
        kind = edges.dtype
    elif type(edges) is Graph:
        kind = None
    else:
        return None
    if forward_ad._current_level >= 0 or torch._C._len_torch_dispatch_stack():
        return None
    gpu = x.get_device()
    stream = torch._C._cuda_getCurrentRawStream(gpu) if x.is_cuda else 0
    # A CUDA graph may outlive the scalars that a warm call keeps.
    if (stream and torch.cuda.is_current_stream_capturing()) or (gpu < 0 and not interprets()):
        return None
    # A layer may copy `x` for its backward pass, unless that is a leaf.
    modes = (
        kind,
        is_pair,
        len(tensors),
        stream,
        torch.is_grad_enabled() and (x.is_leaf,),
        current_scheduling.get(),
        matmul_allows_tf32(),
        autocast_types(),
    )
    return Call(modes, edges, tensors, (x.shape[0], own.shape[0]))


class _Warm(NamedTuple):
    kind: Familiar
    # The model's inputs, with None for each of the call's tensors, and where those go.
    inputs: list[Any]
    places: list[int]
    # An input's place, its type, and the one that autocast gives it.
    casts: list[tuple[int, torch.dtype, torch.dtype]]


class WarmCalls(ModuleState):
    """The calls that were one run of a model, while the module is unchanged.

    `is_pure` says whether a submodule can have no effects.
    """

    def __init__(
        self,
        module: Module,
        hooks: Sequence[dict[Any, Any]],
        steps: Sequence[str],
        is_pure: Callable[[Module], bool],
    ) -> None:
        super().__init__([module], hooks, steps)
        self._may_learn = all(map(is_pure, self.parts)) and not any(self.hooks)
        self._calls: dict[tuple[object, ...], _Warm] = {}

    def repeat(self, call: Call) -> Tensor | None:
        """None if no earlier call was like this one."""
        modes, edges, tensors, sizes = call
        if (warm := self._calls.get(modes)) is None:
            return None
        (matches, device, model, wrt), [*inputs], places, casts = warm
        for i, tensor in enumerate(tensors):
            inputs[places[i]] = tensor
        for place, given, taken in casts:
            if inputs[place].dtype is not given:
                return None
            inputs[place] = inputs[place].to(taken)
        if not matches(*inputs):
            return None
        try:
            if wrt:
                launch = partial(model.launch, edges, sizes, False, wrt, inputs, device)
                return record(launch, inputs)[0]
            return model.launch(edges, sizes, False, wrt, inputs, device)[2][0]
        except UnsupportedInput:
            return None

    def learn(self, module: Module, call: Call, decide: Callable[[], Any]) -> Any:
        """Makes the call, and remembers it if it only passed its tensors and the module's own to a
        model."""
        if not self._may_learn:
            return decide()
        with noting_calls() as noted:
            result = decide()
        if len(noted) != 1:
            return result
        run = noted[0]
        own = {id(value) for table in (vars(module), *self.tables) for value in table.values()}
        positions = {id(each): place for place, each in enumerate(run.given)}
        places = [positions.pop(id(each), -1) for each in call.tensors]
        others = [each for place, each in enumerate(run.inputs) if place not in places]
        if (
            run.adjacency is call.edges
            and (run.sizes, run.reverse) == (call.sizes, False)
            and run.results[0] is result
            and -1 not in places
            and all(is_kept_scalar(each) or (id(each) in own and each.is_leaf) for each in others)
        ):
            inputs = [None if place in places else each for place, each in enumerate(run.inputs)]
            dtypes = [(place, run.given[place].dtype, run.inputs[place].dtype) for place in places]
            casts = [each for each in dtypes if each[1] is not each[2]]
            self._calls[call.modes] = _Warm(run.kind, inputs, places, casts)
        return result
