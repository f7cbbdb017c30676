"""Whether gnnc can use a GPU at all. Where it can't, layers run PyG's code."""

import functools
import warnings

import torch

from gnnc._native.capi import describe_machine
from gnnc._torch.constants import constant, memoized

NEEDED_PARTS = "gpu", "nvrtc", "cublaslt"


@functools.cache
def _find_obstacle(gpu: int | None) -> str:
    if gpu is None:
        return ""
    parts = describe_machine(gpu)
    causes = [parts[name]["missing"] for name in NEEDED_PARTS if "missing" in parts[name]]
    return f"gnnc can't use cuda:{gpu}: {causes[0]}" if causes else ""


@functools.cache
def _warn_once(reason: str) -> None:
    warnings.warn(f"{reason}. Its layers run PyG's code there.", RuntimeWarning, stacklevel=2)


@constant
def gpu_obstacle(gpu: int | None) -> str:
    """Takes a device's index, which is None for the CPU. Returns "" if the device can be used."""
    if reason := _find_obstacle(gpu):
        _warn_once(reason)
    return reason


@memoized
def _is_sm80_or_later(gpu: int) -> bool:
    return torch.cuda.get_device_capability(gpu) >= (8, 0)


def multiplies_by_type(device: torch.device) -> bool:
    return device.type != "cuda" or _is_sm80_or_later(device.index)
