"""The layers as torch modules: checkpoints, laziness, caches, dropout, hooks and errors."""

import copy
import pickle

import pytest
import torch
import torch_geometric.nn as pyg
from torch.nn import Linear, ReLU, Sequential
from torch.testing import assert_close
from torch_geometric import EdgeIndex

import gnnc
from comparisons import Problem
from graphs import G_EDGES, edge_index_of
from layer_cases import EVERY_LAYER, inputs_for, matrix_of, twins

every_layer = pytest.mark.parametrize("name", EVERY_LAYER)
G = edge_index_of(G_EDGES)


def make(library, name, channels=None):
    arguments, options = copy.deepcopy(EVERY_LAYER[name])
    torch.manual_seed(1)
    return getattr(library, name)(
        *([channels, *arguments[1:]] if channels else arguments), **options
    )


@every_layer
def test_one_seed_gives_pygs_parameters(name):
    ours, theirs = make(gnnc.nn, name), make(pyg, name)
    for _ in range(2):
        assert list(ours.state_dict()) == list(theirs.state_dict())
        assert [*dict(ours.named_parameters())] == [*dict(theirs.named_parameters())]
        assert_close(ours.state_dict(), theirs.state_dict())
        for layer in ours, theirs:
            torch.manual_seed(2)
            layer.reset_parameters()


@every_layer
def test_checkpoints_and_copies(name):
    ours, theirs, inputs = make(gnnc.nn, name), make(pyg, name), inputs_for(name)
    with torch.no_grad():
        for parameter in ours.parameters():
            parameter.normal_()
        theirs.load_state_dict(ours.state_dict(), strict=True)
        loaded = make(gnnc.nn, name)
        loaded.load_state_dict(theirs.state_dict(), strict=True)
        out = ours(*inputs)
        assert_close(out, theirs(*inputs), rtol=1e-4, atol=1e-4)
        for twin in loaded, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)):
            assert torch.equal(twin(*inputs), out)


@pytest.mark.parametrize("name", [name for name, (a, _) in EVERY_LAYER.items() if a[:1] == (5,)])
@torch.no_grad()
def test_lazy_channels(name):
    ours, theirs, inputs = make(gnnc.nn, name, -1), make(pyg, name, -1), inputs_for(name)
    ours.load_state_dict(theirs.state_dict())
    theirs.load_state_dict(ours.state_dict())
    waiting = pickle.loads(pickle.dumps(copy.deepcopy(ours)))
    first = ours(*inputs)
    theirs.load_state_dict(ours.state_dict())
    waiting.load_state_dict(theirs.state_dict())
    for layer in ours, theirs, waiting:
        assert_close(layer(*inputs), first)


@pytest.mark.parametrize(
    ("name", "arguments"), [("GCNConv", (2, 2)), ("SGConv", (2, 2)), ("APPNP", (2, 0.1))]
)
def test_cached_ignores_later_graphs_until_a_reset(name, arguments):
    found = []
    for layer in twins(name, *arguments, cached=True):
        torch.manual_seed(0)
        edges, x, later = G.clone(), torch.randn(4, 2), torch.randn(4, 2, requires_grad=True)
        outputs = [layer(x, edges, torch.tensor([1.0, 2.0, 3.0]))]
        edges[1, 0] = 3
        outputs.append(pickle.loads(pickle.dumps(layer))(later, edges))
        outputs.append(torch.autograd.grad(outputs[1].sum(), later, materialize_grads=True)[0])
        layer.reset_parameters()
        found.append([*outputs, layer(later, edges)])
    assert_close(*found)


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv"])
@torch.no_grad()
def test_attention_dropout(name, device):
    options = {"root_weight": False} if name == "TransformerConv" else {"add_self_loops": False}
    layer = getattr(gnnc.nn, name)(3, 4, heads=2, dropout=0.25, bias=False, **options).to(device)
    p = Problem(device)
    x = p.draw("source", 3)
    whole, (_, weights) = layer.eval()(x, p.edge_index, return_attention_weights=True)
    out, (_, dropped) = layer.train()(x, p.edge_index, return_attention_weights=True)
    assert not torch.allclose(out, whole)
    assert not torch.allclose(out, layer(x, p.edge_index))
    if name == "TransformerConv":
        assert_close(dropped, weights)
        return
    assert 0.2 < (dropped == 0).float().mean() < 0.3
    assert_close(dropped, weights * (dropped != 0) / 0.75)
    values = (layer.lin if name == "GATConv" else layer.lin_l)(x).view(-1, 2, 4)
    assert_close(out, gnnc.ops.spmm(p.graph, values, dropped).flatten(1))


def test_appnp_drops_from_what_earlier_rounds_left(device):
    # Each node has only its added loop. That lasts two rounds once in four, scaled by 2 and by 4.
    layer, x = gnnc.nn.APPNP(2, 0.0, dropout=0.5), torch.ones(4000, 1, device=device)
    edges, x = edge_index_of([], device), x.requires_grad_()
    out = layer(x, edges)
    assert_close(out.unique(), x.new_tensor([0, 8]))
    assert 0.22 < (out != 0).float().mean() < 0.28
    assert_close(torch.autograd.grad(out.sum(), x)[0], out)
    assert_close(layer.eval()(x, edges), x)


@every_layer
@torch.no_grad()
def test_hooks_on_submodules_run(name):
    arguments, options = EVERY_LAYER[name]
    layers, inputs = twins(name, *arguments, **options), inputs_for(name)
    for layer in layers:
        for key, module in layer.named_modules():
            if key and not key.startswith("aggr"):
                module.register_forward_hook(lambda _module, _inputs, out: out.tanh())
    assert_close(*(layer(*inputs) for layer in layers))


def test_gin_takes_in_the_plain_start_of_nn():
    nn, x = Sequential(Linear(2, 3), ReLU(), Linear(3, 2)), torch.ones(4, 2)
    layer = gnnc.nn.GINConv(nn)
    assert gnnc.explain(layer, x, G).ir.count("gnn.combine") == 2
    nn[2].register_full_backward_hook(lambda *_: None)
    assert gnnc.explain(layer, x, G).ir.count("gnn.combine") == 1
    assert_close(gnnc.nn.GINConv(torch.neg)(x, G)[:, 0], -torch.tensor([1.0, 2, 3, 1]))


@pytest.mark.parametrize(
    "layer",
    [
        gnnc.nn.AGNNConv(),
        gnnc.nn.GATConv(5, 3),
        gnnc.nn.GATv2Conv(5, 3, bias=False),
        gnnc.nn.TransformerConv(5, 3, root_weight=False),
        gnnc.nn.TransformerConv(5, 3, beta=True),
        gnnc.nn.SAGEConv(5, 3, "max", normalize=True),
        gnnc.nn.GCNConv(5, 3, bias=False, aggr="max"),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_an_output_may_change_in_place(layer):
    x, *rest = inputs_for("GCNConv")
    (expected,) = torch.autograd.grad(layer(x.requires_grad_(), *rest).relu().sum(), x)
    assert_close(torch.autograd.grad(layer(x, *rest).relu_().sum(), x)[0], expected)


@pytest.mark.parametrize(
    ("layer", "edge_shape"),
    [
        (pyg.GINEConv(Linear(4, 4)), (3, 4)),
        (pyg.GINConv(Linear(4, 4), aggr="max"), None),
        (pyg.SAGEConv(4, 4, "max", root_weight=False), None),
        (pyg.SGConv(4, 4), (3,)),
        (pyg.APPNP(2, 0.1), (3,)),
        (pyg.LGConv(), (3,)),
        (pyg.GENConv(4, 4, learn_t=True, norm="layer"), None),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("is_learned", [False, True])
def test_a_residual_may_be_added_in_place(layer, edge_shape, is_learned, device):
    theirs = copy.deepcopy(layer).to(device)
    gnnc.accelerate(ours := copy.deepcopy(theirs), strict=True)
    leaf = torch.randn(4, 4, device=device, requires_grad=True)
    values = [torch.rand(edge_shape, device=device, requires_grad=True)] if edge_shape else []

    def gradients(conv):
        x = 2 * (leaf if is_learned else leaf.detach())
        for _ in range(3):
            x += conv(x, G.to(device), *values)
        return torch.autograd.grad(x.sum(), [*[leaf] * is_learned, *values, *conv.parameters()])

    assert_close(gradients(ours), gradients(theirs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("layer", "edge_shape", "has_own"),
    [
        (pyg.GINEConv(Linear(4, 4)), (3, 4), True),
        (pyg.GINEConv(Linear(4, 4)), (3, 4), False),
        (pyg.GINConv(Linear(4, 4), aggr="max"), None, True),
        (pyg.SAGEConv(4, 4, "max"), None, False),
        (pyg.GraphConv(4, 4), (3,), False),
    ],
)
def test_a_residual_may_overwrite_a_pairs_features(layer, edge_shape, has_own, device):
    theirs = copy.deepcopy(layer).to(device)
    gnnc.accelerate(ours := copy.deepcopy(theirs), strict=True)
    leaf = torch.randn(4, 4, device=device, requires_grad=True)
    values = [torch.rand(edge_shape, device=device, requires_grad=True)] if edge_shape else []

    def gradients(conv):
        x = 2 * leaf
        x += conv((x, x if has_own else None), G.to(device), *values)
        return torch.autograd.grad(x.sum(), [leaf, *values])

    assert_close(gradients(ours), gradients(theirs))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("kind", ["edges", "int32", "graph", "csr"])
@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv"])
def test_returned_attention_weights_get_the_results_gradient(name, kind, device):
    x, edges = inputs_for("GCNConv", device)[:2]
    edges = edges.flip(0).unique(dim=1).flip(0)
    theirs = ours = edges
    if kind == "csr":
        theirs = ours = matrix_of(edges, torch.ones_like(edges[0]).float(), (23, 23), kind)
    elif kind != "edges":
        ours = edges.int() if kind == "int32" else gnnc.Graph.from_edge_index(edges, 23)
    found = []
    for layer, adjacency in zip(twins(name, 5, 3, heads=2), (ours, theirs), strict=True):
        y, (_, weights) = layer.to(device)(x, adjacency, return_attention_weights=True)
        found.append(torch.autograd.grad(y.sin().sum(), weights))
    assert_close(*found)


@pytest.mark.parametrize("dim", [1, 2])
def test_rgats_returned_weights_get_the_results_gradient(dim, device):
    x, edges = inputs_for("GCNConv", device)[:2]
    mode = f"{'additive' if dim == 1 else 'multiplicative'}-self-attention"
    found = []
    for layer in twins("RGATConv", 5, 3, 2, heads=3, dim=dim, attention_mode=mode):
        y, (_, weights) = layer.to(device)(x, edges, edges[0] % 2, return_attention_weights=True)
        found.append(torch.autograd.grad(y.sin().sum(), weights))
    assert_close(*found)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_gradients_reach_a_sparse_matrix():
    found = []
    for layer in twins("GCNConv", 2, 2):
        values = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
        matrix = torch.sparse_coo_tensor(G.flip(0), values, (4, 4))
        # PyG's sparse product passes no gradient on in every layout. G has no loops to differ on.
        graph = (matrix,) if isinstance(layer, gnnc.nn.GCNConv) else (G, values)
        found.append(torch.autograd.grad(layer(torch.arange(8.0).view(4, 2), *graph).sum(), values))
    assert_close(*found)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "changed"),
    [
        ("SAGEConv", (2, 2), {"normalize": None}, {"flow": "target_to_source"}),
        ("GCNConv", (2, 2), {"cached": True}, {"_cached_edge_index": None}),
        ("APPNP", (2, 0.1), {"cached": True}, {"cached": False}),
    ],
)
@torch.no_grad()
def test_an_attribute_that_is_set_after_a_call(name, arguments, options, changed):
    x, layers = torch.randn(4, 2), twins(name, *arguments, **options)
    for layer in layers:
        layer(x, G)
        for key, value in changed.items():
            setattr(layer, key, value)
    assert_close(*(layer(x, G[:, :2]) for layer in layers))


@pytest.mark.parametrize("name", ["SAGEConv", "GraphConv", "GATConv"])
@torch.no_grad()
def test_an_edge_index_that_knows_its_size(name):
    x, edges = torch.randn(4, 2), EdgeIndex(G.contiguous(), sparse_size=(4, 3))
    assert_close(*(layer((x, None), edges) for layer in twins(name, 2, 2)))


@pytest.mark.parametrize("name", ["GCNConv", "GATConv", "TransformerConv"])
@torch.no_grad()
def test_sparse_features(name):
    x = torch.randn(4, 2).relu().to_sparse()
    assert_close(*(layer(x, G) for layer in twins(name, 2, 2)))


X, NN = torch.ones(4, 2), gnnc.nn
BACK = {"flow": "target_to_source"}
GRAPH = gnnc.Graph.from_edge_index(G, 4)
ERRORS = {
    "dropout": lambda: NN.GATConv(2, 2, dropout=1.5)(X, G),
    "bipartite": lambda: NN.GCNConv(2, 2)((X, X), G),
    "sparse matrix": lambda: NN.SAGEConv(2, 2, **BACK)(X, torch.eye(4).to_sparse()),
    "as many sources": lambda: NN.SAGEConv(2, 2, **BACK)((X, X[:3]), G),
    "size is 5": lambda: NN.SAGEConv(2, 2)(X, G, size=(4, 5)),
    "lin takes 3 features, but is given 2": lambda: NN.GCNConv(3, 2)(X, G),
    "lin has f32 weights, but is given f16": lambda: NN.GCNConv(2, 2)(X.half(), G),
    "SAGEConv takes no edge weights": lambda: NN.SAGEConv(2, 2)(X, G, torch.ones(3)),
    "no batch": lambda: NN.GATConv(2, 2)(X[None], G),
    "not None": lambda: NN.GATv2Conv(2, 2)((X, None), G),
    "needs edge_attr": lambda: NN.GINEConv(Linear(2, 2))(X, G),
    "give GINEConv an edge_dim": lambda: NN.GINEConv(Linear(2, 2))(X, G, torch.ones(3, 5)),
    "only if it has an edge_dim": lambda: NN.GATv2Conv(2, 2)(X, G, torch.ones(3, 5)),
    "'x' has shape .*the graph has 4 nodes": lambda: NN.GCNConv(2, 2)(X[:3], GRAPH),
}


@pytest.mark.parametrize("message", ERRORS)
def test_an_error_names_its_cause(message, may_fall_back):
    with pytest.raises(ValueError, match=message):
        ERRORS[message]()


@pytest.mark.parametrize("name", EVERY_LAYER)
def test_a_layer_leaves_ordinary_names_to_its_subclasses(name):
    added = {*dir(getattr(gnnc.nn, name))} - {*dir(getattr(pyg, name))}
    ordinary = {each for each in added if not each.startswith(("_gnnc_", "__"))}
    assert ordinary == {"_pyg_class", "_is_strict"}


def test_a_subclass_has_private_members_of_its_own():
    class Wrapping(gnnc.nn.GCNConv):
        def forward(self, x, edge_index):
            self._edges = edge_index
            return self._forward(x)

        def _forward(self, x):
            return super().forward(x, self._edges)

    ours, theirs, inputs = Wrapping(5, 3), pyg.GCNConv(5, 3), inputs_for("GCNConv")
    ours.load_state_dict(theirs.state_dict())
    assert_close(ours(*inputs), theirs(*inputs))


def test_attention_on_int32_edges_returns_pygs_edges():
    x, edges = inputs_for("GCNConv")
    layers = twins("GATConv", 5, 3)
    assert_close(*[layer(x, edges.int(), return_attention_weights=True) for layer in layers])


def test_the_cache_reads_as_pygs_pair():
    layers, inputs = twins("GCNConv", 5, 3, cached=True), inputs_for("GCNConv")
    for layer in layers:
        layer(*inputs)
        assert len(layer._cached_edge_index) == 2
    assert_close(*[tuple(layer._cached_edge_index) for layer in layers])
