"""Each example's model in PyG, or in plain torch. Parameters have the names that its file gives."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn

CLASSES = 7
EDGE_FEATURES = 32


class TwoLayers(nn.Module):
    def __init__(
        self, conv1: nn.Module, conv2: nn.Module, activation: Callable[[Tensor], Tensor] = F.relu
    ) -> None:
        super().__init__()
        self.conv1, self.conv2, self.activation = conv1, conv2, activation

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        logits: Tensor = self.conv2(self.activation(self.conv1(x, edge_index)), edge_index)
        return logits


class Agnn(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.lin1, self.lin2 = nn.Linear(features, 32), nn.Linear(32, CLASSES)
        self.prop1, self.prop2 = pyg.AGNNConv(), pyg.AGNNConv()

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        hidden = self.prop1(self.lin1(x).relu(), edge_index)
        logits: Tensor = self.lin2(self.prop2(hidden, edge_index))
        return logits


class Gated(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.key, self.query, self.value = (nn.Linear(features, 32, bias=False) for _ in range(3))
        self.edge_scale = nn.Parameter(torch.randn(EDGE_FEATURES))
        self.out = nn.Linear(32, CLASSES)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        j, i = edge_index
        gates = (self.key(x)[i] + self.query(x)[j] + self.edge_scale * edge_attr).sigmoid()
        sums = x.new_zeros(len(x), 32).index_add(0, i, gates * self.value(x)[j])
        logits: Tensor = self.out(sums.relu())
        return logits


class MeshStep(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.encode, self.decode = nn.Linear(features, 32, bias=False), nn.Linear(64, CLASSES)
        self.update = nn.Sequential(
            nn.Linear(EDGE_FEATURES + 64, 64),
            nn.ReLU(),
            nn.Linear(64, EDGE_FEATURES, bias=False),
            nn.RMSNorm(EDGE_FEATURES, eps=1e-5),
        )

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        (j, i), nodes = edge_index, self.encode(x)
        edges = edge_attr + self.update(torch.cat([edge_attr, nodes[j], nodes[i]], 1))
        sums = torch.zeros_like(nodes).index_add(0, i, edges)
        logits: Tensor = self.decode(torch.cat([nodes, sums], 1))
        return logits


def _gin(inputs: int, outputs: int) -> nn.Module:
    mlp = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))
    layer: nn.Module = pyg.GINConv(mlp, train_eps=True)
    return layer


def _gcn(features: int) -> nn.Module:
    return TwoLayers(pyg.GCNConv(features, 128), pyg.GCNConv(128, CLASSES))


# Each takes the number of input features.
MODELS: dict[str, Callable[[int], nn.Module]] = {
    "gcn": _gcn,
    "gcn_f32": _gcn,
    "gin": lambda n: TwoLayers(_gin(n, 64), _gin(64, CLASSES)),
    "sage": lambda n: TwoLayers(pyg.SAGEConv(n, 64), pyg.SAGEConv(64, CLASSES)),
    "gat": lambda n: TwoLayers(pyg.GATConv(n, 32, 4), pyg.GATConv(128, CLASSES), F.elu),
    "gatv2": lambda n: TwoLayers(pyg.GATv2Conv(n, 16, 4), pyg.GATv2Conv(64, CLASSES), F.elu),
    "agnn": Agnn,
    "transformer": lambda n: TwoLayers(
        pyg.TransformerConv(n, 32, 2), pyg.TransformerConv(64, CLASSES)
    ),
    "custom": Gated,
    "meshgraphnet": MeshStep,
}
