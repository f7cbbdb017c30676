"""PyG's modules for several types of nodes, which aren't message passing themselves."""

from collections import OrderedDict
from functools import cache, partial, reduce
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch_geometric import nn as pyg
from torch_geometric.nn.conv.hetero_conv import group as combine_results
from torch_geometric.nn.module_dict import ModuleDict

from gnnc._torch.constants import never_traced
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.modules import member
from gnnc._torch.typed_edges import rows_to_types
from gnnc._torch.watching import is_traced_for_import
from gnnc.nn._inputs import is_gpu_autocast
from gnnc.nn._relation_calls import Call, Form
from gnnc.nn._relations import Results, Targets, repeat_relations, run_relations
from gnnc.nn._typed import TypedModule, check_call, fall_back, is_left_to_pyg, typed_linear

__all__ = ["HeteroConv", "HeteroLinear"]

_ABSENT = object()


class HeteroLinear(TypedModule, pyg.HeteroLinear):
    """`out[i] = x[i] @ weight[type_vec[i]] + bias[type_vec[i]]`"""

    _pyg_class = pyg.HeteroLinear

    def forward(self, x: Tensor, type_vec: Tensor) -> Any:
        if is_compiling() and is_traced_for_import():
            # PyG's code would end the trace too, and its bias has a very slow gradient.
            return _untraced_linear(self, x, type_vec)
        pygs_call = partial(pyg.HeteroLinear.forward, self, x, type_vec)
        if is_left_to_pyg(x):
            return pyg.HeteroLinear.forward(self, x, type_vec)
        try:
            check_call([x], [type_vec])
            if type_vec.shape != x.shape[:1]:
                raise UnsupportedInput(f"x has {len(x)} rows, but type_vec is {type_vec.shape}")
            weight, bias = member(self, "weight"), member(self, "bias")
            out = typed_linear(rows_to_types(type_vec, len(weight)), x, weight, bias)
        except UnsupportedInput as refusal:
            return fall_back(self, refusal, pygs_call)
        return out.to(x.dtype)  # Under autocast too, PyG's result has the features' type.


_untraced_linear = never_traced(HeteroLinear.forward)


@cache
def _relation_of(key: str) -> Any:
    return ModuleDict.to_external_key(key)


def _argument(values: Any, relation: tuple[str, str, str]) -> Any:
    """What a relation's layer gets of a dictionary by relations, or of one by types of nodes."""
    source, _, destination = relation
    if relation in values:
        return values[relation]
    if source not in values and destination not in values:
        return _ABSENT
    if source == destination:
        return values[source]
    return values.get(source, None), values.get(destination, None)


class HeteroConv(TypedModule, pyg.HeteroConv):
    """A layer for each relation. Small relations whose layers are alike run together."""

    _pyg_class = pyg.HeteroConv

    def forward(self, *args_dict: Any, **kwargs_dict: Any) -> Any:
        convs = member(self, "convs")
        form = None if is_compiling() else self._gnnc_form(args_dict, kwargs_dict)
        if form and (repeated := repeat_relations(convs, form)):
            return self._gnnc_collect(*repeated)
        if is_left_to_pyg(next(self.parameters(), None)) or not all(
            name.endswith("_dict") for name in kwargs_dict
        ):
            return pyg.HeteroConv.forward(self, *args_dict, **kwargs_dict)
        adds, calls = self.aggr in ("sum", "mean"), []
        given = {*chain(*args_dict, *kwargs_dict.values())}
        for key, layer in convs._modules.items():
            if (relation := _relation_of(key)) in given:
                args = [x for each in args_dict if (x := _argument(each, relation)) is not _ABSENT]
                named = {
                    name[:-5]: x
                    for name, each in kwargs_dict.items()
                    if (x := _argument(each, relation)) is not _ABSENT
                }
                calls.append(Call(relation, layer, args, named, relation[-1] if adds else relation))
        targets = [(call.name, call.target) for call in calls]
        return self._gnnc_collect(targets, run_relations(convs, calls, form))

    def _gnnc_form(self, args_dict: tuple[Any, ...], kwargs_dict: dict[str, Any]) -> Form | None:
        tables = *args_dict, *kwargs_dict.values()
        if not {*map(type, tables)} <= {dict, OrderedDict}:
            return None
        values, layers = (
            [*chain(*[each.values() for each in tables])],
            member(self, "convs")._modules,
        )
        if not {*map(type, values)} <= {Tensor, torch.nn.Parameter}:
            return None
        ids = [*map(id, values)]
        sharing = [*map({each: place for place, each in enumerate(ids)}.get, ids)]
        names = [*kwargs_dict], [*map(list, tables)], [*layers.items()]
        return Form((self.aggr, names, sharing), values)

    def _gnnc_collect(self, targets: Targets, results: Results) -> dict[str, Any]:
        received: dict[str, list[Any]] = {}
        for relation, target in targets:
            received.setdefault(relation[-1], []).append(results[target])
        return {kind: self._gnnc_combine(outs) for kind, outs in received.items()}

    def _gnnc_combine(self, outs: list[list[Any]]) -> Any:
        """`outs` has an entry for each relation. Those that are added up all have the same one."""
        if self.aggr not in ("sum", "mean") or len(outs[0]) == len(outs):
            parts = outs[0] if self.aggr in ("sum", "mean") else [out for (out,) in outs]
            return combine_results(parts, self.aggr)
        total = reduce(torch.add, outs[0])
        if self.aggr == "mean":
            return total / len(outs)
        return total.float() if is_gpu_autocast(total) else total  # As torch.sum would give.
