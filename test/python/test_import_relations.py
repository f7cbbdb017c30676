"""RGCN layers are traced with the module around them, and fuse with its code."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from safetensors.torch import load_file
from torch.testing import assert_close

import gnnc

NODES, EDGES, TYPES = 23, 150, 5


class Encoder(torch.nn.Module):
    def __init__(self, kind=pyg.RGCNConv, **options):
        super().__init__()
        self.first, self.second = (kind(6, 6, TYPES, **options) for _ in range(2))

    def forward(self, x, edge_index, edge_type=None):
        x = x + self.first(x, edge_index, edge_type).tanh()
        return self.second(x, edge_index, edge_type)


class OtherTypes(Encoder):
    def forward(self, x, edge_index, edge_type):
        return self.second(self.first(x, edge_index, edge_type), edge_index, edge_type.flip(0))


class Reversed(Encoder):
    def forward(self, x, edge_index, edge_type):
        return self.second(self.first(x, edge_index, edge_type), edge_index.flip(0), edge_type)


class Masked(Encoder):
    def forward(self, x, edge_index, edge_type):
        kept = edge_type != 2
        return super().forward(x, edge_index[:, kept], edge_type[kept])


class Scoring(Encoder):
    def forward(self, x, edge_index, edge_type):
        x = super().forward(x, edge_index, edge_type)
        return (x[edge_index[0]] * x[edge_index[1]]).sum(1)


class Embedded(Encoder):
    def __init__(self):
        super().__init__()
        self.rows = torch.nn.Parameter(torch.randn(NODES, 6))

    def forward(self, _, edge_index, edge_type):
        return super().forward(self.rows, edge_index, edge_type)


class Featureless(Encoder):
    def __init__(self):
        super().__init__()
        self.first = pyg.RGCNConv(NODES, 6, TYPES)

    def forward(self, _, edge_index, edge_type):
        return self.second(self.first(None, edge_index, edge_type), edge_index, edge_type)


def inputs(device, nodes=NODES, edges=EDGES):
    ends, types = torch.randint(nodes, (2, edges)), torch.randint(TYPES, (edges,))
    return [each.to(device) for each in (torch.randn(nodes, 6), ends, types)]


def twins(model, device):
    ours = copy.deepcopy(model).to(device)
    gnnc.accelerate(ours, strict=True)
    return ours, model.double()


def derivatives(model, x, *graph):
    y, leaves = model(x, *graph), [*model.parameters()]
    first = torch.autograd.grad(y.sin().sum(), leaves, create_graph=True)
    return y, first, torch.autograd.grad(sum(each.sin().sum() for each in first), leaves)


def assert_same(ours, theirs, x, *graph):
    expected = derivatives(theirs, x.cpu().double(), *[each.cpu() for each in graph])
    found = derivatives(ours, x, *graph)
    options = {"check_dtype": False, "check_device": False}
    assert_close(found[:2], expected[:2], rtol=1e-3, atol=1e-3, **options)
    for own, exact in zip(found[2], expected[2], strict=True):
        assert (own.cpu() - exact).norm() <= 1e-3 * exact.norm()


def count_calls(model, *given):
    with torch.no_grad():
        return len(gnnc.explain(model, *given)._calls)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_bases": 2, "aggr": "max"},
        {"num_blocks": 2, "root_weight": False, "bias": False},
        {"kind": pyg.FastRGCNConv, "aggr": "add"},
    ],
    ids=str,
)
def test_layers_and_what_is_between_them_are_one_model(options, device):
    ours, theirs = twins(Encoder(**options), device)
    for given in inputs(device), inputs(device, 9, 40):
        assert_same(ours, theirs, *given)
        assert count_calls(ours, *given) == 1


@pytest.mark.parametrize("kind", [OtherTypes, Reversed, Masked, Scoring, Embedded, Featureless])
def test_other_models(kind, device):
    assert_same(*twins(kind(), device), *inputs(device))


@pytest.mark.parametrize(("nodes", "edges"), [(1, 3), (4, 0), (4, 1), (7, 7), (TYPES, 6)])
def test_sizes_that_are_like_others(nodes, edges, device):
    ours, theirs = twins(Encoder(), device)
    x, *graph = inputs(device, nodes, edges)
    expected = theirs(x.cpu().double(), *[each.cpu() for each in graph])
    assert_close(ours(x, *graph).cpu(), expected.float(), rtol=1e-4, atol=1e-4)


def test_a_layer_that_can_not_be_traced_is_still_compiled(device):
    ours, theirs = twins(Encoder(), device)
    given = x, edges, types = inputs(device)
    y = ours(*given)
    graph = gnnc.Graph.from_edge_index(edges, NODES, edge_type=types, num_types=TYPES)
    assert_close(ours(x, graph), y)
    with torch.autocast(device, torch.bfloat16):
        assert count_calls(ours, *given) == 2
    for model in ours, theirs:
        model.first.register_forward_hook(lambda *call: -call[2])
    assert_same(ours, theirs, *given)
    assert count_calls(ours, *given) == 2


def test_types_are_read_in_every_call(device):
    ours, theirs = twins(Encoder(), device)
    given = inputs(device)
    ours(*given)
    given[2].data[:70] = 1
    assert_same(ours, theirs, *given)
    given[2].data[3] = TYPES
    with pytest.raises(ValueError, match=f"type {TYPES}"):
        ours(*given)


def test_export(tmp_path):
    ours, _ = twins(Encoder(num_bases=2), "cpu")
    given = x, edges, types = inputs("cpu")
    gnnc.export(ours, given, tmp_path)
    model = gnnc.compile((tmp_path / "model.mlir").read_text())
    graph = gnnc.Graph.from_edge_index(edges, NODES, edge_type=types, num_types=TYPES)
    assert_close(model(graph, x=x, **load_file(tmp_path / "weights.safetensors")), ours(*given))


def test_matrices_that_are_too_large_are_left_to_pyg(may_fall_back):
    class Wide(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = pyg.RGCNConv(4100, 4100, TYPES, num_blocks=100, root_weight=False)

        def forward(self, x, edge_index, edge_type):
            return self.conv(x, edge_index, edge_type).relu()

    model, given = Wide(), (torch.randn(NODES, 4100), *inputs("cpu")[1:])
    expected = model(*given)
    gnnc.accelerate(model)
    assert_close(model(*given), expected)


def test_torchscript():
    layer, given = pyg.RGCNConv(6, 6, TYPES), inputs("cpu")
    gnnc.accelerate(layer)
    assert_close(torch.jit.script(layer)(*given), layer(*given))


def test_a_capture_runs_pygs_code(device, may_fall_back):
    if device == "cpu":
        pytest.skip("only a GPU captures")
    model, given = Encoder(pyg.FastRGCNConv, aggr="add").to(device), inputs(device)
    with torch.no_grad():
        expected, graph = model(*given), torch.cuda.CUDAGraph()
        gnnc.accelerate(model)
        assert_close(model(*given), expected, rtol=1e-4, atol=1e-4)
        with torch.cuda.graph(graph):
            found = model(*given)
    graph.replay()
    assert_close(found, expected, rtol=1e-4, atol=1e-4)
