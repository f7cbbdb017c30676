"""The layers for typed graphs, beside PyG's in float64."""

import copy
import sys
from collections import Counter
from functools import partial

import pytest
import torch
import torch_geometric.nn as pyg
from torch.nn.utils.parametrizations import weight_norm
from torch.profiler import ProfilerActivity, profile
from torch.utils._pytree import tree_leaves, tree_map

import gnnc
import train_hetero
from gnnc._torch import history
from gnnc._torch.model import Model
from gnnc.nn import _joined, _relation_calls
from test_cuda_training import LONG_DELAY_CYCLES

NODES, EDGES, TYPES = 23, 150, 5
SIZES = {"a": 17, "b": 9, "empty": 0}
RELATIONS = [("a", "r", "a"), ("a", "s", "b"), ("b", "t", "a"), ("b", "none", "b"), ("a", "u", "b")]
META = [*SIZES], [*RELATIONS, ("empty", "v", "a")]


def typed_edges(sources=NODES, destinations=NODES):
    """Type 1 has no edges, and the last destination has none either."""
    ends = torch.randint(sources, (EDGES,)), torch.randint(destinations - 1, (EDGES,))
    return torch.stack(ends), torch.tensor([0, 0, 0, 2, 3, 4])[torch.randint(6, (EDGES,))]


def dictionaries(widths=None):
    x = {kind: torch.randn(size, (widths or {}).get(kind, 8)) for kind, size in SIZES.items()}
    edges = {}
    for relation in META[1]:
        count = 0 if relation[1] in ("none", "v") else 30
        ends = [torch.randint(max(SIZES[kind], 1), (count,)) for kind in relation[::2]]
        edges[relation] = torch.stack(ends)
    return x, edges


def results(layer, inputs, device, dtype):
    def moved(value):
        if not isinstance(value, torch.Tensor):
            return value
        if value.is_floating_point():
            return value.detach().to(device, dtype).requires_grad_()
        return value.to(device)

    given = tree_map(moved, inputs)
    outs = [each for each in tree_leaves(layer(*given)) if getattr(each, "requires_grad", False)]
    leaves = [each for each in tree_leaves(given) if getattr(each, "requires_grad", False)]
    loss = sum(out.sin().sum() for out in outs)
    return outs, torch.autograd.grad(loss, [*leaves, *layer.parameters()], allow_unused=True)


def assert_like_pyg(layer, inputs, device):
    for parameter in layer.parameters():
        parameter.data = torch.randn_like(parameter) / 3
    expected = results(copy.deepcopy(layer).double(), inputs, "cpu", torch.float64)
    gnnc.accelerate(layer.to(device), strict=True)
    found = results(layer, inputs, device, torch.float32)
    options = {"rtol": 1e-4, "atol": 1e-4, "check_dtype": False, "check_device": False}
    torch.testing.assert_close(found, expected, **options)
    torch.testing.assert_close(results(layer, inputs, device, torch.float32), found, rtol=0, atol=0)


def count_calls(layer, *inputs):
    with torch.no_grad():
        return len(gnnc.explain(layer, *inputs)._calls)


@pytest.mark.parametrize("kind", [pyg.RGCNConv, pyg.FastRGCNConv])
@pytest.mark.parametrize(
    "options",
    [{}, {"num_bases": 2}, {"num_blocks": 2}, {"aggr": "add", "root_weight": False, "bias": False}],
    ids=str,
)
def test_rgcn(kind, options, device):
    assert_like_pyg(kind(6, 10, TYPES, **options), (torch.randn(NODES, 6), *typed_edges()), device)


@pytest.mark.parametrize("aggr", ["mean", "max", "min"])
def test_bipartite_rgcn(aggr, device):
    x = torch.randn(NODES, 6), torch.randn(7, 3)
    assert_like_pyg(pyg.RGCNConv((6, 3), 5, TYPES, aggr=aggr), (x, *typed_edges(NODES, 7)), device)


@pytest.mark.parametrize("kind", [pyg.RGCNConv, pyg.FastRGCNConv])
@pytest.mark.parametrize("has_ids", [False, True])
def test_rgcn_without_features(kind, has_ids, device):
    ids = torch.randint(NODES + 4, (NODES,)) if has_ids else None
    layer = kind(NODES + 4 * has_ids, 5, TYPES, num_bases=3)
    assert_like_pyg(layer, (ids, *typed_edges()), device)


@pytest.mark.parametrize("place", ["source_pairs", "destination_pairs", None])
def test_every_place_for_the_product_gives_the_same(place, device):
    forced = {"source_pairs": False, "destination_pairs": False} | ({place: True} if place else {})
    layer, inputs = pyg.RGCNConv(6, 10, TYPES), (torch.randn(NODES, 6), *typed_edges())
    with gnnc.scheduling(**forced):
        assert_like_pyg(layer, inputs, device)
        schedule = gnnc.explain(layer, *[each.to(device) for each in inputs]).schedule
    assert ("gnn.from_pairs" in schedule) == bool(place)


PRODUCT = {"attention_mode": "multiplicative-self-attention"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"heads": 2, "num_bases": 2, "concat": False},
        {"heads": 3, "num_blocks": 2, "attention_mechanism": "within-relation"},
        {"heads": 2, "edge_dim": 3, "mod": "additive"},
        {"heads": 2, "mod": "scaled"},
        {"heads": 2, "dim": 3, "edge_dim": 3, "mod": "f-additive", **PRODUCT},
        {"dim": 2, "mod": "f-scaled", "concat": False, **PRODUCT},
        {"heads": 2, "dim": 2, "mod": "additive", **PRODUCT},
        {"heads": 2, "dim": 2, "mod": "scaled", **PRODUCT},
    ],
    ids=str,
)
@pytest.mark.parametrize("returns_weights", [None, True])
def test_rgat(options, returns_weights, device):
    edge_attr = torch.randn(EDGES, 3) if "edge_dim" in options else None
    inputs = torch.randn(NODES, 6), *typed_edges(), edge_attr, None, returns_weights
    assert_like_pyg(pyg.RGATConv(6, 4, TYPES, **options), inputs, device)


@pytest.mark.parametrize("kind", [pyg.RGATConv, pyg.HANConv])
def test_dropout_keeps_the_mean(kind, device):
    if kind is pyg.RGATConv:
        layer, inputs = kind(6, 4, TYPES, dropout=0.5), (torch.randn(NODES, 6), *typed_edges())
    else:
        x, edges = dictionaries()
        layer, inputs = kind(8, 4, META, dropout=0.5), (x, {RELATIONS[0]: edges[RELATIONS[0]]})
        layer.proj["a"].bias.data += 10  # So that its ReLU does nothing.
    gnnc.accelerate(layer.to(device))
    inputs = tree_map(lambda each: each.to(device), inputs)
    with torch.no_grad():
        draws = torch.stack([tree_leaves(layer(*inputs))[0] for _ in range(300)])
        expected = tree_leaves(layer.eval()(*inputs))[0]
    assert (draws[0] - expected).norm() > 0.2 * expected.norm()
    assert (draws.mean(0) - expected).norm() < 0.1 * expected.norm()


@pytest.mark.parametrize("kind", [pyg.HGTConv, pyg.HANConv])
@pytest.mark.parametrize(("heads", "absent"), [(1, None), (2, RELATIONS[1])])
def test_attention_over_dictionaries(kind, heads, absent, device):
    x, edges = dictionaries({"b": 5})
    edges.pop(absent, None)
    assert_like_pyg(kind({"a": 8, "b": 5, "empty": 8}, 8, META, heads), (x, edges), device)


@pytest.mark.parametrize("kind", [pyg.HGTConv, pyg.HANConv])
@pytest.mark.parametrize("width", [8, 5, 12])
@pytest.mark.parametrize("all_receive", [True, False])
def test_types_of_equal_width_share_their_linear_maps_kernel(kind, width, all_receive, device):
    x, edges = dictionaries(dict.fromkeys(SIZES, width))
    if all_receive:
        del x["empty"], edges[META[1][-1]]
    layer = kind(width, 8, ([*x], [*edges]), heads=2)
    assert_like_pyg(layer, (x, edges), device)
    assert count_calls(layer, *tree_map(lambda each: each.to(device), (x, edges))) == 3


def test_hgt_takes_its_types_of_nodes_from_its_metadata(device):
    x, edges = dictionaries()
    x = {"unknown": torch.randn(4, 3), **dict(reversed(x.items()))}
    assert_like_pyg(pyg.HGTConv(8, 8, META, 2), (x, edges), device)


class OneType(torch.nn.Module):
    def __init__(self, make):
        super().__init__()
        self.first, self.second = make(), make()

    def forward(self, x, edges):
        return self.second(self.first(x, edges), edges)["a"]


# Nothing reaches "a" from "c", nor in one step from "b".
ONE_WAY = [("a", "r", "a"), ("a", "s", "b"), ("b", "t", "c"), ("c", "u", "c"), ("c", "v", "b")]
PARTLY_USED = [
    lambda: pyg.HeteroConv({each: pyg.SAGEConv(8, 8) for each in ONE_WAY}),
    lambda: pyg.HeteroConv({each: pyg.SAGEConv(8, 8, root_weight=False) for each in ONE_WAY}),
    lambda: pyg.HGTConv(8, 8, ([*"abc"], ONE_WAY), 2),
    lambda: pyg.HANConv(8, 8, ([*"abc"], ONE_WAY), 2),
    lambda: pyg.HeteroConv({each: pyg.GATConv(8, 4, 2, add_self_loops=False) for each in ONE_WAY}),
    lambda: pyg.HeteroConv({each: pyg.TransformerConv(8, 4, 2) for each in ONE_WAY}),
]


def one_way_inputs():
    x = {kind: torch.randn(9, 8) for kind in "abc"}
    return x, {relation: torch.randint(9, (2, 20)) for relation in ONE_WAY}


@pytest.mark.parametrize(("make", "calls"), [*zip(PARTLY_USED, [4, 2, 6, 6, 8, 10], strict=True)])
def test_what_the_loss_does_not_use_gets_no_gradient(make, calls, device):
    model, inputs = OneType(make), one_way_inputs()
    assert_like_pyg(model, inputs, device)
    # Layers that ran one by one would give None too.
    assert count_calls(model, *tree_map(lambda each: each.to(device), inputs)) == calls


@pytest.mark.parametrize("name", ["kqv_lin", "kqv_lin.lins.b", "out_lin", "out_lin.lins.b"])
def test_a_hook_on_a_types_linear_map_is_called(name, device):
    layer = pyg.HGTConv(8, 8, META, 2)
    layer.get_submodule(name).register_forward_hook(lambda _, __, y: tree_map(torch.neg, y))
    assert_like_pyg(layer, dictionaries(), device)


@pytest.mark.parametrize("aggr", ["sum", "mean", "max", "cat", None])
@pytest.mark.parametrize(
    "make",
    [
        lambda widths: pyg.SAGEConv(widths, 6),
        lambda widths: pyg.SAGEConv(widths, 6, aggr="sum", root_weight=False),
        lambda widths: pyg.GraphConv(widths, 6, bias=False),
    ],
)
def test_hetero_conv(make, aggr, device):
    x, edges = dictionaries({"b": 5})
    convs = {each: make((x[each[0]].shape[1], x[each[2]].shape[1])) for each in META[1]}
    convs[RELATIONS[0]] = pyg.GATConv(8, 6)
    assert_like_pyg(pyg.HeteroConv(convs, aggr), (x, edges), device)


@pytest.mark.parametrize(
    "change",
    [
        lambda conv: setattr(conv, "normalize", True),
        lambda conv: setattr(conv, "aggr_module", pyg.aggr.MaxAggregation()),
        lambda conv: setattr(conv, "lin_l", pyg.Linear(8, 6).to(conv.lin_l.weight.device)),
        lambda conv: conv.lin_r.register_forward_hook(lambda _, __, y: -y),
        lambda conv: conv.register_forward_hook(lambda _, __, y: -y),
    ],
)
@pytest.mark.parametrize("has_other_hook", [False, True])
def test_a_joined_relation_that_is_changed_between_calls(change, has_other_hook, device):
    inputs = tree_map(lambda each: each.to(device), dictionaries())
    theirs = pyg.HeteroConv({each: pyg.SAGEConv(8, 6) for each in META[1]}).to(device)
    ours = copy.deepcopy(theirs)
    gnnc.accelerate(ours, strict=True)
    assert count_calls(ours, *inputs) == 2
    for layer in ours, theirs:
        if has_other_hook:
            layer.convs[RELATIONS[1]].spare = torch.nn.Identity()
            layer.convs[RELATIONS[1]].spare.register_forward_hook(lambda *_: None)
        layer(*inputs)
        torch.manual_seed(1)
        change(layer.convs[RELATIONS[1]])
    torch.testing.assert_close(ours(*inputs), theirs(*inputs))


ATTENTION = [
    partial(pyg.GATConv, 8, 3, 2, add_self_loops=False),
    partial(pyg.GATConv, (8, 8), 3, 2, False, 0.3, add_self_loops=False, residual=True),
    partial(pyg.GATConv, 8, 5, add_self_loops=False, bias=False),
    partial(pyg.GATv2Conv, 8, 3, 2, add_self_loops=False, residual=True),
    partial(pyg.GATv2Conv, 8, 3, 2, False, add_self_loops=False, share_weights=True, bias=False),
    partial(pyg.TransformerConv, 8, 3, 2),
    partial(pyg.TransformerConv, 8, 3, 2, concat=False, root_weight=False, bias=False),
]


@pytest.mark.parametrize("make", ATTENTION)
@pytest.mark.parametrize("aggr", ["sum", "max"])
@pytest.mark.parametrize("relations", [META[1], RELATIONS[:2]], ids=["all", "from-one-type"])
def test_relations_of_attention_run_together(make, aggr, relations, device):
    layer, inputs = pyg.HeteroConv({each: make() for each in relations}, aggr), dictionaries()
    assert_like_pyg(layer, inputs, device)
    explained = gnnc.explain(layer, *tree_map(lambda each: each.to(device), inputs))
    assert explained.ir.count("func.func @attention") == 1
    assert explained.ir.count("gnn.aggregate softmax") == 1


@pytest.mark.parametrize("make", ATTENTION)
def test_joined_attention_gives_pygs_type_under_autocast(make, device):
    theirs = pyg.HeteroConv({each: make() for each in RELATIONS}).to(device)
    ours, inputs = copy.deepcopy(theirs), tree_map(lambda each: each.to(device), dictionaries())
    gnnc.accelerate(ours, strict=True)
    with torch.autocast(torch.device(device).type, torch.bfloat16):
        torch.testing.assert_close(ours(*inputs), theirs(*inputs), atol=0.1, rtol=0.05)


def test_joined_attention_drops_edges_only_in_training(device):
    make = partial(pyg.GATConv, 8, 3, dropout=1.0, add_self_loops=False, bias=False)
    theirs = pyg.HeteroConv({each: make() for each in RELATIONS}).to(device)
    ours, inputs = copy.deepcopy(theirs), tree_map(lambda each: each.to(device), dictionaries())
    gnnc.accelerate(ours, strict=True)
    for is_training in True, False, True:
        torch.testing.assert_close(
            ours.train(is_training)(*inputs), theirs.train(is_training)(*inputs)
        )


@pytest.mark.parametrize("make", [partial(pyg.SAGEConv, 8, 6), ATTENTION[3]])
def test_joined_relations_train_a_weight_that_is_computed(make, device):
    theirs = pyg.HeteroConv({each: make() for each in RELATIONS}).to(device)
    ours, inputs = copy.deepcopy(theirs), tree_map(lambda each: each.to(device), dictionaries())
    gnnc.accelerate(ours, strict=True)
    for model in ours, theirs:
        for conv in model.convs.values():
            weight_norm(conv.lin_l)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        with torch.no_grad():
            model(*inputs)
        for _ in range(3):
            optimizer.zero_grad()
            model(*inputs)["a"].square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(ours(*inputs), theirs(*inputs), rtol=1e-4, atol=1e-4)


def test_attention_runs_apart_if_its_copies_would_be_too_large(device, monkeypatch):
    layer = pyg.HeteroConv({each: pyg.TransformerConv(8, 64, 4) for each in RELATIONS}).to(device)
    inputs = tree_map(lambda each: each.to(device), dictionaries())
    gnnc.accelerate(layer, strict=True)
    assert "@attention" in gnnc.explain(layer, *inputs).ir
    monkeypatch.setattr(_relation_calls, "_MOST_COPIED_BYTES", 100_000)
    assert "@attention" not in gnnc.explain(layer, *inputs).ir


def test_a_plan_for_joined_relations_follows_each_batch(device):
    theirs = pyg.HeteroConv({each: pyg.SAGEConv(8, 8) for each in RELATIONS}).to(device)
    ours = copy.deepcopy(theirs)
    gnnc.accelerate(ours, strict=True)
    x, edges = tree_map(lambda tensor: tensor.to(device), dictionaries())
    one_table = {"a": x["a"], "b": x["a"]}
    batches = [
        (one_table, edges),
        (x, edges),
        ({kind: rows.repeat(2, 1) for kind, rows in x.items()}, edges),
        (x, {relation: each[:, :7] for relation, each in edges.items()}),
        (x, {relation: edges[relation] for relation in RELATIONS[1:]}),
        (x, dict.fromkeys(RELATIONS, edges["b", "t", "a"] % 9)),
        (one_table, edges),
    ]
    for batch in batches:
        for _ in range(2):
            torch.testing.assert_close(ours(*batch), theirs(*batch))

    for model in ours, theirs:
        lin = model.convs[RELATIONS[0]].lin_l
        lin.weight = torch.nn.Parameter(lin.weight * 2)
    torch.testing.assert_close(ours(one_table, edges), theirs(one_table, edges))
    with pytest.raises((ValueError, RuntimeError), match="8"):
        ours(dict.fromkeys("ab", x["a"][:, :5]), edges)


@pytest.mark.parametrize("aggr", ["mean", "cat"])
@pytest.mark.parametrize(
    ("make", "calls"),
    [
        (lambda: pyg.SAGEConv(8, 6), 4),
        (lambda: pyg.SAGEConv(8, 6, aggr="max", root_weight=False), 2),
        (lambda: pyg.GraphConv(8, 6, bias=False), 4),
    ],
)
def test_large_relations_that_gather_and_that_spread_run_apart(
    make, calls, aggr, device, monkeypatch
):
    monkeypatch.setattr(_joined, "_LEAST_SAVED_BYTES", 0.01)
    layer, inputs = pyg.HeteroConv({each: make() for each in META[1]}, aggr), dictionaries()
    assert_like_pyg(layer, inputs, device)
    assert count_calls(layer, *tree_map(lambda each: each.to(device), inputs)) == calls


@pytest.mark.parametrize("used", ["a", "b"])
def test_a_pass_that_the_loss_does_not_use_gets_no_gradient(used, device, monkeypatch):
    monkeypatch.setattr(_joined, "_LEAST_SAVED_BYTES", 0.01)
    layer = pyg.HeteroConv({each: pyg.SAGEConv(8, 6) for each in META[1]})
    layer.register_forward_hook(lambda _, __, out: out[used])
    assert_like_pyg(layer, dictionaries(), device)


def test_hetero_conv_with_edge_weights(device):
    x, edges = dictionaries()
    weights = {relation: torch.rand(each.shape[1]) for relation, each in edges.items()}
    layer = pyg.HeteroConv({each: pyg.GraphConv(8, 6, aggr="mean") for each in META[1]})
    assert_like_pyg(layer, (x, edges, weights), device)


@pytest.mark.parametrize("aggr", ["sum", "mean", "max"])
def test_to_hetero(aggr, device):
    x, edges = dictionaries()
    del x["empty"], edges[META[1][-1]]
    model = pyg.to_hetero(pyg.GraphSAGE(8, 6, 2), (["a", "b"], RELATIONS), aggr)
    assert_like_pyg(model, (x, edges), device)
    inputs = tree_map(lambda each: each.to(device), (x, edges))
    assert count_calls(model, *inputs) == count_calls(copy.deepcopy(model), *inputs) == 4


@pytest.mark.parametrize("bias", [True, False])
def test_hetero_linear(bias, device):
    layer = pyg.HeteroLinear(7, 3, TYPES, bias=bias)
    assert_like_pyg(layer, (torch.randn(EDGES, 7), typed_edges()[1]), device)


def test_hetero_linear_is_compiled_inside_a_traced_layer(device, may_fall_back):
    layer = pyg.HEATConv(4, 4, TYPES, TYPES, 2, 3, 2).to(device)
    (edges, kinds), node_kinds = typed_edges(), torch.randint(TYPES, (NODES,))
    inputs = torch.randn(NODES, 4), edges, node_kinds, kinds, torch.randn(EDGES, 3)
    inputs = [each.to(device) for each in inputs]
    expected = layer(*inputs)
    gnnc.accelerate(layer)
    torch.testing.assert_close(layer(*inputs), expected)
    assert "gnn.typed_combine" in gnnc.explain(layer, *inputs).ir


@pytest.mark.parametrize(
    "make",
    [
        lambda meta: pyg.HeteroConv({each: pyg.SAGEConv(4, 4) for each in meta[1]}),
        lambda meta: pyg.HeteroConv({each: pyg.TransformerConv(4, 2, 2) for each in meta[1]}),
        lambda meta: pyg.HGTConv(4, 4, meta, 2),
        lambda meta: pyg.HANConv(4, 4, meta, 2),
    ],
)
def test_work_does_not_grow_with_the_relations(make, device):
    def count(relations):
        edges = {
            ("a", f"r{i}", "a"): torch.randint(9, (2, 20), device=device) for i in range(relations)
        }
        layer, x = make((["a"], [*edges])).to(device), {"a": torch.randn(9, 4, device=device)}
        gnnc.accelerate(layer)
        calls = count_calls(layer, x, edges)
        with torch.no_grad(), profile(activities=[ProfilerActivity.CPU]) as trace:
            layer(x, edges)
        # These only make views.
        free = "as_strided", "narrow", "slice", "unsqueeze", "view"
        ops = [event.name[6:] for event in trace.events() if event.name.startswith("aten::")]
        return calls, Counter(op for op in ops if op not in free)

    assert count(3) == count(30)


def ones(layer):
    for name, parameter in layer.named_parameters():
        parameter.data.fill_("bias" not in name)
    gnnc.accelerate(layer)
    return layer


def test_each_relation_has_its_own_mean(device):
    layer = ones(pyg.RGCNConv(1, 1, 2, root_weight=False)).to(device)
    x, edges = torch.tensor([[2.0], [4], [10], [0]]), torch.tensor([[0, 1, 2], [3, 3, 3]])
    inputs = [each.to(device) for each in (x, edges, torch.tensor([0, 0, 1]))]
    assert layer(*inputs)[3].item() == 13

    layer = ones(pyg.RGCNConv(4, 1, 2, root_weight=False)).to(device)
    layer.weight.data = torch.tensor([[2.0, 4, 99, 99], [99, 99, 10, 99]], device=device)[..., None]
    assert layer(None, *inputs[1:])[3].item() == 13


@pytest.mark.parametrize("interprets", ["0", "1"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_softmax_spans_relations_in_any_order(step, interprets, device, monkeypatch):
    monkeypatch.setenv("GNNC_INTERPRET", interprets)
    relations = [("a", "r", "b"), ("a", "s", "b")]
    layer = ones(pyg.HGTConv(1, 2, (["a", "b"], relations), heads=2))
    layer.p_rel.requires_grad_(False)
    for prior in layer.p_rel.values():
        prior.zero_()
    layer.v_rel.weight.data = torch.tensor([1.0, 2, 3, 4]).view(4, 1, 1)
    layer.out_lin.lins["b"].weight.data = torch.eye(2)
    x = {"a": torch.tensor([[6.0], [12]]), "b": torch.zeros(1, 1)}
    edges = [torch.tensor([[0, 1], [0, 0]]), torch.tensor([[0], [0]])]
    inputs = x, dict([*zip(relations, edges, strict=True)][::step])
    out = layer.to(device)(*tree_map(lambda each: each.to(device), inputs))["b"]
    assert out[0].tolist() == pytest.approx([10, 26])


@pytest.mark.parametrize(("second", "expected"), [([[], []], 0), ([[1], [0]], -2)])
def test_a_maximum_across_relations(second, expected, device):
    relations = [("a", "r", "b"), ("a", "s", "b")]
    convs = {each: pyg.SAGEConv(1, 1, root_weight=False) for each in relations}
    layer = ones(pyg.HeteroConv(convs, aggr="max")).to(device)
    x = {"a": torch.tensor([[-5.0], [-2]], device=device), "b": torch.zeros(1, 1, device=device)}
    edges = [torch.tensor(each, dtype=torch.long, device=device) for each in ([[0], [0]], second)]
    assert layer(x, dict(zip(relations, edges, strict=True)))["b"].item() == expected


@pytest.mark.parametrize("bad", [-1, TYPES, 2**32])
def test_a_type_out_of_range(bad, device):
    x, edges, types = (each.to(device) for each in (torch.randn(NODES, 4), *typed_edges()))
    layer, linear = gnnc.nn.RGCNConv(4, 4, TYPES), gnnc.nn.HeteroLinear(4, 4, TYPES)
    layer.to(device)(x, edges, types)
    types.data[7] = bad
    with pytest.raises(IndexError, match=f"edge 7 has type {bad}, but there are {TYPES} types"):
        layer(x, edges, types)
    with pytest.raises(IndexError, match=f"row 7 has type {bad}, but there are {TYPES} types"):
        linear.to(device)(x, types[:NODES])


def test_an_index_never_reaches_another_type_of_node(device):
    x, edges = tree_map(lambda each: each.to(device), dictionaries())
    edges[RELATIONS[1]][0, 3] = SIZES["a"]
    with pytest.raises(IndexError, match=r"edge 3 of \('a', 's', 'b'\) has source 17, but there"):
        gnnc.nn.HGTConv(8, 8, META).to(device)(x, edges)


def test_edges_and_types_that_were_written_unseen(device):
    x, edges, types = (each.to(device) for each in (torch.randn(NODES, 4), *typed_edges()))
    reference = pyg.RGCNConv(4, 4, TYPES).to(device)
    layer = copy.deepcopy(reference)
    gnnc.accelerate(layer)
    for changed in types, edges, types:
        torch.testing.assert_close(layer(x, edges, types), reference(x, edges, types))
        if device == "cuda":  # The check has a stream of its own, which must wait for the write.
            torch.cuda._sleep(LONG_DELAY_CYCLES)
        changed.data.copy_(changed.flip(-1))


@pytest.mark.parametrize("changed", [0, 119, 129])
def test_one_of_many_relations_that_was_written_unseen(changed, device):
    dtypes = torch.int32, torch.int64
    lists = [torch.randint(9, (2, 1 + i), dtype=dtypes[i % 2], device=device) for i in range(130)]
    edges = {("a", f"r{i}", "a"): each for i, each in enumerate(lists)}
    reference = pyg.HeteroConv({each: pyg.SAGEConv(4, 4) for each in edges}).to(device)
    layer, x = copy.deepcopy(reference), {"a": torch.randn(9, 4, device=device)}
    gnnc.accelerate(layer)
    for _ in range(2):
        assert count_calls(layer, x, edges) == 2, "the relations don't run together"
    lists[changed].data[0, -1].add_(1).remainder_(9)
    expected = reference(x, {name: each.long() for name, each in edges.items()})
    torch.testing.assert_close(layer(x, edges), expected, rtol=1e-4, atol=1e-4)


def test_a_graph_that_comes_back_is_prepared(device, monkeypatch):
    monkeypatch.setattr("gnnc._torch.history.PRICE", 0)
    inputs = [each.to(device) for each in (torch.randn(NODES, 64), *typed_edges())]
    layer = gnnc.nn.RGCNConv(64, 64, TYPES).to(device)
    first = gnnc.explain(layer, *inputs).schedule
    outs = [layer(*inputs) for _ in range(5)]
    assert "source_pairs =" not in first
    assert "source_pairs =" in gnnc.explain(layer, *inputs).schedule
    torch.testing.assert_close(outs[-1], outs[0])


@pytest.mark.parametrize("kind", [pyg.RGCNConv, pyg.FastRGCNConv, pyg.RGATConv])
@pytest.mark.parametrize("autocasts", [False, True])
def test_narrow_types_give_pygs_dtype(kind, autocasts, device):
    dtype = torch.float32 if autocasts else torch.bfloat16
    layer = kind(8, 8, TYPES).to(device, dtype)
    inputs = torch.randn(NODES, 8).to(device, dtype), *[each.to(device) for each in typed_edges()]
    with torch.autocast(device, torch.bfloat16, enabled=autocasts):
        expected = layer(*inputs)
        gnnc.accelerate(layer)
        torch.testing.assert_close(layer(*inputs), expected, rtol=0.05, atol=0.05)


def test_second_and_batched_derivatives(device):
    def derivatives(layer, x):
        x = x.clone().requires_grad_()
        out = layer(x, *edges).tanh()
        (first,) = torch.autograd.grad(out.sum(), x, create_graph=True)
        batched = torch.autograd.grad(
            out, x, upstream.to(x), retain_graph=True, is_grads_batched=True
        )
        return batched, torch.autograd.grad(first.square().sum(), [x, layer.weight])

    layer, edges = (
        pyg.RGCNConv(4, 6, TYPES, num_blocks=2).to(device),
        [e.to(device) for e in typed_edges()],
    )
    x, upstream = torch.randn(NODES, 4, device=device), torch.randn(2, NODES, 6)
    expected = derivatives(copy.deepcopy(layer).double(), x.double())
    gnnc.accelerate(layer)
    torch.testing.assert_close(
        derivatives(layer, x), expected, rtol=1e-4, atol=1e-4, check_dtype=False
    )


def test_second_derivatives_by_the_weights_of_joined_relations(device):
    def derivatives(layer, x):
        loss = sum(out.tanh().sum() for out in layer(x, edges).values())
        first = torch.autograd.grad(loss, [*layer.parameters()], create_graph=True)
        return torch.autograd.grad(sum(g.square().sum() for g in first), [*layer.parameters()])

    x, edges = tree_map(lambda each: each.to(device), dictionaries())
    layer = pyg.HeteroConv({each: pyg.SAGEConv(8, 4) for each in RELATIONS}).to(device)
    expected = derivatives(copy.deepcopy(layer).double(), tree_map(torch.Tensor.double, x))
    gnnc.accelerate(layer)
    assert count_calls(layer, x, edges) == 2, "the relations don't run together"
    found = derivatives(layer, x)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3, check_dtype=False)


def test_results_may_be_changed_in_place(device):
    x, edges = tree_map(lambda each: each.to(device), dictionaries())
    layer = gnnc.nn.HeteroConv({each: pyg.SAGEConv(8, 4) for each in META[1]}).to(device)
    reference = pyg.HeteroConv(dict(copy.deepcopy(layer).convs.items()))
    for each in layer, reference:
        sum(out.relu_().sum() for out in each(x, edges).values()).backward()
    torch.testing.assert_close(
        *[[p.grad for p in each.parameters()] for each in (layer, reference)]
    )


@pytest.mark.parametrize("is_prepared", [False, True])
def test_a_capture_compiles_the_relations_that_run_alone(is_prepared, device, monkeypatch):
    layer = pyg.HeteroConv({each: pyg.SAGEConv(8, 8) for each in RELATIONS}).to(device)
    x, edges = tree_map(lambda tensor: tensor.to(device), dictionaries())
    expected = layer(x, edges)
    if is_prepared:
        edges = {
            (a, name, b): gnnc.Graph.from_edge_index(edges[a, name, b], (SIZES[a], SIZES[b]))
            for a, name, b in RELATIONS
        }
    gnnc.accelerate(layer)
    monkeypatch.setattr("gnnc.nn._relations.is_capturing", lambda _: True)
    torch.testing.assert_close(layer(x, edges), expected)
    assert count_calls(layer, x, edges) == (len(RELATIONS) if is_prepared else 0)


@pytest.mark.parametrize("step", ["build", "bind"])
def test_plans_that_do_not_fit_are_given_up(step, device, monkeypatch):
    monkeypatch.setattr(history, "PRICE", 0)
    monkeypatch.setattr(history, "PRICE_PER_EDGE", 0)
    build, bind, refusals = gnnc.Graph._from_typed_edges, Model.prepare, []

    def refuse_unless(is_quick, error):
        if not is_quick:
            refusals.append(error)
            raise error

    def building(*arguments):
        return refuse_unless(arguments[-1], torch.OutOfMemoryError) or build(*arguments)

    def binding(model, graph, wrt=()):
        return refuse_unless(graph.is_quick, MemoryError) or bind(model, graph, wrt)

    if step == "build":
        monkeypatch.setattr(gnnc.Graph, "_from_typed_edges", building)
    else:
        monkeypatch.setattr(Model, "prepare", binding)
    layer = gnnc.nn.RGCNConv(6, 4, TYPES).to(device)
    inputs = [each.to(device) for each in (torch.randn(NODES, 6), *typed_edges())]
    for _ in range(4):
        torch.testing.assert_close(layer(*inputs), pyg.RGCNConv.forward(layer, *inputs))
    assert refusals


@pytest.mark.usefixtures("may_fall_back")
def test_what_is_not_compiled_runs_pygs_code():
    layer, inputs = gnnc.nn.FastRGCNConv(4, 4, TYPES), (torch.randn(NODES, 4), *typed_edges())
    expected, seen = layer(*inputs), []
    torch.testing.assert_close(torch.jit.script(layer)(*inputs), expected)
    torch.testing.assert_close(torch.compile(layer, backend="eager")(*inputs), expected)
    layer.register_message_forward_hook(lambda *_: seen.append(1))
    assert "can't call its message_forward_hooks" in gnnc.explain(layer, *inputs)
    assert len(seen) == 1


def test_the_example_trains(device, monkeypatch, capsys):
    options = "--rows 12 --width 8 --steps 4 --device"
    monkeypatch.setattr(sys, "argv", ["train_hetero.py", *options.split(), device])
    train_hetero.main()
    assert "the loss curves agree" in capsys.readouterr().out
