"""PyG's layers, each with a `forward` that is compiled where it can be.

The ports have models that were written by hand. Every other layer is traced from PyG's code.
"""

from typing import Any

from torch_geometric.nn import MessagePassing, conv

from gnnc.nn._gat import GATConv as GATConv
from gnnc.nn._gat import GATv2Conv as GATv2Conv
from gnnc.nn._gcn import APPNP as APPNP
from gnnc.nn._gcn import GCNConv as GCNConv
from gnnc.nn._gcn import SGConv as SGConv
from gnnc.nn._gin import GINConv as GINConv
from gnnc.nn._gin import GINEConv as GINEConv
from gnnc.nn._hetero import HeteroConv as HeteroConv
from gnnc.nn._hetero import HeteroLinear as HeteroLinear
from gnnc.nn._hgt import HANConv as HANConv
from gnnc.nn._hgt import HGTConv as HGTConv
from gnnc.nn._imported import imported_class
from gnnc.nn._rgat import RGATConv as RGATConv
from gnnc.nn._rgcn import FastRGCNConv as FastRGCNConv
from gnnc.nn._rgcn import RGCNConv as RGCNConv
from gnnc.nn._sage import GraphConv as GraphConv
from gnnc.nn._sage import SAGEConv as SAGEConv
from gnnc.nn._transformer import AGNNConv as AGNNConv
from gnnc.nn._transformer import TransformerConv as TransformerConv

PORTS = (
    *(APPNP, AGNNConv, GATConv, GATv2Conv, GCNConv, GINConv, GINEConv),
    *(GraphConv, SAGEConv, SGConv, TransformerConv),
    *(FastRGCNConv, HANConv, HGTConv, HeteroConv, HeteroLinear, RGATConv, RGCNConv),
)
__all__ = [name for name in (*conv.__all__, "HeteroLinear") if name != "MessagePassing"]


def __getattr__(name: str) -> Any:
    """A layer that only holds other layers, such as GPSConv, is PyG's own class."""
    if name not in __all__:
        raise AttributeError(f"module 'gnnc.nn' has no attribute {name!r}")
    kind = getattr(conv, name)
    return imported_class(kind) if issubclass(kind, MessagePassing) else kind
