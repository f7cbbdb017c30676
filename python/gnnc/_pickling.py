"""The name by which a pickled Graph is loaded."""

from gnnc._torch.graph import load_graph as _load_graph

__all__ = ["_load_graph"]
