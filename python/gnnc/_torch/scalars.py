"""Numbers that reach a kernel as one-element tensors, so that a new value compiles nothing."""

import functools

import torch

from gnnc._torch.constants import is_intercepted
from gnnc._torch.tensors import current_stream


def draw_seed(device: torch.device) -> torch.Tensor:
    """A seed for `gnn.random`, from torch's generator: the bits of a random normal float32."""
    return torch.randint(1 << 23, 255 << 23, (1,), dtype=torch.int32, device=device).view(
        torch.float32
    )


def _filled(value: float, device: torch.device) -> torch.Tensor:
    return torch.full((1,), value, dtype=torch.float32, device=device)


# A tensor is filled on one stream, and a call's guard needs a different tensor for each name.
@functools.lru_cache(maxsize=256)
def _kept(value: float, device: torch.device, _stream: int, _name: str) -> torch.Tensor:
    with torch.inference_mode(False):
        kept = _filled(value, device)
    vars(kept)["is_kept_scalar"] = True
    return kept


def is_kept_scalar(tensor: torch.Tensor) -> bool:
    """Whether `scalar` gives this tensor for its value each time, on this stream."""
    return "is_kept_scalar" in vars(tensor)


def scalar(name: str, value: float, device: torch.device) -> torch.Tensor:
    if is_intercepted() or torch._C._are_functorch_transforms_active():
        return _filled(value, device)
    stream = current_stream(device)
    # What a capture fills holds nothing until a replay, and what it reads must outlive the cache.
    if stream and torch.cuda.is_current_stream_capturing():
        return _filled(value, device)
    return _kept(value, device, stream, name)


def dropout_inputs(share: float, device: torch.device) -> tuple[torch.Tensor | None, ...]:
    """A model's `dropout` and `seed`. Where nothing is dropped, it has neither."""
    return (scalar("dropout", share, device), draw_seed(device)) if share else (None, None)
