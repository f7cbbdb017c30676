"""`torch.compile(model, backend="gnnc")`. The package's entry point names this function."""

from typing import Any

from torch import fx

from gnnc._importer.partition import import_regions
from gnnc._torch.capture import follow_node_counts, with_inductor

# torch.compile imports this file before it traces anything for the backend.
follow_node_counts()


def compile_graph(module: fx.GraphModule, inputs: list[Any], options: Any = None) -> Any:
    """gnnc takes the gathers and scatters with the work around them, and Inductor the rest."""
    # How many pairs a typed graph has, and so what a model saves, can't be traced.
    compiled, _ = import_regions(module, may_use_types=False)
    return with_inductor(compiled, inputs, config_patches=options)
