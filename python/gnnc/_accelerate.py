"""Turns the layers of a model into gnnc's."""

import functools
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch.nn.utils import parametrize
from torch_geometric.nn import MessagePassing

from gnnc import nn
from gnnc._code_words import is_pygs_model, is_users, methods_with_sparse_products, moves_rows
from gnnc._importer.findings import Findings
from gnnc._sparse_products import sparse_class
from gnnc.nn._derived import class_like, members_replacing
from gnnc.nn._imported import findings_of, forget_traces, imported_class, is_imported
from gnnc.nn._layer import Layer
from gnnc.nn._obstacles import instance_obstacle
from gnnc.nn._to_hetero import join_relations
from gnnc.nn._typed import TypedModule

_PORTS: dict[type, Any] = {port._pyg_class: port for port in nn.PORTS}
_PORTED = Layer, TypedModule


@dataclass
class Report:
    """By their names in the model: the class of each converted module, and why each other layer
    isn't. `regions` and `stops` grow as the modules are called."""

    swapped: dict[str, str] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)
    _modules: dict[str, torch.nn.Module] = field(default_factory=dict, repr=False, compare=False)

    def _findings(self) -> dict[str, Findings]:
        return {name: findings_of(module) for name, module in self._modules.items()}

    @property
    def regions(self) -> dict[str, list[str]]:
        """For each traced module, the parts of its code that were compiled."""
        return {name: [*each.compiled] for name, each in self._findings().items() if each.compiled}

    @property
    def stops(self) -> dict[str, list[str]]:
        """For each traced module, the ops that were left to torch, with their lines and reasons."""
        return {name: [*each.stops] for name, each in self._findings().items() if each.stops}

    def __str__(self) -> str:
        entries = [("swapped", *entry) for entry in self.swapped.items()]
        entries += [("left", *entry) for entry in self.left.items()]
        for verb, found in ("compiled in", self.regions), ("stopped in", self.stops):
            entries += [(verb, name, text) for name, texts in found.items() for text in texts]
        lines = [f"{verb} {name or 'the model'}: {text}" for verb, name, text in entries]
        return "\n".join(lines) or "the model has no message passing"


def _port_of(layer: Any) -> Any:
    """The class with hand-written models for this layer, if any. A subclass of gnnc's reaches those
    through `super()`, but a subclass of PyG's doesn't."""
    kind = type(layer)
    port = next((_PORTS[base] for base in kind.__mro__ if base in _PORTS), None)
    return (
        port
        if port and (isinstance(layer, _PORTED) or kind.forward is port._pyg_class.forward)
        else None
    )


def _is_importable(layer: Any) -> bool:
    return hasattr(_port_of(layer), "_gnnc_is_importable")


def _should_import(module: torch.nn.Module) -> bool:
    """A user's module is traced whole, so that the ops between its layers fuse too. A port is
    faster than its traced code, so one inside it rules that out, unless the importer knows it."""
    if isinstance(module, MessagePassing):
        return _port_of(module) is None
    kind = type(module)
    parts: list[Any] = [*module.modules()]
    has_layers = any(isinstance(each, MessagePassing) for each in parts)
    is_eligible = is_users(kind) or (is_pygs_model(kind) and not has_layers)
    if not is_eligible or kind.forward is torch.nn.Module.forward:
        return False
    if not all(map(_is_importable, filter(_port_of, parts))):
        return False
    return has_layers or any(moves_rows(each.__class__) for each in parts)


def _obstacle(layer: Any) -> str:
    if "forward" in vars(layer) and not isinstance(layer, _PORTED):
        return "this layer has its own forward"
    port = _port_of(layer)
    return instance_obstacle(layer, port._pyg_class) if port and issubclass(port, Layer) else ""


@functools.cache
def _ported_class(kind: type) -> Any:
    """gnnc's class for PyG's. A user's subclass keeps its name and all its members."""
    if kind in _PORTS:
        return _PORTS[kind]
    port = next(_PORTS[base] for base in kind.__mro__ if base in _PORTS)
    return class_like(kind, (kind, port), members_replacing(kind, _ported_class))


def _class_for(module: Any) -> Any:
    """What gives the class that it is converted to, if it is."""
    if _port_of(module):
        return _ported_class
    if _should_import(module):
        return imported_class
    # A layer inside it would be slowed by the search for sparse products.
    has_layers = any(isinstance(each, MessagePassing) for each in module.modules())
    return sparse_class if methods_with_sparse_products(type(module)) and not has_layers else None


def _convert(module: Any, class_for: Any) -> None:
    kind: Any = type(module)
    if parametrize.is_parametrized(module):
        # torch has derived a class for this module alone, and will go back to that class's base.
        module.__class__ = type(kind.__name__, (class_for(kind.__bases__[0]),), {**vars(kind)})
    else:
        module.__class__ = class_for(kind)


def accelerate(model: torch.nn.Module, *, strict: bool = False) -> Report:
    """Compiles a model's message passing, in place, and reports on every layer.

    That is each of PyG's `MessagePassing` layers, and each plain module that scatters, takes an
    `edge_index` or multiplies by a sparse matrix. A module stays the same object, with the same
    attributes and hooks, and is still an instance of its class. So optimizers, checkpoints and
    PyG's tools keep working. `model` may be a layer.

    With `strict`, torch gathers and scatters no features: a layer that can't be compiled raises
    NotImplementedError here, before anything is changed, and so does a later call that can't be.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    modules = dict(model.named_modules())
    classes = {name: _class_for(each) for name, each in modules.items()}
    chosen = {name: each for name, each in modules.items() if classes[name]}
    report = Report(left={name: why for name, each in chosen.items() if (why := _obstacle(each))})
    if strict and report.left:
        raise NotImplementedError(f"strict=True, but not every layer can be compiled:\n{report}")
    for name, module in chosen.items():
        if name in report.left:
            continue
        if not (
            isinstance(module, _PORTED)
            or is_imported(module)
            or hasattr(module, "_gnnc_multiplies")
        ):
            _convert(module, classes[name])
        if strict:
            module._is_strict = True
            forget_traces(module)
        if is_imported(module) and any(map(_is_importable, module.modules())):
            module._gnnc_has_relations = True
        report._modules[name] = module
        report.swapped[name] = type(module).__name__
    for module in modules.values():
        if isinstance(module, fx.GraphModule):
            join_relations(module)
    return report
