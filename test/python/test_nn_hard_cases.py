"""Small inputs that GNN libraries have got wrong, and the layers under autocast and tracing."""

import math

import pytest
import torch
from torch.testing import assert_close
from torch_geometric import EdgeIndex

import gnnc
from gnnc import nn
from gnnc._torch.model import Model
from graphs import G_EDGES, G_FEATURES, G_SUMS, column, edge_index_of
from layer_cases import EVERY_LAYER, inputs_for, twins

every_layer = pytest.mark.parametrize("name", EVERY_LAYER)
LOOPED, INTO_2 = [(0, 0), (0, 1)], [(0, 2), (1, 2)]


def unit(layer, **values):
    """Weights of 1, and other parameters 0."""
    for key, parameter in layer.named_parameters():
        torch.nn.init.constant_(parameter, values.get(key, float(key.endswith("weight"))))
    return layer


def gcn(**options):
    return unit(nn.GCNConv(1, 1, **options))


def sage(aggr):
    return unit(nn.SAGEConv(1, 1, aggr, root_weight=False))


def gat(add_self_loops=False, **values):
    return unit(nn.GATConv(1, 1, negative_slope=1, add_self_loops=add_self_loops), **values)


def scored():
    return unit(nn.GATConv(1, 1, negative_slope=1, add_self_loops=False, edge_dim=1), att_edge=1)


# The layer, edges, x, edge values, and the answer.
CASES = {
    "which-degree": (gcn(), G_EDGES, G_FEATURES, None, [1, 5.70711, 37.99317, 1000]),
    "existing-loop": (gcn(), LOOPED, [1, 10], None, [1, 5.70711]),
    "weighted-loop": (gcn(), LOOPED, [1, 10], [3, 1], [1, 5.40825]),
    "improved": (gcn(improved=True), [(0, 1)], [1, 10], None, [1, 5.70711]),
    "improved-weighted": (gcn(improved=True), [(0, 1)], [1, 10], [1], [1, 7.07491]),
    "zero-degree": (gcn(), [(0, 1)], [1, 10], [-1], [1, 0]),
    "negative-degree": (gcn(), [(0, 1)], [1, 10], [-2], [1, math.nan]),
    "negative-weight": (gcn(normalize=False), [(0, 1)], [1, 10], [-2], [0, -2]),
    "no-edges-gcn": (gcn(), [], [1, 2, 3], None, [1, 2, 3]),
    "no-edges-gat": (gat(True), [], [1, 2, 3], None, [1, 2, 3]),
    "no-edges-max": (sage("max"), [], [1, 2, 3], None, [0, 0, 0]),
    "empty-max": (sage("max"), INTO_2, [-5, -3, 7], None, [0, 0, -3]),
    "empty-min": (sage("min"), INTO_2, [-5, -3, 7], None, [0, 0, -5]),
    "empty-mean": (sage("mean"), INTO_2, [-5, -3, 7], None, [0, 0, -4]),
    "duplicates-sum": (sage("sum"), [(0, 2), *INTO_2], [1, 10, 0], None, [0, 0, 12]),
    "duplicates-mean": (sage("mean"), [(0, 2), *INTO_2], [1, 10, 0], None, [0, 0, 4]),
    "duplicates-gat": (gat(), [(0, 2), *INTO_2], [1, 10, 0], None, [0, 0, 4]),
    "large-scores": (scored(), INTO_2, [1, 10, 0], [1000, 1001], [0, 0, 7.57953]),
    "small-scores": (scored(), INTO_2, [1, 10, 0], [-1000, -1001], [0, 0, 3.42047]),
    "nan": (sage("sum"), [(0, 1), (2, 3)], [math.nan, 0, 5, 0], None, [0, math.nan, 0, 5]),
}


@pytest.mark.parametrize("case", CASES)
@torch.no_grad()
def test_known_answers(case, device):
    layer, edges, x, values, expected = CASES[case]
    values = [] if values is None else [column(values, device)[:, 0]]
    out = layer.to(device)(column(x, device), edge_index_of(edges, device), *values)
    assert_close(out, column(expected, device), rtol=1e-5, atol=0, equal_nan=True)


@torch.no_grad()
def test_float32_keeps_every_bit(device):
    x = column([1 + 2**-20, 0], device)
    assert sage("sum").to(device)(x, edge_index_of([(0, 1)], device))[1] == x[0]


def layer_named(name, device):
    arguments, options = EVERY_LAYER[name]
    return twins(name, *arguments, **options)[0].to(device)


@every_layer
def test_no_nodes(name, device):
    layer, (x, *rest) = layer_named(name, device), inputs_for(name, device, 0, 0)
    out = layer(x.requires_grad_(), *rest)
    out.sum().backward()
    assert (out.shape[0], x.grad.shape) == (0, (0, 5))
    assert not any(parameter.grad.any() for parameter in layer.parameters())


@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_sums(narrow, device):
    layer, x = sage("sum").to(device), column(G_FEATURES, device).requires_grad_()
    with torch.autocast(device, narrow):
        out = layer(x, edge_index_of(G_EDGES, device))
    out.backward(column([1, 2, 4, 8], device, narrow))
    assert_close(out, column(G_SUMS, device, narrow), rtol=0, atol=0)
    assert_close(x.grad, column([6, 4, 0, 0], device), rtol=0, atol=0)
    assert_close(layer.lin_l.weight.grad, column([46], device), rtol=0, atol=0)


@every_layer
def test_autocast_stays_near_float32(name, device):
    layer, (x, *rest) = layer_named(name, device), inputs_for(name, device)
    leaves, found = [x.requires_grad_(), *layer.parameters()], []
    for is_enabled in False, True:
        with torch.autocast(device, torch.float16, enabled=is_enabled):
            out = layer(x, *rest).float()
        gradients = torch.autograd.grad(out.square().sum(), leaves)
        found.append([out.detach(), torch.cat([each.flatten() for each in gradients])])
    for exact, rounded in zip(*found, strict=True):
        assert (exact - rounded).norm() < 5e-3 * exact.norm()


@every_layer
def test_traces_whole_and_once_for_all_sizes(name, device):
    torch.compiler.reset()
    layer, graphs = layer_named(name, device), []
    compiled = torch.compile(
        layer, fullgraph=True, dynamic=True, backend=lambda graph, _: graphs.append(graph) or graph
    )
    for nodes, edges in (23, 60), (31, 77), (40, 90):
        x, *rest = inputs_for(name, device, nodes, edges)
        outputs = [each(x.requires_grad_(), *rest) for each in (layer, compiled)]
        assert_close(*outputs)
        assert_close(*(torch.autograd.grad(out.square().sum(), x) for out in outputs))
    assert len(graphs) == 1


def test_a_model_traces_with_a_graph_dropout_and_a_cache(device):
    first = nn.GCNConv(5, 4, cached=True).to(device)
    second = nn.GATConv(4, 3, heads=2, dropout=0.5).to(device)
    x, edges = inputs_for("GCNConv", device)
    graph = gnnc.Graph.from_edge_index(edges, len(x))

    def model(x):
        return second(first(x, edges).relu(), graph)

    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    with torch.no_grad():
        assert not torch.equal(compiled(x), compiled(x))
    second.eval()
    assert_close(compiled(x), model(x))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    ("layer", "columns", "expected"), [(gat(True), [0, 0, 1], 6), (gcn(), [0, 2, 2], 8.25)]
)
@torch.no_grad()
def test_repeats_in_a_csr_matrix(layer, columns, expected, device):
    parts = [0, 0, 0, 3], columns, [1.0] * 3
    matrix = torch.sparse_csr_tensor(*parts, (3, 3), device=device, check_invariants=False)
    assert layer.to(device)(column([3, 6, 9], device), matrix)[2].item() == pytest.approx(expected)


@pytest.mark.parametrize("sizes", [(5, 9), (5, 3), (5, None)])
@torch.no_grad()
def test_an_edge_index_keeps_its_size_when_loops_are_added(sizes):
    edges = EdgeIndex(edge_index_of(G_EDGES).contiguous(), sparse_size=sizes)
    x = torch.randn(5, 3)
    assert_close(*(layer((x, None), edges) for layer in twins("GATConv", 3, 2)))


@pytest.mark.parametrize("layer", [nn.GCNConv(1, 1, cached=True), nn.APPNP(1, 0.1, cached=True)])
def test_cached_weights_are_not_silently_trained(layer):
    weights = torch.ones(3, requires_grad=True)
    x, edges = column(G_FEATURES, "cpu"), edge_index_of(G_EDGES)
    layer(x, edges, weights).sum().backward()
    assert weights.grad.any()
    with pytest.raises(RuntimeError, match="backward through the graph a second time"):
        layer(x, edges, weights).sum().backward()


@every_layer
@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("narrows_x", [False, True])
@torch.no_grad()
def test_autocast_gives_pygs_type(name, narrow, narrows_x, device):
    layers = twins(name, *EVERY_LAYER[name][0], **EVERY_LAYER[name][1])
    x, *rest = inputs_for(name, device)
    with torch.autocast(device, narrow):
        ours, theirs = (each.to(device)(x.to(narrow) if narrows_x else x, *rest) for each in layers)
    assert ours.dtype == theirs.dtype
    assert (ours - theirs).float().norm() < 0.03 * theirs.float().norm()


def star(leaves, device):
    """Node 0 and each leaf send to each other."""
    spokes = torch.stack([torch.arange(1, leaves + 1), torch.zeros(leaves, dtype=torch.long)])
    return torch.cat([spokes, spokes.flip(0)], 1).to(device)


@pytest.mark.parametrize(
    ("build", "value", "upstream"),
    [
        (lambda: nn.GCNConv(1, 1), 30_000, 1),
        (lambda: nn.GINConv(torch.nn.Linear(1, 1)), 1e-3, 400),
        (lambda: nn.GraphConv(1, 1), 1e-3, 400),
    ],
)
def test_float16_stays_finite_where_pygs_does(build, value, upstream, device):
    layer = unit(build()).to(device).requires_grad_(False)
    x = torch.full((300, 1), float(value), device=device, requires_grad=True)
    with torch.autocast(device, torch.float16):
        out = layer(x, star(299, device))
    (gradient,) = torch.autograd.grad(out, x, torch.full_like(out, upstream))
    assert max(out.float().max(), gradient.max()) > torch.finfo(torch.float16).max
    assert out.isfinite().all()
    assert gradient.isfinite().all()


@torch.no_grad()
def test_a_new_number_compiles_nothing(device, monkeypatch):
    x, edges = inputs_for("GCNConv", device)

    def call(number):
        for ours, theirs in (
            twins("GATConv", 5, 4, negative_slope=number, dropout=number),
            twins("GATv2Conv", 5, 4, negative_slope=number, dropout=number),
            twins("TransformerConv", 5, 4, dropout=number),
            twins("APPNP", 2, number, dropout=number),
        ):
            ours.to(device)(x, edges)
            assert_close(ours.eval()(x, edges), theirs.to(device).eval()(x, edges))
        gnnc.ops.attention(edges, x, x, x, scale=number, dropout=number)
        gnnc.ops.attention(edges, x[:, 0], x[:, 1], x, "additive", negative_slope=number)

    call(0.2)
    monkeypatch.setattr(Model, "compile", lambda *_: pytest.fail("it compiled"))
    call(0.7)
