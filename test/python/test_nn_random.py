"""Random layers, options and kinds of input, beside PyG."""

import copy
import random

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric import EdgeIndex

import gnnc

pytestmark = [pytest.mark.usefixtures("may_fall_back"), pytest.mark.filterwarnings("ignore")]

BOOL = False, True
HEADS = {"heads": (1, 3), "concat": BOOL, "edge_dim": (None, 2), "bias": BOOL}
GAT = HEADS | {
    "add_self_loops": BOOL,
    "residual": BOOL,
    "negative_slope": (0.2, 0.0, 1.7),
    "fill_value": ("mean", "add", "max", 0.5),
}
AGGRS = "add", "mean", "max", "min", "powermean", "softmax"
OPTIONS = {
    "GCNConv": {"improved": BOOL, "normalize": BOOL, "cached": BOOL, "bias": BOOL, "aggr": AGGRS},
    "SGConv": {"K": (0, 1, 3), "cached": BOOL, "add_self_loops": BOOL},
    "APPNP": {"K": (1, 3), "alpha": (0.0, 0.3), "normalize": BOOL, "add_self_loops": BOOL},
    "SAGEConv": {
        "aggr": (*AGGRS, "var", ["mean", "max"]),
        "normalize": BOOL,
        "root_weight": BOOL,
        "project": BOOL,
    },
    "GraphConv": {"aggr": AGGRS, "bias": BOOL},
    "GINConv": {"aggr": AGGRS, "train_eps": BOOL, "eps": (0.0, 0.4)},
    "GINEConv": {"aggr": AGGRS, "train_eps": BOOL, "edge_dim": (None, 2)},
    "GATConv": GAT,
    "GATv2Conv": GAT | {"share_weights": BOOL},
    "TransformerConv": HEADS | {"beta": BOOL, "root_weight": BOOL},
    "AGNNConv": {"requires_grad": BOOL, "add_self_loops": BOOL},
}
SQUARE_ONLY = "GCNConv", "SGConv", "APPNP", "AGNNConv"
WEIGHTED = "GCNConv", "SGConv", "APPNP", "GraphConv"
ATTENTION = "GATConv", "GATv2Conv", "TransformerConv", "AGNNConv"
# Each makes a call run PyG's code.
TWISTS = "hook", "float64", "update"


def negate(inputs):
    return -inputs


def draw_layers(choose, name, width):
    options = {key: choose(values) for key, values in OPTIONS[name].items()}
    options["flow"] = choose(["source_to_target"] * 3 + ["target_to_source"])
    arguments = () if name in ("APPNP", "AGNNConv") else (width, choose([1, 4, 9]))
    if name.startswith("GIN"):
        steps = torch.nn.Linear(width, 3), choose([torch.nn.ReLU, torch.nn.Tanh])()
        arguments = (torch.nn.Sequential(*steps),)
    theirs = getattr(pyg, name)(*copy.deepcopy(arguments), **options)
    if choose(BOOL):
        gnnc.accelerate(ours := copy.deepcopy(theirs))
    else:
        ours = getattr(gnnc.nn, name)(*arguments, **options)
        ours.load_state_dict(theirs.state_dict())
    return ours, theirs, options


def draw_inputs(choose, name, width, options):
    """The features, the edges and their values, and the numbers of sources and destinations."""
    is_pair = name not in SQUARE_ONLY and options["flow"] == "source_to_target" and choose(BOOL)
    sizes = choose([1, 7, 30]), choose([2, 11])
    sizes = sizes if is_pair else (sizes[0], sizes[0])
    count = choose([0, 5, 90])
    edges = torch.stack([torch.randint(size, (count,)) for size in sizes])
    batch = () if name in ATTENTION or name == "GINEConv" else choose([(), (), (2,)])
    x = [torch.randn(*batch, size, width) for size in sizes[: 1 + is_pair]]
    values = []
    if name in WEIGHTED and choose(BOOL):
        # Which of a node's several loops gives PyG its weight is undefined.
        edges = edges[:, edges[0] != edges[1]]
        values = [torch.rand(edges.shape[1]) + 0.1]
    elif name == "GINEConv" or options.get("edge_dim"):
        values = [torch.randn(count, options["edge_dim"] or width)]
    return x, edges, values, sizes


def differentiate(layer, x, edges, values, dtype, device):
    leaves = [each.to(device, dtype).requires_grad_() for each in (*x, *values)]
    features = leaves[0] if len(x) == 1 else tuple(leaves[:2])
    call = features, edges, *leaves[len(x) :]
    fresh = copy.deepcopy(layer.to(device, dtype))
    out = layer(*call)
    gradients = torch.autograd.grad(
        out.sin().sum(), [*leaves, *layer.parameters()], materialize_grads=True
    )
    return [each.cpu().double() for each in (out, *gradients)], gnnc.explain(fresh, *call)


@pytest.mark.parametrize("seed", range(150))
def test_matches_pyg(seed, device):
    choose = random.Random(seed).choice
    torch.manual_seed(seed)
    name, width = choose(list(OPTIONS)), choose([2, 5, 16])
    ours, theirs, options = draw_layers(choose, name, width)
    x, edges, values, sizes = draw_inputs(choose, name, width, options)
    twist = choose([*TWISTS, *[None] * 9])
    for layer in ours, theirs:
        if twist == "hook":
            layer.register_aggregate_forward_hook(lambda _, __, out: out + 1)
        elif twist == "update":
            layer.update = negate

    is_ours = isinstance(ours, getattr(gnnc.nn, name))
    given = edges.to(device)
    kind = choose(["plain", "plain", "EdgeIndex", "strided", "Graph"])
    if kind == "EdgeIndex":
        given = EdgeIndex(given, sparse_size=sizes)
    elif kind == "strided":
        given = given.T.contiguous().T
    elif kind == "Graph" and is_ours:
        given = gnnc.Graph.from_edge_index(given, sizes)

    dtype = torch.float64 if twist == "float64" else torch.float32
    found, explanation = differentiate(ours, x, given, values, dtype, device)
    expected, _ = differentiate(theirs, x, edges, values, torch.float64, "cpu")
    if options.get("aggr") in ("max", "min", ["mean", "max"]):
        # PyG loses some gradient where an extreme is 0, as it is after a ReLU.
        keep = 1 if name == "GINEConv" or options.get("project") else None
        found, expected = found[:keep], expected[:keep]
    for mine, exact in zip(found, expected, strict=True):
        assert_close(mine, exact, rtol=0, atol=2e-4 * (1 + exact.norm().item()))

    if options.get("aggr") not in ("powermean", "softmax"):
        assert bool(explanation.fallbacks) == bool(is_ours and twist)
        assert bool(explanation.ir) == (not twist and options.get("K") != 0)
    elif not twist and kind != "EdgeIndex" and min(*sizes, edges.shape[1]) > 1:
        assert explanation.ir  # No port has these, so the layer is imported.
