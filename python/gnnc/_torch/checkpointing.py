"""`torch.utils.checkpoint` makes a call twice, and gives the first what the second saved.

It compares only the tensors' shapes and types. So both calls must take the same path.
"""

from collections.abc import Callable

import torch
from torch.nn.parameter import is_lazy

_saved_tensor_hooks = torch._C._autograd._top_saved_tensors_default_hooks


def may_be_checkpointed() -> bool:
    return _saved_tensor_hooks(False) is not None


def marker_of(path: object) -> torch.Tensor:
    """A tensor to save first, whose shape makes `checkpoint` raise if the paths differ."""
    return torch.empty(0, hash(path) % 2**31, device="cpu")


def initialize_lazy_parts(module: torch.nn.Module, call: Callable[[], object]) -> None:
    """A lazy linear map is torch's in its first call, and fused from the second on. So in a
    checkpoint, that first call is an extra one, which drops nothing and updates no statistics."""
    if not (torch.is_grad_enabled() and any(map(is_lazy, module.parameters()))):
        return
    modes = {part: part.training for part in module.modules()}
    try:
        for part in modes:
            part.training = False
        with torch.no_grad():
            call()
    finally:
        for part, mode in modes.items():
            part.training = mode
