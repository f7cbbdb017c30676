"""Which calls of layers are relations that can run together, and which of those are alike."""

import contextlib
import functools
import inspect
import operator
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.modules import is_unobserved
from gnnc.nn._joinable import JOINED_CLASSES, Maps
from gnnc.nn._joined import Relation
from gnnc.nn._obstacles import class_obstacle, instance_obstacle, reducers_of

# A relation whose edges read more than this keeps a GPU busy alone, and may then use tiles.
_MOST_BYTES = 2**28
# Relations that run together hold all their copies of nodes at once.
_MOST_COPIED_BYTES = 2**31

type_of = operator.attrgetter("dtype", "shape")


class Call(NamedTuple):
    """`layer(*args, **kwargs)`. The results of calls with one `target` are added up."""

    name: Any
    layer: Any
    args: Sequence[Any]
    kwargs: dict[str, Any]
    target: Hashable

    def run(self) -> Any:
        return self.layer(*self.args, **self.kwargs)


class Form(NamedTuple):
    """What some calls are made from. If `key` is equal, only the tensors among `values` differ."""

    key: object
    values: list[Any]


class Arguments:
    """The distinct tensors of some calls. `layout` is equal for calls that differ only in those."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self.tensors: list[Tensor] = []
        self.positions: dict[int, int] = {}
        self.layout = [
            (name, target, *kwargs, *map(self._place, (*args, *kwargs.values())))
            for name, _, args, kwargs, target in calls
        ]

    def _place(self, value: object) -> object:
        if (position := self.positions.get(id(value))) is not None:
            return position
        if isinstance(value, Tensor):
            self.tensors.append(value)
            return self.positions.setdefault(id(value), len(self.positions))
        return (*map(self._place, value),) if isinstance(value, tuple) else type(value)


@functools.cache
def _parameter_names(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind.forward).parameters)[1:]  # type: ignore[attr-defined]


def _find_maps(layer: Any) -> Maps | None:
    if type(layer) not in JOINED_CLASSES:
        return None
    (kind, find), reducers = JOINED_CLASSES[type(layer)], reducers_of(layer)
    is_changed = instance_obstacle(layer, kind) or class_obstacle(type(layer), kind)
    is_usual = layer.flow == "source_to_target" and len(reducers) == 1 and is_unobserved(layer)
    with contextlib.suppress(UnsupportedInput):
        return find(layer, reducers[0]) if is_usual and not is_changed else None
    return None


def as_relation(call: Call, arguments: Arguments) -> Relation | None:
    """None unless the call can run together with others."""
    if (maps := _find_maps(call.layer)) is None:
        return None
    names = _parameter_names(JOINED_CLASSES[type(call.layer)][0])
    given = dict(zip(names, call.args, strict=False), **call.kwargs)
    if len(given) < len(call.args) + len(call.kwargs) or given.keys() - names:
        return None
    x: Any = given.pop("x", None)
    edge_index, edge_weight = given.pop("edge_index", None), given.pop("edge_weight", None)
    matrices = *(x if isinstance(x, tuple) and len(x) == 2 else (x, x)), edge_index
    if not all(isinstance(each, Tensor) and each.ndim == 2 for each in matrices):
        return None
    if any(each is not None for each in given.values()) or not isinstance(
        edge_weight, Tensor | None
    ):
        return None
    sent, own, edges = (arguments.positions[id(each)] for each in matrices)
    weighs = arguments.positions.get(id(edge_weight))
    relation = Relation(call.name, call.target, maps, sent, own, edges, weighs)
    return relation if has_sizes_to_join(relation, arguments.tensors) else None


def has_sizes_to_join(relation: Relation, tensors: Sequence[Tensor]) -> bool:
    sent, (ends, edges) = tensors[relation.sent], tensors[relation.edge_index].shape
    if relation.edge_weight is not None and tensors[relation.edge_weight].shape != (edges,):
        return False
    read = edges * sent.shape[1] * sent.itemsize
    return ends == 2 and read + _copied_bytes(relation, tensors) <= _MOST_BYTES


def _copied_bytes(relation: Relation, tensors: Sequence[Tensor]) -> int:
    if not (features := relation.maps.copied):
        return 0
    sent, own = tensors[relation.sent], tensors[relation.own]
    return (sent.shape[0] + own.shape[0]) * features * sent.itemsize


def have_room(relations: Sequence[Relation], tensors: Sequence[Tensor]) -> bool:
    return sum(_copied_bytes(each, tensors) for each in relations) <= _MOST_COPIED_BYTES


def parameters_of(maps: Maps) -> tuple[Tensor | None, ...]:
    return *maps.weights, maps.bias, maps.root


def kind_of_relation(relation: Relation, tensors: Sequence[Tensor]) -> Hashable:
    """Relations of one kind can share a model."""
    maps, sent, own = relation.maps, tensors[relation.sent], tensors[relation.own]
    return (
        (maps.reduce, maps.options, sent.device, sent.dtype, sent.shape[1]),
        (maps.root is not None or maps.copied) and (own.dtype, own.shape[1]),
        relation.edge_weight is None or tensors[relation.edge_weight].dtype,
        *[each is None or type_of(each) for each in parameters_of(maps)],
    )
