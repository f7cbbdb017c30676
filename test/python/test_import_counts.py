"""Code that finds its number of nodes for itself: from an index, or from PyG's `Data`."""

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.utils import degree, scatter, softmax

import gnnc
from gnnc._importer.partition import import_regions
from test_import import Plain, assert_same, problem

pytestmark = pytest.mark.skipif(torch.__version__ < "2.11", reason="Dynamo can't trace these")


def attends(self, x, edges, total):
    source, target = edges
    weights = softmax((self.linear(x)[source] * x[target]).sum(1), target)
    return total(weights[:, None] * x[source], target, x)


def averages(self, x, edges, total):
    source, target = edges
    return total(x[source] / degree(target)[target, None], target, x)


def counts_by_hand(self, x, edges, total):
    source, target = edges
    sums = x.new_zeros((source.max() + 1).item(), 4).index_add(0, source, x[target])
    return total(sums[source] * x[source], target, x)


@pytest.mark.parametrize("function", [attends, averages, counts_by_hand])
def test_a_count_from_the_index_ends_no_region(function, device, monkeypatch):
    def record(*arguments):
        imported.append(import_regions(*arguments))
        return imported[-1]

    imported = []
    monkeypatch.setattr("gnnc.nn._imported.import_regions", record)
    x, edges = problem(device)
    assert_same(Plain(function).to(device), x / 2, edges)
    ((module, findings),) = imported
    assert len(findings.compiled) == 1
    assert not findings.stops
    assert not module.graph.find_nodes(op="call_method", target="item")


def test_a_result_has_only_the_rows_that_the_index_reaches(device):
    def function(self, x, edges, total):
        source, target = edges
        return scatter((x[source] - x[target]).sin(), target, reduce="mean")

    model, (x, edges) = Plain(function).to(device), problem(device)
    assert "2 gathers, 1 aggregation" in str(assert_same(model, x, edges))
    for count in 2, 7, len(x):
        edges[1].clamp_(max=count - 1)[0] = count - 1
        found = model(x, edges)
        assert_close(found.add_(1), function(None, x, edges, None) + 1)


def test_rows_beyond_the_index_put_no_nan_in_a_weights_gradient(device):
    def function(self, x, edges, total):
        source, target = edges
        return self.linear(scatter(x[source] * x[target], target) / degree(target)[:, None])

    x, edges = problem(device)
    edges[1] = torch.arange(edges.shape[1]) % 5
    assert_same(Plain(function).to(device), x, edges)


def test_the_count_of_one_end_does_not_serve_the_other():
    def function(self, x, edges, total):
        source, target = edges
        return total(x[source] * scatter(x[target], target)[source], target, x)

    model, (x, edges) = Plain(function), problem("cpu")
    gnnc.accelerate(model)
    edges[0, 0] = len(x) - 1
    with pytest.raises(IndexError):
        model(x, edges)


def test_export(tmp_path):
    model, (x, edges) = Plain(attends), problem("cpu")
    gnnc.export(model, (x, edges), tmp_path)
    compiled = gnnc.compile((tmp_path / "model.mlir").read_text())
    found = compiled(edges, x=x, **load_file(tmp_path / "weights.safetensors"))
    assert_close(found, model(x, edges))


def test_export_refuses_a_result_that_ends_at_the_largest_index(tmp_path):
    model = Plain(lambda self, x, edges, total: scatter(x[edges[0]] * x[edges[1]], edges[1]))
    with pytest.raises(NotImplementedError, match="give its scatter a size"):
        gnnc.export(model, problem("cpu"), tmp_path)


class OnData(torch.nn.Module):
    def forward(self, data):
        source, target = data.edge_index
        return scatter(data.x[source].sin(), target, 0, data.num_nodes)


def test_the_count_of_pygs_data(device):
    def data(nodes, **extra):
        x, edges = problem(device, nodes)
        return Data(x.detach(), edges, **extra)

    model = OnData()
    report = gnnc.accelerate(model, strict=True)
    for each in data(20), data(9), data(9, num_nodes=12), Batch.from_data_list([data(9), data(8)]):
        assert_close(model(each), OnData.forward(model, each))
    assert not report.stops
