"""A whole layer, 128 features in and out, with its product fused into the aggregation or not.

`gcn` is GCNConv and a ReLU. `gin` is GINConv with one Linear and a ReLU. Timed as spmm.py does, and
checked as attention.py does.
"""

from functools import cache, partial

import torch

import gnnc
from common import suite
from common.machine import Gpu
from common.report import TOLERANCE
from common.results import Row
from common.trials import Workload
from gnnc._ir.builder import element_type
from kernels.benchmark import Benchmark

WIDTH = 128
# A layer rounds to its type up to this many times where a sum does once.
ROUNDINGS = 3


def layer_text(kind: str, dtype: torch.dtype) -> str:
    shape = f"{WIDTH}x{element_type(dtype, 'x')}"
    rows, weight, bias = f"tensor<?x{shape}>", f"tensor<{WIDTH}x{shape}>", f"tensor<{shape}>"
    body = {
        "gcn": f"%y = gnn.gcn %graph, %x weight(%w : {weight}) bias(%b : {bias})"
        f" : {rows} -> {rows}",
        "gin": f"""%sum = gnn.gin %graph, %x : {rows} -> {rows}
  %product = gnn.combine %sum, %w : {rows}, {weight} -> {rows}
  %y = gnn.bias %product, %b : {rows}, {bias}""",
    }
    return f"""
func.func @{kind}(%graph: !gnn.graph, %x: {rows}, %w: {weight}, %b: {bias}) -> {rows} {{
  {body[kind]}
  %out = gnn.activate relu %y : {rows}
  return %out : {rows}
}}"""


@cache
def _layer(kind: str, dtype: torch.dtype) -> gnnc.CompiledModel:
    return gnnc.compile(layer_text(kind, dtype))


def _aggregated(kind: str, workload: Workload, x: torch.Tensor) -> torch.Tensor:
    csr, sample = workload.csr, workload.sample
    own, messages = x[sample.rows].double(), x[sample.sources].double()
    if kind == "gin":
        return own + sample.sum(messages)
    # Each node's loops are replaced by one.
    degrees = csr.indptr.diff()
    loops = csr.indices[torch.repeat_interleave(degrees) == csr.indices]
    scale = (degrees + 1 - loops.bincount(minlength=csr.nodes)).double().rsqrt()[:, None]
    weights = scale[sample.sources] * (sample.sources != sample.destinations)[:, None]
    return scale[sample.rows] * (scale[sample.rows] * own + sample.sum(weights * messages))


def measure(gpu: Gpu, workload: Workload, kind: str, dtype: torch.dtype) -> Row:
    draw = partial(torch.randn, device=gpu.device, dtype=dtype)
    # The bias is small, so that it hides no error in a GCN's small sums.
    x, weight, bias = (
        draw(workload.csr.nodes, WIDTH),
        draw(WIDTH, WIDTH) / WIDTH**0.5,
        draw(WIDTH) / 100,
    )
    run = partial(_layer(kind, dtype), workload.graph, x, weight, bias)
    schedule = gnnc.explain(run)
    ms, rerun = gpu.time(run)
    x.normal_()
    expected = (_aggregated(kind, workload, x) @ weight.double().T + bias).relu()
    error = workload.sample.check_rows(rerun(), expected, ROUNDINGS * TOLERANCE[dtype])
    return {"ms": ms, "launches": gpu.count_launches(run), "error": error, "schedule": schedule}


BENCHMARK = Benchmark("layers", measure, suite.LAYERS, variants=suite.FUSIONS, text=layer_text)
