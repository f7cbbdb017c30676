"""What comes before the first run: preparing a graph, and compiling.

Run as a program, it prints one process's compile times as JSON.
"""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

import torch

import gnnc
from common import workloads
from common.machine import Gpu
from common.results import Row
from common.suite import MAIN_CASES, Case
from common.trials import model_of

# The first also pays for opening NVRTC, and for loading the planners' kernels.
COMPILED = [
    (Case("float16", 32), "tiles"),
    *((case, variant) for case in MAIN_CASES for variant in ("no-tiles", "tiles")),
    *((Case("float16", weighted=True), variant) for variant in ("no-tiles", "tiles")),
]
SMALL = workloads.Communities(1024, 16384, 0.5, 64, 256, 0.5, 0.3)


def tenth_of(name: str, seed: int, device: str) -> workloads.Csr:
    """A tenth of the nodes and of the edges, so that the degrees stay the same."""
    full = workloads.COMMUNITIES[name]
    tenth = dataclasses.replace(full, nodes=full.nodes // 10, edges=full.edges // 10)
    return workloads.communities(tenth, torch.Generator(device).manual_seed(seed))


def measure_preparation(gpu: Gpu, csr: workloads.Csr, case: Case) -> Row:
    """From CSR arrays to a program that can run, with its kernels already compiled."""
    seconds, plan_bytes = [], []

    def prepare() -> None:
        gpu.synchronize()
        start = time.perf_counter()
        graph = gnnc.Graph.from_csr(csr.indptr, csr.indices)
        model_of(graph, case).prepare(graph)
        gpu.synchronize()
        seconds.append(time.perf_counter() - start)
        plan_bytes.append(graph.plan_bytes)

    prepare()
    for _ in range(3):
        gpu.free_memory()
        peak_bytes = gpu.peak_bytes(prepare)
    return {
        "edges": csr.indices.numel(),
        "seconds": median(seconds[1:]),
        "csr_bytes": csr.indptr.nbytes + csr.indices.nbytes,
        "plan_bytes": plan_bytes[-1],
        "peak_bytes": peak_bytes,
    }


def measure_compilation(device: str) -> Row:
    """One process finds the kernel cache empty, and the next finds it full."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"GNNC_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        command = [sys.executable, "-m", __name__, device]
        cold, cached = (
            json.loads(subprocess.check_output(command, env=environment)) for _ in range(2)
        )
    return {"cold": cold, "cached": cached}


def _compile_all(device: str) -> list[Row]:
    csr = workloads.communities(SMALL, torch.Generator().manual_seed(0))
    graph = gnnc.Graph.from_csr(csr.indptr.to(device), csr.indices.to(device))
    model_of(graph, Case("float16", 1)).executable_text(graph)  # Profiles the graph.
    rows = []
    for case, variant in COMPILED:
        model = model_of(graph, case, variant)
        start = time.perf_counter()
        model.prepare(graph)
        seconds = time.perf_counter() - start
        kernels = len(
            {step["kernel"] for step in json.loads(model.executable_text(graph))["steps"]}
        )
        rows.append({"case": str(case), "variant": variant, "kernels": kernels, "seconds": seconds})
    return rows


if __name__ == "__main__":
    print(json.dumps(_compile_all(sys.argv[1])))
