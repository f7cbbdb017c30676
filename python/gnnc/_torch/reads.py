"""Tells whether anything that a trace has read, apart from its arguments, may have changed.

Dynamo's guards answer that value by value. It is quicker to ask the dictionaries that hold them.
"""

import gc
import re
import types
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gnnc._torch.modules import version_of

_CONSTANTS = (
    *(bool, int, float, str, bytes, tuple, frozenset, type(None), slice, range),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format),
    *(types.BuiltinFunctionType, types.CodeType, types.MethodType, types.MappingProxyType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, property, staticmethod, classmethod),
)
_IS_HEAP_TYPE = 1 << 9
_LIBRARIES = "torch", "torch_geometric", "gnnc"
_ATTRIBUTE = re.compile(r"\.(\w+)")
# Dynamo's way into a class's dictionary. The class itself is read too.
_COPY = re.compile(r"dict\(.*\.__dict__\)")


class Read(NamedTuple):
    """An expression in Dynamo's terms, and those of its attributes that the trace has asked for."""

    code: types.CodeType
    attributes: tuple[str, ...]


def _name_of(source: Any) -> str:
    return str(source.name() if callable(source.name) else source.name)


def list_reads(guards: Iterable[Any], arguments: tuple[str, ...]) -> list[Read]:
    """Every value on the way to one that is guarded, except for those within `arguments`."""
    asked: dict[str, set[str]] = {}
    for guard in guards:
        source = guard.originating_source
        attribute = getattr(guard.create_fn, "keywords", {}).get("attr")
        while source is not None:
            name, source = _name_of(source), getattr(source, "base", None)
            asked.setdefault(name, set()).update([attribute] if attribute else [])
            step = _ATTRIBUTE.match(name.removeprefix(_name_of(source))) if source else None
            attribute = step and step[1]
    given = [f"L[{name!r}]" for name in arguments]
    return [
        Read(compile(name, "<guard>", "eval"), (*attributes,))
        for name, attributes in asked.items()
        if name and not _COPY.fullmatch(name) and not any(each in name for each in given)
    ]


class Watched:
    """The values of some reads. Raises TypeError if a change to one of them wouldn't show."""

    def __init__(self, reads: Iterable[Read], local: dict[str, Any], scope: dict[str, Any]) -> None:
        from torch._dynamo.guards import _get_closure_vars

        self.tensors: list[Tensor] = []
        self._tables: list[dict[Any, Any]] = []
        self._collections: list[Any] = []
        # Most are tables of hooks, and it is quickest to see that they are still empty.
        self._empty: list[Any] = []
        self._objects: list[object] = []
        self._owners: list[object] = []
        self._names: list[str] = []
        names = {**_get_closure_vars(), "L": local, "G": scope}
        for code, attributes in reads:
            try:
                self._add(eval(code, names), attributes)
            except AttributeError:
                continue  # The trace has found it missing too, and its owner is watched.
            except (LookupError, NameError) as missing:
                raise TypeError("a guarded value can't be found") from missing
        for found in self.tensors, self._tables, self._objects:
            found[:] = {id(each): each for each in found}.values()
        # While these live, no other object has their ids.
        self._members, self._state = [*self._list_members()], self._current_state()

    def _add(self, value: Any, attributes: tuple[str, ...]) -> None:
        if isinstance(value, Tensor):
            self.tensors.append(value)
            self._add_attributes(value, attributes)
        elif isinstance(value, dict | list | set) and not value:
            self._empty.append(value)
        elif isinstance(value, dict):
            # The order of an OrderedDict can change while its version doesn't.
            self._tables.append(value)
            self._collections += [value] if type(value) is not dict and len(value) > 1 else []
        elif isinstance(value, list | set):
            self._collections.append(value)
        elif isinstance(value, type):
            own = [vars(kind) for kind in value.__mro__ if kind.__flags__ & _IS_HEAP_TYPE]
            self._tables += gc.get_referents(*own)
        elif isinstance(value, types.FunctionType):
            if (value.__module__ or "").partition(".")[0] not in _LIBRARIES:
                self._add_attributes(value, {"__code__", *attributes})
        elif isinstance(value, types.CellType) or getattr(value, "__name__", "") == "__main__":
            # A script's own variables change all the time.
            self._add_attributes(value, attributes)
        elif isinstance(value, types.ModuleType):
            self._tables.append(vars(value))
            self._add_attributes(value, [name for name in attributes if name not in vars(value)])
        elif not isinstance(value, _CONSTANTS) and type(value) is not object:
            if getattr(value, "__slots__", None) or not type(value).__flags__ & _IS_HEAP_TYPE:
                raise TypeError(f"a {type(value).__name__} has state outside its dictionary")
            self._objects.append(value)
            self._tables.append(vars(value))
            self._add(type(value), ())

    def _add_attributes(self, owner: object, names: Iterable[str]) -> None:
        for name in names:
            self._owners.append(owner)
            self._names.append(name)

    def _list_members(self) -> Iterable[object]:
        attributes = map(getattr, self._owners, self._names, repeat(None))
        return chain(map(type, self._objects), attributes, *self._collections)

    def _current_state(self) -> list[int]:
        return [
            *map(version_of, self._tables),
            *map(len, self._collections),
            *map(id, self._list_members()),
        ]

    def is_unchanged(self) -> bool:
        return not any(self._empty) and self._current_state() == self._state
