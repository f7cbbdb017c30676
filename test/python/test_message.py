"""Messages written in Python, against the same functions run on float64 tensors."""

import copy
import math
import pickle
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch_geometric.utils import scatter, softmax

import custom_layer
import gnnc
from comparisons import Problem, table_test
from graphs import G_EDGES, G_FEATURES, G_SUMS, column, edge_index_of


def operators(x_i, x_j, edge_weight, scale):
    return (1 - x_i) * x_j**2 / (2 + abs(x_j)) - edge_weight[:, None] * -scale + 2**x_i + x_j**3


def activations(x_i, x_j):
    gate = torch.sigmoid(x_i) + F.silu(x_j) + F.softplus(x_i, beta=2) + torch.nn.ELU(0.5)(x_j)
    return gate * F.gelu(x_j) + F.gelu(x_i, approximate="tanh") + x_j.relu() + F.leaky_relu(x_i)


def functions(x_i, x_j):
    size = x_j.square() + 1
    roots = size.sqrt() + size.rsqrt() + size.log() + size.log2() + size.log1p() + size.reciprocal()
    waves = x_i.sin() + x_j.cos() + x_i.tanh() + x_i.erf() + x_i.exp2() + torch.expm1(x_j)
    return roots * waves + x_j.floor() + x_i.ceil() * torch.exp(x_j)


def choices(x_i, x_j):
    is_apart = (x_i > 0) & ~(x_j >= 0.5) | (x_j < -1) ^ (x_i != x_j)
    picked = torch.where(is_apart, x_j, torch.zeros_like(x_j)) + x_j.where(x_i <= 0, 3.0)
    bounded = x_j.clamp(-0.5, 1).masked_fill(x_i > 1, 2) + torch.maximum(x_i, x_j).minimum(-x_j)
    return picked + bounded * (x_i > x_j) + (x_j > 0).float()


def distances(x_i, x_j):
    return torch.exp(-(x_i - x_j).norm(dim=-1, keepdim=True)) * x_j + x_i.mean(1).unsqueeze(1)


def dot(x_i, x_j):
    return (x_i * x_j).sum(-1)


def gated(x_i, x_j, edge_attr):
    return torch.sigmoid(x_i + edge_attr) * x_j


def gatv2(x_i, x_j, scale):
    heads = F.leaky_relu(x_i + x_j, 0.2).view(x_j.size(0), 3, -1)
    return x_j.view(-1, 3, 4), (heads * scale.view(1, 3, 4)).sum(dim=-1, keepdim=True)


def one_head(x_i, x_j, edge_attr):
    return x_j + edge_attr, (x_i * x_j).sum(-1) / math.sqrt(x_j.shape[-1])


def score_per_feature(x_j, edge_attr):
    return x_j, x_j + edge_attr


def rearranges(x_i, x_j, scale):
    heads = torch.cat([x_i[:, :4], x_j[:, 4:]], 1).view(-1, 3, 4) * scale[:4]
    return F.leaky_relu_(heads.sum(1)) * heads[:, 1].softmax(-1) * torch.tensor(2.0)


def multiplies(x_i, x_j, scale):
    return torch.add(x_i[:, :3], x_j[:, :4] @ scale.view(4, 3), alpha=2)


def stops_gradients(x_i, x_j):
    with torch.no_grad():
        gate = x_i.sigmoid()
    return gate * x_j * x_j.detach() + x_i


def case(function, reduce, device, dtype=torch.float32):
    p, layer = Problem(device, sources=40), gnnc.message(reduce)(function)
    drawn = {
        "x_j": p.draw("source", 12, dtype=dtype),
        "x_i": p.draw("destination", 12, dtype=dtype),
        "edge_attr": p.draw("edge", 12, dtype=dtype),
        "edge_weight": p.draw("edge"),
        "scale": torch.randn(12, device=device),
    }
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    rows = p.rows["destination"]

    def ours(t):
        others = {name: t[name] for name in names if name[0] != "x"}
        return layer(p.graph, x=(t["x_j"], t.get("x_i")), **others)

    def reference(t):
        sides = {"x_j": "source", "x_i": "destination"}
        sent = function(**{name: p.on_edges(t[name], sides.get(name, "edge")) for name in names})
        if isinstance(sent, tuple):
            sent, weights = sent[0], softmax(sent[1], p.edge_index[1], num_nodes=rows)
            sent = sent * (weights if weights.dim() == sent.dim() else weights[..., None])
        return scatter(sent, p.edge_index[1], 0, rows, reduce)

    return ours, reference, {name: drawn[name] for name in names}


SUMMED = operators, activations, functions, choices, distances, dot
SUMMED += rearranges, multiplies, stops_gradients
test_matches_torch = table_test(
    {f.__name__: partial(case, f, "sum") for f in (*SUMMED, gatv2, one_head, score_per_feature)}
    | {reduce: partial(case, gated, reduce) for reduce in ("mean", "max", "min")}
    | {"float16": partial(case, gatv2, "sum", dtype=torch.float16)}
)


@gnnc.message()
def scaled(x_j, edge_weight=None, factor=1):
    return factor * (x_j if edge_weight is None else edge_weight.view(-1, 1) * x_j)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_constants_and_missing_tensors_are_plain_python(device):
    edge_index, x = edge_index_of(G_EDGES, device), column(G_FEATURES, device)
    weight = torch.tensor([1.0, 2, 3], device=device)
    assert scaled.input_names == ("x", "edge_weight", "factor")
    assert scaled(edge_index, x)[:, 0].tolist() == G_SUMS
    assert scaled(edge_index, x, weight, factor=2, size=(4, 3))[:, 0].tolist() == [0, 2, 64]
    assert scaled(edge_index, (x, x[:3]), factor=-math.inf)[:, 0].tolist() == [0] + [-math.inf] * 2
    matrix = torch.sparse_coo_tensor(edge_index.flip(0), weight, (4, 4), check_invariants=True)
    assert scaled(matrix, x)[:, 0].tolist() == [0, 1, 32, 0]


@pytest.mark.parametrize("function", [torch.sigmoid, F.softplus, F.elu, F.relu, F.silu, torch.abs])
def test_gradients_at_kinks_and_far_out(function):
    x = torch.tensor([[-1000.0, -100, 0, 100, 1000]], requires_grad=True)
    out = gnnc.message()(lambda x_j: function(x_j))(edge_index_of([(0, 0)]), x)
    found, expected = ((y, *torch.autograd.grad(y.sum(), x)) for y in (out, function(x)))
    torch.testing.assert_close(found, expected)


def changes_a_view(x_j):
    doubled = 2 * x_j
    view = doubled.view(-1, 2, 2)
    view += 1
    view *= view
    return doubled - x_j


def adds_comparisons(x_j):
    return x_j * ((x_j > 0) + (x_j > 1) * (x_j < 3))


@pytest.mark.parametrize("function", [changes_a_view, adds_comparisons])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_follows_torchs_rules(function, mode):
    x = torch.tensor([[-1.0, 0.5, 2, 4]])
    with mode():
        out = gnnc.message()(function)(edge_index_of([(0, 0)]), x)
    torch.testing.assert_close(out, function(x))


PARTS_OF_WEIGHTS = {
    "member": lambda x_j, x_i, w: (x_j * x_i) @ w[1],
    "cut": lambda x_j, x_i, w: torch.mul(*F.linear(x_j * x_i, w.flatten(0, 1)).chunk(2, 1)),
    "heads": lambda x_j, x_i, w: torch.einsum("ehi,hio->eho", torch.stack([x_j, x_i], 1), w),
}


@pytest.mark.parametrize("name", PARTS_OF_WEIGHTS)
def test_takes_parts_of_a_weight(name, device):
    function, edges = PARTS_OF_WEIGHTS[name], torch.randint(9, (2, 30), device=device)
    x, w = (torch.randn(s, device=device, requires_grad=True) for s in [(9, 16), (2, 16, 16)])
    found = gnnc.message()(function)(edges, x=x, w=w)
    expected = scatter(function(x[edges[0]], x[edges[1]], w), edges[1], 0, len(x))
    results = [(out, *torch.autograd.grad(out.sum(), (x, w))) for out in (found, expected)]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-3)


def test_is_one_aggregation():
    layer = gnnc.message()(gatv2)
    explained = gnnc.explain(layer, edge_index_of(G_EDGES), torch.ones(4, 12), torch.ones(12))
    assert explained.count("schedule #gnn.") == 1


def test_names_stay_names():
    layer = gnnc.message()(lambda graph_j, größe, out, v0, text: graph_j * größe * out + len(text))
    inputs = {
        "graph": torch.ones(4, 1),
        "out": torch.ones(()),
        "v0": torch.ones(7),
        "text": '"}\n%',
    }
    assert layer(edge_index_of(G_EDGES), größe=torch.ones(1), **inputs)[2].item() == 10
    with pytest.raises(ValueError, match="größe must be float32"):
        layer(edge_index_of(G_EDGES), größe=torch.ones(1).double(), **inputs)


CAPTURED = torch.ones(4)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x_j: torch.erfinv(x_j), NotImplementedError, "can't use 'erfinv'"),
        (lambda x_j: x_j.cumsum(1), NotImplementedError, "'cumsum'"),
        (lambda x_j: x_j @ x_j.mT, NotImplementedError, "'bmm'"),
        (lambda x_j: F.dropout(x_j), NotImplementedError, "can't use"),
        (lambda x_j: x_j[:, 0].add_(1), NotImplementedError, "a part of a tensor"),
        (lambda x_j: x_j.view(torch.int32), NotImplementedError, "'view'"),
        (lambda x_j: x_j if x_j.sum() > 0 else -x_j, NotImplementedError, "control flow"),
        (lambda x_j: math.exp(x_j.sum()), NotImplementedError, "as a Python number"),
        (lambda x_j: x_j / x_j.size(0), NotImplementedError, "number of edges"),
        (lambda x_j: x_j - x_j.mean(), NotImplementedError, "'mean'.* across nodes or edges"),
        (lambda x_j: CAPTURED * x_j, NotImplementedError, "not one of its arguments"),
        (lambda x_j: x_j * x_j.sum(-1), ValueError, "have a row per edge"),
        (lambda x_j: x_j.view(-1, 4), NotImplementedError, "doesn't keep each row whole"),
        (lambda x_j: 1.0, ValueError, "a message must be a tensor with a row per edge, not float"),
        (lambda x_j: (x_j, x_j.view(-1, 4, 2).sum(-1)), ValueError, r"this is \[edges, 4\]"),
        (lambda x_j, absent: x_j, TypeError, "also needs 'absent'"),
    ],
)
def test_names_what_it_cannot_do(function, error, message):
    with pytest.raises(error, match=message):
        gnnc.message()(function)(edge_index_of(G_EDGES), torch.ones(4, 2, 4))


def test_names_a_wrong_layer():
    edge_index, x = edge_index_of(G_EDGES), torch.ones(4, 2, 4)
    with pytest.raises(ValueError, match="reduce must be"):
        gnnc.message("sum %graph")(dot)
    with pytest.raises(TypeError, match="with the parentheses"):
        gnnc.message(dot)
    with pytest.raises(ValueError, match="a score needs reduce='sum', not 'max'"):
        gnnc.message("max")(lambda x_j: (x_j, x_j))(edge_index, x)
    with pytest.raises(ValueError, match=r"'edge_weight' has shape \[4\].*has 3 edges"):
        scaled(edge_index, x[:, 0], torch.ones(4))


def test_can_be_copied_and_pickled():
    assert pickle.loads(pickle.dumps(scaled)) is copy.deepcopy(scaled) is scaled
    loaded = pickle.loads(pickle.dumps(gnnc.message("max")(dot)))
    assert loaded(edge_index_of(G_EDGES), column(G_FEATURES, "cpu")).tolist() == [0, 10, 1000, 0]


def test_the_example_learns(device, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["custom_layer.py", "--device", device])
    custom_layer.main()
    lines = capsys.readouterr().out.splitlines()
    first, *_, last = [float(line.split()[-1]) for line in lines if line.startswith("step")]
    assert last < first / 4
