"""Code that the importer must get right or leave alone, and what it reports."""

import copy
import math
import pickle
import random

import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import nn
from torch._dynamo.guards import DeletedGuardManagerWrapper
from torch.testing import assert_close
from torch_geometric.utils import add_self_loops, degree, remove_self_loops, scatter

import gnnc
from gnnc._importer import partition
from gnnc._torch import capture
from gnnc.nn import _imported
from graphs import G_EDGES, G_FEATURES, G_SUMS, column, edge_index_of, random_edges


class Layer(pyg.MessagePassing):
    """Takes its message as a function of itself, `x_i`, `x_j` and `e`."""

    def __init__(self, send, aggr="sum"):
        super().__init__(aggr)
        self.send = send

    def forward(self, x, edge_index, e=None):
        return self.propagate(edge_index, x=x, e=e)

    def message(self, x_i, x_j, e):
        return self.send(self, x_i, x_j, e)


class Plain(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.linear = function, nn.Linear(4, 4)

    def forward(self, x, *graph):
        return self.function(self, x, *graph, total=self.total)

    def total(self, messages, index, like):
        return torch.zeros_like(like).index_add_(0, index, messages)


def accelerated(module, strict=True):
    gnnc.accelerate(module, strict=strict)
    return module


def problem(device, nodes=20, edges=70):
    x = torch.randn(nodes, 4, device=device, requires_grad=True)
    return x, random_edges(nodes, nodes - 2, edges, device)


def assert_same(module, *inputs, strict=True):
    """Returns the report, after a comparison of outputs and gradients under one seed."""
    plain = copy.deepcopy(module)
    report, results = gnnc.accelerate(module, strict=strict), []
    for each in module, plain:
        torch.manual_seed(1)
        out = each(*inputs)
        leaves = [
            t for t in (*inputs, *each.parameters()) if torch.is_tensor(t) and t.requires_grad
        ]
        results.append([out, *torch.autograd.grad(out.sin().sum(), leaves, allow_unused=True)])
    assert_close(*results, rtol=1e-4, atol=1e-4)
    return report


@pytest.mark.parametrize(("aggr", "expected"), [("mean", 7), ("std", 1), ("sum", 14), ("max", 8)])
def test_a_node_with_no_edges_does_not_get_its_own_row(aggr, expected, device):
    layer = accelerated(Layer(lambda _, x_i, x_j, e: x_i + x_j, aggr))
    out = layer(column([1, 3, 5, 9], device), edge_index_of([(0, 2), (1, 2)], device))
    assert out[:, 0].tolist() == pytest.approx([0, 0, expected, 0])


def test_pnas_scalers_give_no_nan_for_a_node_with_no_edges(device):
    scalers = ["identity", "amplification", "attenuation", "linear", "inverse_linear"]
    layer = pyg.PNAConv(4, 4, ["mean", "min", "max", "std"], scalers, torch.arange(5))
    assert_same(layer.to(device), *problem(device))
    text = gnnc.explain(layer, *problem(device)).schedule
    assert any("min" in line and "max" in line for line in text.splitlines() if "aggregate" in line)


@pytest.mark.parametrize("fill_value", ["mean", 1.0])
@pytest.mark.parametrize("kind", [pyg.GATConv, pyg.GATv2Conv])
def test_nan_on_a_replaced_loop_reaches_no_gradient(kind, fill_value, device):
    x, edges = problem(device)
    edges[:, :3] = edges[0, :3]
    offsets = (x[edges[0]] - x[edges[1]]).detach()
    directions = (offsets / offsets.norm(dim=1, keepdim=True)).requires_grad_()
    assert_same(kind(4, 4, 2, edge_dim=4, fill_value=fill_value).to(device), x, edges, directions)


def test_a_layer_with_a_gru_is_traced_whole(device):
    report = assert_same(pyg.GatedGraphConv(4, 2).to(device), *problem(device))
    assert "1 product" in str(report)


class Springs(nn.Module):
    def __init__(self):
        super().__init__()
        self.k = nn.Parameter(torch.ones(()))

    def forward(self, position, edge_index):
        source, target = edge_index
        length = (position[source] - position[target]).norm(dim=1)
        energy = torch.where(source != target, self.k * length**2, 0)
        return position.new_zeros(len(position), 1).index_add_(0, target, energy[:, None])


def test_forces_at_distance_zero(device):
    model = accelerated(Springs().to(device))
    position = torch.tensor([[0.0, 0], [3, 4], [9, 9]], device=device, requires_grad=True)
    energy = model(position, edge_index_of([(0, 1), (1, 1)], device)).sum()
    (gradient,) = torch.autograd.grad(energy, position, create_graph=True)
    assert_close(gradient.tolist(), [[-6, -8], [6, 8], [0, 0.0]], check_dtype=False)
    assert torch.autograd.grad(gradient.square().sum(), model.k)[0].item() == pytest.approx(400)


class BothEnds(nn.Module):
    """Only `x[edge_index]` uses the second row of indices."""

    def forward(self, x, edge_index):
        return torch.zeros_like(x).index_add_(0, edge_index[0], x[edge_index].sum(0).sin())


def test_one_gather_by_both_ends_finds_the_graph(device):
    report = assert_same(BothEnds(), *problem(device))
    assert "2 gathers, 1 aggregation" in str(report)


class LooplessSum(nn.Module):
    """Only the mask uses the sources."""

    def forward(self, x, edge_index):
        source, target = edge_index
        messages = x[target].sin() * (source != target)[:, None]
        return torch.zeros_like(x).index_add_(0, target, messages)


def test_a_mask_of_loops_needs_no_gather_by_the_other_end(device):
    x = torch.randn(3, 4, device=device, requires_grad=True)
    report = assert_same(LooplessSum(), x, edge_index_of([(0, 1), (1, 1), (1, 2), (0, 2)], device))
    assert "1 aggregation" in str(report)


class OneEnd(nn.Module):
    def __init__(self, adds_loops):
        super().__init__()
        self.adds_loops = adds_loops

    def forward(self, x, edge_index):
        edge_index, _ = remove_self_loops(edge_index)
        if self.adds_loops:
            edge_index, _ = add_self_loops(edge_index, num_nodes=x.size(0))
        return torch.zeros_like(x).index_add_(0, edge_index[1], x[edge_index[1]].sin())


@pytest.mark.parametrize("adds_loops", [False, True])
def test_loops_are_removed_rightly_where_only_one_end_is_used(adds_loops, device):
    x = torch.randn(3, 4, device=device, requires_grad=True)
    edge_index = edge_index_of([(0, 1), (1, 1), (1, 2), (0, 2), (2, 1)], device)
    assert "1 aggregation" in str(assert_same(OneEnd(adds_loops), x, edge_index))


class LoopedMaximum(pyg.MessagePassing):
    def forward(self, x, edge_index):
        edge_index, _ = add_self_loops(remove_self_loops(edge_index)[0], num_nodes=x.size(0))
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return (x_i * x_j).sum(1, keepdim=True) * x_j


def test_a_maximum_of_dot_products_over_added_loops_has_gradients(device):
    assert assert_same(LoopedMaximum("max"), *problem(device)).regions


class WithDistances(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.unit = nn.Linear(4, 4), nn.Parameter(torch.ones(1))

    def forward(self, x, edge_index):
        source, target = edge_index
        h = self.linear(x)
        squares = (h[source] - h[target]).square().sum(1, keepdim=True)
        return scatter(h[source] * (-squares).exp(), target, 0, len(x)), squares.sqrt() * self.unit


@pytest.mark.parametrize("create_graph", [False, True])
def test_an_unused_result_adds_nothing_to_the_gradients(create_graph, device):
    plain, (x, edges) = WithDistances().to(device), problem(device)
    edges[:, 0] = 3  # The derivative of this loop's distance is infinite.
    options = {"allow_unused": True, "create_graph": create_graph}
    found = [
        torch.autograd.grad(each(x, edges)[0].sum(), [x, *each.parameters()], **options)
        for each in (accelerated(copy.deepcopy(plain)), plain)
    ]
    assert_close(*found, rtol=1e-4, atol=1e-4)


def keeps_its_message(layer, x_i, x_j, e):
    x_j += e
    layer.kept = x_j
    return x_j


def test_side_effects_happen_in_every_call(device):
    layer, x = accelerated(Layer(keeps_its_message)), column([1, 1, 1], device)
    for e in [10, 20], [30, 40], [50, 60]:
        out = layer(x, edge_index_of([(0, 2), (1, 2)], device), column(e, device))
        assert layer.kept[:, 0].tolist() == [e[0] + 1, e[1] + 1]
        assert (out[2].item(), x[:, 0].tolist()) == (sum(e) + 2, [1, 1, 1])


def test_a_kept_tensor_has_its_gradient(device):
    layer, (x, edges) = accelerated(Layer(keeps_its_message)), problem(device)
    out = layer(x, edges, torch.ones(70, 4, device=device))
    assert torch.autograd.grad(3 * out.sum(), layer.kept)[0].eq(3).all()


def test_a_scalar_on_the_cpu_joins_features_on_any_device(device):
    layer = Layer(lambda _, x_i, x_j, e: x_i * x_j / torch.tensor(4.0).sqrt() * e)
    assert assert_same(layer, *problem(device), torch.tensor(3.0, requires_grad=True)).regions


def test_many_layers_of_one_kind_may_differ_in_their_options(monkeypatch):
    x, edges, layers = column(G_FEATURES, "cpu"), edge_index_of(G_EDGES, "cpu"), []
    for scale in range(18):
        layer = accelerated(Layer(lambda self, x_i, x_j, e: x_j * self.scale))
        layer.scale = scale / 2
        assert layer(x, edges)[:, 0].tolist() == [layer.scale * n for n in G_SUMS]
        layers.append(layer)
    monkeypatch.setattr(partition, "Traced", lambda _: pytest.fail("a copy was traced again"))
    for layer in copy.deepcopy(layers):
        assert layer(x, edges)[:, 0].tolist() == [layer.scale * n for n in G_SUMS]


def test_the_smaller_of_two_counts_is_neither(device):
    layer = pyg.GATConv((4, 4), 3, heads=2, edge_dim=3).to(device)
    ours = accelerated(copy.deepcopy(layer))
    edges, e = random_edges(5, 5, 15, device), torch.randn(15, 3, device=device)
    for counts in (7, 5), (6, 9):
        x = tuple(torch.randn(count, 4, device=device) for count in counts)
        assert_close(*[f(x, edges, e, return_attention_weights=True) for f in (ours, layer)])


FACTOR = 1


def test_what_the_code_reads_may_change(device, monkeypatch):
    layer = accelerated(Layer(lambda self, x_i, x_j, e: x_j * FACTOR * self.scale))
    x, edges = column(G_FEATURES, device), edge_index_of(G_EDGES, device)
    for factor, layer.scale in (1, 1.0), (2, 1.0), (2, 0.5), (1, 1.0):
        monkeypatch.setitem(globals(), "FACTOR", factor)
        assert layer(x, edges)[:, 0].tolist() == [factor * layer.scale * n for n in G_SUMS]


def counts_calls(layer, x_i, x_j, e):
    layer.calls += 1
    return x_j * layer.calls


def keeps_briefly(layer, x_i, x_j, e):
    layer.kept = x_j * 2
    kept = layer.kept
    del layer.kept
    return kept


@pytest.mark.usefixtures("may_fall_back")
def test_an_attribute_may_be_deleted_in_each_call(device):
    x, edges = column(G_FEATURES, device), edge_index_of(G_EDGES, device)
    for layer in Layer(keeps_briefly), Layer(keeps_briefly):
        layer.kept = None
        report = gnnc.accelerate(layer)
        for _ in range(3):
            assert layer(x, edges)[:, 0].tolist() == [2 * n for n in G_SUMS]
            assert not hasattr(layer, "kept")
        assert report.regions


def normalizes(module, x, edge_index, total):
    source, target = edge_index
    hidden = module.linear(x[source] * x[target])
    scale = degree(target, len(x)).pow(-0.5)
    scale[scale == float("inf")] = 0
    return total(hidden * (scale[source] * scale[target])[:, None], target, x)


def test_a_masked_assignment_ends_no_region(device):
    report = assert_same(Plain(normalizes).to(device), *problem(device))
    assert len(report.regions[""]) == 1
    assert not report.stops


def counts_its_own_nodes(_, x, edge_index, total):
    source, target = edge_index
    return total(x[source] / degree(target)[target][:, None], target, x)


def test_a_degree_without_a_count_leaves_the_features_compiled(device):
    # torch 2.8 can trace it only in parts.
    model = Plain(counts_its_own_nodes).to(device)
    report = assert_same(model, *problem(device), strict=False)
    assert any("aggregation" in region for region in report.regions[""])


def test_separate_indices_that_are_both_scattered_by_are_one_graph(device):
    def function(self, x, source, target, total):
        messages = (x[source] - x[target]).sin()
        return total(messages, source, x) * total(messages, target, x)

    x, edges = problem(device)
    report = assert_same(Plain(function).to(device), x, *map(torch.clone, edges))
    assert report.regions[""][-1].startswith("2 gathers, 2 aggregations")


def test_a_transposed_row_is_gathered(device):
    def function(self, x, edges, total):
        turned = x.repeat(1, 30).view(-1, 10, 12).cumsum(1).mT
        return total(turned.index_select(0, edges[0]).sin().flatten(1)[:, :4], edges[1], x)

    assert_same(Plain(function).to(device), *problem(device))


def test_hardsigmoid(device):
    layer = Layer(lambda _, x_i, x_j, e: F.hardsigmoid(3 * x_j) * x_i)
    assert not assert_same(layer, *problem(device)).stops


def test_numbers_that_are_not_finite_are_replaced(device):
    layer = accelerated(Layer(lambda _, x_i, x_j, e: x_j.nan_to_num(2, neginf=-7)))
    x = column([math.nan, math.inf, -math.inf, 5], device).requires_grad_()
    out = layer(x, torch.arange(4, device=device).expand(2, -1).clone())
    assert out[:, 0].tolist() == [2, torch.finfo().max, -7, 5]
    assert torch.autograd.grad(out.sum(), x)[0][:, 0].tolist() == [0, 0, 0, 1]


def clamps_unseen(module, x, edge_index, total):
    hidden = module.linear(x[edge_index[0]]) * 2
    with torch.no_grad():
        hidden.clamp_(max=0.5)
        hidden[hidden < -1] = 0
    return total(hidden, edge_index[1], x)


def test_a_write_under_no_grad_keeps_the_history(device):
    assert_same(Plain(clamps_unseen).to(device), *problem(device))


class Decoder(nn.Module):
    def forward(self, z, edge_label_index):
        return (z[edge_label_index[0]] * z[edge_label_index[1]]).sum(-1)


def test_a_link_decoder_is_compiled(device):
    assert assert_same(Decoder(), *problem(device)).regions


def test_a_trace_that_dynamo_has_emptied_is_not_used(device):
    layer = Layer(lambda self, x_i, x_j, e: x_j * 2)
    gnnc.accelerate(layer, strict=True)
    x, edges = torch.ones(3, 2, device=device), torch.tensor([[0, 1], [1, 2]], device=device)
    layer(x, edges)
    # Dynamo does this when an object that a trace was made for is freed.
    for trace in capture._traces_of(_imported._own[layer]._capture._code):
        if trace.code:
            trace.guard_manager.extra_state.invalidate(trace, DeletedGuardManagerWrapper("freed"))
    assert layer(x, edges)[:, 0].tolist() == [0, 2, 2]


@pytest.mark.usefixtures("may_fall_back")
def test_a_counter_ends_up_with_torch(device, monkeypatch):
    monkeypatch.setitem(gnnc._torch.capture._SETTINGS, "recompile_limit", 2)
    layer = type("Counting", (Layer,), {})(counts_calls)
    report, layer.calls = gnnc.accelerate(layer), 0
    x, edges = column(G_FEATURES, device), edge_index_of(G_EDGES, device)
    assert [layer(x, edges)[2].item() for _ in range(5)] == [11, 22, 33, 44, 55]
    assert "keep changing" in str(report)


@pytest.mark.usefixtures("may_fall_back")
def test_pythons_own_random_numbers(device):
    layer = accelerated(Layer(lambda _, x_i, x_j, e: x_j * random.random()), strict=False)
    x, edges = column(G_FEATURES, device), edge_index_of(G_EDGES, device)
    random.seed(0)
    found = [layer(x, edges)[1].item() for _ in range(3)]
    random.seed(0)
    assert found == pytest.approx([random.random() for _ in range(3)])


def branches(_, x_i, x_j, e):
    return x_j if x_j.sum() > 0 else x_i * 2


@pytest.mark.usefixtures("may_fall_back")
def test_control_flow_on_values(device):
    layer, (x, edges) = Layer(branches), problem(device)
    plain, report = copy.deepcopy(layer), gnnc.accelerate(layer)
    for sign in 1, -1, 1:
        assert_close(layer(sign * x.abs(), edges), plain(sign * x.abs(), edges))
    assert "test_import.py" in report.stops[""][0]


def writes_between_reads(_, x, edges, total):
    h = x / 2
    before = h[edges[0]]
    h[:, 0] += 1
    return total(before * h[edges[0]], edges[1], x)


def writes_through_a_view(_, x, edges, total):
    out = total(x[edges[0]], edges[1], x)
    view = out.view(-1, 2, 2)
    out *= 2
    view[:, 0] = 0
    return out + view.flatten(1)


def rewires(_, x, edges, total):
    edges = edges.clone()
    flipped, first = edges.flip(0), x.detach()[edges[0]]
    edges[0] = 0
    return total(first * x[edges[0]], flipped[0], x) + total(x[flipped[1]], edges[1], x)


def drops_out(self, x, edges, total):
    h = F.dropout(self.linear(x), 0.3)
    return total(F.dropout(h[edges[0]] * torch.rand_like(x)[edges[1]], 0.5), edges[1], x)


def counts(_, x, edges, total):
    return total(x[edges[0]] / edges.size(1) * (len(x) % 7), edges[1], x) + len(x)


def stops_gradients(self, x, edges, total):
    with torch.no_grad():
        gate = self.linear(x)[edges[1]].sigmoid()
    return total(gate * x[edges[0]] * x.data[edges[1]], edges[1], x)


def looks_up(self, x, edges, total):
    kind = edges.sum(0) % 4
    return total(
        x[edges[0]] * self.linear.weight[kind] * (kind > 1)[:, None] * kind[:, None], edges[1], x
    )


def uses_two_graphs(_, x, edges, total):
    other = edges[:, ::2].contiguous()
    return total(x[edges[0]], edges[1], x) * total(x[other[1]], other[0], x)


def pools(self, x, edges, total):
    h = total(self.linear(x)[edges[0]], edges[1], x).relu()
    return scatter(h, torch.arange(len(x), device=x.device) // 6, reduce="mean")


def divides_by_degrees_of_zero(self, x, edges, total):
    sent = degree(edges[1], len(x)).pow(-0.5)
    return total(sent[edges[1], None] * self.linear(x)[edges[1]], edges[0], x)


def multiplies_what_has_no_edge(self, x, edges, total):
    scaled = x.detach() / degree(edges[1], len(x))[:, None]
    return total(self.linear(scaled[edges[1]]).tanh(), edges[0], x)


@pytest.mark.parametrize(
    "function",
    [
        *(writes_between_reads, writes_through_a_view, rewires, drops_out, counts),
        *(stops_gradients, looks_up, uses_two_graphs, pools),
        *(divides_by_degrees_of_zero, multiplies_what_has_no_edge),
    ],
)
def test_gives_torchs_results(function, device):
    for nodes, edges in (20, 70), (23, 61):
        report = assert_same(
            Plain(function).to(device), *problem(device, nodes, edges), strict=False
        )
        assert report.regions, report


@pytest.mark.parametrize("removes", [False, True])
@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_self_loops(removes, adds, reduce, device):
    def convolve(self, x, edges, total):
        edges = remove_self_loops(edges)[0] if removes else edges
        source, target = add_self_loops(edges, num_nodes=len(x))[0] if adds else edges
        scale = (degree(target, len(x)) + 1).rsqrt()
        weights = scale[source] * scale[target]
        return scatter(weights[:, None] * self.linear(x)[source], target, 0, len(x), reduce)

    model, (x, edges) = Plain(convolve).to(device), problem(device)
    edges[0, :9] = edges[1, :9]
    assert_same(model, x, edges)
    assert ("gnn.self_loops" in gnnc.explain(model, x, edges).ir) == (removes and adds)


def sums(_, x, *graph, total):
    source, target = graph[0] if len(graph) == 1 else graph
    return total(x[source], target, x)


@pytest.mark.parametrize("options", [{}, {"quick": True}, {"num_types": 3}])
def test_a_graph_is_used_as_it_was_prepared(options, device, monkeypatch):
    model, (x, edges) = accelerated(Plain(sums)), problem(device)
    if "num_types" in options:
        options = options | {"edge_type": edges[0] % 3}
    graph = gnnc.Graph.from_edge_index(edges, 20, **options)
    monkeypatch.setattr("gnnc._torch.model.on_edges", None)
    for _ in range(3):
        assert_close(model(x, graph), scatter(x[edges[0]], edges[1], 0, 20))


def test_a_graph_outlasts_a_write_to_its_returned_edges(device):
    model = accelerated(Plain(lambda *call, total: (sums(*call, total=total), call[2])))
    x, edges = problem(device)
    graph = gnnc.Graph.from_edge_index(edges, 20)
    for _ in range(3):
        out, returned = model(x, graph)
        assert_close((out, returned), (scatter(x[edges[0]], edges[1], 0, 20), edges))
        returned.zero_()


def test_indices(device):
    model, (x, edges) = accelerated(Plain(sums)), problem(device)
    expected = scatter(x[edges[0]], edges[1], 0, 20)
    assert_close(model(x, edges[0].clone(), edges[1].clone()), expected)
    assert_close(model(x, edges.int()), expected)
    assert_close(model(x, gnnc.Graph.from_edge_index(edges, 20)), expected)
    assert_close(model(x, edges[0] - 20, edges[1].clone()), expected)
    edges[1, 5] = 20
    with pytest.raises(IndexError, match="edge 5"):
        model(x, edges)


def test_a_result_may_be_changed_in_place(device):
    x, edges = problem(device)
    layers = [Layer(lambda _, x_i, x_j, e: x_j * x_i, "softmax") for _ in range(2)]
    gnnc.accelerate(layers[0], strict=True)
    # The sine of a large number would magnify both sides' rounding.
    assert_close(*[torch.autograd.grad(f(x / 3, edges).mul_(3).sin().sum(), x) for f in layers])


def test_one_trace_serves_every_graph_and_every_layer_of_its_shape(device, monkeypatch):
    first, second = (gnnc.nn.ResGatedGraphConv(4, 7).to(device) for _ in range(2))
    first(*problem(device, 4, 4))
    monkeypatch.setattr(partition, "Traced", lambda _: pytest.fail("it traced again"))
    for nodes in 7, 16, 100:
        inputs = problem(device, nodes, nodes + 9)
        assert gnnc.explain(second, *inputs).ir
        assert_close(second(*inputs), pyg.ResGatedGraphConv.forward(second, *inputs))


@pytest.mark.parametrize(("nodes", "edges"), [(5, 0), (5, 1), (1, 3), (0, 0)])
@pytest.mark.usefixtures("may_fall_back")
def test_tiny_graphs(nodes, edges, device):
    x = torch.randn(nodes, 4, device=device, requires_grad=True)
    edge_index = torch.zeros(2, edges, dtype=torch.long, device=device)
    assert_same(pyg.EdgeConv(nn.Linear(8, 3), "sum").to(device), x, edge_index, strict=False)


def test_the_report_names_regions_and_stops(device):
    layer = Layer(lambda _, x_i, x_j, e: x_j.cumsum(1) * x_i)
    report = assert_same(layer, *problem(device))
    line = layer.send.__code__.co_firstlineno
    assert f"stopped in the model: cumsum at test_import.py:{line}: the dialect" in str(report)
    assert "compiled in the model: 1 gather, 1 aggregation, from" in str(report)


def test_a_layer_reports_only_the_traces_that_it_ran(device):
    class Own(Layer):
        pass

    def stopped(_, x_i, x_j, e):
        return x_j.cumsum(1) * x_i

    sends = stopped, lambda _, x_i, x_j, e: x_j * x_i, stopped
    first, other, same = (assert_same(Own(send), *problem(device)) for send in sends)
    assert first.stops
    assert str(same) == str(first)
    assert not other.stops
    assert len(other.regions[""]) == 1


def test_strict_raises_if_torch_would_scatter(device):
    layer, inputs = accelerated(Layer(lambda _, x_i, x_j, e: x_j, "mul")), problem(device)
    with pytest.raises(NotImplementedError, match=r"scatter_reduce.*it reduces by prod"):
        layer(*inputs)


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(pyg.FiLMConv(4, 4) for _ in range(2))
        self.norm = nn.BatchNorm1d(4)

    def forward(self, x, edge_index):
        for layer in self.layers:
            x = x + layer(x, edge_index).relu()
        return self.norm(x)


def test_a_model_stays_itself(device):
    model, inputs = Stack().to(device), problem(device)
    plain, report = copy.deepcopy(model), gnnc.accelerate(model, strict=True)
    for is_training in True, False, True:
        assert_close(*[each.train(is_training)(*inputs) for each in (model, plain)])
    assert_close(model.state_dict(), plain.state_dict())
    assert str(model) == str(plain)
    assert all("2 aggregations" in region for region in report.regions[""])
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert isinstance(twin, Stack)
        assert isinstance(twin.layers[0], pyg.FiLMConv)
        assert gnnc.explain(twin, *inputs).ir
        assert_close(twin(*inputs), plain(*inputs))


@pytest.mark.usefixtures("may_fall_back")
def test_hooks_that_come_later_are_called(device):
    model, inputs, seen = accelerated(Stack().to(device), strict=False), problem(device), []
    expected = model(*inputs)
    with model.layers[0].register_forward_hook(lambda *_: seen.append("forward")):
        assert_close(model(*inputs), expected)
    with model.layers[1].register_full_backward_hook(lambda *_: seen.append("backward")):
        model(*inputs).sum().backward()
    with model.layers[1].register_message_forward_hook(lambda _, __, out: 0 * out):
        assert not torch.allclose(model(*inputs), expected)
    assert_close(model(*inputs), expected)
    assert seen == ["forward", "backward"]


def test_a_lazy_layer(device):
    layer, inputs = gnnc.nn.FiLMConv(-1, 3).to(device), problem(device)
    assert_close(layer(*inputs), layer(*inputs))
    assert gnnc.explain(layer, *inputs).ir


def test_autocast(device):
    layer = pyg.EdgeConv(nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 4)), "mean")
    plain, inputs = copy.deepcopy(layer.to(device)), problem(device)
    gnnc.accelerate(layer, strict=True)
    with torch.autocast(device, torch.bfloat16):
        found, narrow = layer(*inputs), plain(*inputs)
    assert found.dtype == narrow.dtype
    assert_close(found.float(), plain(*inputs), rtol=0, atol=0.02)
    found.sum().backward()
    assert layer.nn[0].weight.grad.dtype is torch.float32


def test_torch_func_and_batched_gradients(device):
    layer, (x, edges) = pyg.CGConv(4).to(device), problem(device, 6, 15)
    plain, results = copy.deepcopy(layer), []
    gnnc.accelerate(layer)
    for each in layer, plain:

        def f(x, each=each):
            return each(x, edges)

        results += [
            [
                torch.func.grad(lambda x: f(x).sin().sum())(x),
                torch.func.vmap(f)(torch.stack([x, -x])),
                torch.func.jvp(f, (x,), (x,)),
                torch.autograd.functional.jacobian(f, x, vectorize=True),
            ]
        ]
    assert_close(*results)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript(device):
    layer, inputs = gnnc.nn.TAGConv(4, 3).to(device), problem(device)
    assert_close(torch.jit.script(layer)(*inputs), layer(*inputs))


def test_gnnc_nn_has_every_layer():
    for name in {*pyg.conv.__all__} - {"MessagePassing"}:
        assert issubclass(getattr(gnnc.nn, name), getattr(pyg, name))
    layer = pickle.loads(pickle.dumps(gnnc.nn.ChebConv(4, 4, 2)))
    assert type(layer) is gnnc.nn.ChebConv


def test_the_cpu_runs_the_layers_own_code(monkeypatch):
    monkeypatch.delenv("GNNC_INTERPRET")
    layer = Layer(lambda _, x_i, x_j, e: x_j + 17)
    report = assert_same(layer, *problem("cpu"))
    assert not report.regions


@pytest.mark.parametrize("dynamic", [False, True])
def test_as_a_backend_of_torch_compile(dynamic, device):
    torch._dynamo.reset()
    model, (x, edges) = Stack().to(device), problem(device)
    compiled = torch.compile(model, backend="gnnc", dynamic=dynamic, fullgraph=True)
    found, expected = (
        (y, *torch.autograd.grad(y.sin().sum(), x)) for y in (compiled(x, edges), model(x, edges))
    )
    assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert gnnc.explain(compiled, x, edges).ir.count("gnn.aggregate mean") == 2


def test_a_joined_part_that_is_cut_off_again_has_a_gradient_of_zeros(device):
    def function(self, x, edges, total):
        joined = torch.cat([x[edges[0]], self.linear(x)[edges[1]]], 1)
        return total(joined[:, :4], edges[1], x)

    assert_same(Plain(function).to(device), *problem(device), strict=False)
