"""A dot product for each edge, 128 wide: gnnc beside cuSPARSE, same type, same node and edge order.

Timed as spmm.py does. Then the inputs are redrawn, the output poisoned, and a replay is checked: it
must all be finite, and sampled rows' edges must match float64, exactly so on small integers.
"""

from functools import partial

import torch

import gnnc
from common.machine import Gpu, Run
from common.report import TOLERANCE, relative_error
from common.results import Row
from common.trials import Workload
from gnnc._ir.operations import sddmm_text
from kernels.benchmark import Benchmark

WIDTH = 128


def _operands(gpu: Gpu, workload: Workload, dtype: torch.dtype) -> list[torch.Tensor]:
    return [torch.randn(workload.csr.nodes, WIDTH, device=gpu.device, dtype=dtype) for _ in "ab"]


def _compare(workload: Workload, a: torch.Tensor, b: torch.Tensor, found: torch.Tensor) -> float:
    if not found.isfinite().all():
        return torch.inf
    sample = workload.sample
    expected = (a[sample.sources].double() * b[sample.destinations]).sum(1)
    return relative_error(found[sample.edges], expected)


def cusparse(gpu: Gpu, workload: Workload, dtype: torch.dtype) -> Row:
    a, b = _operands(gpu, workload, dtype)
    tried = []
    for name, run in gpu.sddmm_baselines(workload.csr, a, b):
        # It may multiply its old output by zero, so that can't be poisoned with NaN.
        ms, rerun = gpu.time(run, poison=1000)
        if _compare(workload, a.normal_(), b.normal_(), rerun()) <= 10 * TOLERANCE[dtype]:
            tried.append((ms, name))
    if not tried:
        raise ArithmeticError(f"cuSPARSE has no accurate SDDMM in {dtype}")
    return dict(zip(("baseline_ms", "baseline"), min(tried), strict=True))


def measure(gpu: Gpu, workload: Workload, op: str, dtype: torch.dtype) -> Row:
    a, b = _operands(gpu, workload, dtype)
    run: Run = partial(gnnc.ops.sddmm, workload.graph, a, b, op)
    schedule = gnnc.explain(run)
    ms, rerun = gpu.time(run)
    is_exact = _compare(workload, a.random_(-1, 2), b.random_(-1, 2), rerun()) == 0
    error = _compare(workload, a.normal_(), b.normal_(), rerun())
    if not (is_exact and error <= TOLERANCE[dtype]):
        raise ArithmeticError(f"wrong, {error=:.1e}, {is_exact=}; {schedule}")
    return {"ms": ms, "error": error, "schedule": schedule}


BENCHMARK = Benchmark(
    "sddmm",
    measure,
    ["dot"],
    baseline=cusparse,
    text=lambda op, dtype: sddmm_text(dtype, WIDTH, op),
)
