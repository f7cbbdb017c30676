"""A Graph with types: making one, reading one from a file, and running MLIR on it."""

import pickle

import pytest
import torch
import torch_geometric.nn as pyg

import gnnc
from check_layers import EXAMPLES


def rivers():
    return gnnc.read_graph(EXAMPLES / "rivers.csv", relabel=True, quiet=True)


def test_triples_have_types():
    file = rivers()
    assert file.type_labels == ["capital_of", "flows_through", "lies_on"]
    assert (file.num_types, file.edge_type.bincount().tolist()) == (3, [6, 13, 6])
    assert [file.labels[node] for node in file.edge_index[:, 0]] == ["Danube", "Germany"]


def test_types_survive_copies(device):
    file = rivers()
    graph = file.graph(device)
    for copied in pickle.loads(pickle.dumps(graph)), graph.transposed():
        assert copied.num_types == 3
        assert copied.edge_type().tolist() == file.edge_type.tolist()
    plain = gnnc.Graph.from_edge_index(file.edge_index, file.num_sources)
    assert (plain.num_types, plain.edge_type()) == (None, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edge_type": [0, 2], "num_types": 2}, "edge 1 has type 2, but there are 2 types"),
        ({"edge_type": [0], "num_types": 2}, "there are 2 edges, but 1 types"),
        ({"edge_type": [0.0, 1.0], "num_types": 2}, "types must be int32 or int64"),
        ({"edge_type": [0, 1]}, "must be given together"),
    ],
)
def test_bad_types(options, message, device):
    with pytest.raises((ValueError, TypeError), match=message):
        gnnc.Graph.from_edge_index(torch.tensor([[0, 1], [1, 0]], device=device), 2, **options)


@pytest.mark.parametrize("call", [lambda f: f, lambda f: torch.compile(f, backend="eager")])
def test_the_example_is_pygs_model(call, device):
    file, model = rivers(), gnnc.compile((EXAMPLES / "rgcn.mlir").read_text())
    convs = {"conv1": pyg.RGCNConv(1433, 16, 3), "conv2": pyg.RGCNConv(16, 7, 3)}
    layers = torch.nn.ModuleDict(convs).to(device)
    x, graph = torch.randn(file.num_sources, 1433, device=device), file.graph(device)
    edges, parameters = (graph.edge_index(), graph.edge_type()), dict(layers.named_parameters())
    expected = layers.conv2(layers.conv1(x, *edges).relu(), *edges)
    found = call(lambda: model(graph, x, **parameters))()
    gradients = [torch.autograd.grad(y.sin().sum(), layers.parameters()) for y in (found, expected)]
    torch.testing.assert_close((found, gradients[0]), (expected, gradients[1]), rtol=0, atol=1e-4)


def test_a_layer_takes_a_typed_graph(device):
    graph, layer = rivers().graph(device), gnnc.nn.RGCNConv(4, 4, 3).to(device)
    x = torch.randn(graph.num_sources, 4, device=device)
    torch.testing.assert_close(layer(x, graph), layer(x, graph.edge_index(), graph.edge_type()))
    with pytest.raises(ValueError, match="needs a graph with a type on each edge"):
        layer(x, gnnc.Graph.from_edge_index(graph.edge_index(), len(x)))
