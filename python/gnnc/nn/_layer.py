"""What turns a PyG layer into gnnc's: a `forward` that is compiled where it can be."""

import inspect
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing

from gnnc._torch.adjacency import sizes_of
from gnnc._torch.constants import constant
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.evaluator import edge_index_of
from gnnc._torch.graph import Graph
from gnnc._torch.pieces import SplitGraph
from gnnc._torch.warm_calls import modes_of
from gnnc._torch.watching import current_watch, interprets
from gnnc.nn._migration import with_message_passing
from gnnc.nn._obstacles import (
    class_obstacle,
    input_obstacle,
    instance_obstacle,
    no_warm_calls,
    reducers_of,
)

# PyG generates code that imports * from the module of each base class.
__all__: list[str] = []

REDUCERS = ("sum", "mean", "max", "min")


@constant
def _note_fallback(layer: str, reason: str) -> bool:
    if (watch := current_watch.get()) is not None:
        watch.fallbacks.append((layer, reason))
    return True


class Layer(MessagePassing):
    """Comes before PyG's class among a layer's bases, and adds nothing that a pickle keeps.

    TorchScript would try to compile a property, so there are none. Names start with `_gnnc`, since
    a user's subclass may well have a `_forward` or an `_edges` of its own.
    """

    # The class that `forward` falls back to.
    _pyg_class: ClassVar[Any]
    _gnnc_known_reducers: ClassVar[tuple[str, ...]] = (*REDUCERS, "var", "std")
    _gnnc_takes_lists: ClassVar[bool] = True
    _gnnc_node_dim: ClassVar[int] = -2
    # Attributes in which PyG's class keeps something from one call to the next.
    _gnnc_caches: ClassVar[tuple[str, ...]] = ()
    # `accelerate` sets it on a layer.
    _is_strict = False

    def _gnnc_compiled(self, *arguments: Any) -> Any:
        """Takes the reducers and then `forward`'s arguments. May raise UnsupportedInput."""
        raise NotImplementedError

    @classmethod
    def _gnnc_obstacle(cls, layer: Any, reducers: tuple[str, ...]) -> str:
        """Why no call of `layer`, as it is now, can be compiled. It may still be PyG's own."""
        original = cls._pyg_class
        if reason := class_obstacle(type(layer), original) or instance_obstacle(layer, original):
            return reason
        is_known = len(reducers) == 1 or (cls._gnnc_takes_lists and len(reducers) > 1)
        for name in reducers:
            is_known = is_known and name in cls._gnnc_known_reducers
        if not is_known:
            kind = type(layer.aggr_module).__name__
            return f"no kernel does what its aggr_module, a {kind}, does with its options and hooks"
        return "" if layer.node_dim == cls._gnnc_node_dim else f"it has node_dim={layer.node_dim}"

    def _gnnc_forward(self, x: Any, edges: Any, *rest: Any) -> Any:
        if is_compiling() or (modes := modes_of(x, edges, rest)) is None:
            return self._gnnc_decide(x, edges, *rest)
        warm = self.__dict__.get("_gnnc_warm")
        if warm is None or not warm.describes(self):
            # A user's subclass may compute its options, and a cache replaces the given edges.
            if "_pyg_class" not in vars(type(self)) or vars(self).get("_cached_edge_index"):
                return self._gnnc_decide(x, edges, *rest)
            warm = self.__dict__["_gnnc_warm"] = no_warm_calls(self)
            warm.start(self)
        elif (result := warm.repeat(modes, x, edges)) is not None:
            return result
        return warm.learn(modes, x, edges, partial(self._gnnc_decide, x, edges, *rest))

    def _gnnc_decide(self, x: Any, edges: Any, *rest: Any) -> Any:
        reducers = reducers_of(self)
        if reason := self._gnnc_obstacle(self, reducers) or input_obstacle(self, x, edges):
            return self._gnnc_fall_back(reason, x, edges, *rest)
        if isinstance(edges, Tensor) and edges.is_cpu and _suits_pyg(reducers, x, edges):
            return super().forward(x, edges, *rest)
        try:
            return self._gnnc_compiled(reducers, x, edges, *rest)
        except UnsupportedInput as refusal:
            if self._is_strict or not isinstance(edges, Tensor):
                raise
            try:
                return self._gnnc_fall_back(refusal.args[0], x, edges, *rest)
            except Exception as failure:
                raise refusal from failure

    def _gnnc_fall_back(self, reason: str, x: Any, edges: Any, *rest: Any) -> Any:
        name = type(self).__name__
        if self._is_strict:
            raise NotImplementedError(f"{name} is strict, and this call isn't compiled: {reason}")
        if isinstance(edges, SplitGraph):
            raise NotImplementedError(
                f"on a part of a graph, {name} must be compiled, but {reason}"
            )
        _note_fallback(name, reason)
        if isinstance(edges, Graph):
            edges = _edges_for_pyg(edges, x, self.node_dim)
        return super().forward(x, edges, *rest)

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
                kind = type(kind.__name__, (kind,), members)
        twin = object.__new__(kind)
        vars(twin).update(vars(self))
        vars(twin).pop("_gnnc_warm", None)
        if cache := vars(self).get("_cached_edge_index"):
            twin._cached_edge_index = cache[0], cache[1]
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        state.pop("_gnnc_warm", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state if "inspector" in state else with_message_passing(self, state))


def _suits_pyg(reducers: tuple[str, ...], x: Any, edges: Tensor) -> bool:
    """Whether a CPU call runs PyG's code. The others compute the model with torch's ops.

    PyG would add narrow types in their own precision, and lose some of a maximum's gradient.
    """
    if edges.layout is not torch.sparse_csr and edges.dtype is not torch.int64:
        return False
    features = x if isinstance(x, Tensor) else x[0]
    return (
        features.dtype is torch.float32
        and edges.layout in (torch.strided, torch.sparse_csr)
        and not torch.is_autocast_enabled("cpu")
        and "max" not in reducers
        and "min" not in reducers
        and not interprets()
    )


def _edges_for_pyg(graph: Graph, x: Any, node_dim: int) -> Tensor:
    edges, sizes = edge_index_of(graph).clone(), sizes_of(graph)
    sides = x if isinstance(x, (tuple, list)) else (x, x)
    if sizes == tuple([None if side is None else side.shape[node_dim] for side in sides]):
        return edges
    sized: Tensor = EdgeIndex(edges, sparse_size=sizes)
    return sized
