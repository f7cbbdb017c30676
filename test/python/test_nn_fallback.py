"""Calls that a port has no model for are imported, or else run PyG's code and say why."""

import copy
import io

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric import EdgeIndex

import gnnc
from graphs import G_EDGES, column, edge_index_of
from layer_cases import EVERY_LAYER, inputs_for, twins

pytestmark = [pytest.mark.usefixtures("may_fall_back"), pytest.mark.filterwarnings("ignore")]
every_layer = pytest.mark.parametrize("name", EVERY_LAYER)
G = edge_index_of(G_EDGES).contiguous()


def pair_named(name):
    return twins(name, *EVERY_LAYER[name][0], **EVERY_LAYER[name][1])


def assert_falls_back(layers, reason, *inputs, **named):
    ours, theirs = layers
    assert_close(ours(*inputs, **named), theirs(*inputs, **named))
    explanation = gnnc.explain(ours, *inputs, **named)
    ((_, found),) = explanation.fallbacks
    assert reason in found
    assert f"ran PyG's own code: {found}" in explanation


def assert_is_imported(layers, *inputs):
    assert_close(*(layer(*inputs) for layer in layers))
    explanation = gnnc.explain(layers[0], *inputs)
    assert ("@region" in explanation.ir, explanation.fallbacks) == (True, [])


class Negating(gnnc.nn.GraphConv):
    def message(self, x_j):
        return -x_j


@pytest.mark.parametrize("as_graph", [False, True])
def test_a_subclass_sends_its_own_message(device, as_graph):
    layer = Negating(1, 1, bias=False).to(device)
    torch.nn.init.ones_(layer.lin_rel.weight)
    torch.nn.init.zeros_(layer.lin_root.weight)
    edges = edge_index_of([(0, 1)], device)
    edges = gnnc.Graph.from_edge_index(edges, 2) if as_graph else edges
    assert layer(column([3, 0], device), edges)[:, 0].tolist() == [0, -3]


def overriding(library):
    class Aggregate(library.GATConv):
        def aggregate(self, inputs, index, dim_size):
            return super().aggregate(inputs, index, None, dim_size) + 1

    class Update(library.GATConv):
        def update(self, inputs):
            return inputs.tanh()

    class EdgeUpdate(library.GATConv):
        def edge_update(self, alpha_j):
            return alpha_j.sigmoid()

    class Propagate(library.GATConv):
        def propagate(self, edge_index, size=None, **kwargs):
            return -super().propagate(edge_index, size=size, **kwargs)

    return {
        "aggregate": Aggregate,
        "update": Update,
        "edge_update": EdgeUpdate,
        "propagate": Propagate,
    }


@pytest.mark.parametrize("step", ["aggregate", "update", "edge_update", "propagate"])
def test_an_overridden_step(step):
    layers = [overriding(library)[step](5, 3) for library in (gnnc.nn, pyg)]
    layers[0].load_state_dict(layers[1].state_dict())
    assert_is_imported(layers, *inputs_for("GCNConv"))


def test_a_step_that_is_replaced_after_a_call(monkeypatch):
    layers, inputs = twins("SAGEConv", 5, 3), inputs_for("SAGEConv")
    assert not gnnc.explain(layers[0], *inputs).fallbacks
    for layer in layers:
        layer.message = lambda x_j: x_j.square()
    assert_falls_back(layers, "this layer has its own message", *inputs)
    for layer in layers:
        del layer.message
    monkeypatch.setattr(pyg.SAGEConv, "message", lambda self, x_j: -x_j)
    assert_is_imported(layers, *inputs)


@every_layer
@pytest.mark.parametrize("step", ["propagate", "message", "aggregate"])
def test_a_hook_is_called_until_it_is_removed(name, step):
    layers, inputs = pair_named(name), inputs_for(name)
    register = f"register_{step}_forward_hook"
    hooks = [getattr(layer, register)(lambda _, __, out: 2 * out) for layer in layers]
    assert_falls_back(layers, f"{step}_forward_hooks", *inputs)
    hooks[0].remove()
    assert not gnnc.explain(layers[0], *inputs).fallbacks


@every_layer
def test_float64(name):
    inputs = [each.double() if each.is_floating_point() else each for each in inputs_for(name)]
    assert_falls_back([layer.double() for layer in pair_named(name)], "float64", *inputs)


@pytest.mark.parametrize(
    "options",
    [
        {"aggr": "softmax", "aggr_kwargs": {"learn": True}},
        {"aggr": "var", "aggr_kwargs": {"semi_grad": True}},
        {"aggr": ["sum", "max"], "aggr_kwargs": {"mode": "sum"}},
    ],
    ids=str,
)
def test_any_aggregation(options):
    assert_is_imported(twins("SAGEConv", 2, 3, **options), torch.randn(4, 2), G)


@pytest.mark.parametrize(("aggr", "reason"), [("lstm", "traced whole"), ("mul", "by prod")])
def test_an_aggregation_that_the_dialect_lacks(aggr, reason):
    layers, inputs = twins("SAGEConv", 2, 3, aggr=aggr), (torch.randn(4, 2), G)
    assert_close(*(layer(*inputs) for layer in layers))
    assert reason in str(gnnc.explain(layers[0], *inputs).fallbacks)


def test_an_aggr_module_that_is_set_later():
    layer = gnnc.nn.GINConv(torch.nn.Identity())
    inputs = column([1, 3, 0], "cpu"), edge_index_of([(0, 2), (1, 2)])
    assert layer(*inputs)[2] == 4
    layer.aggr_module = pyg.MaxAggregation()
    assert layer(*inputs)[2] == 3
    assert not gnnc.explain(layer, *inputs).fallbacks
    # PyG's sparse product still reads `aggr`.
    assert layer(inputs[0], torch.tensor([[0.0] * 3] * 2 + [[1, 1, 0]]).to_sparse_csr())[2] == 4


X = torch.randn(4, 2)
MLP = torch.nn.Linear(2, 2)
# The reason, the layer, and the call.
ODD_CALLS = [
    ("no columns", ("GCNConv", 3, 4), {}, (torch.ones(0, 2, 3), G[:, :1])),
    ("no columns", ("GCNConv", 0, 4), {}, (torch.ones(2, 0), G[:, :1])),
    ("no columns", ("GATConv", 0, 4), {}, (torch.ones(2, 0), G[:, :1])),
    ("no values", ("SAGEConv", 2, 0), {}, (X, G)),
    ("one number", ("APPNP", 2, torch.rand(4, 1)), {}, (X, G)),
    ("torch.int64", ("GraphConv", 2, 2), {}, (X, G, torch.tensor([1, 2, 3]))),
    ("has 3 edges", ("GraphConv", 2, 2), {}, (X, G, torch.tensor([2.0]))),
    ("has 3 edges", ("GINEConv", MLP), {}, (X, G, torch.ones(1, 2))),
    ("'mul'", ("GATConv", 2, 2), {"edge_dim": 2, "fill_value": "mul"}, (X, G, X[:3])),
    ("as many sources", ("SAGEConv", 2, 2), {"flow": "target_to_source"}, ((X, X[:3]), G)),
    ("size is 6", ("APPNP", 1, 0.0), {"normalize": False}, (X, EdgeIndex(G, sparse_size=(6, 4)))),
    ("on meta", ("SAGEConv", 2, 2), {}, (X.to("meta"), G.to("meta"))),
]


@pytest.mark.parametrize(("reason", "layer", "options", "inputs"), ODD_CALLS, ids=lambda _: "")
def test_an_odd_call_does_what_pygs_does(reason, layer, options, inputs):
    layers = [getattr(library, layer[0])(*layer[1:], **options) for library in (gnnc.nn, pyg)]
    layers[0].load_state_dict(layers[1].state_dict())
    if reason == "on meta":
        assert layers[0].to("meta")(*inputs).shape == (4, 2)
        return
    try:
        copy.deepcopy(layers[1])(*inputs)
    except (RuntimeError, ValueError) as error:
        with pytest.raises((type(error), ValueError)):
            layers[0](*inputs)
    else:
        assert_falls_back(layers, reason, *inputs)


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv"])
def test_torch_func(name):
    x, *rest = inputs_for(name)
    found = [
        [
            torch.vmap(lambda x, layer=layer: layer(x, *rest))(torch.stack([x, -x])),
            torch.func.grad(lambda x, layer=layer: layer(x, *rest).square().sum())(x),
            torch.func.jvp(lambda x, layer=layer: layer(x, *rest), (x,), (x,)),
        ]
        for layer in pair_named(name)
    ]
    assert_close(*found)


class Caller(torch.nn.Module):
    """TorchScript chooses among a layer's overloads only where it is called."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, edge_index):
        return self.layer(x, edge_index)


class WithEdgeFeatures(Caller):
    def forward(self, x, edge_index, edge_attr):
        return self.layer(x, edge_index, edge_attr)


class Narrow(gnnc.nn.SAGEConv):
    def __init__(self):
        super().__init__(5, 3)


@pytest.mark.parametrize("name", [*EVERY_LAYER, "subclass"])
def test_torchscript(name):
    layer = Narrow() if name == "subclass" else pair_named(name)[0].jittable()
    inputs = inputs_for("SAGEConv" if name == "subclass" else name)
    expected = layer(*inputs)
    assert_close(torch.jit.trace(layer, inputs)(*inputs), expected)
    if not name.startswith("GAT"):  # PyG 2.8's own can't be scripted.
        caller = WithEdgeFeatures(layer) if len(inputs) == 3 else Caller(layer)
        assert_close(torch.jit.script(caller)(*inputs), expected)
    assert not gnnc.explain(layer, *inputs).fallbacks


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = gnnc.nn.GCNConv(5, 4, cached=True), gnnc.nn.SAGEConv(4, 2)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index), edge_index)


def test_a_scripted_model_keeps_its_cache():
    model, (x, edges) = Net(), inputs_for("GCNConv")
    model(x, edges)
    expected = model(x, edges[:, :9])
    assert_close(torch.jit.script(model)(x, edges[:, :9]), expected)


def test_a_scripted_model_is_saved():
    # Not GCNConv: without torch_sparse, torch can't load PyG's own back.
    model, inputs = Caller(gnnc.nn.SAGEConv(5, 2)), inputs_for("SAGEConv")
    torch.jit.save(torch.jit.script(model), stored := io.BytesIO())
    stored.seek(0)
    assert_close(torch.jit.load(stored)(*inputs), model(*inputs))


@pytest.mark.parametrize("sparse", [False, True])
def test_pygs_code_reads_what_a_compiled_call_cached(sparse):
    layers = twins("GCNConv", 2, 2, cached=True, improved=True)
    matrix = torch.sparse_coo_tensor(G.flip(0), torch.tensor([1.0, 2, 3]), (4, 4)).coalesce()
    for layer in layers:
        layer(X, *([matrix] if sparse else [G, matrix.values()]))
        layer.register_propagate_forward_hook(lambda *_: None)
    assert_falls_back(layers, "hooks", X, G[:, :1])


def test_a_rectangular_graph_keeps_its_size():
    graph = gnnc.Graph.from_edge_index(G, (4, 3))
    ours, theirs = twins("SAGEConv", 2, 2, aggr="mul")
    assert_close(ours((X, None), graph), theirs((X, None), G, size=(4, 3)))


def test_a_fallback_traces_whole():
    layers, inputs = twins("GraphConv", 2, 2), (X, G, torch.tensor([1, 2, 3]))
    compiled = torch.compile(layers[0], fullgraph=True, backend="aot_eager")
    assert_close(compiled(*inputs), layers[1](*inputs))


def test_a_wrong_technique_is_not_hidden_by_a_fallback():
    with gnnc.scheduling(unheard_of=True), pytest.raises(ValueError, match="unheard"):
        gnnc.nn.GCNConv(2, 2)(X, G)
