"""Fused attention's forward pass, 128 wide: beside gnnc's own sum, and the peers' quoted times.

`dot` has one head of 128, and `gat` and `gatv2` four of 32. Scores, softmax and the weighted sum
are timed, as spmm.py does; the linear maps before them are not. Then the inputs are redrawn, the
output poisoned, and a replay is checked: it must all be finite, and each sampled row must match
float64. The sum has the default schedule, whatever `--techniques` says.
"""

from collections.abc import Callable
from functools import cache, partial

import torch
import torch.nn.functional as F

import gnnc
from common import suite
from common.machine import Gpu
from common.report import TOLERANCE
from common.results import Row
from common.sample import Sample
from common.trials import Problem, Workload
from gnnc._ir import operations
from gnnc._ir.builder import element_type
from kernels.benchmark import Benchmark

NEGATIVE_SLOPE = 0.2


def gatv2_text(dtype: torch.dtype, heads: int, head_width: int, schedule: str | None = None) -> str:
    """Takes the destinations' features, the attention vector and the sources' features."""
    shape = f"{heads * head_width}x{element_type(dtype, 'x')}"
    rows, vector = f"tensor<?x{shape}>", f"tensor<{shape}>"
    return f"""
func.func @gatv2(%graph: !gnn.graph, %r: {rows}, %att: {vector}, %l: {rows}) -> {rows} {{
  %out, %statistics = gnn.aggregate softmax %graph (%ri = destination %r : {rows},
      %a = parameter %att : {vector}, %lj = source %l : {rows})
      {f"schedule {schedule}" if schedule else ""} -> {rows}, tensor<?x{heads}xf32> {{
    %zero = arith.constant 0.0 : f32
    %slope = arith.constant {NEGATIVE_SLOPE} : f32
    %sum = arith.addf %lj, %ri : f32
    %is_positive = arith.cmpf ogt, %sum, %zero : f32
    %leak = arith.mulf %sum, %slope : f32
    %activated = arith.select %is_positive, %sum, %leak : f32
    %product = arith.mulf %a, %activated : f32
    %score = gnn.head_sum %product heads {heads} x {head_width}
    gnn.yield %lj, %score
  }}
  return %out : {rows}
}}"""


def attention_text(kind: str, dtype: torch.dtype, schedule: str | None = None) -> str:
    heads, width = suite.ATTENTION[kind]
    if kind == "gatv2":
        return gatv2_text(dtype, heads, width, schedule)
    score = "dot" if kind == "dot" else "additive"
    return operations.attention_text(score, dtype, heads, width, schedule=schedule)


@cache
def _gatv2(dtype: torch.dtype) -> gnnc.CompiledModel:
    return gnnc.compile(attention_text("gatv2", dtype))


def _expected(kind: str, sample: Sample, inputs: list[torch.Tensor]) -> torch.Tensor:
    query, key, value = inputs
    queries, values = query[sample.destinations].double(), value[sample.sources].double()
    if kind == "dot":
        scores = (queries * key[sample.sources]).sum(2) * key.shape[2] ** -0.5
    elif kind == "gat":
        scores = F.leaky_relu(queries + key[sample.sources], NEGATIVE_SLOPE)
    else:
        scores = (key * F.leaky_relu(queries + values, NEGATIVE_SLOPE)).sum(2)
    return sample.attend(scores, values)


def measure(gpu: Gpu, workload: Workload, kind: str, dtype: torch.dtype) -> Row:
    heads, width = suite.ATTENTION[kind]
    features, scores = (workload.csr.nodes, heads, width), (workload.csr.nodes, heads)
    shapes: dict[str, list[tuple[int, ...]]] = {
        "dot": [features, features, features],
        "gat": [scores, scores, features],
        "gatv2": [features, (heads, width), features],
    }
    inputs = [torch.empty(s, device=gpu.device, dtype=dtype) for s in shapes[kind]]

    def redraw() -> None:
        """Each kind's scores have a deviation of about 1."""
        for tensor in inputs:
            tensor.normal_(0, width**-0.5 if kind == "gatv2" and tensor is inputs[1] else 1)

    additive = partial(gnnc.ops.attention, score="additive")
    functions: dict[str, Callable[..., torch.Tensor]] = {"dot": gnnc.ops.attention, "gat": additive}
    run = partial(functions.get(kind) or _gatv2(dtype), workload.graph, *inputs)
    redraw()
    schedule = gnnc.explain(run)
    ms, rerun = gpu.time(run)
    redraw()
    sample = workload.sample
    error = sample.check_rows(rerun(), _expected(kind, sample, inputs), TOLERANCE[dtype])
    return {"ms": ms, "error": error, "schedule": schedule}


def own_sum(gpu: Gpu, workload: Workload, dtype: torch.dtype) -> Row:
    case = suite.Case(str(dtype).removeprefix("torch."))
    return {"sum_ms": Problem(gpu, workload, case).measure()["ms"]}


BENCHMARK = Benchmark(
    "attention",
    measure,
    list(suite.ATTENTION),
    baseline=own_sum,
    text=attention_text,
    extra_graphs=list(suite.ATTENTION_PEERS),
)
