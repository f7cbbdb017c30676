"""Tells from the words in a class's code whether converting it could gain anything."""

import contextlib
import dis
import functools
import inspect
import re
from collections.abc import Callable
from types import CodeType
from typing import Any

_LIBRARIES = "torch", "torch_geometric"
# These work on edges with no MessagePassing layer, as a user's plain module does.
_PYG_MODELS = [
    f"torch_geometric.nn.models.{name}" for name in ("autoencoder", "dimenet", "gnnff", "meta")
]
_SCATTERS = re.compile(r"scatter|index_(add|put|reduce)|global_\w+_pool")
_EDGES = re.compile(r"edge_\w*index")


def is_users(value: Any) -> bool:
    return (getattr(value, "__module__", None) or "").partition(".")[0] not in _LIBRARIES


def is_pygs_model(value: Any) -> bool:
    return getattr(value, "__module__", None) in _PYG_MODELS


def _is_searched(value: Any) -> bool:
    return is_users(value) or is_pygs_model(value)


def _words_in(code: CodeType) -> set[str]:
    """Its names, variables and operators."""
    nested = [_words_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    operators = [each.argrepr for each in dis.get_instructions(code) if each.opname == "BINARY_OP"]
    return {*code.co_names, *code.co_varnames, *operators}.union(*nested)


def _functions_named(function: Any, words: set[str]) -> list[Any]:
    """Those that it may call: from its globals or its closure, or as a member of a module or a
    class there."""
    named = [*map(function.__globals__.get, words)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            named.append(cell.cell_contents)
    owners = [each for each in named if inspect.ismodule(each) or inspect.isclass(each)]
    named += [inspect.getattr_static(owner, word, None) for owner in owners for word in words]
    return [*filter(None, map(_function_in, named))]


def _function_in(value: Any) -> Any:
    """The user's function, from under any decorators."""
    if isinstance(value, staticmethod | classmethod):
        value = value.__func__
    function = inspect.unwrap(value) if inspect.isfunction(value) else None
    return function if inspect.isfunction(function) and _is_searched(function) else None


def _words_reached_by(method: Callable[..., Any]) -> set[str]:
    """With those of the user's functions that it calls by name."""
    functions, words = [method], set[str]()
    for function in functions:
        words |= (own := _words_in(function.__code__))
        functions += {*_functions_named(function, own)}.difference(functions)
    return words


@functools.cache
def _words_by_method(kind: type) -> list[tuple[str, set[str]]]:
    members = [item for base in kind.__mro__ if _is_searched(base) for item in vars(base).items()]
    methods = [(name, _function_in(each)) for name, each in members]
    return [(name, _words_reached_by(method)) for name, method in methods if method]


def moves_rows(kind: type) -> bool:
    """Whether it scatters, or its `forward` takes edges to gather by, as a link decoder's does."""
    forward = inspect.getattr_static(kind, "forward")
    is_own = inspect.isfunction(forward) and _is_searched(forward)
    parameters = inspect.signature(forward).parameters if is_own else ()
    words = [word for _, own in _words_by_method(kind) for word in own]
    return any(map(_SCATTERS.search, words)) or any(map(_EDGES.fullmatch, parameters))


def _may_multiply_by_sparse(words: set[str]) -> bool:
    has_matrix = "sparse" in words or any("adj" in word.lower() for word in words)
    return "spmm" in words or (has_matrix and not words.isdisjoint(("mm", "matmul", "@")))


def methods_with_sparse_products(kind: type) -> set[str]:
    found = {name for name, words in _words_by_method(kind) if _may_multiply_by_sparse(words)}
    return {
        name
        for name in found - {"__init__"}
        if inspect.isfunction(inspect.getattr_static(kind, name))
    }
