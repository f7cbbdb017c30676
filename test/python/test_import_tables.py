"""Look-ups in tables, inside imported layers."""

import copy

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import nn
from torch.testing import assert_close

import gnnc
from test_import import assert_same, problem


class Bonds(nn.Module):
    """As in OGB's molecule models, an edge's features are a sum of embeddings."""

    def __init__(self, sizes, look_up=nn.Embedding.__call__):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, 4) for size in sizes)
        self.look_up = look_up

    def forward(self, x, edge_index, kinds):
        columns = [kinds] if kinds.dim() == 1 else [kinds[:, i] for i in range(len(self.tables))]
        bonds = sum(map(self.look_up, self.tables, columns))
        messages = (x[edge_index[0]] + bonds).tanh()
        return torch.zeros_like(x).index_add_(0, edge_index[1], messages)


def kinds_for(edge_index, sizes):
    columns = [torch.randint_like(edge_index[0], size) for size in sizes]
    return torch.stack(columns, 1).squeeze(1)


def indexes(table, index):
    return table.weight[index]


def selects(table, index):
    return table.weight.index_select(0, index)


@pytest.mark.parametrize("sizes", [[5], [5, 3], [3, 3], [5, 6, 2]])
def test_a_sum_of_embeddings_is_in_the_region(sizes, device):
    x, edges = problem(device)
    report = assert_same(Bonds(sizes).to(device), x, edges, kinds_for(edges, sizes))
    ((region,),) = report.regions.values()
    assert f"{len(sizes)} look-up" in region


@pytest.mark.parametrize("padding", [0, -2])
def test_the_row_for_padding_gets_no_gradient(padding, device):
    x, edges = problem(device)
    layer = Bonds([5], lambda table, index: F.embedding(index, table.weight, padding))
    report = assert_same(layer.to(device), x, edges, kinds_for(edges, [5]))
    assert all("1 look-up" in region for region in report.regions[""])


@pytest.mark.parametrize("look_up", [indexes, selects])
def test_two_orders_of_derivatives(look_up, device):
    x, edges = problem(device)
    layer, kinds, results = Bonds([300], look_up).to(device), kinds_for(edges, [300]), []
    plain = copy.deepcopy(layer)
    gnnc.accelerate(layer, strict=True)
    for each in layer, plain:
        table = each.tables[0].weight
        (first,) = torch.autograd.grad(each(x, edges, kinds).sum(), table, create_graph=True)
        results.append([first, *torch.autograd.grad(first.square().sum(), [table, x])])
    assert_close(*results, rtol=1e-4, atol=1e-4)


def test_under_torch_func_a_model_is_computed_with_torchs_ops(device):
    x, edges = problem(device)
    layer, kinds = Bonds([5]).to(device), kinds_for(edges, [5])
    plain, upstream = copy.deepcopy(layer), torch.randn(3, *x.shape, device=device)
    gnnc.accelerate(layer, strict=True)
    found, expected = (
        torch.autograd.grad(
            each(x, edges, kinds), each.parameters(), upstream, is_grads_batched=True
        )
        for each in (layer, plain)
    )
    assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_a_negative_index_counts_from_the_end_where_torchs_does(device):
    x, edges = problem(device)
    assert_same(Bonds([5], indexes).to(device), x, edges, kinds_for(edges, [10]) - 5)


@pytest.mark.parametrize("bad", [-1, 5])
def test_a_bad_index_raises_as_in_torch(bad):
    x, edges = problem("cpu")
    layer, kinds = Bonds([5]), kinds_for(edges, [5])
    gnnc.accelerate(layer, strict=True)
    layer(x, edges, kinds)
    kinds[3] = bad
    with pytest.raises(IndexError, match="out of range"):
        layer(x, edges, kinds)


def test_a_large_table_is_left_to_torch(device):
    x, edges = problem(device)
    layer = Bonds([5000]).to(device)
    report = assert_same(layer, x, edges, kinds_for(edges, [5000]), strict=False)
    assert "its table isn't a weight of up to 4096 rows" in str(report)


@pytest.mark.parametrize("bad", [-1, 5, 0.5, 2**23 + 1, torch.inf, torch.nan])
def test_an_exported_model_gives_nan_for_a_bad_index(bad, device, tmp_path):
    x, edges = problem(device)
    layer, kinds = Bonds([5]).to(device), kinds_for(edges, [5])
    gnnc.export(layer, (x, edges, kinds), tmp_path)
    model = gnnc.compile((tmp_path / "model.mlir").read_text())
    weights = load_file(tmp_path / "weights.safetensors", device=str(x.device))
    given = kinds.float()
    given[3] = bad
    expected = layer(x, edges, kinds).detach()
    expected[edges[1, 3]] = torch.nan
    found = model(gnnc.Graph.from_edge_index(edges, len(x)), x=x, kinds=given, **weights)
    assert_close(found, expected, equal_nan=True)
