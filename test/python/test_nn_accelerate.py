"""gnnc.accelerate, gnnc.explain of a layer, and the training example."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch
import torch_geometric.nn as pyg
from torch.nn.utils import parametrize
from torch.testing import assert_close

import gnnc
import train_gcn
from layer_cases import EVERY_LAYER, inputs_for


def assert_accelerates(model, *inputs):
    expected, parameters, keys = model(*inputs), list(model.parameters()), [*model.state_dict()]
    printed = repr(model)
    report = gnnc.accelerate(model)
    assert report.swapped
    assert not report.left
    assert repr(model) == printed
    assert gnnc.explain(model, *inputs).ir
    assert [*map(id, model.parameters())] == [*map(id, parameters)]
    assert [*model.state_dict()] == keys
    assert_close(model(*inputs), expected)
    return report


@pytest.mark.parametrize("name", EVERY_LAYER)
@torch.no_grad()
def test_a_layer_by_itself(name):
    arguments, options = copy.deepcopy(EVERY_LAYER[name])
    layer, inputs = getattr(pyg, name)(*arguments, **options).eval(), inputs_for(name)
    assert str(assert_accelerates(layer, *inputs)) == f"swapped the model: {name}"
    assert (type(layer), layer.training) == (getattr(gnnc.nn, name), False)
    assert isinstance(layer, getattr(pyg, name))
    assert_close(pickle.loads(pickle.dumps(layer))(*inputs), layer(*inputs))
    layer.reset_parameters()


class Configured(pyg.GCNConv):
    def __init__(self):
        super().__init__(5, 5, flow="target_to_source", decomposed_layers=2)


MODELS = {
    "GCN": lambda: pyg.GCN(5, 4, 2, 3, jk="cat"),
    "cached": lambda: pyg.GCN(5, 4, 2, 3, cached=True),
    "GAT": lambda: pyg.GAT(5, 4, 2, 3, heads=2, dropout=0.5),
    "GATv2": lambda: pyg.GAT(5, 4, 2, 3, heads=2, v2=True, share_weights=True),
    "GraphSAGE": lambda: pyg.GraphSAGE(5, 4, 2, 3, aggr=["mean", "max"]),
    "GIN": lambda: pyg.GIN(5, 4, 2, 3, norm="batch_norm"),
    "subclass": Configured,
    "Sequential": lambda: pyg.Sequential(
        "x, e",
        [
            (pyg.SAGEConv(5, 4), "x, e -> x"),
            torch.nn.ReLU(),
            (pyg.SGConv(4, 2, cached=True), "x, e -> x"),
        ],
    ),
}


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_pygs_models(name):
    assert_accelerates(MODELS[name]().eval(), *inputs_for("GCNConv"))


def test_an_earlier_optimizer_hook_and_sharing_go_on():
    shared, inputs = pyg.GCNConv(5, 5), inputs_for("GCNConv")
    shared.register_forward_hook(lambda _layer, _inputs, out: 2 * out)
    model = pyg.Sequential("x, e", [(shared, "x, e -> x"), (shared, "x, e -> x")])
    models = model, copy.deepcopy(model)
    optimizers = [torch.optim.SGD(each.parameters(), 0.1, momentum=0.9) for each in models]
    for step in range(3):
        if step == 1:
            assert gnnc.accelerate(model).swapped == {"module_0": "GCNConv"}
        for each, optimizer in zip(models, optimizers, strict=True):
            optimizer.zero_grad()
            each(*inputs).square().mean().backward()
            optimizer.step()
    assert model[0] is model[1]
    assert_close(*(each.state_dict() for each in models))


@torch.no_grad()
def test_a_lazy_heterogeneous_model():
    x, edges = inputs_for("GCNConv")
    model = pyg.HeteroConv({("a", "to", "b"): pyg.SAGEConv((-1, -1), 3)})
    reference, inputs = (
        copy.deepcopy(model),
        ({"a": x, "b": torch.randn(30, 2)}, {("a", "to", "b"): edges}),
    )
    assert len(gnnc.accelerate(model).swapped) == 2
    out = model(*inputs)
    reference.load_state_dict(model.state_dict())
    assert_close([out, model(*inputs)], [reference(*inputs)] * 2)


@torch.no_grad()
def test_after_to_hetero():
    x, edges = inputs_for("GCNConv")
    kinds = [("a", "to", "b"), ("b", "to", "a")]
    model = pyg.to_hetero(pyg.GraphSAGE(5, 4, 2), (["a", "b"], kinds))
    assert_accelerates(model, {"a": x, "b": torch.randn(30, 5)}, dict.fromkeys(kinds, edges))


class Doubled(pyg.GCNConv):
    def message(self, x_j):
        return 2 * x_j


def test_says_why_it_leaves_a_layer():
    hooked, patched, explained = (pyg.GCNConv(2, 2) for _ in range(3))
    hooked.register_message_forward_hook(lambda *_: None)
    patched.propagate = lambda *_, **__: None
    explained.explain = True
    replaced = pyg.ChebConv(2, 2, 2)
    replaced.forward = lambda *_: None
    layers = {
        "has its own forward": replaced,
        "has its own propagate": patched,
        "message_forward_hooks": hooked,
        "explain=True": explained,
    }
    report = gnnc.accelerate(torch.nn.ModuleDict(layers))
    assert (report.swapped, [*report.left]) == ({}, [*layers])
    for reason, layer in layers.items():
        assert reason in report.left[reason]
        assert not type(layer).__module__.startswith("gnnc")


class Negated(pyg.GCNConv):
    def forward(self, x, edge_index):
        return -super().forward(x, edge_index)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Doubled(5, 2),
        lambda: Negated(5, 2),
        lambda: pyg.GCNConv(5, 2, node_dim=0),
        lambda: pyg.SAGEConv(5, 2, "softmax"),
        lambda: pyg.SAGEConv(5, 2, ["sum", "mean"], aggr_kwargs={"mode": "sum"}),
    ],
)
def test_a_layer_that_differs_from_its_port_is_imported(build):
    assert assert_accelerates(build(), *inputs_for("GCNConv")).regions


def test_strict_raises_instead_of_falling_back(may_fall_back):
    model = torch.nn.ModuleList([pyg.GCNConv(5, 2), pyg.GCNConv(5, 2)])
    model[1].explain = True
    with pytest.raises(NotImplementedError, match="left 1: it has explain=True"):
        gnnc.accelerate(model, strict=True)
    assert type(model[0]) is pyg.GCNConv
    (x, edges), layer = inputs_for("GCNConv"), model[0]
    gnnc.accelerate(layer, strict=True)
    assert layer(x, edges).shape == (23, 2)
    with pytest.raises(NotImplementedError, match=r"features are torch\.float64"):
        layer.double()(x.double(), edges)


def test_a_subclass_stays_itself():
    layer, inputs = Configured(), inputs_for("GCNConv")
    gnnc.accelerate(layer)
    for twin in layer, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        assert isinstance(twin, Configured)
        assert isinstance(twin, gnnc.nn.GCNConv)
        assert torch.equal(twin(*inputs), layer(*inputs))
    assert gnnc.accelerate(layer).swapped == {"": "Configured"}


@pytest.mark.parametrize("build", [lambda: pyg.GCNConv(5, 4), Configured])
def test_a_parametrization_can_be_removed_afterwards(build):
    layer, inputs = build(), inputs_for("GCNConv")
    kind = type(layer)
    parametrize.register_parametrization(layer, "bias", torch.nn.Sigmoid())
    assert_accelerates(layer, *inputs)
    expected = copy.deepcopy(layer)(*inputs)
    parametrize.remove_parametrizations(layer, "bias")
    assert isinstance(layer, kind)
    assert isinstance(layer, gnnc.nn.GCNConv)
    assert_close(pickle.loads(pickle.dumps(layer))(*inputs), expected)


def test_explains_a_layer(device):
    layer, inputs = gnnc.nn.GATConv(5, 4).to(device), inputs_for("GCNConv", device)
    with torch.no_grad():
        found = gnnc.explain(layer, *inputs)
    assert "gnn.gat %graph" in found.ir
    assert "gnn.aggregate softmax" in found.schedule
    assert "#gnn.gather<" in found.schedule
    assert "schedule #gnn.gather<" in found.reasons
    assert "__global__" in found.cuda
    assert all(
        part.strip() in found for part in (found.ir, found.schedule, found.reasons, found.cuda)
    )
    training = gnnc.explain(layer, *inputs)
    assert "backward:" in training.reasons
    assert training.cuda.count("__global__") > found.cuda.count("__global__")


@pytest.mark.parametrize("model", ["gcn", "gat"])
def test_the_example_learns(model, device, tmp_path, capsys):
    labels = np.arange(60) % 3
    linked = (labels[:, None] == labels) & (np.random.default_rng(0).random((60, 60)) < 0.2)
    scipy.sparse.save_npz(tmp_path / "graph.npz", scipy.sparse.csr_matrix(linked))
    scipy.sparse.save_npz(tmp_path / "features.npz", scipy.sparse.csr_matrix(np.eye(3)[labels]))
    np.save(tmp_path / "labels.npy", labels)
    np.savez(
        tmp_path / "split.npz",
        **dict(zip(("train", "val", "test"), np.arange(60).reshape(3, 20), strict=True)),
    )
    train_gcn.main(
        [str(tmp_path), f"--model={model}", "--seeds=2", "--epochs=60", f"--device={device}"]
    )
    assert capsys.readouterr().out.endswith("mean test accuracy: 100.00%\n")


class Summing(torch.nn.Module):
    def forward(self, x, edge_index):
        return torch.zeros_like(x).index_add_(0, edge_index[1], x[edge_index[0]])


@pytest.mark.parametrize(("base", "sizes"), [(pyg.SAGEConv, (4, 4)), (Summing, ())])
def test_a_registry_of_subclasses_is_left_alone(base, sizes):
    registry = {}

    class Registered(base):
        def __init_subclass__(cls, key):
            assert registry.setdefault(key, cls) is cls

    class Own(Registered, key="own"):
        pass

    assert_accelerates(Own(*sizes), torch.randn(6, 4), torch.randint(6, (2, 20)))
    assert registry == {"own": Own}
