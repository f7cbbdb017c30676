"""Modules whose own code is traced and compiled: any layer that gnnc has no port of."""

import functools
import weakref
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, fx
from torch.compiler import is_compiling, is_dynamo_compiling
from torch_geometric.nn import MessagePassing

from gnnc._importer.findings import Findings
from gnnc._importer.partition import import_regions, is_one_region
from gnnc._torch.adjacency import sizes_of, stand_in_for
from gnnc._torch.aten import tree_leaves, tree_map_only
from gnnc._torch.capture import (
    Capture,
    Untraceable,
    calls_other_code,
    in_parts,
    note_reads,
)
from gnnc._torch.checkpointing import initialize_lazy_parts, is_checkpointed
from gnnc._torch.constants import is_intercepted, whole_or_eager
from gnnc._torch.graph import Graph
from gnnc._torch.guards import find_unguarded_read, guard_deleted_attributes
from gnnc._torch.modules import is_unobserved
from gnnc._torch.reads import Watched
from gnnc._torch.tensors import active_transform, autocast_types
from gnnc._torch.warm_traces import WarmTraces
from gnnc._torch.watching import current_watch, interprets
from gnnc.nn._derived import Derived, class_like, members_replacing, twin_of
from gnnc.nn._obstacles import has_message_hooks

__all__: list[str] = []

Forward = Callable[..., Any]
NOT_TRACED = object()
# Modules of one kind may differ in their options, and so need a trace each. Later ones then start a
# new set, which leaves the earlier ones room for their other modes.
_MOST_SHARED_TRACES, _MOST_SETS = 4, 32

_findings: weakref.WeakKeyDictionary[Any, Findings] = weakref.WeakKeyDictionary()
_callers_findings: ContextVar[Findings] = ContextVar("callers_findings")


def _with_edge_indices(args: Any, kwargs: Any) -> tuple[Any, Any]:
    """The arguments, with an edge_index in place of each Graph."""
    counts: set[object] = set()
    for given in (*args, *kwargs.values()):
        for each in given if isinstance(given, (tuple, list)) else [given]:
            counts.update(each.shape if isinstance(each, Tensor) else [each] * (type(each) is int))

    def convert(value: Any) -> Any:
        if type(value) is not Graph:
            return value
        if not counts.issuperset(sizes_of(value)):
            raise ValueError(
                f"this layer counts nodes by its other arguments, and none fits {value}: pass "
                "features for both sides, or `size`"
            )
        return stand_in_for(value)

    return (*map(convert, args),), {name: convert(value) for name, value in kwargs.items()}


def _unless_hooked(forward: Forward, module: Any, args: Any, kwargs: Any) -> Any:
    """Since the trace looks for hooks, Dynamo stops using it once there are any."""
    is_traced = is_dynamo_compiling() and not has_message_hooks(module)
    return forward(module, *args, **kwargs) if is_traced else NOT_TRACED


class _Trace:
    """Modules share traces, so each is told the findings of only those that it runs."""

    def __init__(self, module: fx.GraphModule, findings: Findings) -> None:
        self.meta = module.meta  # `Capture.watch` looks here for what `note_reads` wrote.
        self._forward, self._findings = module.forward, findings
        self._told = weakref.WeakSet[Findings]()

    def forward(self, *inputs: Any) -> Any:
        if (callers := _callers_findings.get()) not in self._told:
            callers.add(self._findings)
            self._told.add(callers)
        return self._forward(*inputs)


class Traces:
    """What was traced for one `forward`, and one set of parameter shapes."""

    def __init__(self, is_strict: bool) -> None:
        self.count, self._is_strict = 0, is_strict
        self._capture = Capture(self._compile, _unless_hooked)
        # By the kind of call: how to run one that can't be traced whole, and why it can't.
        self._others: dict[object, tuple[Forward, str]] = {}

    def _compile(self, module: fx.GraphModule, _inputs: object) -> Forward:
        if name := calls_other_code(module.graph):
            raise Untraceable(f"tracing {name} could change its derivatives")
        if reason := find_unguarded_read():
            raise Untraceable(reason)
        guard_deleted_attributes()
        compiled, findings = import_regions(module, self._is_strict)
        if self._is_strict and findings.misses:
            _callers_findings.get().add(findings)
            raise Untraceable(findings.misses[0])
        if is_one_region(compiled.graph):
            note_reads(compiled, arguments=("args", "kwargs"))
        return _Trace(compiled, findings).forward

    def watch(self, forward: Forward, module: Any, args: Any, kwargs: Any) -> Watched | None:
        return self._capture.watch(forward, module, *_with_edge_indices(args, kwargs))

    def call(self, forward: Forward, module: Any, args: Any, kwargs: Any, may_trace: bool) -> Any:
        token = _callers_findings.set(findings := findings_of(module))
        try:
            result = self._capture.repeat(forward, module, args, kwargs)
            if result is NOT_TRACED and may_trace:
                result = self._call_anew(forward, module, args, kwargs)
        finally:
            _callers_findings.reset(token)
        if result is not NOT_TRACED and (watch := current_watch.get()):
            found = [(type(module).__name__, stop) for stop in findings.misses]
            watch.fallbacks += [each for each in found if each not in watch.fallbacks]
        return result

    def _call_anew(self, forward: Forward, module: Any, args: Any, kwargs: Any) -> Any:
        given = [each.dtype if isinstance(each, Tensor) else type(each) for each in args]
        kind = module.training, torch.is_grad_enabled(), autocast_types(), *given, *kwargs
        if reason := _obstacle(module, (args, kwargs)):
            self._give_up(module, reason)
            return forward(module, *args, **kwargs)
        if kind in self._others:
            other, reason = self._others[kind]
            self._give_up(module, reason)
            return other(module, *args, **kwargs)
        try:
            result = self._capture.trace(forward, module, args, kwargs)
            if result is not NOT_TRACED:
                self.count += 1
                return result
            reason, has_parts = "torch.compile is turned off", False
        except Untraceable as refusal:
            reason, has_parts = str(refusal), "keep changing" not in str(refusal)
        self._give_up(module, reason)
        # The layers of a model are traced one by one instead.
        other = (
            forward if _has_layers(module) or not has_parts else in_parts(forward, self._compile)
        )
        result = other(module, *args, **kwargs)
        self._others[kind] = other, reason  # A call that raises says nothing about the next.
        return result

    def _give_up(self, module: Any, reason: str) -> None:
        reason = f"it isn't traced whole: {reason}"
        is_miss = not _has_layers(module)
        findings_of(module).add(Findings(stops=[reason]))
        if self._is_strict and is_miss and not any(map(_is_lazy, module.modules())):
            raise NotImplementedError(f"{type(module).__name__} is strict, but {reason}")
        if is_miss and (watch := current_watch.get()):
            watch.fallbacks.append((type(module).__name__, reason))


def _has_layers(module: Any) -> bool:
    parts = [*module.modules()][1:]
    is_compiled = any(is_imported(each) or isinstance(each, Derived) for each in parts)
    return is_compiled and not isinstance(module, MessagePassing)


def _is_lazy(module: Any) -> bool:
    return any(map(torch.nn.parameter.is_lazy, module.parameters(recurse=False)))


def _obstacle(module: Any, arguments: object) -> str:
    if any(map(_is_lazy, module.modules())):
        return "its first call gives its parameters their shapes"
    for tensor in tree_leaves(arguments):
        if isinstance(tensor, Tensor) and tensor.layout is not torch.strided:
            return "it is given a sparse matrix"
        if isinstance(tensor, Tensor) and type(tensor) not in (Tensor, torch.nn.Parameter):
            return f"it is given a {type(tensor).__name__}"
    if has_message_hooks(module) or not all(map(is_unobserved, [*module.modules()][1:])):
        return "it has hooks that a fused layer can't call"
    return ""


_shared: dict[object, deque[Traces]] = {}
_own: weakref.WeakKeyDictionary[Any, Traces] = weakref.WeakKeyDictionary()


def findings_of(module: Any) -> Findings:
    return _findings.get(module) or _findings.setdefault(module, Findings())


def forget_traces(module: Any) -> None:
    _findings.pop(module, None)
    _own.pop(module, None)
    vars(module).pop("_gnnc_warm_traces", None)


def _first_call(forward: Forward, module: Any, args: Any, kwargs: Any) -> Any:
    """The module joins a set of traces that has one for this call, or else one that has room."""
    is_strict = getattr(module, "_is_strict", False)
    shapes = [None if torch.nn.parameter.is_lazy(p) else p.shape for p in module.parameters()]
    key = is_strict, *map(type, module.modules()), *shapes
    sets = _shared.setdefault(key, deque(maxlen=_MOST_SETS))
    for traces in [each for each in [*sets] if each.count >= _MOST_SHARED_TRACES]:
        _own[module] = traces
        result = traces.call(forward, module, args, kwargs, may_trace=False)
        if result is not NOT_TRACED:
            return result
    if not sets or sets[-1].count >= _MOST_SHARED_TRACES:
        sets.append(Traces(is_strict))
    traces = _own[module] = sets[-1]
    return traces.call(forward, module, args, kwargs, may_trace=True)


def _call_on_copies(forward: Forward, module: Any, arguments: tuple[Any, Any]) -> None:
    args, kwargs = tree_map_only(Tensor, Tensor.clone, arguments)
    forward(module, *args, **kwargs)


def _is_on_cpu(module: Any, args: Any, kwargs: Any) -> bool:
    for value in args:
        if type(value) is Tensor and value.is_cuda:
            return False
    tensors = [*tree_leaves((args, kwargs)), *module.parameters()]
    return not any(isinstance(each, Tensor) and each.is_cuda for each in tensors)


def _is_capturing() -> bool:
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


@whole_or_eager
def call_imported(forward: Forward, module: Any, args: Any, kwargs: Any) -> Any:
    """`forward(module, *args, **kwargs)`, compiled where that can be."""
    warm = (attributes := module.__dict__).get("_gnnc_warm_traces")
    if warm is None or warm.owner != id(module):
        warm = attributes["_gnnc_warm_traces"] = WarmTraces(module)
    if (result := warm.repeat(module, args, kwargs)) is not None:
        return result
    if not warm.is_due():
        return _call_traced(forward, module, args, kwargs)
    call = forward, module, args, kwargs
    return warm.learn(
        args,
        kwargs,
        functools.partial(_call_traced, *call),
        lambda: _own[module].watch(*call) if module in _own else None,
    )


def _call_traced(forward: Forward, module: Any, args: Any, kwargs: Any) -> Any:
    has_graph = Graph in map(type, (*args, *kwargs.values()))
    has_relations = "_gnnc_has_relations" in vars(module)
    if has_graph and has_relations and not isinstance(module, MessagePassing):
        return forward(module, *args, **kwargs)  # A trace would lose the Graph's types.
    if has_graph:
        args, kwargs = _with_edge_indices(args, kwargs)
    is_plain = is_intercepted() or bool(active_transform()) or (has_relations and _is_capturing())
    if not is_plain and (traces := _own.get(module)):
        result = traces.call(forward, module, args, kwargs, may_trace=False)
        if result is not NOT_TRACED:
            return result
    # Nothing can be compiled in a CUDA graph capture.
    is_plain = is_plain or fx.Proxy in map(type, args) or _is_capturing()
    if is_plain or (_is_on_cpu(module, args, kwargs) and not interprets()):
        return forward(module, *args, **kwargs)
    if is_checkpointed():
        initialize_lazy_parts(module, lambda: _call_on_copies(forward, module, (args, kwargs)))
    if traces := _own.get(module):
        return traces.call(forward, module, args, kwargs, may_trace=True)
    return _first_call(forward, module, args, kwargs)


def is_imported(module: Any) -> bool:
    return hasattr(type(module), "_gnnc_imports")


def _forward_of(kind: Any) -> Forward:
    @functools.wraps(kind.forward)
    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return kind.forward(self, *args, **kwargs)
        return call_imported(kind.forward, self, args, kwargs)

    return whole_or_eager(forward)


@functools.cache
def imported_class(kind: Any) -> Any:
    """A subclass with the same name and members, whose `forward` is imported."""
    members = {"forward": _forward_of(kind), "_gnnc_imports": True, "__doc__": kind.__doc__}
    if issubclass(kind, MessagePassing) and kind.__module__.startswith("torch_geometric.nn.conv."):
        members |= {"__module__": "gnnc.nn", "_pyg_class": kind}
        return type(kind.__name__, (Derived, kind), members)
    members |= members_replacing(kind, imported_class)
    if issubclass(kind, MessagePassing):
        return class_like(kind, (kind,) if issubclass(kind, Derived) else (Derived, kind), members)
    members["__prepare_scriptable__"] = lambda module: twin_of(module, kind)
    return class_like(kind, (kind,), members)
