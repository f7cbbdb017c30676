"""Sum aggregation: gnnc beside cuSPARSE's fastest algorithm, same element type, same node order.

Times are medians of CUDA graph replays with a warm L2 cache, as inside a model. After timing, the
input is redrawn, the output poisoned, and a replay is checked against float64: once on normal
values, and once on small integers, where a single lost edge shows.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise, product
from statistics import median
from typing import TYPE_CHECKING

import torch

from common import cusparse, report, workloads
from common.report import CALLS_PER_REPLAY, TOLERANCE

if TYPE_CHECKING:
    import gnnc  # Imported on use, so that --baselines-only needs no build.


def measure(
    run: Callable[[], torch.Tensor], x: torch.Tensor, exact: torch.Tensor
) -> tuple[float, float, bool]:
    """Milliseconds a call, the relative error, and whether small integers summed exactly."""
    run()
    with torch.cuda.graph(replay := torch.cuda.CUDAGraph()):
        for _ in range(CALLS_PER_REPLAY):
            y = run()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(10)]
    for event in events:
        replay.replay()
        event.record()

    def rerun() -> tuple[torch.Tensor, torch.Tensor]:
        y.fill_(float("nan"))
        replay.replay()
        return y, exact @ x.double()

    x.random_(-1, 2)
    found, expected = rerun()
    sums_exactly = torch.equal(found, expected.to(x.dtype))
    x.normal_()
    error = report.relative_error(*rerun())
    ms = median(a.elapsed_time(b) for a, b in pairwise(events)) / CALLS_PER_REPLAY
    return ms, error, sums_exactly


def measure_gnnc(
    prepare: Callable[[], "gnnc.Graph"],
    x: torch.Tensor,
    weights: torch.Tensor | None,
    exact: torch.Tensor,
    label: str,
) -> dict[str, float]:
    from gnnc.ops import spmm

    start = time.perf_counter()
    run = partial(spmm, prepare(), x, weights)
    run()
    torch.cuda.synchronize()
    first_call_s = time.perf_counter() - start
    ms, error, sums_exactly = measure(run, x, exact)
    if not (sums_exactly and error <= TOLERANCE[x.dtype]):
        raise SystemExit(f"{label}: wrong, {error=:.1e}, {sums_exactly=}")
    return {"gnnc_ms": ms, "error": error, "first_call_s": first_call_s}


def measure_graph(name: str, args: argparse.Namespace, table: report.Table) -> None:
    graph = workloads.load(name, args.graph_dir, args.seed)
    if args.weighted:
        eighths = torch.randint_like(graph.indices, 1, 17)
    else:
        eighths = torch.full_like(graph.indices, 8)
    shape = (graph.nodes, graph.nodes)
    exact = torch.sparse_csr_tensor(graph.indptr, graph.indices, eighths.double() / 8, shape)

    @cache
    def prepare() -> "gnnc.Graph":
        """Once per graph, within the time of its first call."""
        from gnnc import Graph

        return Graph.from_csr(graph.indptr, graph.indices)

    for kind, width in product(args.types.split(","), map(int, args.widths.split(","))):
        dtype = getattr(torch, kind)
        case = f"{str(dtype).removeprefix('torch.')}x{width}" + "-weighted" * args.weighted
        values = exact.values().to(dtype)
        x = torch.randn(graph.nodes, width, device="cuda", dtype=dtype)
        variants = cusparse.variants(graph, values, x)
        tried = [(*measure(run, x, exact)[:2], label) for label, run in variants]
        ms, error, baseline = min(t for t in tried if t[1] <= 10 * TOLERANCE[dtype])
        ours = {}
        if not args.baselines_only:
            weights = values if args.weighted else None
            ours = measure_gnnc(prepare, x, weights, exact, f"{name}, {case}")
        table.add(
            graph=name, case=case, baseline=baseline, baseline_ms=ms, baseline_error=error, **ours
        )


def main() -> None:
    parser = report.options(__doc__)
    parser.add_argument("--widths", default="128")
    parser.add_argument("--types", default="float16,float32")
    parser.add_argument("--weighted", action="store_true", help="pass edge weights with each call")
    parser.add_argument("--baselines-only", action="store_true", help="run without gnnc")
    args = report.parse(parser)
    if not torch.cuda.is_available():
        parser.error("the benchmark needs a CUDA GPU")
    table = report.Table(args.json)
    for name in args.graphs:
        measure_graph(name, args, table)
    table.summarize()


if __name__ == "__main__":
    main()
