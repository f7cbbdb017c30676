"""torch.utils.checkpoint, which needs a call and its recomputation to save the same tensors."""

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import CheckpointError, checkpoint

import gnnc
from gnnc._torch import history
from graphs import random_edges

RELATIONS = [("a", "r", "a"), ("a", "s", "a")]


def gradients(layer, *inputs):
    out = checkpoint(layer, *inputs, use_reentrant=False)
    out = out["a"] if isinstance(out, dict) else out
    return torch.autograd.grad(out.sin().sum(), [*layer.parameters()])


@pytest.mark.parametrize(
    "build",
    [
        lambda: pyg.SAGEConv(-1, 8),
        lambda: pyg.GINConv(nn.Sequential(nn.LazyLinear(8), nn.BatchNorm1d(8))),
        lambda: pyg.GATConv(-1, 8),
        lambda: pyg.LEConv(-1, 8),
        lambda: pyg.HeteroConv({each: pyg.SAGEConv(-1, 8) for each in RELATIONS}),
    ],
    ids=["SAGE", "GIN", "GAT", "imported", "joined"],
)
def test_the_first_call_of_a_lazy_layer(build, device):
    x, edges = torch.randn(7, 8, device=device), random_edges(7, 7, 15, device)
    found = []
    for is_accelerated in True, False:
        torch.manual_seed(1)
        layer = build().to(device)
        if is_accelerated:
            gnnc.accelerate(layer)
        is_typed = isinstance(layer, pyg.HeteroConv)
        inputs = ({"a": x}, dict.fromkeys(RELATIONS, edges)) if is_typed else (x, edges)
        found.append([gradients(layer, *inputs), layer.state_dict(), layer.training])
    assert_close(*found, rtol=1e-4, atol=1e-4)


def test_other_hooks_on_saved_tensors_see_only_what_is_needed(device):
    layer, sizes = gnnc.nn.GCNConv(8, 8).to(device), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()), lambda x: x):
        layer(torch.randn(7, 8, device=device), random_edges(7, 7, 15, device))
    assert min(sizes) > 0


def test_a_recomputation_that_is_fused_differently_raises(device):
    layer = gnnc.nn.SAGEConv(8, 8).to(device)
    x, edges = torch.randn(7, 8, device=device), random_edges(7, 7, 15, device)
    with layer.lin_l.register_forward_hook(lambda *_: None):
        out = checkpoint(layer, x, edges, use_reentrant=False)
    with pytest.raises(CheckpointError):
        out.sum().backward()


def test_a_graph_is_not_prepared_between_a_call_and_its_recomputation(device, monkeypatch):
    monkeypatch.setattr(history, "PRICE", 0)
    monkeypatch.setattr(history, "PRICE_PER_EDGE", 0)
    layer = gnnc.nn.RGCNConv(64, 64, 2).to(device)
    x, edges = torch.randn(9, 64, device=device), random_edges(9, 9, 200, device)
    inputs = x, edges, torch.arange(200, device=device) % 2
    first = gradients(layer, *inputs)
    for _ in range(3):
        layer(*inputs)
        assert_close(gradients(layer, *inputs), first, rtol=0, atol=0)
