"""The one way from tensors to a model's results, for layers, ops and compiled models."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import is_grad_enabled
from torch._C import _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from gnnc._ir.builder import ELEMENT_TYPES, Type, Types
from gnnc._torch import library
from gnnc._torch.adjacency import Adjacency, Sizes
from gnnc._torch.autograd import record
from gnnc._torch.constants import memoized, never_traced, whole_or_eager
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.evaluator import evaluate, primitives_of
from gnnc._torch.model import Model, outline, wanted_gradients
from gnnc._torch.scheduling import current_scheduling
from gnnc._torch.tensors import Guard, autocast_types, guard_for, is_transformed, matmul_allows_tf32
from gnnc._torch.typed_edges import TypedEdges, build_checked
from gnnc._torch.watching import interprets

Build = Callable[[Any, Any], str]
Tensors = Sequence[torch.Tensor | None]

# A call that has run: a test for tensors like its own, their device, its model and its gradients.
Familiar = tuple[Guard, torch.device, Model, tuple[int, ...]]


class NotedCall(NamedTuple):
    kind: Familiar
    adjacency: Adjacency | TypedEdges
    sizes: Sizes
    reverse: bool
    # The inputs, before autocast and after it.
    given: list[torch.Tensor]
    inputs: list[torch.Tensor]
    results: list[torch.Tensor]


_noted_calls: ContextVar[list[NotedCall] | None] = ContextVar("gnnc.noted_calls", default=None)

_models: dict[tuple[object, ...], Model] = {}
_familiar: dict[tuple[object, ...], list[Familiar]] = {}


@contextlib.contextmanager
def noting_calls() -> Iterator[list[NotedCall]]:
    """The list gets each call that is like an earlier one."""
    noted: list[NotedCall] = []
    token = _noted_calls.set(noted)
    try:
        yield noted
    finally:
        _noted_calls.reset(token)


def check_tensors(**tensors: object) -> None:
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")


def bind(
    names: Sequence[str], given: Sequence[object], named: dict[str, Any], defaults: dict[str, Any]
) -> dict[str, Any]:
    """A call's arguments, by name and in order."""
    if len(given) > len(names):
        raise TypeError(f"the model takes {len(names)} tensors, not {len(given)}: {names}")
    for name in named:
        if name in names[: len(given)]:
            raise TypeError(f"{name!r} is given both by position and by name")
        if name not in names:
            raise TypeError(f"the model has no input {name!r}; it has {names}")
    known = {**defaults, **named, **dict(zip(names[: len(given)], given, strict=True))}
    if missing := [name for name in names if name not in known]:
        raise TypeError(f"the model also needs {', '.join(map(repr, missing))}")
    return {name: known[name] for name in names}


def own_text(options: tuple[str], _types: object) -> str:
    """The `build` of a user's own MLIR. torch has no code for that, so a CPU interprets it."""
    return options[0]


def _narrowed_dtype(tensor: torch.Tensor) -> torch.dtype:
    dtype, device = tensor.dtype, tensor.device.type
    narrows = dtype in ELEMENT_TYPES and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if narrows else dtype


def _type(tensor: torch.Tensor | None, role: str) -> Type | None:
    if tensor is None:
        return None
    dtype = _narrowed_dtype(tensor) if role in "xw" else tensor.dtype
    return dtype, (None, *tensor.shape[1:]) if role in "xr" else tuple(tensor.shape), tensor.dtype


def _types(tensors: Tensors, roles: str) -> Types:
    return tuple([_type(tensor, role) for tensor, role in zip(tensors, roles, strict=True)])


@memoized
def _text_or_refusal(build: Build, options: object, types: Types) -> tuple[str, str]:
    try:
        primitives_of(text := build(options, types))
    except ValueError as refusal:
        return "", str(refusal)
    return text, ""


def _text(build: Build, options: object, types: Types) -> str:
    text, refusal = _text_or_refusal(build, options, types)
    if refusal:  # Raised out here, where torch.compile can follow it to a handler.
        raise UnsupportedInput(refusal)
    return text


def check_model(build: Build, options: object, tensors: Tensors, roles: str) -> None:
    """Raises UnsupportedInput if the compiler would refuse it. torch.compile can trace this."""
    _text(build, options, _types(tensors, roles))


def model_for(build: Build, options: object, tensors: Tensors, roles: str) -> Model:
    """What `run` would run."""
    key = [build, options, roles, current_scheduling.get(), matmul_allows_tf32(), autocast_types()]
    for i, tensor in enumerate(tensors):
        if tensor is None:
            key.append(None)
        else:
            shape = tensor.shape
            key.append(tensor.dtype)
            # A slice of a shape takes longer than all the rest.
            key.append(shape if roles[i] in "wp" else shape[1] if len(shape) == 2 else shape[1:])
    if model := _models.get(frozen := tuple(key)):
        return model
    text = _text(build, options, _types(tensors, roles))
    return _models.setdefault(frozen, library.scheduled_model(text, tensors))


@memoized
def _row_owners(text: str) -> tuple[int, int]:
    """The positions of inputs whose rows count the sources, and the destinations."""
    rows = [port.rows for port in outline(text).inputs]
    found = [
        next((i for i, counted in enumerate(rows) if counted in (side, "nodes")), None)
        for side in ("sources", "destinations")
    ]
    if not (known := [i for i in found if i is not None]):
        raise ValueError("no input has a row per node, so this needs a gnnc.Graph to count them")
    return known[0], known[-1]


def _count_nodes(text: str, adjacency: object, inputs: Sequence[torch.Tensor]) -> Sizes:
    if not isinstance(adjacency, torch.Tensor) or adjacency.layout is not torch.strided:
        return 0, 0
    sources, destinations = _row_owners(text)
    return inputs[sources].shape[0], inputs[destinations].shape[0]


@whole_or_eager
def run(
    build: Build,
    options: tuple[object, ...],
    adjacency: Adjacency | TypedEdges,
    sizes: Sizes | None,
    *tensors: torch.Tensor | None,
    roles: str,
    reverse: bool = False,
) -> list[torch.Tensor]:
    """Runs the model whose text is `build(options, types)`, and returns its results.

    `build` is a module-level function, called once for each `options` and `types`. `options` holds
    constants: None, bools, numbers, strings, dtypes and tuples of them. `reverse` turns every edge
    round, as PyG's `flow="target_to_source"` does.

    `sizes` is an edge_index's (sources, destinations): other adjacencies know their own. None takes
    them from the tensors' rows, and a side that has no tensor is as large as the other.

    `roles` has a letter for each tensor:

    |                         | autocast narrows it | it keeps its type |
    | a row per node or edge  | x                   | r                 |
    | a fixed shape           | w                   | p                 |

    `types` has each tensor's `Type`. Autocast's casts are in the model, where they can be fused,
    except for those of rows in training. A tensor that is None has the type None, and is no
    argument of the model. A tensor may have any shape that flattens to the model's, such as
    `[1, H, C]` for `tensor<H*C>`: that is quicker than a view, which autograd would record.
    """
    inputs = [tensor for tensor in tensors if tensor is not None]

    # Whatever traces or intercepts torch's ops must see one.
    if is_compiling() or _len_torch_dispatch_stack():
        assert not isinstance(adjacency, TypedEdges)
        if is_compiling() and build is own_text and getattr(adjacency, "num_types", None):
            # How many pairs a typed graph has, and so what a model saves, can't be traced.
            return _run_untraced(build, options, adjacency, sizes, *tensors, roles=roles)
        text = _text(build, options, _types(tensors, roles))
        sizes = sizes or _count_nodes(text, adjacency, inputs)
        return library.call(text, adjacency, sizes, reverse, inputs)

    given, narrow_types = inputs, autocast_types()
    if narrow_types and is_grad_enabled():
        # As in torch, autograd keeps this copy, and so the caller may overwrite the rows.
        tensors = tuple(
            each.to(_narrowed_dtype(each)) if role == "x" and each is not None else each
            for each, role in zip(tensors, roles, strict=True)
        )
        inputs = [tensor for tensor in tensors if tensor is not None]

    key = (
        build,
        options,
        roles,
        current_scheduling.get(),
        matmul_allows_tf32(),
        narrow_types,
        is_grad_enabled(),
        forward_ad._current_level,
        *map(type, tensors),
    )
    matches: Guard | None
    for kind in _familiar.get(key, ()):
        matches, device, model, wrt = kind
        if matches(*inputs) and (device.type != "cpu" or build is own_text or interprets()):
            sizes = sizes or _count_nodes(model.text, adjacency, inputs)
            launch = partial(model.launch, adjacency, sizes, reverse, wrt, inputs, device)
            results = record(launch, inputs) if wrt else launch()[2]
            if (noted := _noted_calls.get()) is not None:
                noted.append(NotedCall(kind, adjacency, sizes, reverse, given, inputs, results))
            return results

    if torch._C._is_tracing():
        raise NotImplementedError("gnnc's ops don't run under torch.jit.trace: use torch.compile")
    model, wrt = model_for(build, options, tensors, roles), wanted_gradients(inputs)
    sizes = sizes or _count_nodes(model.text, adjacency, inputs)
    if is_transformed(inputs) or (build is not own_text and inputs[0].is_cpu and not interprets()):
        if isinstance(adjacency, TypedEdges):
            adjacency = build_checked(adjacency, quick=True)
        return evaluate(model.text, outline(model.text).inputs, adjacency, sizes, reverse, inputs)
    launch = partial(model.launch, adjacency, sizes, reverse, wrt, inputs)
    results = record(launch, inputs) if wrt else launch()[2]
    has_rows = [role in "xr" for role, each in zip(roles, tensors, strict=True) if each is not None]
    if (matches := guard_for(inputs, has_rows)) is not None:
        _familiar.setdefault(key, []).append((matches, adjacency.device, model, wrt))
    return results


_run_untraced = never_traced(run)


class OwnModel:
    """`run` for one text, whose tensors keep their types. It skips the search for a model while the
    calls stay alike."""

    def __init__(self, text: str, roles: str) -> None:
        self._options, self._roles = (text,), roles
        self._last: tuple[object, Familiar] | None = None

    def __call__(
        self, adjacency: Adjacency, sizes: Sizes, inputs: Sequence[torch.Tensor]
    ) -> list[torch.Tensor]:
        modes = (
            current_scheduling.get(),
            matmul_allows_tf32(),
            is_grad_enabled(),
            forward_ad._current_level,
            _len_torch_dispatch_stack(),
        )
        if (last := self._last) and last[0] == modes and _noted_calls.get() is None:
            matches, device, model, wrt = last[1]
            if matches(*inputs):
                if not wrt:
                    return model.launch(adjacency, sizes, False, wrt, inputs, device)[2]
                return record(
                    partial(model.launch, adjacency, sizes, False, wrt, inputs, device), inputs
                )
        with noting_calls() as noted:
            results = run(own_text, self._options, adjacency, sizes, *inputs, roles=self._roles)
        if noted:
            self._last = modes, noted[0].kind
        if (outer := _noted_calls.get()) is not None:
            outer += noted
        return results
