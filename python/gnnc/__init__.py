"""Graph neural network kernels for PyTorch, compiled for the graph that they run on."""

from gnnc import distributed, nn, ops
from gnnc._accelerate import accelerate
from gnnc._compile import CompiledModel, compile
from gnnc._explain import explain
from gnnc._export import export
from gnnc._graph_file import GraphFile, read_graph
from gnnc._message import Message, message
from gnnc._native.capi import library as _library
from gnnc._torch.graph import Graph
from gnnc._torch.recognition import release_graphs
from gnnc._torch.scalars import draw_seed
from gnnc._torch.scheduling import scheduling

__all__ = [
    "CompiledModel",
    "Graph",
    "GraphFile",
    "Message",
    "accelerate",
    "compile",
    "distributed",
    "draw_seed",
    "explain",
    "export",
    "message",
    "nn",
    "ops",
    "read_graph",
    "release_graphs",
    "scheduling",
]
__version__: str = _library.gnncVersion().decode()
