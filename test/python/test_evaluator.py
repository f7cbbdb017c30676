"""Models computed with torch's ops: on the CPU, under torch.func, and for second derivatives."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.autograd.functional import jacobian
from torch.testing import assert_close

import gnnc
from comparisons import Problem
from gnnc import ops
from gnnc._torch.program import Program
from graphs import G_EDGES, G_FEATURES, G_SUMS, column, edge_index_of, graph_of
from layer_cases import EVERY_LAYER, inputs_for, twins


@gnnc.message(reduce="mean")
def gated(x_i, x_j, scale):
    gate = torch.where((x_i > 0) & ~(x_j > 1), x_i.tanh(), torch.nn.functional.gelu(x_j))
    return gate * x_j.abs().pow(1.5).clamp(max=2) * scale + x_i.exp().sum(-1, keepdim=True).log()


def layer(name, *arguments, **options):
    torch.manual_seed(1)
    module = getattr(gnnc.nn, name)(*arguments, **options)
    return lambda graph, x, e: module(x, graph, *([e] if "edge_dim" in options else []))


def weighted_gcn(graph, x, e):
    torch.manual_seed(1)
    return gnnc.nn.GCNConv(6, 3, improved=True)(x, graph, e[:, 0].abs())


CALLS = {
    **{
        reduce: lambda graph, x, e, reduce=reduce: ops.spmm(graph, x.view(-1, 2, 3), e, reduce)
        for reduce in ("sum", "mean", "max", "min")
    },
    "ties": lambda graph, x, e: ops.spmm(graph, x.relu() * (x > 1), reduce="max"),
    "sddmm": lambda graph, x, e: ops.sddmm(graph, x.view(-1, 2, 3), x.view(-1, 2, 3).cos()),
    "softmax": lambda graph, x, e: ops.edge_softmax(graph, e, by="source"),
    "attention": lambda graph, x, e: ops.attention(graph, x, x.cos(), x, dropout=0.3),
    "message": lambda graph, x, e: gated(graph, x, e[0, :1]),
    "gcn": weighted_gcn,
    "gat": layer("GATConv", 6, 2, heads=3, concat=False, dropout=0.4, edge_dim=2),
    "gatv2": layer("GATv2Conv", 6, 2, heads=2, edge_dim=2, fill_value="max"),
    "transformer": layer("TransformerConv", 6, 2, heads=2, beta=True, dropout=0.2, edge_dim=2),
    "agnn": layer("AGNNConv", flow="target_to_source"),
    "sage": layer("SAGEConv", 6, 3, ["std", "max", "var"], normalize=True),
    "appnp": layer("APPNP", 3, 0.2, dropout=0.3),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_cpu_agrees_with_the_interpreter(name, monkeypatch):
    edges = torch.cat([Problem("cpu").edge_index, torch.tensor([[3, 3], [3, 3]])], 1)
    graph = gnnc.Graph.from_edge_index(edges, 61)
    leaves = torch.randn(61, 6).requires_grad_(), torch.randn(len(edges.T), 2).requires_grad_()

    def differentiate():
        torch.manual_seed(2)
        out = CALLS[name](graph, *leaves)
        return out, torch.autograd.grad(out.sin().sum(), leaves, materialize_grads=True)

    expected = differentiate()
    monkeypatch.delenv("GNNC_INTERPRET")
    monkeypatch.setattr(Program, "run", lambda *_: pytest.fail("it was interpreted"))
    assert_close(differentiate(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", EVERY_LAYER)
def test_on_the_cpu_a_layer_is_pygs(name, monkeypatch):
    monkeypatch.delenv("GNNC_INTERPRET")
    layers, inputs = twins(name, *EVERY_LAYER[name][0], **EVERY_LAYER[name][1]), inputs_for(name)
    assert torch.equal(*(each(*inputs) for each in layers))
    assert "outside gnnc.explain, these CPU tensors run" in gnnc.explain(layers[0], *inputs)
    monkeypatch.setattr(Program, "run", lambda *_: pytest.fail("it was interpreted"))
    assert torch.equal(*(each(*inputs) for each in layers))


@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16])
def test_the_cpu_adds_in_float32(narrow, monkeypatch):
    monkeypatch.delenv("GNNC_INTERPRET")
    edges, x = torch.zeros(2, 4096, dtype=torch.long), torch.ones(1, 1, dtype=narrow)
    assert ops.spmm(edges, x).item() == 4096
    assert gnnc.nn.APPNP(1, 0.0, normalize=False)(x, edges).item() == 4096


def test_the_cpu_checks_its_inputs(monkeypatch):
    monkeypatch.delenv("GNNC_INTERPRET")
    x = column(G_FEATURES, "cpu")
    for node in 4, -1:
        with pytest.raises(IndexError, match=f"edge 3 has source {node}, but the graph has 4"):
            ops.spmm(edge_index_of([*G_EDGES, (node, 0)]), x)
    with pytest.raises(ValueError, match=r"'x' has shape \[3, 1\].*the graph has 4 sources"):
        ops.spmm(graph_of(G_EDGES, 4, "cpu"), x[:3])


@pytest.mark.parametrize("as_graph", [False, True])
def test_ops_under_transforms(device, as_graph):
    graph = graph_of(G_EDGES, 4, device) if as_graph else edge_index_of(G_EDGES, device)
    x = column(G_FEATURES, device)
    matrix = ops.spmm(graph, torch.eye(4, device=device))

    def total(x):
        return ops.spmm(graph, x)

    assert torch.vmap(total)(torch.stack([x, -x]))[1, :, 0].neg().tolist() == G_SUMS
    for found in (
        torch.func.jacrev(total)(x),
        torch.func.jacfwd(total)(x),
        jacobian(total, x, vectorize=True),
    ):
        assert torch.equal(found.view(4, 4), matrix)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(total(forward_ad.make_dual(x, x))).tangent
    assert tangent[:, 0].tolist() == G_SUMS


@pytest.mark.parametrize("name", EVERY_LAYER)
def test_a_gradient_penalty_through_two_layers(name, device):
    found = []
    x, *rest = inputs_for(name, device)
    for each in twins(name, *EVERY_LAYER[name][0], **EVERY_LAYER[name][1]):
        leaves = [x.clone().requires_grad_(), *each.to(device).parameters()]
        hidden = each(leaves[0].tanh(), *rest).sin()
        out = each(hidden.repeat(1, 2)[:, :5], *rest)
        first = torch.autograd.grad(out.cos().sum(), leaves, create_graph=True)
        penalty = out.sum() + sum(gradient.square().mean() for gradient in first)
        found.append([first, torch.autograd.grad(penalty, leaves)])
    assert_close(*found, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("name", EVERY_LAYER)
def test_a_vectorized_jacobian(name, device):
    x, *rest = inputs_for(name, device, nodes=6, edges=14)
    ours, theirs = twins(name, *EVERY_LAYER[name][0], **EVERY_LAYER[name][1])
    found = jacobian(lambda x: ours.to(device)(x, *rest), x, vectorize=True)
    assert_close(found, jacobian(lambda x: theirs.to(device)(x, *rest), x), rtol=1e-4, atol=1e-4)


def test_an_input_that_only_a_second_derivative_needs_may_be_overwritten(device):
    conv = gnnc.nn.GINConv(torch.nn.Linear(5, 5)).to(device)
    leaf, edges = inputs_for("GCNConv", device)
    leaf.requires_grad_()
    (expected,) = torch.autograd.grad((leaf + conv(leaf, edges)).sum(), leaf)
    x = leaf.clone()
    x += conv(x, edges)
    assert_close(torch.autograd.grad(x.sum(), leaf, retain_graph=True)[0], expected)
    with pytest.raises(RuntimeError, match="needs 'x', but it has been modified"):
        torch.autograd.grad(x.sum(), leaf, create_graph=True)
