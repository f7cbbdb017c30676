"""Rows with several parts, such as a vector's coordinates or a batch's members."""

import re

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import nn
from torch.testing import assert_close
from torch_geometric.utils import scatter, softmax

import gnnc
from graphs import random_edges
from test_import import assert_same

NODES, EDGES, WIDTH = 20, 70, 16


def randn(device, *shape):
    return (torch.randn(shape, device=device) / 2).requires_grad_()


def widest_edge_op(model, *inputs):
    """The most features that the model's text multiplies or aggregates at once."""
    text = gnnc.explain(model, *inputs).ir
    return max(map(int, re.findall(r"gnn\.(?:aggregate|combine) .*-> tensor<\?x(\d+)x", text)))


class PaiNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.filter = nn.Linear(5, 3 * WIDTH)

    def forward(self, q, mu, basis, direction, edge_index):
        i, j = edge_index
        dq, radial, own = (self.filter(basis).unsqueeze(1) * q[j]).split(WIDTH, -1)
        messages = radial * direction[..., None] + own * mu[j]
        return torch.zeros_like(mu).index_add(0, i, messages * dq.tanh())


def painn_inputs(device):
    shapes = (NODES, 1, 3 * WIDTH), (NODES, 3, WIDTH), (EDGES, 5), (EDGES, 3)
    return *(randn(device, *each) for each in shapes), random_edges(NODES, NODES, EDGES, device)


def test_a_product_is_cut_and_repeated_without_copies(device):
    model, inputs = PaiNN().to(device), painn_inputs(device)
    assert_same(model, *inputs)
    assert widest_edge_op(model, *inputs) == WIDTH


def test_parts_have_second_derivatives(device):
    def penalty_gradients():
        (force,) = torch.autograd.grad(model(*inputs).sum(), inputs[3], create_graph=True)
        return torch.autograd.grad(
            force.square().sum(), [*model.parameters(), inputs[0], inputs[2]]
        )

    model, inputs = PaiNN().to(device), painn_inputs(device)
    expected = penalty_gradients()
    gnnc.accelerate(model, strict=True)
    assert_close(penalty_gradients(), expected, rtol=1e-3, atol=1e-3)


class Batched(nn.Module):
    def __init__(self, has_bias):
        super().__init__()
        first, second = nn.Linear(3 * WIDTH, WIDTH, has_bias), nn.Linear(WIDTH, WIDTH)
        self.network = nn.Sequential(first, nn.SiLU(), second, nn.LayerNorm(WIDTH))

    def forward(self, x, e, edge_index):
        source, target = edge_index
        e = e + self.network(torch.cat([x[:, source], x[:, target], e], -1))
        return torch.zeros_like(x).index_add_(1, target, e) / 8


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("batch", [1, 3, 9])
def test_a_batch_of_meshes(batch, has_bias, device):
    model, edges = Batched(has_bias).to(device), random_edges(NODES, NODES, EDGES, device)
    inputs = randn(device, batch, NODES, WIDTH), randn(device, batch, EDGES, WIDTH), edges
    report = assert_same(model, *inputs)
    assert bool(report.stops) == (batch > 8)
    assert batch > 8 or widest_edge_op(model, *inputs) == WIDTH


class Cut(nn.Module):
    def __init__(self, message):
        super().__init__()
        self.message, self.weight = message, nn.Parameter(torch.randn(WIDTH, 4 * WIDTH) / 8)

    def forward(self, x, e, edge_index):
        source, target = edge_index
        messages = self.message((x[source] * e) @ self.weight, e)
        return x.new_zeros(len(x), *messages.shape[1:]).index_add_(0, target, messages)


def heads(rows, count):
    return rows.unflatten(1, (count, -1))


CUTS = {
    "gate": lambda h, e: h[:, :32].sigmoid() * h[:, 32:],
    "overlapping": lambda h, e: h[:, :32] * h[:, 16:48],
    "one-part": lambda h, e: h[:, 48:],
    "also-whole": lambda h, e: h[:, :16] * h.sum(1, keepdim=True),
    "across-heads": lambda h, e: (heads(h, 2) * e[:, :2, None]).flatten(1)[:, 16:48],
    "within-heads": lambda h, e: heads(h, 2).softmax(2).flatten(1)[:, 16:48],
    "repeated-maximum": lambda h, e: torch.maximum(h[:, None, :16], heads(h[:, 16:], 3)),
    "summed-copies": lambda h, e: (e[:, None] * heads(h, 4)).sum(1),
    "part-of-each-head": lambda h, e: heads(h, 2)[:, :, :16] * heads(h, 2)[:, :, 16:].tanh(),
    "uneven-parts": lambda h, e: torch.cat([h[:, :16], h[:, 24:32], h[:, 48:]], 1).tanh(),
    "cast": lambda h, e: (h > 0).float()[:, :16] * h[:, 16:32],
}


@pytest.mark.parametrize("name", CUTS)
def test_cuts_of_a_product(name, device):
    edges = random_edges(NODES, NODES, EDGES, device)
    inputs = randn(device, NODES, WIDTH), randn(device, EDGES, WIDTH), edges
    assert_same(Cut(CUTS[name]).to(device), *inputs)


class JoinedAttention(nn.Module):
    """GAT as its paper writes it, with an attention vector for both ends' rows side by side."""

    def __init__(self, count, also_returns=None):
        super().__init__()
        self.count, self.also_returns = count, also_returns
        self.vector = nn.Parameter(torch.randn(count, 3 * WIDTH // count))

    def forward(self, x, e, edge_index):
        j, i = edge_index
        x_i, x_j, e = (heads(rows, self.count) for rows in (x[i], x[j], e))
        joined = torch.cat([x_i, e, x_j], -1)
        terms = joined * self.vector
        weights = softmax(F.leaky_relu(terms.sum(-1)), i, num_nodes=len(x))
        out = scatter(x_j * weights[..., None], i, 0, len(x)).flatten(1)
        if self.also_returns:
            other = {"joined": joined, "terms": terms}[self.also_returns]
            return torch.cat([out, scatter(other, i, 0, len(x)).flatten(1)], 1)
        return out


def attention_inputs(device):
    edges = random_edges(NODES, NODES - 2, EDGES, device)
    return randn(device, NODES, WIDTH), randn(device, EDGES, WIDTH), edges


@pytest.mark.parametrize("count", [1, 4, WIDTH])
def test_a_sum_over_joined_rows_joins_none(count, device):
    model, inputs = JoinedAttention(count).to(device), attention_inputs(device)
    assert_same(model, *inputs)
    assert not re.search(r"gnn\.concat .*-> tensor<\?", gnnc.explain(model, *inputs).schedule)


@pytest.mark.parametrize("also_returns", ["joined", "terms"])
def test_joined_rows_may_have_other_uses(also_returns, device):
    assert_same(JoinedAttention(4, also_returns).to(device), *attention_inputs(device))


class Stacked(nn.Module):
    """A weight for each head, on the nodes or on the edges."""

    def __init__(self, multiply, is_on_edges):
        super().__init__()
        self.multiply, self.is_on_edges = multiply, is_on_edges
        self.weights = nn.Parameter(torch.randn(3, WIDTH, 2 * WIDTH) / 4)

    def forward(self, x, edge_index):
        j, i = edge_index
        if self.is_on_edges:
            messages = self.multiply(x[j] * x[i], self.weights)
        else:
            messages = self.multiply(x, self.weights)[:, j]
        return scatter(messages.tanh(), i, 1, len(x))


STACKED_PRODUCTS = {
    "same-rows": lambda x, w: x[None, :, :WIDTH] @ w,
    "own-rows": lambda x, w: torch.bmm(heads(x, 3).transpose(0, 1), w),
    "turned": lambda x, w: x[None, :, WIDTH:] @ w.mT,
    "einsum": lambda x, w: torch.einsum("nhi,hio->hno", heads(x, 3), w),
    "cut": lambda x, w: torch.mul(*(x[None, :, :WIDTH] @ w).chunk(2, -1)),
}


@pytest.mark.parametrize("is_on_edges", [False, True])
@pytest.mark.parametrize("name", STACKED_PRODUCTS)
def test_a_stack_of_weights(name, is_on_edges, device):
    model = Stacked(STACKED_PRODUCTS[name], is_on_edges).to(device)
    inputs = randn(device, NODES, 3 * WIDTH), random_edges(NODES, NODES, EDGES, device)
    report = assert_same(model, *inputs)
    assert "3 products" in str(report)
    assert not report.stops


class LineGraph(nn.Module):
    """The second graph's nodes are the first one's edges."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(WIDTH, 2 * WIDTH) / 4)

    def forward(self, x, e, edge_index, pairs):
        h = e.view(-1, 3, WIDTH) @ self.weight
        messages = h[:, 0, :WIDTH][pairs[0]] * h[:, 1, WIDTH:][pairs[1]]
        e = torch.zeros_like(e[:, :WIDTH]).index_add(0, pairs[1], messages)
        return torch.zeros_like(x).index_add(0, edge_index[1], e * x[edge_index[0]])


def test_a_product_is_cut_on_a_line_graphs_nodes(device):
    graphs = random_edges(NODES, NODES, EDGES, device), random_edges(EDGES, EDGES, 90, device)
    inputs = randn(device, NODES, WIDTH), randn(device, EDGES, 3 * WIDTH)
    assert_same(LineGraph().to(device), *inputs, *graphs)


def long_copies(h, e):
    h = h[:, None, :WIDTH] * e[:, :8, None]
    for _ in range(30):
        h = h + torch.nn.functional.gelu(h) * 0.1
    return h.sum(1).tanh()


def test_long_formulas_on_many_copies(device):
    edges = random_edges(NODES, NODES, EDGES, device)
    inputs = randn(device, NODES, WIDTH), randn(device, EDGES, WIDTH), edges
    assert_same(Cut(long_copies).to(device), *inputs)


def test_a_cut_weight_is_exported(tmp_path):
    model, inputs = PaiNN().eval(), painn_inputs("cpu")
    gnnc.export(model, inputs, tmp_path)
    weights = load_file(tmp_path / "weights.safetensors")
    parts = [weights[f"filter.weight.from{i * WIDTH}"] for i in range(3)]
    assert_close(torch.cat(parts), model.filter.weight)
