"""Whether gnnc can use a GPU at all. Where it can't, layers run PyG's code."""

import functools
import warnings

from gnnc._native.capi import describe_machine
from gnnc._torch.constants import constant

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
