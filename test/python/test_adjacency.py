"""An edge_index or a sparse matrix in place of a Graph."""

import pytest
import torch
from torch_geometric import EdgeIndex

import gnnc
from gnnc._torch.adjacency import reversed_graph
from gnnc._torch.model import Model
from gnnc.ops import attention, edge_softmax, spmm
from graphs import G_EDGES, G_FEATURES, G_SUMS, assert_matches_pyg, column, edge_index_of

LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]
pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


@pytest.fixture
def g(device):
    return edge_index_of(G_EDGES, device).contiguous(), column(G_FEATURES, device)


@pytest.mark.parametrize("convert", [torch.Tensor.int, EdgeIndex, lambda e: e.T.contiguous().T])
def test_any_edge_index(g, convert):
    edge_index, x = g
    edge_index = convert(edge_index)
    assert spmm(edge_index, x)[:, 0].tolist() == G_SUMS
    backward = gnnc.nn.GINConv(torch.nn.Identity(), eps=-1, flow="target_to_source").to(x.device)
    assert backward(x, edge_index)[:, 0].tolist() == [110, 100, 0, 0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sparse_matrix_and_its_values_gradient(device, layout):
    dense = (torch.randn(5, 9) * (torch.rand(5, 9) < 0.4)).to(device)
    matrix, x = dense.to_sparse(layout=layout).requires_grad_(), torch.randn(9, 3, device=device)
    out = spmm(matrix, x)
    torch.testing.assert_close(out, dense @ x)
    (gradient,) = torch.autograd.grad(out.sum(), matrix)
    torch.testing.assert_close(gradient.to_dense(), (dense != 0) * x.sum(1))


def test_an_uncoalesced_matrix_adds_its_duplicates(device):
    matrix = torch.sparse_coo_tensor([[1, 0, 1], [0, 1, 0]], [1.0, 2, 3], (2, 2), device=device)
    assert spmm(matrix, column([1, 10], device))[:, 0].tolist() == [20, 4]


def test_the_tensors_count_the_nodes(g):
    edge_index, x = g
    assert attention(edge_index, 0 * x[:3], x[:2], x[:2])[:, 0].tolist() == [0, 1, 5.5]
    with pytest.raises(ValueError, match=r"needs a gnnc\.Graph to count them"):
        edge_softmax(edge_index, x[:3])


@pytest.mark.parametrize("nodes", [3, 0])
def test_no_edges(device, nodes):
    edge_index, x = edge_index_of([], device), torch.ones(nodes, 8, device=device).requires_grad_()
    out = spmm(edge_index, x) + attention(edge_index, x, x, x)
    out.sum().backward()
    assert (out.shape, out.count_nonzero(), x.grad.count_nonzero()) == (x.shape, 0, 0)


def test_the_backward_pass_keeps_the_edges_that_it_ran_on(g):
    edge_index, x = g
    out = spmm(edge_index, x.requires_grad_())
    edge_index.zero_()
    assert torch.autograd.grad(out.sum(), x)[0][:, 0].tolist() == [2, 1, 0, 0]


def test_inference_tensors(g):
    with torch.inference_mode():
        edge_index, x = (tensor.clone() for tensor in g)
        assert spmm(edge_index, x)[:, 0].tolist() == spmm(g[0], x)[:, 0].tolist() == G_SUMS
        edge_index[1, 0] = 3
        assert spmm(edge_index, x)[:, 0].tolist() == [0, 0, 11, 1]
    # What inference mode planned serves training too.
    out = spmm(g[0], g[1].requires_grad_())
    assert torch.autograd.grad(out.sum(), g[1])[0][:, 0].tolist() == [2, 1, 0, 0]


def test_fresh_batches_compile_nothing(device, monkeypatch):
    """Three hops with fan-outs of 15, 10 and 5. The interpreter gets fewer seeds."""
    seeds, batches = (1024, 200) if device == "cuda" else (2, 20)
    for batch in range(batches):
        destinations = seeds
        for fanout in (15, 10, 5):
            sources = destinations + int(torch.randint(1, destinations * fanout, ()))
            targets = torch.arange(destinations, device=device).repeat_interleave(fanout)
            targets = targets[torch.rand(len(targets), device=device) < 0.9]
            edge_index = torch.stack([torch.randint_like(targets, sources), targets])
            x = torch.randn(sources, 4, device=device, requires_grad=True)
            out = spmm(edge_index, x)
            (gradient,) = torch.autograd.grad(out, x, x)
            assert_matches_pyg(out, edge_index, sources, x)
            assert_matches_pyg(gradient, edge_index.flip(0), sources, x)
            destinations = sources
        if batch == 0:
            monkeypatch.setattr(Model, "compile", lambda *_: pytest.fail("it compiled"))


def test_names_a_wrong_adjacency():
    edge_index, x = edge_index_of(G_EDGES), torch.ones(4, 1)
    for adjacency, error, message in [
        (torch.eye(4), TypeError, "not a dense tensor of torch.float32"),
        (edge_index.T, ValueError, r"\[2, edges\], not \[3, 2\]"),
        (edge_index + 2, ValueError, "4"),
        (torch.ones(2, 4, 4).to_sparse(), ValueError, r"CSR, CSC or COO .* shape \[2, 4, 4\]"),
        (torch.eye(4).to_sparse_bsr(2), ValueError, "CSR, CSC or COO .*sparse_bsr"),
        (torch.eye(5).to_sparse(), ValueError, "the graph has 5 sources"),
    ]:
        with pytest.raises(error, match=message):
            spmm(adjacency, x)


def test_a_graph_is_reversed_once():
    graph = gnnc.Graph.from_edge_index(edge_index_of(G_EDGES), (2, 3))
    assert reversed_graph(graph) is reversed_graph(graph)
    assert reversed_graph(graph).num_sources == 3
    assert reversed_graph(graph).edge_index().tolist() == [[1, 2, 2], [0, 0, 1]]


def test_fewer_edges_through_data_are_seen(g):
    edge_index, x = g
    spmm(edge_index, x)
    edge_index.data = edge_index.data[:, :2]
    assert spmm(edge_index, x)[:, 0].tolist() == [0, 1, 1, 0]


def test_features_that_are_not_plain_memory(g):
    edge_index, x = g
    spmm(edge_index, x)
    assert (-spmm(edge_index, torch._neg_view(x)))[:, 0].tolist() == G_SUMS
    with pytest.raises(ValueError, match="'x' must be dense"):
        spmm(edge_index, x.to_sparse())
