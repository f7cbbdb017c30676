"""Repeats a traced call that was one run of a model, without Dynamo's guards or its code.

Those would give the same run again while the arguments have the same sizes, and while nothing else
that the trace has read has changed.
"""

import contextlib
import operator
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._C import _is_tracing, _len_torch_dispatch_stack, _len_torch_function_stack
from torch.autograd import forward_ad

from gnnc._torch.autograd import record
from gnnc._torch.dispatch import NotedCall, noting_calls
from gnnc._torch.errors import NodeIndexError, UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc._torch.reads import Watched
from gnnc._torch.scheduling import current_scheduling
from gnnc._torch.tensors import guard_for
from gnnc._torch.typed_edges import TypedEdges, is_capturing, undo_with_types, with_types
from gnnc._torch.watching import current_watch, interprets

_PLAIN = Tensor, torch.nn.Parameter
_SCALARS = type(None), bool, int, float, str
_MOST_KINDS = 4
# To learn a call takes as long as this many repeats save.
_REPEATS_THAT_PAY = 64


def _picker(places: list[int]) -> Callable[[list[Any]], Sequence[Any]]:
    if len(places) > 1:
        return operator.itemgetter(*places)
    return lambda values: [values[i] for i in places]


class _Warm:
    """Raises TypeError or ValueError if the run can't be made again from other arguments."""

    def __init__(self, run: NotedCall, given: list[Any], result: Any, watched: Watched) -> None:
        _, self._device, self._model, self._wrt = run.kind
        self._sizes, self._watched = run.sizes, watched
        self._places = [i for i, each in enumerate(given) if type(each) in _PLAIN]
        self._scalars = [(i, each) for i, each in enumerate(given) if type(each) in _SCALARS]
        place_of, edges = [*map(id, given)].index, run.adjacency
        self._types: tuple[int, int] | None = None
        if isinstance(edges, TypedEdges):
            edges, types, count = undo_with_types(edges)
            self._types = place_of(id(types)), count
        self._edges = place_of(id(edges))
        self._graph = weakref.ref(run.adjacency) if type(run.adjacency) is Graph else None
        tensors = [*map(given.__getitem__, self._places), *watched.tensors]
        self._tensors_of = _picker(self._places)
        self._inputs_of = _picker([*map([*map(id, tensors)].index, map(id, run.inputs))])
        self._is_tuple = type(result) is tuple
        results = result if self._is_tuple else [result]
        self._results = [*map([*map(id, run.results)].index, map(id, results))]
        # A region may copy a tensor for its backward pass, unless that is a leaf.
        self._leaves = [i for i in self._places if given[i].is_leaf and given[i].requires_grad]
        self._has_modes = torch._C._dynamo.guards.GlobalStateGuard().check
        matches = guard_for(tensors, [False] * len(tensors))
        if not matches or len(self._places) + len(self._scalars) + bool(self._graph) < len(given):
            raise TypeError("an argument can't be compared")
        self._matches = matches

    def repeat(self, module: Any, given: list[Any]) -> Any:
        tensors = [*self._tensors_of(given), *self._watched.tensors]
        edges, wrt, device = given[self._edges], self._wrt, self._device
        if not (
            self._has_modes() and self._matches(*tensors) and self._watched.is_unchanged(module)
        ):
            return None
        for i, scalar in self._scalars:
            if given[i] != scalar:
                return None
        for i in self._leaves:
            if not given[i].is_leaf:
                return None
        if (self._graph and self._graph() is not edges) or (
            device.index is None and not interprets()
        ):
            return None
        inputs = self._inputs_of(tensors)
        launch, sizes = self._model.launch, self._sizes
        if self._types:
            if is_capturing(edges):
                return None
            edges = with_types(edges, given[self._types[0]], sizes, self._types[1])
        try:
            if wrt:
                found = record(partial(launch, edges, sizes, False, wrt, inputs, device), inputs)
            else:
                found = launch(edges, sizes, False, wrt, inputs, device)[2]
        except (NodeIndexError, UnsupportedInput):
            return None  # The region knows what to do about these.
        if self._is_tuple:
            return (*map(found.__getitem__, self._results),)
        return found[self._results[0]]


def _kind_of(given: list[Any], kwargs: dict[str, Any]) -> tuple[object, ...] | None:
    if (
        _len_torch_dispatch_stack()
        or _len_torch_function_stack()
        or forward_ad._current_level >= 0
        or _is_tracing()
        or current_watch.get()
    ):
        return None
    return torch.is_grad_enabled(), current_scheduling.get(), *kwargs, *map(type, given)


class WarmTraces:
    """One module's. It is an attribute of that, and a copy or a pickle has None instead."""

    def __init__(self, module: Any) -> None:
        # A shallow copy of the module has this object too.
        self.owner = id(module)
        self._calls: dict[object, _Warm] = {}
        self._repeats = self._misses = 0
        self._patience = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return {}.get, (0,)

    def repeat(self, module: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """None if no earlier call was like this one."""
        if not self._calls:
            return None
        given = [*args, *kwargs.values()] if kwargs else args
        warm = self._calls.get(_kind_of(given, kwargs))
        if warm is None or (result := warm.repeat(module, given)) is None:
            return None
        self._repeats += 1
        return result

    def is_due(self) -> bool:
        """Whether to learn a call that wasn't repeated. If they keep changing, as batches do, that
        is ever rarer, and the stale ones go so that they cost no time."""
        self._misses += 1
        if self._misses == _REPEATS_THAT_PAY and not self._repeats:
            self._calls.clear()
        return self._misses > self._patience

    def learn(
        self, args: Any, kwargs: Any, call: Callable[[], Any], watch: Callable[[], Watched | None]
    ) -> Any:
        """Makes the call. `watch` gives what its trace reads, if that only runs a model."""
        self._patience = 1 if self._repeats >= _REPEATS_THAT_PAY else 2 * self._patience
        self._repeats = self._misses = 0
        with noting_calls() as noted:
            result = call()
        given = [*args, *kwargs.values()]
        if len(self._calls) >= _MOST_KINDS:
            self._calls.clear()
        with contextlib.suppress(TypeError, ValueError):
            if len(noted) == 1 and (kind := _kind_of(given, kwargs)) and (watched := watch()):
                self._calls[kind] = _Warm(noted[0], given, result, watched)
        return result
