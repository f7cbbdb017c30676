"""A traced layer's later calls skip Dynamo's guards, and must still see whatever has changed."""

import collections
import copy
import gc
import os
import pickle
import sys
import types
import weakref

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric.data import Data

import gnnc
from gnnc._torch.capture import Capture

SHIFT = 1.0


class Settings:
    def __init__(self):
        self.power = 2


def squash(x, limit=3.0):
    return x.clamp(max=limit)


class Own(pyg.MessagePassing):
    scale = 2.0

    def __init__(self):
        super().__init__("mean")
        self.lin = torch.nn.Linear(4, 4)
        self.settings, self.weights, self.steps = Settings(), [0.5, 0.25], {"last": "sin"}

    def forward(self, x, edge_index, bonus=0.0):
        out = self.propagate(edge_index, x=self.lin(x)) * self.scale + bonus
        return getattr(out, self.steps["last"])() + getattr(self, "extra", 0.0) + self.training

    def message(self, x_i, x_j):
        return squash((x_j - x_i) ** self.settings.power) * self.weights[0] + SHIFT


def inputs(device, nodes=6):
    return torch.randn(nodes, 4, device=device), torch.randint(nodes, (2, 20), device=device)


def warm_twins(build, *given):
    theirs = build().to(given[0].device)
    ours = copy.deepcopy(theirs)
    report = gnnc.accelerate(ours)
    for _ in range(12):
        ours(*given)
    assert report.regions or isinstance(ours, gnnc.nn.GCNConv), report
    return ours, theirs


def assert_same(layers, *given, **named):
    for _ in range(3):
        ours, theirs = (layer(*given, **named) for layer in layers)
        assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
        assert ours.requires_grad == theirs.requires_grad


@pytest.mark.parametrize("build", [Own, lambda: pyg.LEConv(4, 4)])
def test_a_warm_call_asks_dynamo_nothing(build, device, monkeypatch):
    layers = warm_twins(build, *inputs(device))
    monkeypatch.setattr(Capture, "repeat", None)
    given = inputs(device)
    assert_same(layers, *given)
    ours, theirs = (
        torch.autograd.grad(layer(*given).square().sum(), [*layer.parameters()]) for layer in layers
    )
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


class Relational(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.RGCNConv(4, 4, 3)

    def forward(self, x, edge_index, edge_type):
        return self.conv(x, edge_index, edge_type).relu()


@pytest.mark.parametrize("trains", [False, True])
def test_a_warm_call_on_typed_edges_reads_their_types(trains, device, monkeypatch):
    with torch.set_grad_enabled(trains):
        kinds = torch.randint(3, (20,), device=device)
        layers = warm_twins(Relational, *inputs(device), kinds)
        with monkeypatch.context() as patched:
            patched.setattr(Capture, "repeat", None)
            given = *inputs(device), kinds.flip(0)
            assert_same(layers, *given)
            given[2].data.zero_()
            assert_same(layers, *given)
        given[2][7] = 3
        with pytest.raises(ValueError, match="edge 7 has type 3"):
            layers[0](*given)


def test_a_call_on_a_graph_is_warm_for_that_graph_alone(device, monkeypatch):
    x, edges = inputs(device)
    graph, other = (gnnc.Graph.from_edge_index(each, 6) for each in (edges, edges.flip(0)))
    ours, theirs = warm_twins(Own, x, graph)
    assert_close(ours(x, other), theirs(x, edges.flip(0)), atol=1e-5, rtol=1e-4)
    monkeypatch.setattr(Capture, "repeat", None)
    assert_close(ours(x, graph), theirs(x, edges), atol=1e-5, rtol=1e-4)


CHANGES = {
    "weight": lambda layer: setattr(layer.lin, "weight", torch.nn.Parameter(layer.lin.weight * 2)),
    "frozen": lambda layer: layer.requires_grad_(False),
    "mode": lambda layer: layer.eval(),
    "flow": lambda layer: setattr(layer, "flow", "target_to_source"),
    "object": lambda layer: setattr(layer.settings, "power", 3),
    "list": lambda layer: layer.weights.reverse(),
    "dictionary": lambda layer: layer.steps.update(last="cos"),
    "new attribute": lambda layer: setattr(layer, "extra", 1.0),
    "shadowing": lambda layer: setattr(layer, "scale", 3.0),
    "hook": lambda layer: layer.lin.register_forward_hook(lambda *call: call[2] / 2),
    "message hook": lambda layer: layer.register_message_forward_hook(lambda *call: -call[2]),
    "part's class": lambda layer: setattr(layer.aggr_module, "__class__", pyg.SumAggregation),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_layer_is_seen(change, request):
    if "hook" in change:
        request.getfixturevalue("may_fall_back")
    given = inputs("cpu")
    layers = warm_twins(Own, *given)
    for layer in layers:
        CHANGES[change](layer)
    assert_same(layers, *given)


@pytest.mark.parametrize(
    "change",
    [
        (sys.modules[__name__], "SHIFT", -1.0),
        (Own, "scale", 5.0),
        (squash, "__code__", (lambda x, limit=0: x / limit).__code__),
        (torch.nn.functional, "linear", lambda x, *_: x * 2),
    ],
)
def test_a_change_to_its_code_is_seen(change, monkeypatch):
    given = inputs("cpu")
    layers = warm_twins(Own, *given)
    monkeypatch.setattr(*change)
    assert_same(layers, *given)


def test_a_closure_and_a_scripts_variable_are_seen(monkeypatch):
    script = types.ModuleType("__main__")
    script.rate, factor = 1.0, 2.0

    class Scaled(torch.nn.Module):
        def forward(self, x, edge_index):
            sent = x[edge_index[0]] * factor + script.rate
            return torch.zeros_like(x).index_add_(0, edge_index[1], sent)

    given = inputs("cpu")
    layers = warm_twins(Scaled, *given)
    script.step = 1
    with monkeypatch.context() as patch:
        patch.setattr(Capture, "repeat", None)
        assert_same(layers, *given)
    script.rate = 3.0
    assert_same(layers, *given)
    layers = warm_twins(Scaled, *given)
    factor = 4.0
    assert_same(layers, *given)


def test_other_inputs_and_modes(device):
    x, edges = inputs(device)
    layers = warm_twins(Own, x, edges, 1.0)
    assert_same(layers, x, edges, 2.0)
    assert_same(layers, x, edges, bonus=1.0)
    assert_same(layers, *inputs(device, nodes=9), 1.0)
    assert_same(layers, x.clone().requires_grad_(), edges, 1.0)
    with torch.no_grad():
        assert_same(layers, x, edges, 1.0)
    with torch.autocast(device, torch.bfloat16):
        assert layers[0](x, edges, 1.0).dtype == layers[1](x, edges, 1.0).dtype
    assert_close(*(torch.func.jvp(lambda x, f=f: f(x, edges, 1.0), (x,), (x,)) for f in layers))
    with pytest.raises(IndexError):
        layers[0](x, edges + 3, 1.0)


def test_a_branch_on_a_size_and_a_negative_index_are_followed():
    class Branching(torch.nn.Module):
        def forward(self, x, edge_index):
            sent = x[edge_index[0]] * (2 if len(x) > 7 else 3)
            return torch.zeros_like(x).index_add_(0, edge_index[1], sent)

    x, edges = inputs("cpu")
    layers = warm_twins(Branching, x, edges)
    assert_same(layers, *inputs("cpu", nodes=9))
    assert_same(layers, x, edges - torch.tensor([[3], [0]]))


def test_effects_and_draws_happen_in_every_call():
    class Keeping(Own):
        def forward(self, x, edge_index):
            self.last = super().forward(x, edge_index)
            return self.last

    class Dropping(Own):
        def forward(self, x, edge_index):
            return super().forward(torch.nn.functional.dropout(x), edge_index)

    given = inputs("cpu")
    layer, _ = warm_twins(Keeping, *given)
    assert layer(*given) is layer.last
    layer, _ = warm_twins(Dropping, *given)
    assert not torch.equal(layer(*given), layer(*given))


def test_a_residual_may_overwrite_x_after_warm_calls_on_a_leaf():
    class Products(pyg.MessagePassing):
        def forward(self, x, edge_index):
            return self.propagate(edge_index, x=x)

        def message(self, x_i, x_j):
            return x_i * x_j

    x, edges = inputs("cpu")
    layers = warm_twins(Products, x.requires_grad_(), edges)

    def gradient(layer):
        hidden = x * 2
        hidden += layer(hidden, edges)
        return torch.autograd.grad(hidden.sum(), x)

    assert_close(*map(gradient, layers))


@pytest.mark.parametrize(
    "clone",
    [
        copy.deepcopy,
        lambda layer: pickle.loads(pickle.dumps(layer)),
        torch.nn.Module._replicate_for_data_parallel,
    ],
)
def test_a_copy_has_its_own_attributes(clone):
    given = inputs("cpu")
    ours, _ = warm_twins(Own, *given)
    other = clone(ours)
    other.extra = 1.0
    assert_close(other(*given), ours(*given) + 1)


class Options(dict):
    pass


class OrderedOptions(collections.OrderedDict):
    pass


class Steps(list):
    pass


@pytest.mark.parametrize("holder", [Options(a=1), Steps([1]), OrderedOptions(a=1)])
def test_a_containers_own_attribute_is_seen(holder):
    class Reading(Own):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index) * holder.factor

    holder.factor, given = 2.0, inputs("cpu")
    layers = warm_twins(Reading, *given)
    holder.factor = 3.0
    assert_same(layers, *given)


def test_an_arguments_attribute_a_proxy_and_a_new_dictionary_are_seen():
    table = {"factor": 2.0}
    proxy = types.MappingProxyType(table)

    class Tagged(Own):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index) * getattr(x, "factor", 2.0)

    class Proxied(Own):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index) * proxy["factor"]

    given = inputs("cpu")
    tagged, proxied, plain = (warm_twins(build, *given) for build in (Tagged, Proxied, Own))
    given[0].factor = table["factor"] = 3.0
    for layer in plain:
        layer.settings.__dict__ = {"power": 3}
    for layers in tagged, proxied, plain:
        assert_same(layers, *given)


@pytest.mark.parametrize("build", [Own, lambda: pyg.GCNConv(4, 4)])
def test_deleting_a_warm_layer_frees_it_and_its_inputs_at_once(build):
    given = inputs("cpu")
    layer, _ = warm_twins(build, *given)
    alive = [weakref.ref(each) for each in (*given, layer.lin.weight)]
    gc.collect()
    gc.disable()
    try:
        del given, layer
        assert not any(each() is not None for each in alive)
    finally:
        gc.enable()


class Options(dict):
    rate = 1.0


def rate_of(settings):
    try:
        return settings.rate
    except AttributeError:
        return 1.0


def scaled(rate=1.0):
    return rate


ABSENT = {
    "environ": (lambda _: float(os.environ.get("GNNC_TEST_RATE", "1")), None),
    "getenv": (lambda _: float(os.getenv("GNNC_TEST_RATE", "1")), None),
    "data": (lambda layer: getattr(layer.data, "rate", 1.0), "data"),
    "caught": (lambda layer: rate_of(layer.settings), "settings"),
    "empty dictionary": (lambda layer: layer.options.rate, "options"),
    "parameter": (lambda layer: getattr(layer.gain, "rate", 1.0), "gain"),
    "default": (lambda _: scaled(), None),
}


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("case", ABSENT)
def test_a_value_that_appears_later_is_seen(case, is_cut, monkeypatch, may_fall_back):
    read, owner = ABSENT[case]

    class Reading(Own):
        def __init__(self):
            super().__init__()
            self.data, self.options = Data(a=1), Options()
            self.gain = torch.nn.Parameter(torch.ones(1))

        def forward(self, x, edge_index):
            rate = read(self)
            if is_cut:
                torch._dynamo.graph_break()
            return super().forward(x, edge_index) * rate

    torch.compiler.reset()  # Every case has the same code.
    given = inputs("cpu")
    layers = warm_twins(Reading, *given)
    before = layers[1](*given)
    monkeypatch.setenv("GNNC_TEST_RATE", "3")
    monkeypatch.setattr(scaled, "__defaults__", (3.0,))
    for layer in layers if owner else ():
        getattr(layer, owner).rate = 3.0
    assert_close(layers[1](*given), 3 * before)
    assert_same(layers, *given)
