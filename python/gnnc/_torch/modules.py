"""Quick questions about torch modules."""

from typing import Any

from torch.nn import Module
from torch.nn.modules import module as _modules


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


def hook_tables(modules: list[Module]) -> list[dict[Any, Any]]:
    """Where the hooks are that a call of one of these modules would run."""
    names = "_forward_pre_hooks", "_forward_hooks", "_backward_hooks", "_backward_pre_hooks"
    tables = [getattr(module, name) for module in modules for name in names]
    return [*tables, *(getattr(_modules, f"_global{name}") for name in names)]


def drop_lazy_hooks(state: dict[str, Any]) -> None:
    """Removes what LazyModuleMixin added to a module's attributes."""
    for name in "_initialize_hook", "_load_hook":
        if handle := state.pop(name, None):
            handle.remove()
