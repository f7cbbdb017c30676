"""PyG's layers, each with a `forward` that is compiled where it can be."""

from gnnc.nn._gat import GATConv, GATv2Conv
from gnnc.nn._gcn import APPNP, GCNConv, SGConv
from gnnc.nn._gin import GINConv, GINEConv
from gnnc.nn._sage import GraphConv, SAGEConv
from gnnc.nn._transformer import AGNNConv, TransformerConv

__all__ = [
    "APPNP",
    "AGNNConv",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GINEConv",
    "GraphConv",
    "SAGEConv",
    "SGConv",
    "TransformerConv",
]
