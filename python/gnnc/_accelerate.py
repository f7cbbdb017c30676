"""Turns the PyG layers of a model into gnnc's."""

import functools
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.utils import parametrize
from torch_geometric.nn import MessagePassing

from gnnc import nn
from gnnc.nn._layer import Layer
from gnnc.nn._obstacles import reducers_of

_LAYERS = {layer._pyg_class: layer for layer in (getattr(nn, name) for name in nn.__all__)}


@dataclass
class Report:
    """By their names in the model: the class of each compiled layer, and why each other isn't."""

    swapped: dict[str, str] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [
            f"{verb} {name or 'the model'}: {text}"
            for verb, layers in (("swapped", self.swapped), ("left", self.left))
            for name, text in layers.items()
        ]
        return "\n".join(lines) or "the model has no PyG layers"


def _counterpart(kind: type) -> Any:
    return next((_LAYERS[base] for base in kind.__mro__ if base in _LAYERS), None)


def _obstacle(layer: Any) -> str:
    kind = type(layer)
    if (ours := _counterpart(kind)) is None:
        return f"gnnc.nn has no {kind.__name__}"
    # A subclass of gnnc's layer reaches the compiled `forward` through `super()`.
    if not isinstance(layer, Layer) and kind.forward is not ours._pyg_class.forward:
        return f"{kind.__name__} has its own forward"
    if not isinstance(layer, Layer) and "forward" in vars(layer):
        return "this layer has its own forward"
    return str(ours._gnnc_obstacle(layer, reducers_of(layer)))


def _blank(kind: type) -> Any:
    return object.__new__(_compiled_class(kind))


def _reduce(layer: Any, _protocol: int) -> tuple[object, ...]:
    return _blank, (layer._replaced_class,), layer.__getstate__()


@functools.cache
def _compiled_class(kind: type) -> Any:
    """gnnc's class for PyG's. A user's subclass keeps its name and all its members."""
    if kind in _LAYERS:
        return _LAYERS[kind]
    members = {"__module__": kind.__module__, "_replaced_class": kind, "__reduce_ex__": _reduce}
    return type(kind.__name__, (kind, _counterpart(kind)), members)


def _convert(layer: Any) -> None:
    kind: Any = type(layer)
    if parametrize.is_parametrized(layer):
        # torch has derived a class for this layer alone, and will go back to that class's base.
        layer.__class__ = type(kind.__name__, (_compiled_class(kind.__bases__[0]),), {**vars(kind)})
    else:
        layer.__class__ = _compiled_class(kind)


def accelerate(model: torch.nn.Module, *, strict: bool = False) -> Report:
    """Turns each PyG layer that gnnc.nn has into gnnc's, in place, and reports on every layer.

    A layer stays the same object, with the same attributes and hooks, and is still an instance of
    its class. So optimizers, checkpoints and PyG's tools keep working. `model` may be a layer.

    With `strict`, nothing falls back to PyG's code: a layer that can't be compiled raises
    NotImplementedError here, before anything is changed, and so does a later call that can't be.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    layers = {
        name: each for name, each in model.named_modules() if isinstance(each, MessagePassing)
    }
    report = Report(left={name: why for name, each in layers.items() if (why := _obstacle(each))})
    if strict and report.left:
        raise NotImplementedError(f"strict=True, but not every layer can be compiled:\n{report}")
    for name, layer in layers.items():
        if name in report.left:
            continue
        if not isinstance(layer, Layer):
            _convert(layer)
        if strict:
            layer._is_strict = True
        report.swapped[name] = type(layer).__name__
    return report
