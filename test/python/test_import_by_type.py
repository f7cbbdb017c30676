"""Hand-written products with a matrix for each type of edge become typed products."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from safetensors.torch import load_file
from torch import nn
from torch.testing import assert_close

import gnnc
from test_import import assert_same

NODES, EDGES, TYPES = 23, 150, 5

# Each takes rows of [edges, in], and matrices of [edges, in, out] or, for the last three, the other
# way round.
PRODUCTS = {
    "bmm": lambda x, w: torch.bmm(x.unsqueeze(1), w).squeeze(1),
    "matmul": lambda x, w: (x[:, None] @ w)[:, 0],
    "einsum": lambda x, w: torch.einsum("ei,eio->eo", x, w),
    "sum": lambda x, w: (x[..., None] * w).sum(1),
    "left bmm": lambda x, w: torch.bmm(w, x.unsqueeze(2)).squeeze(2),
    "left einsum": lambda x, w: torch.einsum("eoi,ei->eo", w, x),
    "left sum": lambda x, w: (w * x[:, None]).sum(2),
}


class Relational(nn.Module):
    def __init__(self, product="bmm", inputs=16, outputs=24, types=TYPES):
        super().__init__()
        shape = (outputs, inputs) if product.startswith("left") else (inputs, outputs)
        self.weight = nn.Parameter(torch.randn(types, *shape) / inputs)
        self.product = product

    def send(self, x, edge_index, edge_type):
        return PRODUCTS[self.product](x[edge_index[0]], self.weight[edge_type])

    def forward(self, x, edge_index, edge_type):
        messages = self.send(x, edge_index, edge_type)
        return x.new_zeros(len(x), messages.shape[1]).index_add_(0, edge_index[1], messages)


class FromTarget(Relational):
    def send(self, x, edge_index, edge_type):
        return super().send(x, edge_index.flip(0), edge_type) * x[edge_index[0], :1]


class OfDifference(Relational):
    def send(self, x, edge_index, edge_type):
        rows = (x[edge_index[0]] - x[edge_index[1]]).tanh()
        return PRODUCTS["bmm"](rows, self.weight[edge_type]).relu() + self.weight[:, 0][edge_type]


class Bases(pyg.MessagePassing):
    def __init__(self):
        super().__init__("mean")
        self.bases, self.shares = (nn.Parameter(torch.randn(s) / 4) for s in [(3, 256), (TYPES, 3)])

    def forward(self, x, edge_index, edge_type):
        return self.propagate(edge_index, x=x, edge_type=edge_type)

    def message(self, x_j, edge_type):
        weights = (self.shares @ self.bases).view(TYPES, 16, 16).index_select(0, edge_type)
        return torch.bmm(x_j.unsqueeze(1), weights).squeeze(-2)


def inputs(device, width=16, edges=EDGES):
    x = torch.randn(NODES, width, device=device, requires_grad=True)
    ends, types = torch.randint(NODES, (2, edges)), torch.randint(TYPES, (edges,))
    return x, ends.to(device), types.to(device)


@pytest.mark.parametrize("product", PRODUCTS)
def test_each_way_to_write_it(product, device):
    report = assert_same(Relational(product).to(device), *inputs(device))
    assert "1 typed product" in str(report)
    assert "look-up" not in str(report)


@pytest.mark.parametrize("kind", [FromTarget, OfDifference, Bases])
def test_other_layers(kind, device):
    assert "1 typed product" in str(assert_same(kind().to(device), *inputs(device)))


def test_matrices_that_no_row_could_hold(device):
    layer = Relational(inputs=256, outputs=256, types=70).to(device)
    assert "1 typed product" in str(assert_same(layer, *inputs(device, 256, edges=30)))


def test_small_matrices_are_looked_up(device):
    report = assert_same(Relational(inputs=3, outputs=3).to(device), *inputs(device, 3))
    assert "1 look-up" in str(report)
    assert "typed" not in str(report)


def test_a_graph_has_one_list_of_types(device):
    class Twice(Relational):
        def forward(self, x, edge_index, first, second):
            return sum(Relational.forward(self, x, edge_index, each) for each in (first, second))

    given = inputs(device)
    report = assert_same(Twice().to(device), *given, given[2].flip(0))
    assert "1 look-up" in str(report)
    assert "1 typed product" in str(report)


def test_second_derivatives(device):
    layer, given, results = Relational().to(device), inputs(device), []
    plain = copy.deepcopy(layer)
    gnnc.accelerate(layer, strict=True)
    for each in layer, plain:
        leaves = given[0], each.weight
        first = torch.autograd.grad(each(*given).sin().sum(), leaves, create_graph=True)
        results.append(torch.autograd.grad(sum(g.sin().sum() for g in first), leaves))
    assert_close(*results, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("product", ["bmm", "left einsum"])
def test_autocast(product, device):
    class Widened(Relational):
        def send(self, *given):
            return super().send(*given).float()

    layer, given = Widened(product).to(device), inputs(device)
    expected = layer(*given)
    report = gnnc.accelerate(layer, strict=True)
    with torch.autocast(device, torch.bfloat16):
        found = layer(*given)
    assert "1 typed product" in str(report)
    assert (found - expected).norm() < 0.01 * expected.norm()
    found, expected = (torch.autograd.grad(y.sum(), layer.weight)[0] for y in (found, expected))
    assert (found - expected).norm() < 0.01 * expected.norm()


def test_types_are_read_in_every_call_as_torch_reads_them():
    layer, given = Relational(), inputs("cpu")
    assert_same(layer, *given)
    for value in 1, -1:
        given[2].data[:70] = value
        assert_close(layer(*given), Relational.forward(layer, *given), rtol=1e-4, atol=1e-4)
    for value in TYPES, -TYPES - 1:
        given[2].data[:70] = value
        with pytest.raises(IndexError):
            layer(*given)


def test_the_backend_looks_the_matrices_up(device):
    layer, given = Relational().to(device), inputs(device)
    with torch.no_grad():
        found = torch.compile(layer, backend="gnnc", fullgraph=True)(*given)
        assert_close(found, layer(*given), rtol=1e-4, atol=1e-4)


def test_export(tmp_path):
    layer, (x, edges, types) = Relational(), inputs("cpu")
    gnnc.export(layer, (x, edges, types), tmp_path)
    model = gnnc.compile((tmp_path / "model.mlir").read_text())
    graph = gnnc.Graph.from_edge_index(edges, NODES, edge_type=types, num_types=TYPES)
    found = model(graph, x=x, **load_file(tmp_path / "weights.safetensors"))
    assert_close(found, layer(x, edges, types), rtol=1e-4, atol=1e-4)
