"""The kernels for older GPUs, under those GPUs' limits, timed on this one.

It shows what `mma.sync` and less shared memory cost, and not how fast those GPUs are. Each result
is checked against that of the first target.
"""

from collections.abc import Iterator
from functools import partial

import torch

import gnnc
from common import machine, report, workloads
from common.suite import Case
from common.trials import model_of
from gnnc._torch.model import Model
from kernels.attention import attention_text

TARGETS = "sm_90a", "sm_80", "sm_86"
WIDTH = 128
EDGE_NETWORK = """
!rows = tensor<?x128xf16>
!weight = tensor<128x128xf16>
func.func @network(%graph: !gnn.graph, %x: !rows, %w: !weight) -> !rows {
  %hidden = gnn.edge_map %graph (%j = source %x : !rows, %i = destination %x : !rows) -> !rows {
    %sum = arith.addf %j, %i : f32
    %activated = math.tanh %sum : f32
    gnn.yield %activated
  }
  %messages = gnn.combine %hidden, %w : !rows, !weight -> !rows
  %y = gnn.aggregate max %graph (%m = edge %messages : !rows) -> !rows { gnn.yield %m }
  return %y : !rows
}"""


def cases(graph: gnnc.Graph) -> Iterator[tuple[str, str, list[torch.Tensor]]]:
    """Each one's name, model and inputs."""
    x = torch.randn(3, graph.num_sources, WIDTH, device=graph.device)
    yield "sum, float16", model_of(graph, Case("float16")).text, [x[0].half()]
    yield "sum, float32", model_of(graph, Case("float32")).text, [x[0]]
    scale = x.new_full((1,), WIDTH**-0.5)
    yield "dot attention, float16", attention_text("dot", torch.float16), [*x.half(), scale]
    yield "edge network, float16", EDGE_NETWORK, [x[0].half(), (x[1, :WIDTH] / 8).half()]


def run(model: Model, graph: gnnc.Graph, inputs: list[torch.Tensor]) -> torch.Tensor:
    return model(graph, *inputs)[0]


def main() -> None:
    args, gpu = report.parse(report.options(__doc__)), machine.Gpu()
    print("| graph | case |", " | ".join(f"`{target}`, ms" for target in TARGETS), "|")
    print("|---|---|" + "--:|" * len(TARGETS))
    for name in args.graphs:
        csr = workloads.load(name, args.graph_dir, args.seed, gpu.device)
        graph = gnnc.Graph.from_csr(csr.indptr, csr.indices)
        for case, text, inputs in cases(graph):
            runs = [gpu.time(partial(run, Model(text, each), graph, inputs)) for each in TARGETS]
            first, *others = (rerun() for _, rerun in runs)
            error = max(report.relative_error(each, first) for each in others)
            if not error <= 2 * report.TOLERANCE[first.dtype]:
                raise SystemExit(f"{name}, {case}: wrong result, with an error of {error:.1e}")
            print(f"| {name} | {case} |", " | ".join(f"{ms:.3g}" for ms, _ in runs), "|")


if __name__ == "__main__":
    main()
