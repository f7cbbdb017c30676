"""A full training step of a two-layer GAT, with 128 features and 4 heads of 32, in float32.

A step is the forward pass, a cross-entropy loss over every node, the backward pass and Adam, called
from Python. Its peak memory is what it takes beyond the features, labels, parameters and graph,
and beyond the plans, which are given apart. The gradients are checked against the loss's slope.
"""

from functools import cache

import torch
import torch.nn.functional as F

import gnnc
from common.machine import Gpu
from common.results import Row
from common.trials import Workload
from gnnc._ir.builder import element_type
from kernels.benchmark import Benchmark

WIDTH, HEADS = 128, 4
SLOPE_STEP, SLOPE_TOLERANCE = 1e-2, 1e-2


def gat_text(dtype: torch.dtype) -> str:
    shape = f"{WIDTH}x{element_type(dtype, 'x')}"
    rows, weight, vector = f"tensor<?x{shape}>", f"tensor<{WIDTH}x{shape}>", f"tensor<{shape}>"

    def parameters(n: int) -> str:
        return f"%w{n}: {weight}, %src{n}: {vector}, %dst{n}: {vector}, %b{n}: {vector}"

    def layer(n: int) -> str:
        return f"""%z{n} = gnn.combine %x{n}, %w{n} : {rows}, {weight} -> {rows}
  %a{n} = gnn.gat %graph, %z{n} att_src(%src{n} : {vector}) att_dst(%dst{n} : {vector})
      {{heads = {HEADS} : i32}} : {rows} -> {rows}
  %y{n} = gnn.bias %a{n}, %b{n} : {rows}, {vector}"""

    return f"""
func.func @gat(%graph: !gnn.graph, %x1: {rows}, {parameters(1)}, {parameters(2)}) -> {rows} {{
  {layer(1)}
  %x2 = gnn.activate elu %y1 : {rows}
  {layer(2)}
  return %y2 : {rows}
}}"""


@cache
def _gat(dtype: torch.dtype) -> gnnc.CompiledModel:
    return gnnc.compile(gat_text(dtype))


def measure(gpu: Gpu, workload: Workload, _kind: str, dtype: torch.dtype) -> Row:
    if dtype is not torch.float32:
        raise ValueError("training is measured in float32")
    csr, model = workload.csr, _gat(dtype)
    # A graph of its own holds no other model's plans.
    graph = gnnc.Graph.from_csr(csr.indptr, csr.indices)
    x = torch.randn(csr.nodes, WIDTH, device=gpu.device)
    labels = torch.randint(WIDTH, (csr.nodes,), device=gpu.device)
    shapes = [(WIDTH, WIDTH), (WIDTH,), (WIDTH,), (WIDTH,)] * 2
    parameters = [(torch.randn(s, device=gpu.device) / WIDTH**0.5).requires_grad_() for s in shapes]
    optimizer = torch.optim.Adam(parameters)

    def loss(at: list[torch.Tensor], precision: torch.dtype = torch.float32) -> torch.Tensor:
        return F.cross_entropy(model(graph, x, *at).to(precision), labels)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss(parameters))
        optimizer.step()

    schedule = gnnc.explain(step)
    plan_bytes, peak_bytes, ms = graph.plan_bytes, gpu.peak_bytes(step), gpu.time_eagerly(step)

    gradients = torch.autograd.grad(loss(parameters), parameters)
    length = float(torch.cat([gradient.flatten() for gradient in gradients]).norm())
    ahead, behind = (
        loss(
            [
                p + sign * SLOPE_STEP / length * g
                for p, g in zip(parameters, gradients, strict=True)
            ],
            torch.float64,
        ).item()
        for sign in (1, -1)
    )
    error = abs((ahead - behind) / (2 * SLOPE_STEP) / length - 1)
    if not error <= SLOPE_TOLERANCE:
        raise ArithmeticError(f"wrong: the gradient's length is {error:.1%} from the loss's slope")
    memory = {"peak_bytes": peak_bytes, "plan_bytes": plan_bytes}
    return {"ms": ms, **memory, "error": error, "schedule": schedule}


BENCHMARK = Benchmark("training", measure, ["gat"], types=["float32"])
