"""A layer whose message is a Python function."""

import functools
import importlib
import inspect
import itertools
import weakref
from collections.abc import Callable
from typing import Any, Self

import torch

from gnnc._importer.message import Shape, trace_message
from gnnc._importer.writer import as_weight
from gnnc._ir.builder import check_choice
from gnnc._torch.adjacency import Adjacency, Sizes, edge_values
from gnnc._torch.constants import memoized, untraced
from gnnc._torch.dispatch import bind, run

_SIDES = {"_j": "source", "_i": "destination"}
_REQUIRED = inspect.Parameter.empty

# torch.compile tells strings apart, but not two functions that have the same code.
_messages: weakref.WeakValueDictionary[str, "Message"] = weakref.WeakValueDictionary()
_serials = itertools.count()


def _role(parameter: str) -> tuple[str, str]:
    """The name that a parameter is passed by, and its endpoint."""
    if parameter[-2:] in _SIDES and parameter[:-2]:
        return parameter[:-2], _SIDES[parameter[-2:]]
    return parameter, "edge" if parameter.startswith("edge_") else "parameter"


@memoized
def _trace(key: str, arguments: tuple[Any, ...]) -> tuple[str, Shape, tuple[Any, ...]]:
    """The model, the shape of a result's row, and for each input its parameter and layout."""
    layer = _messages[key]
    pairs = zip(layer._parameters, arguments, strict=True)
    described = [(parameter, endpoint, value) for (parameter, _, endpoint), value in pairs]
    with untraced(), torch.enable_grad():
        text, row, taken = trace_message(layer.function, layer.reduce, described)
    layouts = [(x.source.key, x.shape, x.is_transposed, x.outputs, x.member) for x in taken]
    return text, row, tuple(layouts)


def _traced_text(options: tuple[str], _types: object) -> str:
    return options[0]


def _sizes(parameters: Any, tensors: dict[str, torch.Tensor]) -> Sizes | None:
    """A tensor counts its nodes even if the message doesn't use it."""
    rows = {
        end: tensors[name].shape[0]
        for name, _, end in parameters
        if name in tensors and end in ("source", "destination")
    }
    sources = rows.get("source", rows.get("destination"))
    return None if sources is None else (sources, rows.get("destination", sources))


class Message:
    """What `gnnc.message` makes of a function. `input_names` are its arguments' names, in order."""

    def __init__(self, function: Callable[..., Any], reduce: str) -> None:
        self.function, self.reduce = function, "sum" if reduce == "add" else reduce
        check_choice("reduce", self.reduce, "sum", "mean", "max", "min")
        parameters = inspect.signature(function).parameters
        for each in parameters.values():
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                raise TypeError(f"a message function's parameters go by name, so not {each}")
            if _role(each.name)[0] == "size":
                raise TypeError(f"{each.name!r} is taken: `size` gives a call's node counts")
        self._parameters = tuple((name, *_role(name)) for name in parameters)
        self.input_names = tuple(dict.fromkeys(name for _, name, _ in self._parameters))
        self._defaults = {
            _role(name)[0]: each.default
            for name, each in parameters.items()
            if each.default is not _REQUIRED
        }
        self.__doc__ = function.__doc__
        self._key = str(next(_serials))
        _messages[self._key] = self

    def __call__(
        self, graph: Adjacency, /, *inputs: object, size: Sizes | None = None, **named: object
    ) -> torch.Tensor:
        """`size` is an edge_index's (sources, destinations), if the inputs' rows don't tell."""
        defaults = self._defaults
        if "edge_weight" in self.input_names and (weights := edge_values(graph)) is not None:
            defaults = {**defaults, "edge_weight": weights}
        given = bind(self.input_names, inputs, named, defaults)
        arguments: list[object] = []
        tensors = {}
        for parameter, name, endpoint in self._parameters:
            value = given[name]
            if isinstance(value, tuple) and len(value) == 2 and name != parameter:
                if isinstance(value[0], torch.Tensor) and isinstance(value[1], torch.Tensor):
                    size = size or (value[0].shape[0], value[1].shape[0])
                value = value[1 if endpoint == "destination" else 0]
            if isinstance(value, torch.Tensor):
                has_rows = endpoint != "parameter"
                if has_rows and not value.dim():
                    raise ValueError(f"{name} must have a row per {endpoint}, but it is a scalar")
                arguments.append((value.dtype, value.shape[1:] if has_rows else value.shape))
                tensors[parameter] = value
            elif value is None or isinstance(value, (bool, int, float, str)):
                arguments.append(value)
            else:
                kind = type(value).__name__
                raise TypeError(f"{name} must be a tensor, a number, a string or None, not {kind}")
        text, row, taken = _trace(self._key, tuple(arguments))
        operands = [as_weight(tensors[name], *layout) for name, *layout in taken]
        roles = "".join(["p" if shape[0] else "r" for _, shape, *_ in taken])
        out = run(
            _traced_text,
            (text,),
            graph,
            size or _sizes(self._parameters, tensors),
            *operands,
            roles=roles,
        )[0]
        return out if len(row) == 1 else out.view(out.shape[0], *row)

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        module, name = self.function.__module__, self.function.__qualname__
        if _find(module, name) is self:  # As a decorator, this has taken the function's name.
            return _find, (module, name)
        return Message, (self.function, self.reduce)


def _find(module: str, name: str) -> object:
    found: object = importlib.import_module(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def message(reduce: str = "sum") -> Callable[[Callable[..., Any]], Message]:
    """Makes a layer of a function that gives each edge's message: one kernel, and its gradient.

        @gnnc.message(reduce="mean")
        def gated(x_i, x_j, edge_attr, scale):
            return torch.sigmoid(x_i + scale * edge_attr) * x_j

        out = gated(edge_index, x=x, edge_attr=edge_attr, scale=scale)

    `x_j` is the source's row of `x`, and `x_i` the destination's. A name that starts with `edge_`
    has a row per edge, and any other is the same for all edges. Return `(message, score)` to weight
    the messages by the softmax of their destination's scores.
    """
    if callable(reduce):
        raise TypeError("write @gnnc.message(), with the parentheses")
    return functools.partial(Message, reduce=reduce)
