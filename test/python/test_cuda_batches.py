"""An edge_index on a GPU: no waiting, streams, and plans that a CUDA graph captures."""

import gc

import pytest
import torch

import gnnc
from gnnc.ops import attention, spmm
from graphs import G_EDGES, G_FEATURES, G_SUMS, column, edge_index_of, random_edges
from test_cuda_training import LONG_DELAY_CYCLES, capture

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def step(graph, x):
    out = spmm(graph, attention(graph, x, x, x))
    return out.detach(), *torch.autograd.grad(out.square().sum(), x)


@pytest.fixture
def batch():
    return random_edges(500, 500, 20_000, "cuda"), torch.randn(500, 32).cuda().requires_grad_()


def test_a_quick_graph_never_waits(batch):
    edge_index, x = batch

    def quick_step():
        return step(gnnc.Graph.from_edge_index(edge_index, len(x), quick=True), x)

    for _ in range(2):  # These load the kernels, and leave torch's allocator enough blocks.
        quick_step()
    expected = step(edge_index, x)
    torch.cuda._sleep(5 * LONG_DELAY_CYCLES)
    (delayed := torch.cuda.Event()).record()
    found = quick_step()
    assert not delayed.query()
    assert all(map(torch.equal, found, expected))


@pytest.mark.parametrize("nodes", [3, 511, 70_000, 300_000])
@pytest.mark.parametrize("edges", [1, 2048, 4097, 500_000, 3_000_000])
def test_quick_plans_of_every_size_hold_each_edge(nodes, edges):
    edge_index = random_edges(nodes, nodes, edges, "cuda")
    x = torch.randint(-3, 4, (nodes, 4), device="cuda").float().requires_grad_()
    graph = gnnc.Graph.from_edge_index(edge_index, nodes, quick=True)
    expected = torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]])
    assert torch.equal(y := spmm(graph, x), expected)
    assert torch.equal(*(torch.autograd.grad(out, x, x)[0] for out in (y, expected)))


def test_a_stream_does_not_use_anothers_unfinished_plan():
    edge_index, x = edge_index_of(G_EDGES, "cuda").contiguous(), column(G_FEATURES, "cuda")
    spmm(edge_index.flip(0), x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(LONG_DELAY_CYCLES)
        late = spmm(edge_index, x)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert spmm(edge_index, x)[:, 0].tolist() == G_SUMS
    torch.cuda.synchronize()
    assert late[:, 0].tolist() == G_SUMS


def test_each_replay_plans_the_edges_that_it_finds(batch):
    edge_index, x = batch
    first, _ = capture(lambda: step(edge_index, x))
    # Nothing comes between these two captures, and the first is never replayed.
    with torch.cuda.graph(second := torch.cuda.CUDAGraph()):
        results = step(edge_index, x)
    assert all(map(torch.equal, step(edge_index, x), step(edge_index.clone(), x)))
    for _ in range(3):
        edge_index.copy_(random_edges(500, 500, 20_000, "cuda"))
        expected = step(edge_index, x)
        gc.collect()
        torch.cuda.empty_cache()
        for result in results:
            result.fill_(torch.nan)
        second.replay()
        assert all(map(torch.equal, results, expected))
    del first


def test_a_quick_graph_serves_captured_and_eager_calls(batch):
    edge_index, x = batch
    expected = step(edge_index, x)
    graph = gnnc.Graph.from_edge_index(edge_index, 500, quick=True)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        results = step(graph, x)
    assert all(map(torch.equal, step(graph, x), expected))
    del graph
    gc.collect()
    reusing = [torch.zeros(2**k, device="cuda") for k in range(7, 20) for _ in range(8)]
    captured.replay()
    assert all(map(torch.equal, results, expected))
    del reusing


def test_forward_and_backward_in_separate_captures(batch):
    edge_index, x = batch
    graphed = torch.cuda.make_graphed_callables(
        spmm, (edge_index.clone(), x.detach().clone().requires_grad_())
    )
    edge_index = random_edges(500, 500, 20_000, "cuda")
    found, expected = (
        (out := each(edge_index, x), *torch.autograd.grad(out, x, x)) for each in (graphed, spmm)
    )
    assert all(map(torch.equal, found, expected))


def test_a_capture_needs_a_warm_up(batch):
    edge_index, x = batch
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="before capt"):
        spmm(edge_index, x[:, :19] + 1)


@pytest.mark.parametrize("kind", ["edge_index", "graph"])
def test_torch_compiles_own_cuda_graphs(batch, kind):
    def layers(graph, x):
        return spmm(graph, spmm(graph, x.sin()).cos()).sin()

    torch._dynamo.reset()
    compiled, x = torch.compile(layers, fullgraph=True, mode="reduce-overhead"), batch[1]
    for _ in range(4):
        graph = random_edges(500, 500, 2000, "cuda")
        graph = gnnc.Graph.from_edge_index(graph, 500) if kind == "graph" else graph
        found, expected = (
            (out := each(graph, x), *torch.autograd.grad(out.sum(), x))
            for each in (compiled, layers)
        )
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_memory_goes_back_with_the_tensor(batch):
    edge_index, x = batch
    fresh = edge_index.clone()
    step(fresh, x)
    held = torch.cuda.memory_allocated()
    del fresh
    assert held - torch.cuda.memory_allocated() > edge_index.nbytes + 4 * edge_index.shape[1]
