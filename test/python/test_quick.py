"""Quick graphs: planned on the GPU without waiting for it, and compiled for once."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import gnnc
from gnnc._torch.model import Model

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

LONG_DELAY_CYCLES = 1_000_000_000
WIDTH = 24
ELEMENTS = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}

# Its gradient needs the transpose, self loops and both kinds of dense product.
MODEL = gnnc.compile("""
!x = tensor<?x24xf32>
!w = tensor<24x24xf32>
!e = tensor<?xf32>
func.func @model(%g: !gnn.graph, %x: !x, %e: !e, %w: !w) -> !x {
  %z = gnn.combine %x, %w : !x, !w -> !x
  %looped = gnn.self_loops %g
  %y = gnn.aggregate sum %looped (%zj = source %z : !x, %a = edge %e : !e) -> !x {
    %message = arith.mulf %zj, %a : f32
    gnn.yield %message
  }
  return %y : !x
}""")


def batch(sources, destinations, count, device="cuda"):
    """Unsorted edges with hubs at both ends, repeats, and no loops; then the model's inputs."""
    ends = [(torch.rand(count, device=device) ** 4 * n).long() for n in (sources, destinations)]
    edges = torch.stack(
        [torch.where(ends[0] == ends[1], (ends[0] + 1) % sources, ends[0]), ends[1]]
    )
    shapes = (sources, WIDTH), (count,), (WIDTH, WIDTH)
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    return edges, (sources, destinations), inputs


def with_gradients(out, inputs):
    return [out.detach(), *torch.autograd.grad(out.square().sum(), inputs)]


def quick(edges, sizes):
    return gnnc.Graph.from_edge_index(edges, sizes, quick=True)


def step(edges, sizes, inputs):
    return with_gradients(MODEL(quick(edges, sizes), *inputs), inputs)


def assert_right(found, edges, sizes, inputs):
    x, weights, w = inputs = [tensor.detach().double().requires_grad_() for tensor in inputs]
    z = x @ w.T
    own = torch.nn.functional.pad(z, (0, 0, 0, sizes[1] - sizes[0]))
    out = own.index_add(0, edges[1], z[edges[0]] * weights[:, None])
    for actual, expected in zip(found, with_gradients(out, inputs), strict=True):
        assert (actual - expected).norm() <= 1e-5 * expected.norm()


@pytest.mark.parametrize("shape", [(300, 70, 5000), (70, 300, 5000), (9, 4, 0), (2, 1, 3)])
def test_results_and_gradients(device, shape):
    given = batch(*shape, device)
    assert_right(step(*given), *given)


def test_a_transpose_is_quick_and_a_full_graph_is_not(device):
    edges = torch.tensor([[0, 2], [1, 1]], dtype=torch.int32, device=device)
    graph = quick(edges, (3, 2)).transposed()
    assert graph.is_quick
    assert not gnnc.Graph.from_edge_index(edges, (3, 2)).is_quick
    x = torch.tensor([[1.0], [10.0]], device=device)
    assert gnnc.ops.spmm(graph, x).tolist() == [[10], [0], [10]]


def test_the_cpu_rejects_a_bad_index_at_once():
    with pytest.raises(ValueError, match="edge 1 has destination 2, but the graph has 2 dest"):
        quick(torch.tensor([[0, 2], [1, 2]]), (3, 2))


@needs_gpu
def test_a_large_block_has_the_same_bits_each_time():
    given = batch(200_000, 50_000, 1_000_000)
    first = step(*given)
    assert_right(first, *given)
    for _ in range(3):
        assert all(map(torch.equal, step(*given), first))


@needs_gpu
def test_fresh_batches_compile_nothing(monkeypatch):
    step(*batch(50, 20, 100))
    monkeypatch.setattr(Model, "compile", lambda *_: pytest.fail("a batch was compiled for"))
    for sources, destinations, count in torch.randint(2, 6000, (200, 3)).tolist():
        given = batch(sources, destinations, 5 * count)
        assert_right(step(*given), *given)


@needs_gpu
@pytest.mark.parametrize("width", [7, 256])
def test_products_of_nearby_sizes_are_exact(dtype, width):
    rows, weight = (f"tensor<{size}x{width}x{ELEMENTS[dtype]}>" for size in ("?", width))
    product = gnnc.compile(f"""
      func.func @product(%g: !gnn.graph, %x: {rows}, %w: {weight}) -> {rows} {{
        %y = gnn.combine %x, %w : {rows}, {weight} -> {rows}
        return %y : {rows}
      }}""")
    no_edges = torch.empty(2, 0, dtype=torch.long, device="cuda")
    for count in [*range(1, 20), *torch.randint(20, 40_000, (30,)).tolist()]:
        x, w, dy = (torch.randint(-1, 2, (n, width), device="cuda") for n in (count, width, count))
        inputs = [tensor.to(dtype).requires_grad_() for tensor in (x, w)]
        y = product(quick(no_edges, count), *inputs)
        found = y, *torch.autograd.grad(y, inputs, dy.to(dtype))
        x, w, dy = x.double(), w.double(), dy.double()
        for actual, expected in zip(found, (x @ w.T, dy @ w, dy.T @ x), strict=True):
            assert torch.equal(actual, expected.to(dtype))


@needs_gpu
def test_a_step_ends_while_the_gpu_is_still_busy():
    # The driver may wait when it first loads a kernel, and so may torch when it first allocates.
    step(*batch(30_000, 9000, 100_000))
    given = batch(30_000, 9000, 100_000)
    torch.cuda._sleep(LONG_DELAY_CYCLES)
    slept = torch.cuda.current_stream().record_event()
    found = step(*given)
    assert not slept.query()
    assert_right(found, *given)


@needs_gpu
def test_a_cuda_graph_replans_at_each_replay():
    edges, sizes, inputs = batch(3000, 900, 20_000)
    step(edges, sizes, inputs)
    replay = torch.cuda.CUDAGraph()
    with torch.cuda.graph(replay):
        found = step(edges, sizes, inputs)
    for _ in range(3):
        edges.copy_(batch(3000, 900, 20_000)[0])
        replay.replay()
        assert_right(found, edges, sizes, inputs)


@needs_gpu
@pytest.mark.parametrize("is_planned", [False, True])
def test_a_capture_that_is_never_replayed_leaves_a_graph_usable(is_planned):
    edges, sizes, inputs = batch(3000, 900, 20_000)
    step(edges, sizes, inputs)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        graph = quick(edges, sizes)
        if is_planned:
            MODEL(graph, *inputs)
    with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream):
        MODEL(graph, *inputs)
    assert_right(with_gradients(MODEL(graph, *inputs), inputs), edges, sizes, inputs)


@needs_gpu
@pytest.mark.parametrize("is_planned", [False, True])
def test_another_stream_waits_for_the_edges_and_the_plan(is_planned):
    step(*batch(3000, 900, 20_000))
    edges, sizes, inputs = batch(3000, 900, 20_000)
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(first):
        torch.cuda._sleep(LONG_DELAY_CYCLES // 5)
        graph = quick(edges, sizes)
        if is_planned:
            MODEL(graph, *inputs)
    with torch.cuda.stream(second):
        assert_right(with_gradients(MODEL(graph, *inputs), inputs), edges, sizes, inputs)


@needs_gpu
def test_forced_tiles_plan_in_full():
    given = batch(300, 70, 5000)
    with gnnc.scheduling(tiles=True, reorder=True):
        assert "gnn.tiling" in gnnc.explain(step, *given)
        assert_right(step(*given), *given)


@needs_gpu
def test_threads_share_a_graph_that_is_not_yet_planned():
    edges, sizes, inputs = batch(3000, 900, 20_000)
    expected = step(edges, sizes, inputs)[0]
    graph = quick(edges, sizes)
    torch.cuda.synchronize()

    def run(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            return torch.equal(MODEL(graph, *inputs), expected)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(run, range(32)))


def bad_graph():
    edges = torch.tensor([[0, 2**40, 1, -1, 2], [1, 0, 7, 0, 1]], device="cuda")
    return quick(edges, (3, 2))


BAD_EDGE = f"edge 1 has source {2**40}, but the graph has 3 source nodes"


@needs_gpu
def test_a_bad_edge_gives_nan_and_a_check_names_the_first():
    graph = bad_graph()
    for _ in range(2):
        with pytest.raises(ValueError, match=BAD_EDGE):
            graph.check()
    x = torch.tensor([[1.0], [10.0], [100.0]], device="cuda", requires_grad=True)
    out = gnnc.ops.spmm(graph, x)
    assert out.isnan().all()
    assert torch.autograd.grad(out, x, torch.ones_like(out))[0].isnan().all()
    assert gnnc.ops.spmm(graph.transposed(), x[:2]).isnan().all()


@needs_gpu
def test_a_later_call_on_the_same_thread_reports_a_bad_edge_once():
    given = batch(50, 20, 100)
    bad_graph()
    gc.collect()
    torch.cuda.synchronize()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(quick, *given[:2]).result()
    with pytest.raises(ValueError, match=f"given earlier.*{BAD_EDGE}"):
        step(*given)
    assert_right(step(*given), *given)
