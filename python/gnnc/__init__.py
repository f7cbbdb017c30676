"""Graph neural network kernels for PyTorch, compiled for the graph that they run on."""

from gnnc import _capi, ops
from gnnc._graph import Graph
from gnnc._scheduling import scheduling

__all__ = ["Graph", "ops", "scheduling"]
__version__: str = _capi.library.gnncVersion().decode()
