"""Hardware counters of the kernels that gain least, from Nsight Compute (`ncu`).

Each case runs once, with a warm L2 cache. Its longest kernel is shown.
"""

import csv
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import groupby
from operator import itemgetter
from tempfile import NamedTemporaryFile
from typing import Any

import torch

import gnnc
from common import report, workloads
from common.trials import scheduled

WIDTH, HEADS = 128, 4
# A graph, an operation, its type, and any forced techniques.
CASES = [
    ("github", "sum", "float32", ""),
    ("tolokers", "sum", "float32", ""),
    ("blogcatalog", "sum", "float32", ""),
    ("soc-slashdot0902", "sum", "float32", ""),
    ("ogbl-ddi", "sum", "float32", ""),
    ("collab", "weighted sum", "float32", ""),
    ("collab", "GAT", "float32", ""),
    ("collab", "GAT's backward pass", "float32", ""),
    ("arxiv-like", "GAT's backward pass", "float32", ""),
    ("uniform", "sum", "float32", ""),
    ("mesh-like", "sum", "float16", ""),
    ("mesh-like", "sum", "float16", "specialize"),
    ("proteins-like", "sum", "float32", ""),
    ("proteins-like", "sum", "float32", "no-sparse"),
    ("products-like", "sum", "float16", ""),
    ("products-like", "sum", "float32", ""),
    ("reddit-like", "sum", "float16", ""),
    ("reddit-like", "sum", "float16", "sparse"),
    ("reddit-like", "sum", "float16", "no-specialize"),
    ("reddit-like", "sum", "float32", ""),
    ("reddit-like", "weighted sum", "float16", ""),
    ("reddit-like", "weighted sum", "float32", ""),
    ("reddit-like", "dot attention", "float16", ""),
    ("reddit-like", "GAT", "float32", ""),
]
TIME = "gpu__time_duration.sum"
UNITS = {
    "memory": "dram__throughput",
    "L2": "lts__throughput",
    "L1": "l1tex__throughput",
    "issue": "sm__issue_active",
    "Tensor Cores": "sm__pipe_tensor_cycles_active",
}
SHARES = [f"{counter}.avg.pct_of_peak_sustained_elapsed" for counter in UNITS.values()]
# A kernel of torch's, which marks where each case starts.
MARKER = "spin_kernel"


def call_of(operation: str, graph: gnnc.Graph, dtype: torch.dtype) -> Callable[[], object]:
    draw, nodes = partial(torch.randn, device=graph.device, dtype=dtype), graph.num_sources
    if operation.startswith("GAT"):
        shapes = (HEADS,), (HEADS,), (HEADS, WIDTH // HEADS)
        inputs = [draw(nodes, *shape, requires_grad=operation != "GAT") for shape in shapes]
        query, key, values = inputs
        forward = partial(gnnc.ops.attention, graph, query, key, values, score="additive")
        if operation == "GAT":
            return forward
        return partial(torch.autograd.grad, forward(), inputs, values, retain_graph=True)
    if operation == "dot attention":
        return partial(gnnc.ops.attention, graph, *draw(3, nodes, 1, WIDTH))
    weights = draw(graph.num_edges) if operation == "weighted sum" else None
    return partial(gnnc.ops.spmm, graph, draw(nodes, WIDTH), weights)


def run_cases(cases: list[tuple[str, str, str, str]], args: Any) -> None:
    for name, own in groupby(cases, itemgetter(0)):
        csr = workloads.load(name, args.graph_dir, args.seed)
        graph = gnnc.Graph.from_csr(csr.indptr, csr.indices)
        for _, operation, kind, techniques in own:
            with scheduled(techniques):
                (call := call_of(operation, graph, getattr(torch, kind)))()
                with torch.cuda.profiler.profile():
                    torch.cuda._sleep(1)
                    call()


def read_counters() -> list[list[dict[str, str]]]:
    """Runs this program again under ncu. For each case, it gives a row for each kernel."""
    with NamedTemporaryFile("r") as log:
        options = "--profile-from-start off --clock-control none --cache-control none --page raw"
        output = ["--csv", "--print-units", "base", "--log-file", log.name]
        metrics = ["--metrics", ",".join([TIME, *SHARES])]
        program = [sys.executable, *sys.argv, "--profiled"]
        subprocess.run(["ncu", *options.split(), *output, *metrics, *program], check=True)
        _units, *rows = csv.DictReader(line for line in log if line.startswith('"'))
    runs = groupby(rows, lambda row: MARKER in row["Kernel Name"])
    return [[*kernels] for is_marker, kernels in runs if not is_marker]


def milliseconds(kernel: dict[str, str]) -> float:
    return float(kernel[TIME].replace(",", "")) / 1e6


def main() -> None:
    parser = report.options(__doc__)
    parser.add_argument("--profiled", action="store_true", help="only run the cases")
    args = report.parse(parser)
    cases = [case for case in CASES if case[0] in args.graphs]
    if args.profiled:
        run_cases(cases, args)
        return
    print("| graph | case | kernel | ms |", " | ".join(UNITS), "|")
    print("|---|---|---|" + "--:|" * (1 + len(UNITS)))
    for (name, *case), kernels in zip(cases, read_counters(), strict=True):
        longest = max(kernels, key=milliseconds)
        cells = [name, ", ".join(filter(None, case)), longest["Kernel Name"]]
        cells += [f"{milliseconds(longest):.3g}", *(f"{float(longest[s]):.0f}%" for s in SHARES)]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
