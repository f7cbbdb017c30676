"""Finds the ATen ops that a torch function stands for, by calling it on tensors with no data."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._subclasses import fake_tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from gnnc._torch.constants import silenced, untraced

__all__ = ["tree_leaves", "tree_map", "tree_map_only"]

_NEEDS_DATA = fake_tensor.DynamicOutputShapeException, fake_tensor.DataDependentOutputException


class NeedsValues(Exception):
    """An op's result or its shape depends on the values in a tensor."""


class Call(NamedTuple):
    """One ATen op. `arguments` has all of them, by name and in the order of its schema."""

    name: str
    arguments: dict[str, Any]
    result: Any
    # Tensors that it changes, and whether it changes even their shapes.
    written: list[Tensor]
    reshapes_in_place: bool
    is_recorded: bool
    is_random: bool


def tensors_in(value: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def storage_of(tensor: Tensor) -> object:
    """Equal for a tensor and its views."""
    return StorageWeakRef(tensor.untyped_storage())


def memory_order(tensor: Tensor) -> list[int]:
    """Its dimensions, from the outermost in memory to the innermost."""
    dims = [*range(tensor.dim())]
    return dims if tensor.is_contiguous() else sorted(dims, key=lambda dim: -tensor.stride()[dim])


def is_stand_in(tensor: object) -> bool:
    """Whether it is a plain, dense tensor with no data."""
    return type(tensor) is fake_tensor.FakeTensor and tensor.layout is torch.strided


class _Recorder(TorchDispatchMode):
    def __init__(self, expected: object) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Call] = []
        self.expected = expected

    def __torch_dispatch__(
        self, op: Any, _types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, parameters, kwargs = op.overloadpacket.__name__, op._schema.arguments, kwargs or {}
        try:
            result = op(*args, **kwargs)
        except _NEEDS_DATA:
            if self.expected is None:
                raise NeedsValues(name) from None
            result = self.expected
        if op.namespace != "prim":
            given = {each.name: value for each, value in zip(parameters, args, strict=False)}
            given |= kwargs
            arguments = {each.name: given.get(each.name, each.default_value) for each in parameters}
            changed = [each.name for each in parameters if each.alias_info and each.is_write]
            if "batch_norm" in name and arguments.get("training"):  # Its schema doesn't say so.
                changed += ["running_mean", "running_var"]
            written = tensors_in([arguments.get(each) for each in changed])
            name = name if op.namespace == "aten" else f"{op.namespace}.{name}"
            reshapes = torch.Tag.inplace_view in op.tags
            modes = torch.is_grad_enabled(), torch.Tag.nondeterministic_seeded in op.tags
            self.calls.append(Call(name, arguments, result, written, reshapes, *modes))
        return result


class _FakeMode(fake_tensor.FakeTensorMode):
    # With no GPU, torch would pretend to have one, and crash once the thread that did so has ended.
    avoid_device_init = False


class StandIns:
    """Makes tensors that have shapes but no data, and calls functions on them."""

    def __init__(self) -> None:
        self._mode = _FakeMode(allow_non_fake_inputs=True)

    @contextlib.contextmanager
    def _active(self) -> Iterator[None]:
        # In inference mode, composite ops would arrive whole.
        is_recorded = torch.is_grad_enabled()
        with untraced(), torch.inference_mode(False), torch.set_grad_enabled(is_recorded):  # noqa: SIM117
            with self._mode:
                yield

    def tensor(
        self, shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype, device: object
    ) -> Tensor:
        with self._active():
            return torch.empty_strided(shape, strides, dtype=dtype, device=device)  # type: ignore[arg-type]

    def expand(
        self, function: Callable[[], Any], expected: object = None
    ) -> tuple[list[Call], Any]:
        """Its ops and its result. An op whose result needs data gives `expected`, if set."""
        # torch would log each op that fails, though the caller has an answer for that.
        quiet = silenced(fake_tensor.log)
        with quiet, self._active(), _Recorder(expected) as recorder:
            result = function()
        return recorder.calls, result
