"""Finds the layers of many small relations that can run together.

That serves HeteroConv and `to_hetero`, whose layers each see one relation.
"""

import contextlib
import functools
import inspect
import operator
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn import Module

from gnnc._torch.checkpointing import initialize_lazy_parts, is_checkpointed
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.modules import is_unobserved
from gnnc._torch.tensors import active_transform
from gnnc.nn._joinable import JOINED_CLASSES, Maps
from gnnc.nn._joined import JoinedRelations, Relation
from gnnc.nn._obstacles import class_obstacle, instance_obstacle, reducers_of, state_of_layers
from gnnc.nn._typed import check_tensors, is_capturing, is_left_to_pyg

# A relation whose edges read more than this keeps a GPU busy alone, and may then use tiles.
_MOST_BYTES = 2**28
# Relations that run together hold all their copies of nodes at once.
_MOST_COPIED_BYTES = 2**31

Results = dict[Hashable, list[Any]]
# The name and the target of each call.
Targets = list[tuple[Any, Hashable]]
_kind_of = operator.attrgetter("__class__", "dtype", "device", "layout", "ndim")
_exact_kind_of = operator.attrgetter("__class__", "dtype", "device", "layout", "shape")
_type_of = operator.attrgetter("dtype", "shape")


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


class _Arguments:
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


def _as_relation(call: Call, arguments: _Arguments) -> Relation | None:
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
    return relation if _has_sizes_to_join(relation, arguments.tensors) else None


def _has_sizes_to_join(relation: Relation, tensors: Sequence[Tensor]) -> bool:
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


def _have_room(relations: Sequence[Relation], tensors: Sequence[Tensor]) -> bool:
    return sum(_copied_bytes(each, tensors) for each in relations) <= _MOST_COPIED_BYTES


def _parameters_of(maps: Maps) -> tuple[Tensor | None, ...]:
    return *maps.weights, maps.bias, maps.root


def _kind_of_relation(relation: Relation, tensors: Sequence[Tensor]) -> Hashable:
    """Relations of one kind can share a model."""
    maps, sent, own = relation.maps, tensors[relation.sent], tensors[relation.own]
    return (
        (maps.reduce, maps.options, sent.device, sent.dtype, sent.shape[1]),
        (maps.root is not None or maps.copied) and (own.dtype, own.shape[1]),
        relation.edge_weight is None or tensors[relation.edge_weight].dtype,
        *[each is None or _type_of(each) for each in _parameters_of(maps)],
    )


def _features_of(relations: Sequence[Relation]) -> list[int]:
    return sorted({position for each in relations for position in (each.sent, each.own)})


def _check(relations: Sequence[Relation], tensors: Sequence[Tensor]) -> None:
    edges = [tensors[each.edge_index] for each in relations]
    check_tensors([tensors[position] for position in _features_of(relations)], edges)


class _Plan:
    """The groups that an earlier call's relations ran in. Finding them takes longer than their
    kernels do, so later calls that are like it use them again."""

    def __init__(
        self, calls: Sequence[Call], arguments: _Arguments, groups: Sequence[JoinedRelations]
    ) -> None:
        self.groups = groups
        self._relations = [each for group in groups for each in group.relations]
        self._features = _features_of(self._relations)
        maps = [tensor for each in self._relations for tensor in _parameters_of(each.maps)]
        self._parameters = [tensor for tensor in maps if tensor is not None]
        self._layers = [call.layer for call in calls]
        self._state = state_of_layers(self._layers)
        self._layout, self._kinds = arguments.layout, self._kinds_of(arguments.tensors)
        self.targets = [(call.name, call.target) for call in calls]
        # The tensors of the last call that it has served, in full.
        self._served: object = None
        # The key of the last calls' form, and where the calls' tensors are among its values.
        self.form: object = None
        self.picks: list[int] = []

    def can_be_kept(self) -> bool:
        """Not if a weight is computed in each call, as under `parametrize`."""
        own = {id(value) for table in self._state.tables for value in table.values()}
        return own.issuperset(map(id, self._parameters))

    def _kinds_of(self, tensors: Sequence[Tensor]) -> list[object]:
        widths = [tensors[position].shape[-1:] for position in self._features]
        return [*map(_kind_of, tensors), *widths, *map(_type_of, self._parameters)]

    def serves(self, calls: Sequence[Call], arguments: _Arguments) -> bool:
        return (
            arguments.layout == self._layout
            and [call.layer for call in calls] == self._layers
            and self.takes(arguments.tensors)
        )

    def takes(self, tensors: Sequence[Tensor]) -> bool:
        """Whether it serves its own calls again, with these tensors in place of theirs."""
        if not self._state.describes(*self._layers) or active_transform():
            return False
        exact = [*map(_exact_kind_of, tensors), *map(_type_of, self._parameters)]
        if exact != self._served:
            if not (
                self._kinds_of(tensors) == self._kinds
                and all(_has_sizes_to_join(each, tensors) for each in self._relations)
                and all(_have_room(group.relations, tensors) for group in self.groups)
            ):
                return False
            self._served = exact
        return not is_capturing(tensors[0])

    def run(self, tensors: Sequence[Tensor]) -> Results | None:
        results: Results = {target: [] for _, target in self.targets}
        with contextlib.suppress(UnsupportedInput):
            for group in self.groups:
                _run_group(group, tensors, results)
            return results
        return None


_plans: weakref.WeakKeyDictionary[Module, _Plan] = weakref.WeakKeyDictionary()


def _run_group(group: JoinedRelations, tensors: Sequence[Tensor], results: Results) -> None:
    for target, result in zip(group.targets, group.run(tensors), strict=True):
        results[target].append(result)


def _run_with_pyg(calls: Sequence[Call], results: Results) -> None:
    """A capture can't plan a joined graph, and nothing was compiled for these layers alone."""
    for _, layer, args, kwargs, target in calls:
        results[target].append(JOINED_CLASSES[type(layer)][0].forward(layer, *args, **kwargs))


def _run_anew(owner: Module, calls: Sequence[Call], arguments: _Arguments) -> Results:
    results: Results = {call.target: [] for call in calls}
    alike: dict[Hashable, dict[int, Relation]] = {}
    for number, call in enumerate(calls):
        if is_checkpointed():
            initialize_lazy_parts(call.layer, call.run)
        if relation := _as_relation(call, arguments):
            alike.setdefault(_kind_of_relation(relation, arguments.tensors), {})[number] = relation
    groups, done = [], set[int]()
    for numbered in alike.values():
        relations = [*numbered.values()]
        if len(relations) == 1 or not _have_room(relations, arguments.tensors):
            continue
        try:
            _check(relations, arguments.tensors)
            if is_capturing(arguments.tensors[relations[0].sent]):
                _run_with_pyg([calls[number] for number in numbered], results)
            else:
                _run_group(group := JoinedRelations(relations), arguments.tensors, results)
                groups.append(group)
        except UnsupportedInput:
            continue  # Each layer says by itself what is wrong, or falls back.
        done |= numbered.keys()
    _plans.pop(owner, None)
    if (
        groups
        and len(done) == len(calls)
        and (plan := _Plan(calls, arguments, groups)).can_be_kept()
    ):
        _plans[owner] = plan
    for number, call in enumerate(calls):
        if number not in done:
            results[call.target].append(call.run())
    return results


def _first_tensor(call: Call) -> object:
    x = call.args[0] if call.args else call.kwargs.get("x")
    return x[0] if isinstance(x, tuple) and x else x


def run_relations(owner: Module, calls: Sequence[Call], form: Form | None = None) -> Results:
    """For each target, the results to add up. Relations that ran together have one between them.

    `owner` holds the layers. With a `form`, `repeat_relations` may be able to do this next time."""
    if not calls or is_left_to_pyg(_first_tensor(calls[0])):
        results: Results = {call.target: [] for call in calls}
        for call in calls:
            results[call.target].append(call.run())
        return results
    arguments, plan = _Arguments(calls), _plans.get(owner)
    found = plan.run(arguments.tensors) if plan and plan.serves(calls, arguments) else None
    found = found or _run_anew(owner, calls, arguments)
    if form and (plan := _plans.get(owner)):
        places = {id(value): place for place, value in enumerate(form.values)}
        is_flat = places.keys() >= arguments.positions.keys()
        plan.form = form.key if is_flat else None
        plan.picks = [places[id(each)] for each in arguments.tensors] if is_flat else []
    return found


def repeat_relations(owner: Module, form: Form) -> tuple[Targets, Results] | None:
    """Runs the calls that last had this form, without the time that it takes to list them."""
    if (plan := _plans.get(owner)) is None or plan.form != form.key:
        return None
    tensors = [*map(form.values.__getitem__, plan.picks)]
    if is_left_to_pyg(tensors[0]) or not plan.takes(tensors):
        return None
    results = plan.run(tensors)
    return (plan.targets, results) if results else None
