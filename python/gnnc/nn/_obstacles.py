"""Why a layer's call can't be compiled. Each function returns the reason, or "" if there is none.

They run in every call, so the common case is quick, and torch.compile can trace it.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import Linear, MessagePassing, aggr

from gnnc._ir.builder import ELEMENT_TYPES
from gnnc._torch.constants import constant
from gnnc._torch.graph import Graph
from gnnc._torch.machine import gpu_obstacle
from gnnc._torch.modules import ModuleState, hook_tables, is_unobserved, member
from gnnc._torch.pieces import SplitGraph
from gnnc._torch.tensors import active_transform
from gnnc._torch.warm_calls import WarmCalls

_GENERATED = "propagate", "edge_updater"
_STEPS = ("message", "aggregate", "message_and_aggregate", "update", "edge_update", *_GENERATED)
_HOOKED = "propagate", "message", "aggregate", "message_and_aggregate", "edge_update"
_HOOKS = tuple(f"_{step}_forward{when}_hooks" for step in _HOOKED for when in ("_pre", ""))

_REDUCERS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MaxAggregation: "max",
    aggr.MinAggregation: "min",
    aggr.VarAggregation: "var",
    aggr.StdAggregation: "std",
}

_steps_of = operator.attrgetter(*_STEPS)
# By a class: its steps when they were last looked at, and what was found.
_inspected: dict[type, tuple[object, str]] = {}


def _is_pygs(name: str, method: object, original: type) -> bool:
    module = getattr(method, "__module__", None) or ""
    if name in _GENERATED and module.endswith(f"_{name}"):
        return True
    return module in (original.__module__, "torch_geometric.nn.conv.message_passing")


@constant
def class_obstacle(kind: type, original: type) -> str:
    steps = _steps_of(kind)
    known = _inspected.get(kind)
    if known is None or known[0] != steps:
        pairs = zip(_STEPS, steps, strict=True)
        own = [name for name, method in pairs if not _is_pygs(name, method, original)]
        reason = f"{kind.__name__} has its own {', '.join(own)}" if own else ""
        known = _inspected[kind] = steps, reason
    return known[1]


def instance_obstacle(layer: Any, original: type) -> str:
    attributes = layer.__dict__
    for name in _STEPS:
        # PyG itself moves `propagate` here, when explain mode changes.
        if name in attributes and not (
            name in _GENERATED and _is_pygs(name, attributes[name], original)
        ):
            return f"this layer has its own {name}"
    for name in _HOOKS:
        if attributes[name]:
            return f"a fused layer can't call its {name[1:]}"
    if layer._explain:
        return "it has explain=True, which masks each message"
    return ""


def has_message_hooks(module: Any) -> bool:
    """Whether any layer in it has one. PyG doesn't call those while it is traced."""
    for layer in module.modules():
        for name in _HOOKS if isinstance(layer, MessagePassing) else ():
            if len(getattr(layer, name)):
                return True
    return False


def reducers_of(layer: Any) -> tuple[str, ...]:
    """What its `aggr_module` computes, side by side. Empty if no kernel would do the same."""
    module = member(layer, "aggr_module")
    if type(module) is not aggr.MultiAggregation:
        name = _reducer_of(module)
        return (name,) if name else ()
    names = tuple([_reducer_of(part) for part in module.aggrs])
    is_known = module.mode == "cat" and is_unobserved(module) and "" not in names
    return names if is_known else ()


def _reducer_of(module: Any) -> str:
    name = _REDUCERS.get(type(module), "")
    if name == "std":
        return name if is_unobserved(module) and _reducer_of(module.var_aggr) else ""
    if name == "var" and module.semi_grad:
        return ""
    return name if name and is_unobserved(module) else ""


def input_obstacle(layer: Any, x: object, edges: object) -> str:
    if transform := active_transform():
        return f"it is called under {transform}"
    if isinstance(x, (tuple, list)) and len(x) == 2:
        reason = features_obstacle(x[0]) or ("" if x[1] is None else features_obstacle(x[1]))
    else:
        reason = features_obstacle(x)
    if reason or isinstance(edges, (Graph, SplitGraph)):
        return reason
    if not isinstance(edges, Tensor):
        return f"its edges are a {type(edges).__name__}"
    is_matrix = edges.layout is not torch.strided
    if not is_matrix and edges.dtype is not torch.int64 and edges.dtype is not torch.int32:
        return f"its edge_index is {edges.dtype}"
    # For these PyG may read `aggr`, and not call `aggr_module`.
    if layer.fuse and (is_matrix or isinstance(edges, EdgeIndex)):
        named = "sum" if layer.aggr == "add" else layer.aggr
        if (named,) != reducers_of(layer):
            return f"its aggr_module isn't its aggr={layer.aggr!r}"
    return ""


def features_obstacle(x: object) -> str:
    if not isinstance(x, Tensor):
        return f"its features are a {type(x).__name__}"
    if x.dtype not in ELEMENT_TYPES:
        return f"its features are {x.dtype}"
    if not (x.is_cuda or x.device.type == "cpu"):
        return f"its features are on {x.device.type}"
    shape = x.shape
    if len(shape) > 1 and (shape[-1] == 0 or (len(shape) > 2 and 0 in shape[:-2])):
        return "its features have no columns"
    return gpu_obstacle(x.device.index)


_PURE = {
    *_REDUCERS,
    aggr.MultiAggregation,
    Linear,
    torch.nn.Linear,
    torch.nn.ReLU,
    torch.nn.Sequential,
}


def _is_pure(module: Any) -> bool:
    return type(module) in _PURE and not getattr(module, "inplace", False) and is_unobserved(module)


def no_warm_calls(layer: Any) -> WarmCalls:
    """They last until an obstacle may have appeared."""
    return WarmCalls(layer, [vars(layer)[name] for name in _HOOKS], _STEPS, _is_pure)


def state_of_layers(layers: Sequence[Any]) -> ModuleState:
    """It lasts until an obstacle or a hook may have appeared on one of them."""
    hooks = [vars(layer)[name] for layer in layers for name in _HOOKS]
    state = ModuleState(layers, [*hooks, *hook_tables(layers)], ("forward", *_STEPS))
    state.start(*layers)
    return state
