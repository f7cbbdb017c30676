"""What turns a PyG layer into gnnc's: a `forward` that is compiled where it can be."""

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch_geometric import EdgeIndex

from gnnc._torch.adjacency import sizes_of
from gnnc._torch.checkpointing import initialize_lazy_parts, is_checkpointed
from gnnc._torch.constants import constant
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.evaluator import edge_index_of
from gnnc._torch.graph import Graph
from gnnc._torch.pieces import SplitGraph
from gnnc._torch.tensors import private_copy
from gnnc._torch.warm_calls import WarmCalls, repeatable_call
from gnnc._torch.watching import current_watch, interprets, is_traced_for_import
from gnnc.nn._derived import Derived
from gnnc.nn._imported import call_imported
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
def note_fallback(layer: str, reason: str) -> bool:
    if (watch := current_watch.get()) is not None:
        watch.fallbacks.append((layer, reason))
    return True


class Layer(Derived):
    """A port: a layer whose models were written by hand."""

    _gnnc_known_reducers: ClassVar[tuple[str, ...]] = (*REDUCERS, "var", "std")
    _gnnc_takes_lists: ClassVar[bool] = True
    _gnnc_node_dim: ClassVar[int] = -2
    # Attributes in which PyG's class keeps something from one call to the next.
    _gnnc_caches: ClassVar[tuple[str, ...]] = ()

    def _gnnc_compiled(self, *arguments: Any) -> Any:
        """Takes the reducers and then `forward`'s arguments. May raise UnsupportedInput."""
        raise NotImplementedError

    def _gnnc_rereads_x(self, *arguments: Any) -> bool:
        """Whether its backward pass reads `x`, though PyG's doesn't. Takes the same arguments."""
        return False

    def _gnnc_difference(self, reducers: tuple[str, ...]) -> str:
        """How this layer differs from the one that the models were written for, if it does."""
        if reason := class_obstacle(type(self), self._pyg_class):
            return reason
        is_known = len(reducers) == 1 or (self._gnnc_takes_lists and len(reducers) > 1)
        for name in reducers:
            is_known = is_known and name in self._gnnc_known_reducers
        if not is_known:
            kind = type(self.aggr_module).__name__
            return f"no kernel does what its aggr_module, a {kind}, does with its options and hooks"
        return "" if self.node_dim == self._gnnc_node_dim else f"it has node_dim={self.node_dim}"

    def _gnnc_forward(self, x: Any, edges: Any, *rest: Any) -> Any:
        if is_compiling() and is_traced_for_import():
            return super().forward(x, edges, *rest)
        if is_compiling() or (call := repeatable_call(x, edges, rest)) is None:
            return self._gnnc_decide(x, edges, *rest)
        if (warm := self._gnnc_warm_calls()) is None:
            return self._gnnc_decide(x, edges, *rest)
        if (result := warm.repeat(call)) is not None:
            return result
        return warm.learn(self, call, partial(self._gnnc_decide, x, edges, *rest))

    def _gnnc_warm_calls(self) -> WarmCalls | None:
        """What is known of the layer as it is now."""
        warm: WarmCalls | None = self.__dict__.get("_gnnc_warm")
        if warm is None or not warm.describes(self):
            # A user's subclass may compute its options, and a cache replaces the given edges.
            if "_pyg_class" not in vars(type(self)) or vars(self).get("_cached_edge_index"):
                return None
            warm = self.__dict__["_gnnc_warm"] = no_warm_calls(self)
            warm.start(self)
        return warm

    def _gnnc_decide(self, x: Any, edges: Any, *rest: Any) -> Any:
        if not is_compiling() and is_checkpointed():
            initialize_lazy_parts(self, partial(self._gnnc_decide, x, edges, *rest))
        reducers = reducers_of(self)
        obstacle = instance_obstacle(self, self._pyg_class)
        if difference := self._gnnc_difference(reducers):
            if obstacle or is_compiling() or isinstance(edges, SplitGraph):
                return self._gnnc_fall_back(obstacle or difference, x, edges, *rest)
            if isinstance(edges, Graph):
                edges = _edges_for_pyg(edges, x, self.node_dim)
            return call_imported(self._pyg_class.forward, self, (x, edges, *rest), {})
        if reason := obstacle or input_obstacle(self, x, edges):
            return self._gnnc_fall_back(reason, x, edges, *rest)
        if isinstance(edges, Tensor) and edges.is_cpu and _suits_pyg(reducers, x, edges):
            return super().forward(x, edges, *rest)
        if self._gnnc_rereads_x(reducers, x, edges, *rest):
            x = private_copy(x)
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
        note_fallback(name, reason)
        if isinstance(edges, Graph):
            edges = _edges_for_pyg(edges, x, self.node_dim)
        return super().forward(x, edges, *rest)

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
