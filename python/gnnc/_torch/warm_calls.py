"""Repeats a module's compiled call, without working out again whether and how to compile it.

That work takes longer than a small graph's kernels do. It depends only on the module, on the kinds
of its inputs and on torch's modes, and seeing that none of them has changed is quick.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import Module

from gnnc._torch.autograd import record
from gnnc._torch.dispatch import Familiar, NotedCall, noted_calls
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc._torch.modules import hook_tables
from gnnc._torch.scalars import is_kept_scalar
from gnnc._torch.scheduling import current_scheduling
from gnnc._torch.tensors import autocast_types, matmul_allows_tf32
from gnnc._torch.watching import interprets

# It changes whenever a dictionary does. torch.compile's guards use it too.
_version_of = torch._C._dynamo.guards.dict_version
_forward_of = operator.attrgetter("__class__.forward")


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


class WarmCalls:
    """The calls `module(x, edges)` that were one run of a model, while the module is unchanged.

    `hooks` are the module's own tables of them, beside torch's. `methods_of` gives those of its
    class's methods that matter. `is_pure` says whether a submodule can have no effects.
    """

    def __init__(
        self,
        module: Module,
        hooks: Sequence[dict[Any, Any]],
        methods_of: Callable[[type], object],
        is_pure: Callable[[Module], bool],
    ) -> None:
        parts = [*module.modules()]
        self._attributes, self._parts, self._methods_of = vars(module), parts[1:], methods_of
        self._tables = [
            table
            for part in parts
            for table in (vars(part), part._parameters, part._buffers, part._modules)
        ]
        self._hooks = [*hooks, *hook_tables(parts[1:])]
        self._may_learn = all(map(is_pure, self._parts)) and not any(self._hooks)
        self._state: tuple[object, ...] = ()
        self._calls: dict[tuple[object, ...], _Warm] = {}
        self._facts: dict[object, Any] = {}

    def _state_of(self, module: Module) -> tuple[object, ...]:
        return (
            self._methods_of(type(module)),
            type(module),
            *map(_version_of, self._tables),
            *map(_forward_of, self._parts),
            any(self._hooks),
        )

    def start(self, module: Module) -> None:
        """Takes the module as it is now, which may have this object as an attribute."""
        self._state = self._state_of(module)

    def describes(self, module: Module) -> bool:
        # A shallow copy of the module has this object too.
        return module.__dict__ is self._attributes and self._state_of(module) == self._state

    def recall(self, find: Callable[[Any], Any], module: Module) -> Any:
        """`find(module)`, which must depend on nothing else."""
        if not self._may_learn:
            return find(module)
        return self._facts.get(find) or self._facts.setdefault(find, find(module))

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
        noted: list[NotedCall] = []
        token = noted_calls.set(noted)
        try:
            result = call()
        finally:
            noted_calls.reset(token)
        if len(noted) != 1:
            return result
        run, own = noted[0], {id(value) for table in self._tables for value in table.values()}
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
