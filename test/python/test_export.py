"""gnnc.export. test/Install/export.test runs what it writes from C."""

import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from safetensors.torch import load_file
from torch import nn

import gnnc
from graphs import random_edges


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm = gnnc.nn.GCNConv(8, 16), nn.BatchNorm1d(16)
        self.second, self.third = pyg.GATConv(16, 4, heads=2), pyg.SAGEConv(8, 3)
        self.log_scale = nn.Parameter(torch.randn(3))

    def forward(self, x, edge_index):
        x = F.dropout(self.norm(self.first(x, edge_index)).relu(), training=self.training)
        x = self.third(F.elu(self.second(x, edge_index)), edge_index)
        return F.log_softmax(x * self.log_scale.exp(), 1)


def inputs_of(nodes, *edge_widths):
    edge_index = random_edges(nodes, nodes, 3 * nodes, "cpu")
    return torch.randn(nodes, 8), edge_index, *(torch.randn(3 * nodes, n) for n in edge_widths)


@pytest.mark.parametrize(
    ("build", "edge_widths", "computed_weights"),
    [
        (Classifier, (), 1),
        (lambda: pyg.CGConv(8, 3, batch_norm=True), (3,), 0),
        (lambda: pyg.GENConv(8, 8, learn_t=True, norm="layer"), (), 0),
        (lambda: pyg.GIN(8, 8, 2, 3), (), 2),  # Each layer's 1 + eps.
    ],
)
@pytest.mark.parametrize("is_accelerated", [False, True])
def test_the_files_serve_another_graph(
    build, edge_widths, computed_weights, is_accelerated, tmp_path
):
    model = build()
    model(*inputs_of(30, *edge_widths))  # A batch norm gets statistics.
    if is_accelerated:
        gnnc.accelerate(model)
    gnnc.export(model.eval(), inputs_of(20, *edge_widths), tmp_path / "new")
    text, weights = (
        (tmp_path / "new/model.mlir").read_text(),
        load_file(tmp_path / "new/weights.safetensors"),
    )
    assert len(weights.keys() - model.state_dict().keys()) == computed_weights
    x, edge_index, *attributes = inputs_of(33, *edge_widths)
    given = dict(zip(("x", "edge_attr"), (x, *attributes), strict=False))
    found = gnnc.compile(text)(edge_index, **given, **weights)
    torch.testing.assert_close(found, model(x, edge_index, *attributes))
    assert str(tmp_path.anchor) not in text


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.conv = function, pyg.SimpleConv()

    def forward(self, x, edge_index):
        return self.function(self.conv(x, edge_index), edge_index)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, _: x.cumsum(1), r"cumsum at test_export\.py:\d+: the dialect has no cumsum"),
        (lambda x, _: F.dropout(x), r"dropout at test_export\.py"),
        (lambda x, _: x + torch.randn(8), r"randn at test_export\.py"),
        (lambda x, _: x if x.sum() > 0 else -x, r"test_export\.py:\d+"),
        (lambda x, _: x.mean(0), "across nodes or edges"),
        (lambda x, _: x * (2 if x.size(0) > 8 else 1), "branches on the number"),
        (lambda x, edges: x * (2 if edges.size(1) > 999 else 1), "branches on the number"),
    ],
)
def test_names_what_it_cannot_export(function, message, tmp_path):
    (tmp_path / "model.mlir").write_text("earlier")
    with pytest.raises(NotImplementedError, match=message):
        gnnc.export(Calls(function), inputs_of(20), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_names_wrong_arguments(tmp_path):
    model, (x, edge_index) = pyg.SimpleConv(), inputs_of(20)
    with pytest.raises(TypeError, match="a tuple of the model's arguments"):
        gnnc.export(model, x, tmp_path)
    with pytest.raises(TypeError, match="edge_index must be a tensor or a constant, not a Graph"):
        gnnc.export(model, (x, gnnc.Graph.from_edge_index(edge_index, 20)), tmp_path)
    model.register_message_forward_hook(lambda _, __, out: -out)
    with pytest.raises(NotImplementedError, match="hooks"):
        gnnc.export(model, (x, edge_index), tmp_path)
