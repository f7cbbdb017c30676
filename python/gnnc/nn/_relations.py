"""Runs the layers of many small relations, in groups that are kept from call to call.

That serves HeteroConv and `to_hetero`, whose layers each see one relation.
"""

import contextlib
import operator
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

from torch import Tensor
from torch.nn import Module

from gnnc._torch.checkpointing import initialize_lazy_parts, is_checkpointed
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.tensors import active_transform
from gnnc._torch.typed_edges import is_capturing
from gnnc.nn._joinable import JOINED_CLASSES
from gnnc.nn._joined import JoinedRelations, Relation
from gnnc.nn._obstacles import state_of_layers
from gnnc.nn._relation_calls import (
    Arguments,
    Call,
    Form,
    as_relation,
    has_sizes_to_join,
    have_room,
    kind_of_relation,
    parameters_of,
    type_of,
)
from gnnc.nn._typed import check_tensors, is_left_to_pyg

Results = dict[Hashable, list[Any]]
# The name and the target of each call.
Targets = list[tuple[Any, Hashable]]
_kind_of = operator.attrgetter("__class__", "dtype", "device", "layout", "ndim")
_exact_kind_of = operator.attrgetter("__class__", "dtype", "device", "layout", "shape")


def _features_of(relations: Sequence[Relation]) -> list[int]:
    return sorted({position for each in relations for position in (each.sent, each.own)})


def _check(relations: Sequence[Relation], tensors: Sequence[Tensor]) -> None:
    edges = [tensors[each.edge_index] for each in relations]
    check_tensors([tensors[position] for position in _features_of(relations)], edges)


class _Plan:
    """The groups that an earlier call's relations ran in. Finding them takes longer than their
    kernels do, so later calls that are like it use them again."""

    def __init__(
        self, calls: Sequence[Call], arguments: Arguments, groups: Sequence[JoinedRelations]
    ) -> None:
        self.groups = groups
        self._relations = [each for group in groups for each in group.relations]
        self._features = _features_of(self._relations)
        maps = [tensor for each in self._relations for tensor in parameters_of(each.maps)]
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
        return [*map(_kind_of, tensors), *widths, *map(type_of, self._parameters)]

    def serves(self, calls: Sequence[Call], arguments: Arguments) -> bool:
        return (
            arguments.layout == self._layout
            and [call.layer for call in calls] == self._layers
            and self.takes(arguments.tensors)
        )

    def takes(self, tensors: Sequence[Tensor]) -> bool:
        """Whether it serves its own calls again, with these tensors in place of theirs."""
        if not self._state.describes(*self._layers) or active_transform():
            return False
        exact = [*map(_exact_kind_of, tensors), *map(type_of, self._parameters)]
        if exact != self._served:
            if not (
                self._kinds_of(tensors) == self._kinds
                and all(has_sizes_to_join(each, tensors) for each in self._relations)
                and all(have_room(group.relations, tensors) for group in self.groups)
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


def _run_anew(owner: Module, calls: Sequence[Call], arguments: Arguments) -> Results:
    results: Results = {call.target: [] for call in calls}
    alike: dict[Hashable, dict[int, Relation]] = {}
    for number, call in enumerate(calls):
        if is_checkpointed():
            initialize_lazy_parts(call.layer, call.run)
        if relation := as_relation(call, arguments):
            alike.setdefault(kind_of_relation(relation, arguments.tensors), {})[number] = relation
    groups, done = [], set[int]()
    for numbered in alike.values():
        relations = [*numbered.values()]
        if len(relations) == 1 or not have_room(relations, arguments.tensors):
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
    arguments, plan = Arguments(calls), _plans.get(owner)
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
