"""Tells whether anything that a trace has read, apart from its arguments, may have changed.

Dynamo's guards answer that value by value. It is quicker to ask the dictionaries that hold them.
"""

import gc
import operator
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
    *(types.BuiltinFunctionType, types.CodeType, types.MethodType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, property, staticmethod, classmethod),
)
_IS_HEAP_TYPE = 1 << 9
LIBRARIES = "torch", "torch_geometric", "gnnc"
# What the trace may ask of an argument: a repeated call compares these.
_OF_ARGUMENTS = {
    *("size", "shape", "stride", "storage_offset", "_base", "dim", "numel"),
    *("dtype", "device"),
}
_ATTRIBUTE = re.compile(r"\.(\w+)")
# Dynamo's way into a class's dictionary. The class itself is read too.
_COPY = re.compile(r"dict\(.*\.__dict__\)")


class Read(NamedTuple):
    """An expression in Dynamo's terms, and those of its attributes that the trace has asked for."""

    code: types.CodeType
    attributes: tuple[str, ...]


def _name_of(source: Any) -> str:
    return str(source.name() if callable(source.name) else source.name)


def has_attributes(value: object) -> bool:
    """Whether its class is written in Python, and gives it a dictionary."""
    return bool(type(value).__flags__ & _IS_HEAP_TYPE and type(value).__dictoffset__)


def list_reads(guards: Iterable[Any], arguments: tuple[str, ...]) -> list[Read]:
    """Every value on the way to one that is guarded, except for those within `arguments`. Empty if
    the trace reads more of an argument than its layout."""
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
    within = {name for name in asked if any(each in name for each in given)}
    if not all(asked[name] <= _OF_ARGUMENTS for name in within):
        return []
    return [
        Read(compile(name, "<guard>", "eval"), (*attributes,))
        for name, attributes in asked.items()
        if name and not _COPY.fullmatch(name) and name not in within
    ]


class Watched:
    """The values of some reads. Raises TypeError if a change to one of them wouldn't show.

    It holds neither `local["module"]` nor that module's attributes, of which it may be one.
    """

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
        module = local["module"]
        own = id(module), id(vars(module))
        lists: list[list[Any]] = [self.tensors, self._tables, self._objects]
        for found in lists:
            found[:] = {id(each): each for each in found if id(each) not in own}.values()
        self._versions = [*map(version_of, (vars(module), *self._tables))]
        self._kinds = [*map(type, (module, *self._objects))]
        self._members, self._lengths = self._list_members(), [*map(len, self._collections)]

    def _add(self, value: Any, attributes: tuple[str, ...]) -> None:
        if isinstance(value, Tensor):
            self.tensors.append(value)
            self._add_attributes(value, attributes)
        elif isinstance(value, types.MappingProxyType):
            self._add(gc.get_referents(value)[0], ())
        elif isinstance(value, dict | list | set):
            self._add_container(value)
            if has_attributes(value) or not all(hasattr(type(value), each) for each in attributes):
                self._add_object(value)
        elif isinstance(value, type):
            own = [vars(kind) for kind in value.__mro__ if kind.__flags__ & _IS_HEAP_TYPE]
            self._tables += gc.get_referents(*own)
        elif isinstance(value, types.FunctionType):
            if (value.__module__ or "").partition(".")[0] not in LIBRARIES:
                self._add_attributes(value, {"__code__", *attributes})
        elif isinstance(value, types.CellType) or getattr(value, "__name__", "") == "__main__":
            # A script's own variables change all the time.
            self._add_attributes(value, attributes)
        elif isinstance(value, types.ModuleType):
            self._tables.append(vars(value))
            self._add_attributes(value, [name for name in attributes if name not in vars(value)])
        elif has_attributes(value) or not (isinstance(value, _CONSTANTS) or type(value) is object):
            self._add_object(value)

    def _add_container(self, value: Any) -> None:
        if not value:
            self._empty.append(value)
        elif isinstance(value, dict):
            # The order of an OrderedDict can change while its version doesn't.
            self._tables.append(value)
            self._collections += [value] if type(value) is not dict and len(value) > 1 else []
        else:
            self._collections.append(value)

    def _add_object(self, value: object) -> None:
        if getattr(type(value), "__slots__", None) or not has_attributes(value):
            raise TypeError(f"a {type(value).__name__} has state outside its dictionary")
        self._objects.append(value)
        self._tables.append(vars(value))
        self._add(type(value), ())

    def _add_attributes(self, owner: object, names: Iterable[str]) -> None:
        for name in names:
            self._owners.append(owner)
            self._names.append(name)

    def _list_members(self) -> list[object]:
        attributes = map(getattr, self._owners, self._names, repeat(None))
        return [*map(vars, self._objects), *attributes, *chain.from_iterable(self._collections)]

    def is_unchanged(self, module: object) -> bool:
        return (
            [version_of(module.__dict__), *map(version_of, self._tables)] == self._versions
            and not any(self._empty)
            and [type(module), *map(type, self._objects)] == self._kinds
            and all(map(operator.is_, self._list_members(), self._members))
            and (not self._collections or [*map(len, self._collections)] == self._lengths)
        )
