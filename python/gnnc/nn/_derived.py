"""What a class needs in order to stand in for the one that it adds a `forward` to."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch_geometric.nn import MessagePassing

# PyG generates code that imports * from the module of each base class.
__all__: list[str] = []


def twin_of(module: Any, kind: type) -> Any:
    """An object of another class that shares all of the module's attributes."""
    twin: Any = object.__new__(kind)
    vars(twin).update(vars(module))
    for name in "_gnnc_warm", "_gnnc_warm_traces":
        vars(twin).pop(name, None)
    return twin


def _blank(class_for: Callable[[type], Any], kind: type) -> Any:
    return object.__new__(class_for(kind))


def members_replacing(kind: type, class_for: Callable[[type], Any]) -> dict[str, Any]:
    """For `class_for(kind)`, which has the name of `kind`, so a pickle can't find it by that."""

    def reduce(module: Any, _protocol: int) -> tuple[object, ...]:
        return _blank, (class_for, kind), module.__getstate__()

    like = {"__module__": kind.__module__, "__doc__": kind.__doc__}
    return like | {"_replaced_class": kind, "__reduce_ex__": reduce}


class _Unannounced(torch.nn.Module):
    def __init_subclass__(cls) -> None:
        """Stops the call of a user's own, which may want arguments or keep a registry of names."""


def class_like(kind: type, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
    """A subclass of `kind` with the same name."""
    is_watched = any("__init_subclass__" in vars(each) for each in kind.__mro__[:-1])
    if is_watched and not issubclass(kind, _Unannounced):
        bases = _Unannounced, *bases
    return type(kind)(kind.__name__, bases, members)


class Derived(MessagePassing):
    """Comes before PyG's class among a layer's bases, and adds nothing that a pickle keeps.

    TorchScript would try to compile a property, so there are none. Names start with `_gnnc`, since
    a user's subclass may well have a `_forward` or an `_edges` of its own.
    """

    # The class that `forward` falls back to.
    _pyg_class: ClassVar[Any]
    # `accelerate` sets it on a layer.
    _is_strict = False

    def _gnnc_plain_class(self) -> Any:
        """The class that this one only adds gnnc's `forward` to. None for a user's own subclass."""
        return type(self).__dict__.get("_replaced_class") or type(self).__dict__.get("_pyg_class")

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyG generates `propagate` from the source of the classes, which it looks up by name."""
        kind, plain = type(self), self._gnnc_plain_class()
        if plain is None:
            name = self._pyg_class.__name__
            if "_pyg_class" in vars(next(k for k in kind.__mro__ if k.__name__ == name)):
                self.inspector._source_dict[name] = inspect.getsource(self._pyg_class)
            super()._set_jittable_templates(raise_on_error)
            return
        self.inspector._cls = self.__class__ = plain
        try:
            self._set_jittable_templates(raise_on_error)
        finally:
            self.__class__ = kind

    def __prepare_scriptable__(self) -> Any:
        """TorchScript compiles a twin that has PyG's `forward`, and shares all else."""
        kind = self._gnnc_plain_class()
        if kind is None:
            kind = type(self)
            if "_pyg_class" in vars(next(k for k in kind.__mro__ if "forward" in vars(k))):
                members = {"forward": self._pyg_class.forward, "__module__": kind.__module__}
                kind = class_like(kind, (kind,), members)
        twin = twin_of(self, kind)
        if cache := vars(self).get("_cached_edge_index"):
            twin._cached_edge_index = cache[0], cache[1]
        return twin
