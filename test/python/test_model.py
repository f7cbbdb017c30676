import gc
import json
import weakref

import pytest
import torch
from torch_geometric.nn import GCNConv

import gnnc
from gnnc._ir.operations import spmm_text
from gnnc._torch.model import Model
from graphs import G_EDGES, assert_matches_pyg, graph_of, random_edges

SCHEDULES = {
    "gather": "#gnn.gather<lanes = 8, features = 64, unroll = 2, warps = 4, piece = 16, "
    "split = 64, sort_span = 256>",
    "tiles": "#gnn.tiling<rows = 64, columns = 64, features = 64, task_tiles = 2>",
}

GCN = """
func.func @gcn(%graph: !gnn.graph, %x: tensor<?x1433xf32>, %w: tensor<7x1433xf32>,
               %b: tensor<7xf32>) -> (tensor<?x7xf32>, tensor<?x7xf32>) {
  %y = gnn.gcn %graph, %x weight(%w : tensor<7x1433xf32>) bias(%b : tensor<7xf32>)
      : tensor<?x1433xf32> -> tensor<?x7xf32>
  %z = gnn.activate relu %y : tensor<?x7xf32>
  return %y, %z : tensor<?x7xf32>, tensor<?x7xf32>
}
"""


@pytest.mark.parametrize("kind", SCHEDULES)
@pytest.mark.parametrize("arch", [None, "sm_80"])
def test_obeys_a_schedule(device, kind, arch):
    edge_index = random_edges(300, 300, 9000, device)
    graph = gnnc.Graph.from_edge_index(edge_index, 300)
    model = Model(spmm_text(torch.float16, 64, schedule=SCHEDULES[kind]), arch)
    assert kind in {plan["kind"] for plan in json.loads(model.executable_text(graph))["plans"]}
    x = torch.randn(300, 64, device=device, dtype=torch.float16)
    assert_matches_pyg(model(graph, x)[0], edge_index, 300, x)


@torch.no_grad()
def test_one_gcn_serves_several_graphs(device):
    model, layer = Model(GCN), GCNConv(1433, 7).to(device).double()
    layer.bias.normal_()
    for nodes in (50, 201):
        edge_index = random_edges(nodes, nodes, 4 * nodes, device)
        x = torch.randn(nodes, 1433, device=device)
        graph = gnnc.Graph.from_edge_index(edge_index, nodes)
        y, z = model(graph, x, layer.lin.weight.float(), layer.bias.float())
        expected = layer(x.double(), edge_index)
        assert (y - expected).norm() < 2e-6 * expected.norm()
        assert torch.equal(z, y.relu())


def test_reports_mistakes(device):
    graph = graph_of(G_EDGES, 4, device)
    with pytest.raises(ValueError, match=r"model:\d+:\d+: error"):
        Model(GCN.replace("7xf32>)", "8xf32>)"))(graph)
    with pytest.raises(ValueError, match="needs a square graph"):
        Model(GCN)(graph_of(G_EDGES, (4, 5), device))
    with pytest.raises(TypeError, match="takes 3 tensors, not 0"):
        Model(GCN)(graph)


def test_does_not_keep_a_graph_alive():
    model, graph = Model(spmm_text(torch.float32, 1)), graph_of(G_EDGES, 4, "cpu")
    model(graph, torch.ones(4, 1))
    memory = weakref.ref(graph._memory)
    del graph
    gc.collect()
    assert memory() is None
