"""Autograd's own rules, and small inputs that gradients are often wrong on."""

import inspect
import math
import subprocess
import sys
import weakref

import pytest
import torch

import gnnc
from gnnc.ops import attention, edge_softmax, sddmm, spmm
from graphs import G_EDGES, G_FEATURES, G_SUMS, column, graph_of


def gradient(out, x, upstream=None):
    upstream = torch.ones_like(out) if upstream is None else column(upstream, x.device)
    return torch.autograd.grad(out, x, upstream)[0].flatten().tolist()


@pytest.fixture
def g(device):
    return graph_of(G_EDGES, 4, device), column(G_FEATURES, device).requires_grad_()


def test_goes_against_the_edges(g):
    graph, x = g
    assert gradient(spmm(graph, x), x, [1, 2, 4, 8]) == [6, 4, 0, 0]


def test_zero_times_nan(device):
    graph, x = graph_of([(0, 1), (2, 3)], 4, device), column([1] * 4, device).requires_grad_()
    found = gradient(spmm(graph, x), x, [0, math.nan, 0, 5])
    assert found == pytest.approx([math.nan, 0, 5, 0], nan_ok=True)


def test_extremes(device):
    graph = graph_of([(0, 3), (1, 3), (2, 3)], 4, device)
    for values, extreme, shares in [
        ([2, 2, 1, 9], 2, [0.5, 0.5, 0, 0]),
        ([0, -1, -1, 9], 0, [1, 0, 0, 0]),
        ([-5, -3, -4, 7], -3, [0, 1, 0, 0]),
    ]:
        x = column(values, device).requires_grad_()
        out = spmm(graph, x, reduce="max")
        assert (out[:, 0].tolist(), gradient(out, x)) == ([0, 0, 0, extreme], shares)


@pytest.mark.parametrize(("sign", "expected"), [(1, 7.57953), (-1, 3.42047)])
def test_softmax_does_not_overflow(device, sign, expected):
    graph, values = graph_of([(0, 0), (1, 0)], (2, 1), device), column([1, 10], device)
    scores = (sign * column([1000, 1001], device)).requires_grad_()
    fused = attention(graph, column([1], device), scores, values)
    apart = spmm(graph, values, edge_softmax(graph, scores))
    slope = 9 * math.e / (1 + math.e) ** 2
    for out in (fused, apart):
        assert out.item() == pytest.approx(expected, abs=1e-5)
        # Near 1000, a float32 statistic is exact to 3e-5.
        assert gradient(out, scores) == pytest.approx([-slope, slope], rel=1e-4)


@pytest.mark.parametrize("nodes", [3, 0])
def test_no_edges(device, nodes):
    graph = graph_of([], nodes, device)
    x = torch.ones(nodes, 8, device=device, requires_grad=True)
    scores = edge_softmax(graph, sddmm(graph, x, x))
    out = attention(graph, x, x, x) + spmm(graph, x, scores, "max")
    heads = x.view(nodes, 2, 4)
    assert attention(graph, heads, heads, spmm(graph, heads)).shape == heads.shape
    assert sddmm(graph, heads, heads, "add").shape == (0, 2, 4)
    assert (out.shape, out.count_nonzero(), gradient(out, x)) == (x.shape, 0, [0] * x.numel())


def test_only_inputs_that_ask_get_one(g):
    graph, x = g
    weight = torch.tensor([1.0, 2, 3], device=x.device, requires_grad=True)
    assert gradient(spmm(graph, x.detach(), weight), weight) == [1, 1, 10]
    assert gradient(spmm(graph, x, weight.detach()), x) == [3, 3, 0, 0]
    with torch.no_grad():
        assert not spmm(graph, x, weight).requires_grad


def test_saves_only_what_the_backward_pass_reads(g):
    graph, x = g
    hidden = 2 * x
    out, hidden = spmm(graph, hidden), weakref.ref(hidden)
    assert hidden() is None
    assert gradient(out.add_(1), x) == [4, 2, 0, 0]

    weight = torch.ones(3, device=x.device)
    out = spmm(graph, x, weight)
    weight += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        gradient(out, x)


def test_outlives_its_graph(device):
    x = column(G_FEATURES, device).requires_grad_()
    spmm(graph_of(G_EDGES, 4, device), x).sum().backward()
    assert x.grad[:, 0].tolist() == [2, 1, 0, 0]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(g, dtype):
    graph, x = g
    weight = torch.ones(1, 1, device=x.device, requires_grad=True)
    with torch.autocast(x.device.type, dtype):
        out = spmm(graph, x @ weight)
    out.sum().backward()
    assert (out.dtype, out[:, 0].tolist()) == (dtype, G_SUMS)
    assert (weight.grad.dtype, weight.grad.item()) == (torch.float32, 12)


def train_on_a_hub(edge_index, x, att, runs=1):
    """Yields the output and gradients of a sum and a GAT layer, for each run."""
    graph = gnnc.Graph.from_edge_index(edge_index, len(x))
    layer = gnnc.compile("""
    func.func @gat(%graph: !gnn.graph, %x: tensor<?x8xf32>, %a: tensor<8xf32>) -> tensor<?x8xf32> {
      %y = gnn.gat %graph, %x att_src(%a : tensor<8xf32>) att_dst(%a : tensor<8xf32>)
          {heads = 2 : i32} : tensor<?x8xf32> -> tensor<?x8xf32>
      return %y : tensor<?x8xf32>
    }""")
    inputs = x.requires_grad_(), att.requires_grad_()
    for _ in range(runs):
        out = spmm(graph, x) + layer(graph, x, att)
        yield [out.detach(), *torch.autograd.grad(out, inputs, x.detach())]


def test_same_bits_in_every_run_and_process(device, tmp_path):
    nodes, runs = (100_000, 100) if device == "cuda" else (2000, 2)
    leaves = torch.randperm(nodes)
    inward = torch.stack([leaves, torch.zeros_like(leaves)])
    edge_index = torch.cat([inward, inward.flip(0)], 1)
    inputs = [tensor.to(device) for tensor in (edge_index, torch.randn(nodes, 8), torch.randn(8))]
    results = train_on_a_hub(*inputs, runs)
    first = next(results)
    assert all(all(map(torch.equal, found, first)) for found in results)

    torch.save((inputs, first), tmp_path / "case.pt")
    # Without this module's imports, which take longer than the test.
    script = f"""import gnnc, sys, torch
from gnnc.ops import spmm
{inspect.getsource(train_on_a_hub)}
inputs, first = torch.load(sys.argv[1])
assert all(map(torch.equal, next(train_on_a_hub(*inputs)), first))"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "case.pt"], check=True)
