"""GINConv and GINEConv against PyG."""

from torch.nn import LayerNorm, Linear, ReLU, Sequential, Tanh

from layer_cases import KINDS, Case, layer_test

MLP = (Sequential(Linear(5, 8), ReLU(), Linear(8, 3)),)
PAIR = {"own": 5, "sizes": (37, 25)}
TRAINED = {"eps": 0.3, "train_eps": True}

test_matches_pyg = layer_test(
    {
        "gin": Case("GINConv", MLP, TRAINED, KINDS),
        "gin-fixed-eps": Case("GINConv", (Linear(5, 2, bias=False),), {"eps": 0.5}),
        "gin-normed": Case("GINConv", (Sequential(Linear(5, 8), LayerNorm(8), ReLU(True)),)),
        "gin-opaque": Case("GINConv", (Sequential(Tanh(), Linear(5, 3)),)),
        "gin-pair": Case("GINConv", MLP, TRAINED, ("edges", "graph", "csr"), **PAIR),
        "gin-none": Case("GINConv", MLP, own=0, sizes=(37, 25), call={"size": (37, 25)}),
        "gin-max": Case("GINConv", MLP, {"aggr": "max", "flow": "target_to_source"}),
        "gin-var": Case("GINConv", MLP, {"aggr": "var"}),
        "gin-batched": Case("GINConv", MLP, TRAINED, batch=(2,)),
        "gine": Case("GINEConv", MLP, TRAINED, KINDS, edge=("edge_attr", 5)),
        "gine-values": Case("GINEConv", MLP, {"edge_dim": 3}, ("coo",), values=(3,)),
        "gine-pair": Case("GINEConv", MLP, {"edge_dim": 3}, edge=("edge_attr", 3), **PAIR),
        "gine-max": Case("GINEConv", MLP, {"aggr": "max"}, edge=("edge_attr", 5)),
        "gine-mean": Case("GINEConv", MLP, {"aggr": "mean"}, edge=("edge_attr", 5), batch=(2,)),
    }
)
