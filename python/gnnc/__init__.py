"""Graph neural network kernels for PyTorch, compiled for the graph that they run on."""

from gnnc import _capi, ops
from gnnc._graph import Graph

__all__ = ["Graph", "ops"]
__version__: str = _capi.library.gnncVersion().decode()
