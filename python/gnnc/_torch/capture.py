"""Runs a module's `forward` through Dynamo, which gives its ops as a graph.

Dynamo replays the code's side effects, and traces it again when anything that it read has changed.
"""

import contextlib
import functools
import inspect
import logging
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, fx
from torch._C._dynamo.eval_frame import _debug_get_cache_entry_list as _traces_of

from gnnc._torch.constants import silenced
from gnnc._torch.guards import UNSAFE_SHORTCUTS, guard_missing_keys, skip_unguarded_parts
from gnnc._torch.reads import Watched, list_reads
from gnnc._torch.relations import sum_relations
from gnnc._torch.watching import is_importing

Backend = Callable[[fx.GraphModule, list[Any]], Callable[..., Any]]

# A layer whose code keeps reading new values, such as a counter, ends up with torch.
_MOST_TRACES = 16
_SETTINGS = {
    "accumulated_recompile_limit": 256,
    "capture_dynamic_output_shape_ops": True,
    "capture_scalar_outputs": True,
    # Each op that is left to torch checks its own sizes, and so does each region.
    "do_not_emit_runtime_asserts": True,
    "optimize_ddp": False,
    "recompile_limit": _MOST_TRACES,
    "record_runtime_overhead": False,
    "specialize_float": True,
    "trace_numpy": False,
}


class Untraceable(Exception):
    """Dynamo can't give the call as one graph. None of it has run."""


@functools.cache
def follow_node_counts() -> None:
    """Dynamo can't follow `data.num_nodes`, which reads a property through `super()`."""
    from torch_geometric.data.data import BaseData, Data

    count = BaseData.num_nodes.fget

    @torch.compiler.substitute_in_graph(Data.num_nodes.fget)
    def num_nodes(self: Any) -> Any:
        return count(self)


@contextlib.contextmanager
def _tracing(**settings: object) -> Iterator[None]:
    from torch._dynamo import config
    from torch.fx.experimental import _config as shape_config

    guard_missing_keys()
    follow_node_counts()
    torch.compiler.allow_in_graph(sum_relations)
    settings |= {name: False for name in UNSAFE_SHORTCUTS if hasattr(config, name)}
    token = is_importing.set(True)
    try:
        with (
            config.patch(_SETTINGS | settings),
            # Equal numbers of nodes and edges are still two numbers.
            shape_config.patch(use_duck_shape=False),  # type: ignore[attr-defined]
            # The report says what wasn't traced, and why.
            silenced(logging.getLogger("torch._dynamo")),
            silenced(logging.getLogger("torch._subclasses.fake_tensor")),
            silenced(logging.getLogger("torch.fx.experimental.symbolic_shapes")),
        ):
            yield
    finally:
        is_importing.reset(token)


@contextlib.contextmanager
def _following_gru_cells() -> Iterator[None]:
    """torch doesn't say what shapes a GPU's `GRUCell` gives, so Dynamo would stop at one."""

    def results(gates: Tensor, _hidden_gates: Tensor, hidden: Tensor, *_: object) -> object:
        rows, width = hidden.shape
        return gates.new_empty(rows, width), gates.new_empty(rows, 5 * width)

    name = "aten::_thnn_fused_gru_cell"
    with torch.library._scoped_library("aten", "IMPL") as library:
        if not torch._C._dispatch_has_kernel_for_dispatch_key(name, "Meta"):
            library.impl(name, results, "Meta")
        yield


def _reason(error: Exception) -> str:
    cause = getattr(error, "inner_exception", error)
    frames = getattr(error, "real_stack", None)
    line = f"{frames[-1].filename.rpartition('/')[2]}:{frames[-1].lineno}: " if frames else ""
    return line + str(cause).strip().partition("\n")[0]


def _as_function(code: types.CodeType, scope: dict[str, Any]) -> Callable[..., Any]:
    """A trace's code, without the wrappers that hide its calls from Dynamo, which isn't looking."""
    from torch._dynamo import utils

    own = {**scope}
    for name in code.co_names:
        if scope.get(name) is utils:
            own[name] = types.SimpleNamespace(**vars(utils) | {"call_size": torch.Tensor.size})
        elif name.startswith("__compiled_fn"):
            own[name] = inspect.unwrap(scope[name])
    return types.FunctionType(code, own)


class Capture:
    """Some traces of a module-level function. Each serves any number of nodes and edges."""

    def __init__(self, backend: Backend, function: Any) -> None:
        # Dynamo keeps its traces on a code object, so these get one of their own.
        self._code = function.__code__.replace()
        self._entry = types.FunctionType(self._code, function.__globals__)
        self._names = self._code.co_varnames[: self._code.co_argcount]
        self._backend = backend
        # By the id of a trace's code, which each keeps alive.
        self._functions: dict[int, Callable[..., Any]] = {}

    def repeat(self, *call: Any) -> Any:
        """Runs a trace that fits the call, or else the function itself. To look for it here is
        quicker than Dynamo's hook into Python's frames."""
        arguments = dict(zip(self._names, call, strict=True))
        for trace in _traces_of(self._code):
            # Dynamo empties a trace when an object that it was made for is freed.
            if (code := trace.code) and trace.guard_manager.check(arguments):
                if (function := self._functions.get(id(code))) is None:
                    function = _as_function(code, self._entry.__globals__)
                    self._functions[id(code)] = function
                return function(*call)
        return self._entry(*call)

    def watch(self, *call: Any) -> Watched | None:
        """What the trace that fits the call reads, if its backend has called `note_reads`."""
        arguments, scope = dict(zip(self._names, call, strict=True)), self._entry.__globals__
        for trace in _traces_of(self._code):
            if (code := trace.code) and trace.guard_manager.check(arguments):
                graphs = [scope[name] for name in code.co_names if name.startswith("__compiled_fn")]
                module = getattr(inspect.unwrap(graphs[0]), "__self__", None) if graphs else None
                reads = getattr(module, "meta", {}).get("gnnc_reads")
                return reads and Watched(reads, arguments, scope)
        return None

    def trace(self, *call: Any) -> Any:
        from torch._dynamo.exc import FailOnRecompileLimitHit, TorchDynamoException

        self._functions.clear()
        traced = torch.compile(self._entry, backend=self._backend, dynamic=True, fullgraph=True)
        try:
            with _tracing(), _following_gru_cells():
                return traced(*call)
        except FailOnRecompileLimitHit as error:
            reason = f"it was traced {_MOST_TRACES} times, since values that it reads keep changing"
            raise Untraceable(reason) from error
        except TorchDynamoException as error:
            raise Untraceable(_reason(error)) from error


def in_parts(function: Callable[..., Any], backend: Backend) -> Callable[..., Any]:
    """`function`, traced as a graph between each two things that Dynamo can't follow."""
    skip_unguarded_parts()
    traced = torch.compile(function, backend=backend, dynamic=True)

    def call(*args: Any, **kwargs: Any) -> Any:
        with _tracing(suppress_errors=True, capture_scalar_outputs=False):
            return traced(*args, **kwargs)

    return call


def note_reads(module: fx.GraphModule, arguments: tuple[str, ...]) -> None:
    """For a backend to call on the module whose `forward` it returns. It does nothing if the traced
    code has effects."""
    from torch._dynamo.symbolic_convert import InstructionTranslator
    from torch._dynamo.variables import TensorVariable

    output = InstructionTranslator.current_tx().output
    effects = output.side_effects
    # A new object can outlive the call only in an older one, or as a result's attribute.
    lasting = [
        each
        for each in effects.id_to_variable.values()
        if each.source or (type(each) is TensorVariable and each in effects.store_attr_mutations)
    ]
    if not (any(map(effects.is_modified, lasting)) or effects.tensor_hooks or output.random_calls):
        module.meta["gnnc_reads"] = list_reads(output.guards, arguments)


def calls_other_code(graph: fx.Graph) -> str:
    """The name of an op whose traced form may have other derivatives than the code had, if any."""
    for node in graph.nodes:
        is_own = getattr(node.target, "namespace", "") == "gnnc"
        if is_own or isinstance(node.target, torch._ops.HigherOrderOperator):
            return str(node.target.__name__)
    return ""


def with_inductor(module: fx.GraphModule, inputs: list[Any], **options: Any) -> Any:
    from torch._dynamo.backends.registry import lookup_backend

    return lookup_backend("inductor")(module, inputs, **options)
