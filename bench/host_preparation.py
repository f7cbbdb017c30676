"""Seconds to prepare a graph on the host, beside a sort of as many keys. It needs no GPU.

Preparing is checking the indices, clustering, and profiling: what a compiler needs of a graph.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial

import torch

import gnnc
from common import workloads
from common.suite import Case
from common.trials import model_of
from page.markdown import number

# Two sizes of one model, with the same degrees.
SIZES = {
    f"{edges:,} edges, generated": workloads.Communities(edges // 50, edges, 1, 256, 4096, 0.5, 0.3)
    for edges in (2_000_000, 20_000_000)
}


def seconds(action: Callable[[], object]) -> str:
    start = time.perf_counter()
    action()
    return number(time.perf_counter() - start)


def prepare(csr: workloads.Csr) -> None:
    graph = gnnc.Graph.from_csr(csr.indptr, csr.indices)
    model_of(graph, Case("float32")).executable_text(graph)


def print_row(name: str, csr: workloads.Csr) -> None:
    csr = workloads.Csr(csr.indptr.cpu(), csr.indices.cpu())
    keys = torch.randint(2**62, csr.indices.shape)
    print("|", name, "|", seconds(partial(prepare, csr)), "|", seconds(keys.sort), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", help=".npz files to prepare as well")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"  # It only generates graphs.
    prepare(workloads.mesh(4, "cpu"))  # Loads the compiler.
    print(f"On {len(os.sched_getaffinity(0))} cores.\n")
    print("| graph | preparing, s | `torch.sort`, s |\n|---|--:|--:|")
    for name, model in SIZES.items():
        print_row(name, workloads.communities(model, torch.Generator(device).manual_seed(0)))
    for name in args.graphs:
        print_row(workloads.label(name), workloads.load(name, None, device="cpu"))


if __name__ == "__main__":
    main()
