"""Every PyG convolution that needs no optional package, and inputs for them."""

from collections.abc import Callable
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

TYPES = 3
META = (["a", "b"], [("a", "to", "b"), ("b", "to", "a"), ("a", "near", "a")])


def layers(c: int, d: int) -> dict[str, tuple[Callable[[], nn.Module], str]]:
    """Each layer for `c` features a node and `d` an edge, and the names of its `arguments`."""

    def mlp(inputs: int, outputs: int = c) -> nn.Module:
        return nn.Sequential(nn.Linear(inputs, c), nn.Tanh(), nn.Linear(c, outputs))

    return {
        "AGNNConv": (lambda: pyg.AGNNConv(), "x edges"),
        "AntiSymmetricConv": (lambda: pyg.AntiSymmetricConv(c, num_iters=2), "x edges"),
        "APPNP": (lambda: pyg.APPNP(3, 0.1), "x edges"),
        "ARMAConv": (lambda: pyg.ARMAConv(c, c, 2, 2), "x edges"),
        "CGConv": (lambda: pyg.CGConv(c, d), "x edges attributes"),
        "ChebConv": (lambda: pyg.ChebConv(c, c, 3), "x edges"),
        "ClusterGCNConv": (lambda: pyg.ClusterGCNConv(c, c, 0.5), "x edges"),
        "DirGNNConv": (lambda: pyg.DirGNNConv(pyg.SAGEConv(c, c)), "x edges"),
        "DNAConv": (lambda: pyg.DNAConv(c, 2, 2), "history edges"),
        "EdgeConv": (lambda: pyg.EdgeConv(mlp(2 * c)), "x edges"),
        "EGConv": (lambda: pyg.EGConv(c, c, ["symnorm", "max", "mean"], 4, 2), "x edges"),
        "FAConv": (lambda: pyg.FAConv(c), "x other edges"),
        "FastRGCNConv": (lambda: pyg.FastRGCNConv(c, c, TYPES), "x edges edge_types"),
        "FeaStConv": (lambda: pyg.FeaStConv(c, c, 2), "x edges"),
        "FiLMConv": (lambda: pyg.FiLMConv(c, c), "x edges"),
        "GatedGraphConv": (lambda: pyg.GatedGraphConv(c, 2), "x edges"),
        "GATConv": (lambda: pyg.GATConv(c, c // 2, 2, edge_dim=d), "x edges attributes"),
        "GATv2Conv": (lambda: pyg.GATv2Conv(c, c // 2, 2), "x edges"),
        "GCN2Conv": (lambda: pyg.GCN2Conv(c, 0.1, 0.5, 2), "x other edges"),
        "GCNConv": (lambda: pyg.GCNConv(c, c), "x edges weights"),
        "GENConv": (
            lambda: pyg.GENConv(c, c, learn_t=True, norm="layer", edge_dim=d),
            "x edges attributes",
        ),
        "GeneralConv": (
            lambda: pyg.GeneralConv(c, c, d, heads=2, attention=True),
            "x edges attributes",
        ),
        "GINConv": (lambda: pyg.GINConv(mlp(c), train_eps=True), "x edges"),
        "GINEConv": (lambda: pyg.GINEConv(mlp(c), edge_dim=d), "x edges attributes"),
        "GMMConv": (lambda: pyg.GMMConv(c, c, d, 3), "x edges attributes"),
        "GPSConv": (
            lambda: pyg.GPSConv(c, pyg.GINConv(mlp(c)), 2, act="gelu", norm="layer_norm"),
            "x edges",
        ),
        "GraphConv": (lambda: pyg.GraphConv(c, c), "x edges weights"),
        "HANConv": (lambda: pyg.HANConv(c, c, META, 2), "typed_x typed_edges"),
        "HEATConv": (
            lambda: pyg.HEATConv(c, c, TYPES, TYPES, 4, d, 4, 2),
            "x edges node_types edge_types attributes",
        ),
        "HeteroConv": (
            lambda: pyg.HeteroConv({kind: pyg.SAGEConv(c, c) for kind in META[1]}),
            "typed_x typed_edges",
        ),
        "HGTConv": (lambda: pyg.HGTConv(c, c, META, 2), "typed_x typed_edges"),
        "HypergraphConv": (lambda: pyg.HypergraphConv(c, c), "x edges"),
        "LEConv": (lambda: pyg.LEConv(c, c), "x edges weights"),
        "LGConv": (lambda: pyg.LGConv(), "x edges"),
        "MFConv": (lambda: pyg.MFConv(c, c, 4), "x edges"),
        "MixHopConv": (lambda: pyg.MixHopConv(c, c), "x edges"),
        "NNConv": (lambda: pyg.NNConv(c, c, mlp(d, c * c)), "x edges attributes"),
        "PDNConv": (lambda: pyg.PDNConv(c, c, d, 8), "x edges attributes"),
        "PNAConv": (
            lambda: pyg.PNAConv(
                c,
                c,
                ["mean", "min", "max", "std"],
                ["identity", "amplification"],
                torch.arange(9),
                d,
                2,
            ),
            "x edges attributes",
        ),
        "PointGNNConv": (
            lambda: pyg.PointGNNConv(mlp(c, 3), mlp(c + 3), mlp(c)),
            "x positions edges",
        ),
        "PointNetConv": (lambda: pyg.PointNetConv(mlp(c + 3), mlp(c)), "x positions edges"),
        "PointTransformerConv": (
            lambda: pyg.PointTransformerConv(c, c, mlp(3), mlp(c)),
            "x positions edges",
        ),
        "PPFConv": (lambda: pyg.PPFConv(mlp(c + 4), mlp(c)), "x positions normals edges"),
        "ResGatedGraphConv": (
            lambda: pyg.ResGatedGraphConv(c, c, edge_dim=d),
            "x edges attributes",
        ),
        "RGATConv": (lambda: pyg.RGATConv(c, c // 2, TYPES, heads=2), "x edges edge_types"),
        "RGCNConv": (lambda: pyg.RGCNConv(c, c, TYPES, num_bases=2), "x edges edge_types"),
        "SAGEConv": (lambda: pyg.SAGEConv(c, c, "max"), "x edges"),
        "SGConv": (lambda: pyg.SGConv(c, c, 2), "x edges"),
        "SignedConv": (lambda: pyg.SignedConv(c, c, True), "x edges other_edges"),
        "SimpleConv": (lambda: pyg.SimpleConv("mean", "cat"), "x edges"),
        "SSGConv": (lambda: pyg.SSGConv(c, c, 0.1, 2), "x edges"),
        "SuperGATConv": (lambda: pyg.SuperGATConv(c, c // 2, 2).eval(), "x edges"),
        "TAGConv": (lambda: pyg.TAGConv(c, c), "x edges"),
        "TransformerConv": (
            lambda: pyg.TransformerConv(c, c // 2, 2, beta=True, edge_dim=d),
            "x edges attributes",
        ),
        "WLConvContinuous": (lambda: pyg.WLConvContinuous(), "x edges"),
    }


def arguments(c: int, d: int, nodes: int, draw_edges: Callable[[], Tensor]) -> dict[str, Any]:
    def rows(*shape: int) -> Tensor:
        return torch.randn(*shape, requires_grad=True)

    count = (edges := draw_edges()).shape[1]
    return {
        "x": rows(nodes, c), "other": rows(nodes, c), "history": rows(nodes, 3, c),
        "positions": torch.randn(nodes, 3), "normals": torch.randn(nodes, 3),
        "edges": edges, "other_edges": draw_edges(), "attributes": rows(count, d),
        "weights": torch.rand(count) + 0.1,
        "node_types": torch.randint(TYPES, (nodes,)), "edge_types": torch.randint(TYPES, (count,)),
        "typed_x": {kind: rows(nodes, c) for kind in META[0]},
        "typed_edges": {kind: draw_edges() for kind in META[1]},
    }  # fmt: skip
