"""`torch.utils.checkpoint` makes a call twice, and gives the first what the second saved.

It compares only the tensors' shapes and types. So both calls must take the same path.
"""

import weakref
from collections.abc import Callable

import torch
from torch.nn.parameter import is_lazy

_saved_tensor_hooks = torch._C._autograd._top_saved_tensors_default_hooks
_initialized: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()


def is_checkpointed() -> bool:
    """Whether this is the call or its recomputation. A reentrant checkpoint needs nothing."""
    hooks = _saved_tensor_hooks(False)
    return hooks is not None and getattr(hooks[0], "__module__", "") == "torch.utils.checkpoint"


def marker_of(path: object) -> torch.Tensor:
    """A tensor to save first, whose shape makes `checkpoint` raise if the paths differ."""
    return torch.empty(0, hash(path) % 2**31, device="cpu")


def initialize_lazy_parts(module: torch.nn.Module, call: Callable[[], object]) -> None:
    """A lazy linear map is torch's in its first call, and fused from the second on. So in a
    checkpoint, that first call is an extra one, which drops nothing and updates no statistics."""
    # A part that no call uses stays lazy.
    if module in _initialized or not any(map(is_lazy, module.parameters())):
        return
    _initialized.add(module)
    modes = {part: part.training for part in module.modules()}
    try:
        for part in modes:
            part.training = False
        with torch.no_grad():
            call()
    finally:
        for part, mode in modes.items():
            part.training = mode
