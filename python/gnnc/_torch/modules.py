"""Quick questions about torch modules."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import Module
from torch.nn.modules import module as _modules

# It changes whenever a dictionary does. torch.compile's guards use it too.
version_of = torch._C._dynamo.guards.dict_version
_forward_of = operator.attrgetter("__class__.forward")


def member(module: Module, name: str) -> Any:
    """`getattr`, without the microsecond that torch takes to find a parameter or a submodule."""
    if name in module._parameters:
        return module._parameters[name]
    if name in module._modules:
        return module._modules[name]
    return module._buffers[name] if name in module._buffers else getattr(module, name)


def is_unobserved(module: Module) -> bool:
    """Whether a call would only run its class's `forward`. A lazy module has a hook until then."""
    return not (
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or _modules._global_forward_pre_hooks
        or _modules._global_forward_hooks
        or _modules._global_backward_hooks
        or _modules._global_backward_pre_hooks
        or "forward" in module.__dict__
    )


def hook_tables(modules: Sequence[Module]) -> list[dict[Any, Any]]:
    """Where the hooks are that a call of one of these modules would run."""
    names = "_forward_pre_hooks", "_forward_hooks", "_backward_hooks", "_backward_pre_hooks"
    tables = [getattr(module, name) for module in modules for name in names]
    return [*tables, *(getattr(_modules, f"_global{name}") for name in names)]


class ModuleState:
    """Tells whether some modules, or their parts, have changed since `start`.

    It sees their attributes, their parts' `forward` methods, and the size of each of `hooks`.
    `steps` names the methods of the modules themselves that it sees.
    """

    def __init__(
        self, modules: Sequence[Module], hooks: Sequence[dict[Any, Any]], steps: Sequence[str]
    ) -> None:
        self.parts = [part for module in modules for part in [*module.modules()][1:]]
        # Without the modules' own attributes. Those may include this object, and a cycle would
        # keep a deleted module's weights until the next garbage collection.
        self.tables = [*map(vars, self.parts)] + [
            table
            for each in (*modules, *self.parts)
            for table in (each._parameters, each._buffers, each._modules)
        ]
        self.hooks = [*hooks, *hook_tables(self.parts)]
        self._steps_of = operator.attrgetter(*steps)
        self._state: tuple[object, ...] = ()

    def _state_of(self, modules: Sequence[Module]) -> tuple[object, ...]:
        kinds, attributes = [*map(type, modules)], [*map(vars, modules)]
        return (
            # A shallow copy of the first module may have this object too.
            id(attributes[0]),
            kinds,
            *map(version_of, attributes),
            *map(self._steps_of, kinds),
            *map(version_of, self.tables),
            *map(_forward_of, self.parts),
            [*map(len, self.hooks)] if any(self.hooks) else None,
        )

    def start(self, *modules: Module) -> None:
        """Takes the modules as they are now, which may have this object as an attribute."""
        self._state = self._state_of(modules)

    def describes(self, *modules: Module) -> bool:
        return self._state_of(modules) == self._state


def drop_lazy_hooks(state: dict[str, Any]) -> None:
    """Removes what LazyModuleMixin added to a module's attributes."""
    for name in "_initialize_hook", "_load_hook":
        if handle := state.pop(name, None):
            handle.remove()
