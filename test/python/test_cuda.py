"""What only a GPU has: streams, graph capture and torch's allocator."""

import gc
import time

import pytest
import torch

import gnnc
from gnnc.ops import explain_spmm, spmm
from graphs import G_EDGES, G_FEATURES, G_SUMS, assert_matches_pyg, column, graph_of, random_edges

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

LONG_DELAY_CYCLES = 200_000_000


def test_runs_on_the_current_stream():
    graph, features = graph_of(G_EDGES, 4, "cuda"), column(G_FEATURES, "cuda")
    x = torch.zeros_like(features)
    spmm(graph, x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(LONG_DELAY_CYCLES)
        x.copy_(features)
        assert spmm(graph, x)[:, 0].tolist() == G_SUMS


def test_streams_do_not_share_scratch():
    leaves = torch.arange(200_000, device="cuda")
    graph = gnnc.Graph.from_edge_index(torch.stack([leaves, leaves % 2]), (len(leaves), 2))
    inputs = [torch.full((len(leaves), 32), value, device="cuda") for value in (1.0, 3.0)]
    streams = [torch.cuda.Stream() for _ in inputs]
    torch.cuda.synchronize()
    found = []
    for _ in range(20):
        for stream, x in zip(streams, inputs, strict=True):
            with torch.cuda.stream(stream):
                found.append(spmm(graph, x))
    torch.cuda.synchronize()
    assert [out.unique().tolist() for out in found] == [[100_000], [300_000]] * 20


def test_a_dropped_graph_outlasts_its_work_on_another_stream():
    graph, x = graph_of(G_EDGES, 4, "cuda"), column(G_FEATURES, "cuda")
    spmm(graph, x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(LONG_DELAY_CYCLES)
        out = spmm(graph, x)
    del graph
    reusing = [torch.zeros(128, device="cuda") for _ in range(256)]
    torch.cuda.synchronize()
    del reusing
    assert out[:, 0].tolist() == G_SUMS


@pytest.mark.parametrize("edges", [2000, 200_000])
def test_capture_and_replay(dtype, edges):
    graph = gnnc.Graph.from_edge_index(random_edges(500, 500, edges, "cuda"), 500)
    x = torch.randn(500, 128, device="cuda", dtype=dtype)
    spmm(graph, x)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        out = spmm(graph, x)
    for _ in range(2):
        x.normal_()
        out.fill_(torch.nan)
        captured.replay()
        assert torch.equal(out, spmm(graph, x))


def test_capture_needs_a_warm_up():
    graph, x = graph_of(G_EDGES, 4, "cuda"), column(G_FEATURES, "cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="before capt"):
        spmm(graph, x + 1)
    assert spmm(graph, x)[:, 0].tolist() == G_SUMS


def allocated_after_collecting():
    """Preparing anything frees the plans of dropped graphs that no CUDA graph holds any more."""
    gc.collect()
    torch.cuda.synchronize()
    spmm(graph_of(G_EDGES, 4, "cuda"), column(G_FEATURES, "cuda"))
    return torch.cuda.memory_allocated()


def test_a_capture_keeps_its_plans_for_as_long_as_it_lives():
    edge_index, x = random_edges(900, 900, 300_000, "cuda"), torch.ones(900, 8, device="cuda")
    graph = gnnc.Graph.from_edge_index(edge_index, 900)
    expected = spmm(graph, x)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        out = spmm(graph, x)
    del graph
    held = allocated_after_collecting()
    torch.cuda.empty_cache()
    reusing = [torch.zeros(2**k, device="cuda") for k in range(7, 20) for _ in range(8)]
    captured.replay()
    assert torch.equal(out, expected)

    del captured, reusing
    for _ in range(500):  # CUDA reports the graph's end from another thread.
        if held - allocated_after_collecting() >= 300_000:
            return
        time.sleep(0.01)
    pytest.fail("the plans outlived the CUDA graph")


def test_autotuning_stores_its_result_and_keeps_only_the_winners_plan(tmp_path, monkeypatch):
    monkeypatch.setenv("GNNC_CACHE_DIR", str(tmp_path))
    edge_index = random_edges(2000, 2000, 200_000, "cuda")
    x = torch.randn(2000, 64, device="cuda", dtype=torch.float16)
    graph, twin = (gnnc.Graph.from_edge_index(edge_index, 2000) for _ in range(2))
    with gnnc.scheduling(autotune=True), torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        found = spmm(graph, x)
        assert_matches_pyg(found, edge_index, 2000, x)
        assert "autotuned, among" in explain_spmm(graph, x)
        assert "autotuned, as stored" in explain_spmm(twin, x)
        assert torch.equal(spmm(twin, x), found)
    # Tuning may have left a row order or two.
    assert 0 < twin.plan_bytes <= graph.plan_bytes <= twin.plan_bytes + 2 * 4 * 2000
    assert len(list((tmp_path / "tuning").iterdir())) == 1
    assert "autotuned" not in explain_spmm(graph, x)


def test_memory_comes_from_torch_and_goes_back():
    edge_index, x = random_edges(1000, 1000, 100_000, "cuda"), torch.ones(1000, 8, device="cuda")
    before = allocated_after_collecting()
    graph = gnnc.Graph.from_edge_index(edge_index, 1000)
    spmm(graph, x)
    assert torch.cuda.memory_allocated() >= before + 4 * graph.num_edges
    assert 0 < graph.plan_bytes < torch.cuda.memory_allocated() - before
    del graph
    assert torch.cuda.memory_allocated() == before


def test_rejects_a_tensor_on_another_device():
    with pytest.raises(ValueError, match="'x' is on the CPU, but the graph is on GPU"):
        spmm(graph_of(G_EDGES, 4, "cuda"), torch.ones(4, 1))
    with pytest.raises(ValueError, match=r"'x' is on GPU \d+, but the graph is on the CPU"):
        spmm(graph_of(G_EDGES, 4, "cpu"), torch.ones(4, 1, device="cuda"))


def test_offsets_past_32_bits():
    nodes = 8_400_000
    if torch.cuda.mem_get_info()[0] < 12 * 2**30:
        pytest.skip("needs 12 GiB of GPU memory")
    x = torch.zeros(nodes, 256, device="cuda", dtype=torch.float16)
    x[0], x[-1] = 3, 7
    out = spmm(graph_of([(nodes - 1, 0), (0, nodes - 1)], nodes, "cuda"), x)
    assert out[0].tolist() == [7] * 256
    assert out[-1].tolist() == [3] * 256
    assert [extreme.item() for extreme in out[1:-1].aminmax()] == [0, 0]
