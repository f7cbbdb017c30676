"""Opens layers that gnnc 0.1.0 pickled. Those were not PyG's classes, and had their own Linear."""

from typing import Any

from torch.nn import UninitializedParameter
from torch.nn.modules.lazy import LazyModuleMixin
from torch_geometric.nn import MessagePassing, dense

from gnnc._torch.modules import drop_lazy_hooks


class Linear(dense.Linear):
    """Becomes PyG's as it is loaded."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        drop_lazy_hooks(state)
        initializer = "glorot" if state.pop("_is_glorot") else None
        dense.Linear.__setstate__(self, state)
        self.__class__ = dense.Linear
        self.weight_initializer, self.bias_initializer = initializer, None
        if isinstance(self.weight, UninitializedParameter):
            self._hook = self.register_forward_pre_hook(self.initialize_parameters)
        else:
            self.in_channels = self.weight.shape[1]


class LazyLinear(LazyModuleMixin, Linear):
    """Its hooks are pickled as methods of the mixin."""


def with_message_passing(layer: Any, state: dict[str, Any]) -> dict[str, Any]:
    """An old layer's attributes, with those that PyG's constructors would have added."""
    reducers, aggr = state.pop("_reducers"), state.pop("aggr")
    if isinstance(aggr, list) or aggr not in ("add", *reducers):
        aggr = list(reducers) if isinstance(aggr, list) else reducers[0]
    MessagePassing.__init__(layer, aggr, flow=state["flow"], node_dim=layer._gnnc_node_dim)
    caches = dict.fromkeys(layer._gnnc_caches)
    return {**vars(layer), **caches, **state, "_modules": layer._modules | state["_modules"]}
