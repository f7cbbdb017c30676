"""PyG's tools give on gnnc's layers what they give on its own."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.utils import get_embeddings, get_num_hops

import gnnc
from layer_cases import inputs_for

pytestmark = pytest.mark.filterwarnings("ignore")
RELATIONS = [("a", "to", "b"), ("b", "to", "a"), ("a", "self", "a")]


class Net(torch.nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.first, self.second = first, second

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def for_both(build):
    """What `build(library)` returns for gnnc's layers and for PyG's, from the same seed."""
    found = []
    for library in gnnc.nn, pyg:
        torch.manual_seed(1)
        found.append(build(library))
    return found


def heterogeneous_inputs(device):
    rows = {"a": 9, "b": 14}
    x = {kind: torch.randn(count, 5, device=device) for kind, count in rows.items()}
    edges = {
        key: torch.stack([torch.randint(rows[end], (30,), device=device) for end in key[::2]])
        for key in RELATIONS
    }
    return x, edges


LAYERS = {
    "SAGEConv": lambda library, width: library.SAGEConv(width, 4),
    "GraphConv": lambda library, width: library.GraphConv(width, 4),
    "lazy": lambda library, _: library.GATConv((-1, -1), 4, add_self_loops=False),
}


@pytest.mark.parametrize("name", LAYERS)
def test_to_hetero_runs_compiled(name, device):
    inputs = heterogeneous_inputs(device)

    def convert(library):
        model = Net(LAYERS[name](library, 5), LAYERS[name](library, 4))
        model = pyg.to_hetero(model, (["a", "b"], RELATIONS)).to(device)
        return model, model(*inputs)

    (ours, found), (theirs, expected) = for_both(convert)
    assert [*ours.state_dict()] == [*theirs.state_dict()]
    assert_close(found, expected)
    with torch.no_grad():
        explanation = gnnc.explain(ours, *inputs)
    assert (explanation.reasons.count("#gnn.gather"), explanation.fallbacks) == (6, [])


def test_to_hetero_with_bases(may_fall_back):
    inputs = heterogeneous_inputs("cpu")

    def run(library):
        model = Net(library.SAGEConv(5, 4), library.SAGEConv(4, 4))
        model = pyg.to_hetero_with_bases(model, (["a", "b"], RELATIONS), num_bases=2)
        return model(*inputs), model.state_dict()

    assert_close(*for_both(run))


@pytest.mark.parametrize("name", ["GCNConv", "GATConv", "SAGEConv"])
def test_explainers(name, may_fall_back):
    inputs = inputs_for("GCNConv")
    config = {"mode": "regression", "task_level": "node"}

    def explain(library):
        model = Net(getattr(pyg, name)(5, 4), getattr(library, name)(4, 1))
        masks = {"edge_mask_type": "object", "node_mask_type": "attributes"}
        found = Explainer(model, GNNExplainer(epochs=5), "model", config, **masks)(*inputs, index=3)
        assert get_num_hops(model) == 2
        assert not gnnc.explain(model, *inputs).fallbacks
        return found.edge_mask, found.node_mask, get_embeddings(model, *inputs)

    assert_close(*for_both(explain))


def test_sequential_and_summary():
    inputs = inputs_for("GCNConv")

    def build(library):
        layers = library.GCNConv(5, 4), library.GATv2Conv(4, 2)
        return pyg.Sequential("x, e", [(layer, "x, e -> x") for layer in layers])

    ours, theirs = for_both(build)
    assert str(ours) == str(theirs)
    assert_close(ours(*inputs), theirs(*inputs))


def test_summary(may_fall_back):
    inputs = inputs_for("GCNConv")
    models = for_both(lambda library: Net(library.GCNConv(5, 4), library.SAGEConv(4, 2)))
    ours, theirs = (pyg.summary(model, *inputs, leaf_module=None) for model in models)
    assert ours == theirs
    assert pyg.summary(models[0], *inputs) == pyg.summary(models[1], *inputs)


def test_apply_finds_pygs_linear_maps():
    seen = []
    gnnc.nn.SAGEConv(2, 2).apply(lambda module: seen.append(type(module)))
    assert seen.count(pyg.Linear) == 2


def test_a_wrapper_that_edits_its_layer():
    theirs, inputs = pyg.DirGNNConv(pyg.TransformerConv(5, 4, beta=True)), inputs_for("GCNConv")
    ours = copy.deepcopy(theirs)
    assert [*gnnc.accelerate(ours).swapped] == ["conv_in", "conv_out"]
    assert_close(ours(*inputs), theirs(*inputs))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("TransformerConv", {"edge_dim": -1}),
        ("GATConv", {"edge_dim": -1, "residual": True}),
        ("GATv2Conv", {"edge_dim": -1, "residual": True}),
        ("SAGEConv", {}),
        ("GraphConv", {}),
    ],
)
@pytest.mark.parametrize("channels", [-1, (-1, -1)])
def test_a_lazy_layer_draws_pygs_weights(name, options, channels):
    inputs = inputs_for("GATConv" if options else "GCNConv")
    assert_close(*for_both(lambda library: getattr(library, name)(channels, 2, **options)(*inputs)))
