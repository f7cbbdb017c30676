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

from gnnc._torch.autograd import record
from gnnc._torch.dispatch import Familiar, noting_calls
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc._torch.modules import ModuleState
from gnnc._torch.scalars import is_kept_scalar
from gnnc._torch.scheduling import current_scheduling
from gnnc._torch.tensors import autocast_types, matmul_allows_tf32
from gnnc._torch.watching import interprets


def modes_of(x: object, edges: Any, rest: tuple[object, ...]) -> tuple[object, ...] | None:
    """What a call depends on, beside its module and its tensors. None if it can't be repeated."""
    for argument in rest:
        if argument is not None:
            return None
    if type(edges) is Tensor and edges.layout is torch.strided:
        kind = edges.dtype
    elif type(edges) is Graph:
        kind = None
    else:
        return None
    if type(x) is not Tensor or forward_ad._current_level >= 0:
        return None
    if torch._C._len_torch_dispatch_stack():
        return None
    gpu = x.get_device()
    stream = torch._C._cuda_getCurrentRawStream(gpu) if x.is_cuda else 0
    # A CUDA graph may outlive the scalars that a warm call keeps.
    if (stream and torch.cuda.is_current_stream_capturing()) or (gpu < 0 and not interprets()):
        return None
    precision = matmul_allows_tf32(), autocast_types()
    return kind, stream, torch.is_grad_enabled(), current_scheduling.get(), precision


class _Warm(NamedTuple):
    kind: Familiar
    # The type of `x`, and the one that autocast gives it.
    dtypes: tuple[torch.dtype, torch.dtype]
    # The model's inputs after the first, which is `x`.
    others: list[Tensor]


class WarmCalls(ModuleState):
    """The calls `module(x, edges)` that were one run of a model, while the module is unchanged.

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

    def repeat(self, modes: tuple[object, ...], x: Tensor, edges: Any) -> Tensor | None:
        """None if no earlier call was like this one."""
        if (warm := self._calls.get(modes)) is None:
            return None
        matches, device, model, wrt = warm.kind
        given, taken = warm.dtypes
        if x.dtype is not given:
            return None
        inputs = [x if taken is given else x.to(taken), *warm.others]
        if not matches(*inputs):
            return None
        sizes = (x.shape[0],) * 2
        try:
            if wrt:
                launch = partial(model.launch, edges, sizes, False, wrt, inputs, device)
                return record(launch, inputs)[0]
            return model.launch(edges, sizes, False, wrt, inputs, device)[2][0]
        except UnsupportedInput:
            return None

    def learn(
        self, modes: tuple[object, ...], x: Tensor, edges: Any, call: Callable[[], Any]
    ) -> Any:
        """Makes the call, and remembers it if it only passed `x` and its own tensors to a model."""
        if not self._may_learn:
            return call()
        with noting_calls() as noted:
            result = call()
        if len(noted) != 1:
            return result
        run, own = noted[0], {id(value) for table in self.tables for value in table.values()}
        first, *others = run.inputs
        if (
            run.first is x
            and run.adjacency is edges
            and (run.sizes, run.reverse) == ((x.shape[0],) * 2, False)
            and run.results[0] is result
            and all(is_kept_scalar(each) or (id(each) in own and each.is_leaf) for each in others)
        ):
            self._calls[modes] = _Warm(run.kind, (x.dtype, first.dtype), others)
        return result
