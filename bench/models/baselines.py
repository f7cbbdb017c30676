"""Two-layer models, 128 wide, and the fastest way to run each with PyG's layers.

GCN, GIN and SAGE have their aggregation replaced by torch's CSR product (cuSPARSE) on a cached,
pre-normalized matrix and its transpose, which matches or beats PyG's own edge-list, CSR and
compiled paths. GAT is `torch.compile`d, on sorted edges.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_remaining_self_loops, sort_edge_index

from models.cached_spmm import csr_pair, multiply

WIDTH = 128
LAYERS: dict[str, Callable[..., nn.Module]] = {
    "GCN": lambda lib, **extra: lib.GCNConv(WIDTH, WIDTH, **extra),
    "GIN": lambda lib: lib.GINConv(
        nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
    ),
    "SAGE": lambda lib: lib.SAGEConv(WIDTH, WIDTH),
    "GAT": lambda lib, **extra: lib.GATConv(WIDTH, WIDTH // 4, heads=4, **extra),
}
DONE_AHEAD = {"GCN": {"normalize": False}, "GAT": {"add_self_loops": False}}


class Model(nn.Module):
    def __init__(self, kind: str, library: ModuleType, **extra: bool) -> None:
        super().__init__()
        self.first, self.second = (LAYERS[kind](library, **extra) for _ in range(2))

    def forward(self, x: Tensor, graph: Any) -> Any:
        return self.second(self.first(x, graph).relu(), graph)


def baseline(kind: str, edges: Tensor, n: int) -> tuple[Model, Callable[[Tensor], Tensor]]:
    """The model, and its forward pass on this graph."""
    model = Model(kind, pyg, **DONE_AHEAD.get(kind, {})).to(edges.device)
    if kind == "GAT":
        edges = sort_edge_index(add_remaining_self_loops(edges, num_nodes=n)[0], sort_by_row=False)
        torch.compiler.reset()  # Past its recompile limit, torch would run the model uncompiled.
        compiled = torch.compile(model)
        return model, lambda x: compiled(x, edges)
    weights = torch.ones(edges.shape[1], device=edges.device)
    if kind == "GCN":
        edges, weights = gcn_norm(edges, None, n)
    elif kind == "SAGE":
        weights /= edges[1].bincount(minlength=n)[edges[1]]
    matrices = csr_pair(edges, weights, n, n)

    def propagate(_edges: None, x: Tensor | tuple[Tensor, Tensor], **_: object) -> Any:
        return multiply(*matrices, x[0] if isinstance(x, tuple) else x)

    for layer in (model.first, model.second):
        vars(layer)["propagate"] = propagate
    return model, lambda x: model(x, None)
