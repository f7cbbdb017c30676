"""Writes a PyTorch model as files that run with no Python."""

import inspect
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, fx

from gnnc._importer.whole import Whole, import_whole
from gnnc._torch.capture import Capture, Untraceable
from gnnc.nn._obstacles import has_message_hooks


class _Imported(Exception):
    """Ends the trace before the model runs."""


def _call(model: torch.nn.Module, inputs: tuple[Any, ...]) -> Any:
    return model(*inputs)


def _input_names(model: torch.nn.Module, inputs: Sequence[Any]) -> dict[int, str]:
    names: dict[int, str] = {}

    def add(name: str, value: Any) -> None:
        if isinstance(value, dict | tuple | list):
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                add(f"{name}.{key}", part)
        elif isinstance(value, Tensor):
            if names.setdefault(id(value), name) != name:
                raise ValueError(f"{names[id(value)]} and {name} are one tensor: pass a copy")
        elif not (value is None or isinstance(value, bool | int | float | str)):
            raise TypeError(f"{name} must be a tensor or a constant, not a {type(value).__name__}")

    for name, value in inspect.signature(model.forward).bind(*inputs).arguments.items():
        add(name, value)
    return names


def export(
    model: torch.nn.Module, example_inputs: Sequence[Any], folder: str | os.PathLike[str]
) -> None:
    """Writes `model.mlir` and `weights.safetensors`, for `gnn-opt`, `gnn-run` and the C API.

    The example gives the inputs' widths and types: the model serves any graph. Each input has the
    name of its parameter in `forward`, and each weight its name in the `state_dict`.

    An op that can't be exported raises NotImplementedError, which names it and its line.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if not isinstance(example_inputs, tuple | list):
        kind = type(example_inputs).__name__
        raise TypeError(f"example_inputs must be a tuple of the model's arguments, not a {kind}")
    if has_message_hooks(model):
        raise NotImplementedError("a layer with message passing hooks can't be exported")
    inputs = _input_names(model, example_inputs)
    weights = {id(each): name for name, each in (*model.named_buffers(), *model.named_parameters())}
    found: list[Whole] = []

    def take(module: fx.GraphModule, values: list[Any]) -> Any:
        found.append(import_whole(module, values, inputs, weights))
        raise _Imported

    try:
        with torch.no_grad():
            Capture(take, _call).trace(model, (*example_inputs,))
        raise Untraceable("it computes nothing, or torch.compile is turned off")
    except Untraceable as refusal:
        if not found:
            raise NotImplementedError(
                f"{type(model).__name__} can't be exported: {refusal}"
            ) from refusal
    Path(folder).mkdir(parents=True, exist_ok=True)
    save_file(found[0].weights, Path(folder, "weights.safetensors"))
    Path(folder, "model.mlir").write_text(found[0].text)
