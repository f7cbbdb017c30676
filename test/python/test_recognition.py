"""An edge_index is known by its contents, and is prepared in full once it has come back enough."""

import gc
import weakref

import pytest
import torch
from torch.utils.checkpoint import checkpoint
from torch_geometric import EdgeIndex

import gnnc
from conftest import needs_gpu
from gnnc._torch import history
from gnnc._torch.model import Model
from gnnc.ops import spmm
from graphs import G_EDGES, G_FEATURES, G_SUMS, column, edge_index_of, random_edges
from test_cuda_training import LONG_DELAY_CYCLES

REVERSED_SUMS = [110, 100, 0, 0]


@pytest.fixture
def g(device):
    return edge_index_of(G_EDGES, device).contiguous(), column(G_FEATURES, device)


@pytest.fixture
def bound(monkeypatch):
    """For each graph that a model is bound to: a weak reference, and whether it is quick."""
    gnnc.release_graphs()
    graphs, prepare = [], Model.prepare

    def noting(model, graph, wrt=()):
        graphs.append((weakref.ref(graph), graph.is_quick))
        return prepare(model, graph, wrt)

    monkeypatch.setattr(Model, "prepare", noting)
    return graphs


@pytest.fixture
def cheap(monkeypatch):
    """Makes preparing cost about ten sums of narrow rows."""
    monkeypatch.setattr(history, "PRICE", 0)
    monkeypatch.setattr(history, "PRICE_PER_EDGE", history.SORT_PER_EDGE + 10 * 32)


def kinds(bound):
    return ["quick" if is_quick else "prepared" for _, is_quick in bound]


def sums(edges, x):
    return spmm(edges, x)[:, 0].tolist()


WRITES = {
    "in place": lambda edges, new: edges.copy_(new),
    "data": lambda edges, new: edges.data.copy_(new),
    "new data": lambda edges, new: setattr(edges, "data", new),
    "dlpack": lambda edges, new: torch.from_dlpack(edges).copy_(new),
    "storage": lambda edges, new: edges.untyped_storage().copy_(new.untyped_storage()),
}


@pytest.mark.parametrize("calls", [1, 100])
@pytest.mark.parametrize("wrap", [lambda e: e, EdgeIndex])
@pytest.mark.parametrize("write", WRITES)
def test_no_write_goes_unseen(g, write, wrap, calls, cheap):
    plain, x = g
    edges = wrap(plain)
    for _ in range(calls):
        assert sums(edges, x) == G_SUMS
    for expected in REVERSED_SUMS, G_SUMS, REVERSED_SUMS:
        WRITES[write](plain, plain.flip(0))
        assert sums(edges, x) == expected


def test_a_write_through_numpy_between_layers():
    edges, x = edge_index_of(G_EDGES).contiguous(), column(G_FEATURES, "cpu").requires_grad_()
    first = spmm(edges, x)
    edges.numpy()[:] = edges.numpy()[::-1].copy()
    second = spmm(edges, first)
    assert second[:, 0].tolist() == [12, 11, 0, 0]
    assert torch.autograd.grad(second.sum(), x)[0][:, 0].tolist() == [3, 2, 0, 0]


def test_a_write_to_a_sparse_matrix(device):
    matrix = torch.tensor([[0.0, 1], [0, 0]], device=device).to_sparse_csr()
    x = column([1, 10], device)
    assert sums(matrix, x) == [10, 0]
    matrix.col_indices().data.zero_()
    assert sums(matrix, x) == [1, 0]


def test_a_wrong_guess_leaves_nothing_for_a_checkpoint_to_count(g):
    edges, x = g
    weights = torch.ones(3, device=x.device, requires_grad=True)
    spmm(edges, x, weights)
    edges.data.copy_(edges.flip(0))
    out = checkpoint(spmm, edges, x, weights, use_reentrant=False)
    assert torch.autograd.grad(out.sum(), weights)[0].tolist() == [10, 100, 100]


@pytest.mark.parametrize("calls", [0, 1, 30])
@pytest.mark.parametrize("node", [9, -1, 2**40])
def test_a_bad_index_raises_in_its_own_call(g, node, calls, cheap):
    edges, x = g
    for _ in range(calls):
        spmm(edges, x)
    edges.data[0, 2] = node
    for error in ValueError, IndexError:
        with pytest.raises(error, match=f"edge 2 has source {node}, but the graph has 4 source"):
            gnnc.nn.GCNConv(1, 1).to(x.device)(x, edges)
        with pytest.raises(error, match=f"source {node}"):
            spmm(edges, x)
    edges.data[0, 2] = 1
    assert sums(edges, x) == G_SUMS


def test_a_few_calls_share_one_quick_graph(g, bound):
    for _ in range(50):
        spmm(*g)
    assert kinds(bound) == ["quick"]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_graph_that_comes_back_is_prepared_and_dies_with_its_tensor(g, bound, cheap, mode):
    with mode():
        edges = g[0].clone()
        for call in range(20):
            assert sums(edges, g[1]) == G_SUMS
            assert kinds(bound) == (["quick"] if call < 10 else ["quick", "prepared"])
    del edges
    gc.collect()
    assert [graph() for graph, _ in bound] == [None, None]


def test_each_gather_of_a_call_counts_towards_preparing(g, bound, cheap):
    class TwoHops(torch.nn.Module):
        def forward(self, x, edges):
            for _ in range(2):
                x = torch.zeros_like(x).index_add_(0, edges[1], x[edges[0]])
            return x

    model, (edges, x) = TwoHops(), g
    gnnc.accelerate(model, strict=True)
    for call in range(10):
        model(x.repeat(1, 2), edges)
        assert kinds(bound) == (["quick"] if call < 5 else ["quick", "prepared"])


def test_equal_edges_in_new_tensors_are_prepared_once(g, bound, cheap):
    edges, x = g
    for _ in range(20):
        assert sums(edges.clone(), x) == G_SUMS
    assert kinds(bound) == ["quick"] * 3 + ["prepared"]
    assert sums(edges.int(), x) == G_SUMS
    assert sums(edges.flip(0), x) == REVERSED_SUMS
    assert kinds(bound)[4:] == ["quick"]
    gnnc.release_graphs()
    assert bound[3][0]() is None


def test_a_first_call_on_prepared_edges_is_enough_to_capture_it(g, bound, cheap, monkeypatch):
    edges, x = g
    for _ in range(20):
        spmm(edges, x)
    wide = x.repeat(1, 59)  # No other test has compiled this.
    expected = spmm(edges, wide)
    assert kinds(bound) == ["quick", "prepared", "prepared"]
    monkeypatch.delattr(Model, "compile")
    if x.is_cuda:
        captured, found = capture(lambda: spmm(edges, wide))
        captured.replay()
    else:
        found = spmm(gnnc.Graph.from_edge_index(edges, 4, quick=True), wide)
    assert torch.equal(found, expected)


def test_different_edges_are_never_prepared(device, bound, cheap):
    x = torch.ones(30, 1, device=device)
    for _ in range(30):
        spmm(random_edges(30, 30, 40, device), x)
    assert kinds(bound) == ["quick"] * 30


def test_only_so_many_graphs_outlive_their_tensors(device, bound, cheap, monkeypatch):
    monkeypatch.setattr(history, "_MOST_KEPT", 2)
    x = torch.ones(30, 1, device=device)
    for edges in [random_edges(30, 30, 40, device) for _ in range(4)]:
        for _ in range(5):
            spmm(edges.clone(), x)
    assert [bool(graph()) for graph, is_quick in bound if not is_quick] == [False] * 2 + [True] * 2


def test_deterministic_calls_all_give_the_same_bits(device, bound, cheap):
    edges, x = random_edges(300, 300, 9000, device), torch.randn(300, 8, device=device)
    for _ in range(12):
        spmm(edges, x)
    torch.use_deterministic_algorithms(True)
    try:
        first = spmm(edges, x)
        assert all(torch.equal(spmm(each, x), first) for each in [edges, edges.clone()] * 50)
    finally:
        torch.use_deterministic_algorithms(False)
    assert kinds(bound).count("prepared") == 1


def test_plans_that_do_not_fit_are_given_up(g, bound, cheap, monkeypatch):
    prepare = Model.prepare

    def without_room(model, graph, wrt=()):
        if not graph.is_quick:
            raise MemoryError
        return prepare(model, graph, wrt)

    monkeypatch.setattr(Model, "prepare", without_room)
    assert [sums(*g) for _ in range(30)] == [G_SUMS] * 30


@needs_gpu
def test_edges_that_a_module_moves_to_another_device():
    holder, x = torch.nn.Module(), column(G_FEATURES, "cpu")
    holder.edges = torch.nn.Parameter(edge_index_of(G_EDGES).contiguous(), requires_grad=False)
    assert sums(holder.edges, x) == G_SUMS
    assert sums(holder.cuda().edges, x.cuda()) == G_SUMS


def capture(step):
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        outputs = step()
    return captured, outputs


def flipping(edges, x, written):
    def step():
        before = spmm(edges, x)
        written.copy_(edges.flip(0))
        return before, spmm(edges, x)

    return step


@pytest.fixture
def on_gpu():
    gnnc.release_graphs()
    return edge_index_of(G_EDGES, "cuda").contiguous(), column(G_FEATURES, "cuda")


@needs_gpu
@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_capture_follows_a_write_between_its_calls(on_gpu, is_hidden):
    edges, x = on_gpu
    step = flipping(edges, x, edges.data if is_hidden else edges)
    step(), step()
    captured, outputs = capture(step)
    for expected in [G_SUMS, REVERSED_SUMS], [REVERSED_SUMS, G_SUMS]:
        captured.replay()
        assert [out[:, 0].tolist() for out in outputs] == expected
        assert sums(edges, x) == expected[1]


@needs_gpu
def test_a_hidden_write_that_only_a_replay_makes_gives_nan(on_gpu):
    edges, x = on_gpu
    spmm(edges, x)
    captured, (before, after) = capture(flipping(edges, x, edges.data))
    captured.replay()
    assert (before[:, 0].tolist(), after.isnan().all()) == (G_SUMS, True)
    with pytest.raises(ValueError, match="overwritten between two calls"):
        spmm(edges, x)


@needs_gpu
@torch.no_grad()
def test_repeats_in_a_captured_matrix_give_nan():
    layer, x = gnnc.nn.GATConv(1, 1).cuda(), column([3, 6, 9], "cuda")
    matrix = torch.sparse_csr_tensor([0, 0, 0, 2], [0, 1], [1.0, 1.0], (3, 3), device="cuda")
    expected = layer(x, matrix)
    captured, found = capture(lambda: layer(x, matrix))
    captured.replay()
    assert torch.equal(found, expected)
    matrix.col_indices().zero_()
    captured.replay()
    assert found.isnan().all()
    with pytest.raises(ValueError, match="given earlier are NaN"):
        layer(x, matrix)


@needs_gpu
def test_a_bad_index_in_a_replay_gives_nan_and_the_next_call_raises(on_gpu):
    edges, x = on_gpu
    spmm(edges, x)
    captured, outputs = capture(lambda: [spmm(edges, x), spmm(edges, x)])
    edges[0, 0] = 9
    captured.replay()
    assert all(out.isnan().all() for out in outputs)
    with pytest.raises(ValueError, match=r"given earlier.*edge 0 has source 9"):
        spmm(edge_index_of(G_EDGES, "cuda"), x)
    edges[0, 0] = 0
    captured.replay()
    assert [out[:, 0].tolist() for out in outputs] == [G_SUMS] * 2


@needs_gpu
def test_a_slice_of_checked_edges_does_not_wait_for_the_queue(on_gpu):
    edges, x = on_gpu
    for _ in range(2):  # These load the kernels, and leave torch's allocator enough blocks.
        spmm(edges, x), spmm(edges[:, :2], x), edges.data[1, 0].fill_(1)
    torch.cuda._sleep(LONG_DELAY_CYCLES)
    (delayed := torch.cuda.Event()).record()
    edges.data[1, 0].fill_(3)
    out = spmm(edges[:, :2], x)
    assert not delayed.query()
    assert out[:, 0].tolist() == [0, 0, 1, 1]


def test_a_slice_with_too_few_nodes_raises_once(g):
    edges, x = g
    spmm(edges, x)
    with pytest.raises(IndexError, match="edge 1 has destination 2"):
        spmm(edges[:, :2], x[:2])
    assert sums(edges[:, :1], x[:2]) == [0, 1]


def test_a_slice_that_comes_back_is_prepared(g, bound, cheap):
    edges, x = g
    spmm(edges, x)
    for _ in range(20):
        assert sums(edges[:, :2], x) == [0, 1, 1, 0]
    assert kinds(bound).index("prepared") == len(bound) - 1 < 7
