"""A layer's later calls skip its decisions, and must still see whatever has changed."""

import copy
import gc
import pickle
import weakref

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

import gnnc
from gnnc.nn._layer import Layer

pytestmark = pytest.mark.usefixtures("may_fall_back")

LAYERS = {
    "GCN": lambda lib: lib.GCNConv(4, 4),
    "SAGE": lambda lib: lib.SAGEConv(4, 4),
    "GAT": lambda lib: lib.GATConv(4, 2, heads=2),
    "GIN": lambda lib: lib.GINConv(torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())),
}
every_layer = pytest.mark.parametrize("name", LAYERS)


def inputs(device, nodes=6):
    return torch.randn(nodes, 4, device=device), torch.randint(nodes, (2, 20), device=device)


def warm_twins(build, device):
    ours, theirs = build(gnnc.nn).to(device), build(pyg).to(device)
    theirs.load_state_dict(ours.state_dict())
    for _ in range(3):
        ours(*inputs(device))
    return ours, theirs


def assert_same(layers, *given):
    for _ in range(3):
        ours, theirs = (layer(*given) for layer in layers)
        assert_close(ours, theirs)
        assert ours.requires_grad == theirs.requires_grad


def last_linear(layer):
    return [each for each in layer.modules() if type(each).__name__ == "Linear"][-1]


@every_layer
def test_a_warm_call_decides_nothing(name, device, monkeypatch):
    layers = warm_twins(LAYERS[name], device)
    monkeypatch.setattr(Layer, "_gnnc_decide", None)
    given = inputs(device, nodes=9)
    assert_same(layers, *given)
    ours, theirs = (
        torch.autograd.grad(layer(*given).square().sum(), [*layer.parameters()]) for layer in layers
    )
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def weighted(device, nodes=6):
    return *inputs(device, nodes), torch.rand(20, device=device, requires_grad=True)


def bipartite(device, nodes=6):
    x, edges = inputs(device, nodes)
    return (x, x[:4] + 1), edges % torch.tensor([[nodes], [4]], device=device)


@pytest.mark.parametrize("is_narrow", [False, True])
@pytest.mark.parametrize(
    ("build", "make_inputs"),
    [
        (LAYERS["GCN"], weighted),
        (lambda lib: lib.GraphConv(4, 4), weighted),
        *((LAYERS[name], bipartite) for name in ("SAGE", "GAT", "GIN")),
    ],
)
def test_edge_weights_and_pairs_are_warm(build, make_inputs, is_narrow, device, monkeypatch):
    def results(layer):
        with torch.autocast(device, torch.bfloat16, enabled=is_narrow):
            y = layer(*given)
        return y, torch.autograd.grad(y.float().square().sum(), [*layer.parameters(), *given[2:]])

    ours, theirs = warm_twins(build, device)
    for nodes in 5, 6, 7:
        given = make_inputs(device, nodes)
        results(ours)
    given = make_inputs(device, nodes=9)
    expected = results(copy.deepcopy(ours) if is_narrow else theirs)
    monkeypatch.setattr(Layer, "_gnnc_decide", None)
    assert_close(results(ours), expected, atol=1e-4, rtol=1e-4)


def test_a_warm_call_refuses_too_few_weights(device):
    layer, (x, edges, weights) = LAYERS["GCN"](gnnc.nn).to(device), weighted(device)
    for _ in range(4):
        layer(x, edges, weights)
    with pytest.raises(ValueError, match="edge_weight"):
        layer(x, edges, weights[:5])


def test_a_residual_may_overwrite_x_after_warm_calls_on_a_leaf(device):
    layers = warm_twins(lambda lib: lib.GINConv(torch.nn.Linear(4, 4), aggr="max"), device)
    x, edges = inputs(device)
    assert_same(layers, x.requires_grad_(), edges)

    def gradient(layer):
        hidden = x * 2
        hidden += layer(hidden, edges)
        return torch.autograd.grad(hidden.sum(), x)

    assert_close(*map(gradient, layers))


@pytest.mark.parametrize("name", ["GCN", "SAGE", "GAT"])
def test_calls_under_autocast_are_warm_for_each_type(name, device, monkeypatch):
    (ours, theirs), given = warm_twins(LAYERS[name], device), inputs(device)

    def outputs(layer, dtype):
        with torch.autocast(device, dtype, enabled=dtype is not None):
            return [layer(*given) for _ in range(3)]

    dtypes = torch.bfloat16, torch.float16, None
    first = [outputs(ours, dtype)[0] for dtype in dtypes]
    assert not torch.equal(first[0], first[1])
    monkeypatch.setattr(Layer, "_gnnc_decide", None)
    for dtype, expected in zip(dtypes, first, strict=True):
        assert_close(outputs(ours, dtype)[0], expected, atol=0, rtol=0)
        assert_close(expected, outputs(theirs, dtype)[0], atol=0.05, rtol=0.05)


@pytest.mark.parametrize("name", ["GCN", "SAGE", "GAT"])
def test_autocast_lets_a_residual_overwrite_x_before_a_second_derivative(name, device):
    def second_derivative(layer):
        x = given.clone().requires_grad_()
        hidden = x * 1
        with torch.autocast(device, torch.bfloat16):
            hidden += layer(hidden, edges)
        (first,) = torch.autograd.grad(hidden.square().sum(), x, create_graph=True)
        return torch.autograd.grad(first.sum(), x)

    (ours, theirs), (given, edges) = warm_twins(LAYERS[name], device), inputs(device)
    gnnc.accelerate(ours, strict=True)
    for _ in range(4):
        assert_close(second_derivative(ours), second_derivative(theirs), atol=0.2, rtol=0.05)


def set_weight(layer):
    last_linear(layer).weight = torch.nn.Parameter(torch.ones_like(last_linear(layer).weight))


def set_data(layer):
    last_linear(layer).weight.data = torch.ones_like(last_linear(layer).weight)


def parametrize(layer):
    torch.nn.utils.parametrize.register_parametrization(
        last_linear(layer), "weight", torch.nn.Tanh()
    )


CHANGES = {
    "weight": set_weight,
    "data": set_data,
    "parametrization": parametrize,
    "frozen": lambda layer: layer.requires_grad_(False),
    "flow": lambda layer: setattr(layer, "flow", "target_to_source"),
    "slope": lambda layer: setattr(layer, "negative_slope", 0.9),
    "aggr_module": lambda layer: setattr(layer, "aggr_module", pyg.aggr.MaxAggregation()),
    "hook": lambda layer: last_linear(layer).register_forward_hook(lambda *call: -call[2]),
    "message_hook": lambda layer: layer.register_message_forward_hook(lambda *call: -call[2]),
    "forward": lambda layer: setattr(last_linear(layer), "forward", torch.sin),
}


@every_layer
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen(name, change, device):
    layers = warm_twins(LAYERS[name], device)
    for layer in layers:
        CHANGES[change](layer)
    assert_same(layers, *inputs(device))


def test_a_changed_class_is_seen(monkeypatch):
    layers = warm_twins(LAYERS["SAGE"], "cpu")
    monkeypatch.setattr(pyg.Linear, "forward", lambda _, x: x.cos())
    assert_same(layers, *inputs("cpu"))
    monkeypatch.undo()
    assert_same(layers, *inputs("cpu"))
    monkeypatch.setattr(pyg.SAGEConv, "update", lambda _, inputs: -inputs)
    assert_same(layers, *inputs("cpu"))


@every_layer
def test_other_inputs_and_modes(name, device):
    layers, (x, edges) = warm_twins(LAYERS[name], device), inputs(device)
    assert_same(layers, x.clone().requires_grad_(), edges)
    assert_same(layers, x.t().contiguous().t(), edges)
    with torch.no_grad():
        assert_same(layers, x, edges)
    with torch.autocast(device, torch.bfloat16):
        assert layers[0](x, edges).dtype == layers[1](x, edges).dtype
    assert_close(*(torch.func.jvp(lambda x, f=f: f(x, edges), (x,), (x,)) for f in layers))
    with pytest.raises(IndexError):
        layers[0](x[:2], edges)
    assert_same([layer.double() for layer in layers], x.double(), edges)


def test_a_step_that_returns_its_input_still_runs():
    def build(lib):
        return lib.GINConv(
            torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LeakyReLU(0.5, inplace=True))
        )

    assert_same(warm_twins(build, "cpu"), *inputs("cpu"))


@pytest.mark.parametrize(("name", "arguments"), [("GCNConv", (4, 4)), ("APPNP", (2, 0.1))])
def test_a_cached_graph_outlasts_a_later_one(name, arguments):
    layer, (x, edges) = getattr(gnnc.nn, name)(*arguments, cached=True), inputs("cpu")
    first, later = (gnnc.Graph.from_edge_index(each, 6) for each in (edges, edges[:, :3]))
    for _ in range(4):
        expected = layer(x, first)
    assert_close(layer(x, later), expected)


def test_dropout_draws_anew():
    layer, given = gnnc.nn.GATConv(4, 2, dropout=0.5), inputs("cpu")
    assert len({tuple(layer(*given).flatten().tolist()) for _ in range(6)}) == 6


@pytest.mark.parametrize(
    "clone",
    [
        copy.deepcopy,
        lambda layer: pickle.loads(pickle.dumps(layer)),
        Layer._replicate_for_data_parallel,
    ],
)
def test_a_copy_uses_its_own_weights(clone):
    ours, _ = warm_twins(LAYERS["GCN"], "cpu")
    other = clone(ours)
    other._parameters["bias"] = torch.nn.Parameter(torch.ones(4))
    given = inputs("cpu")
    for _ in range(3):
        assert_close(other(*given), ours(*given) + 1)


def test_a_warm_layer_and_its_inputs_are_freed():
    layer, given = LAYERS["GAT"](gnnc.nn), inputs("cpu")
    for _ in range(4):
        layer(*given)
    alive = [weakref.ref(each) for each in given]
    del given
    assert not any(each() is not None for each in alive)
    weight = weakref.ref(layer.att_src)
    del layer
    gc.collect()
    assert weight() is None
