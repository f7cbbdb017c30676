"""Times PyG's convolutions after `gnnc.accelerate`, beside eager torch and `torch.compile`.

Compiling is most of the work, so several processes do that together. They then take turns to time
their layers, with the GPU to themselves. gnnc's outputs and gradients are checked against eager's.
"""

import argparse
import copy
import multiprocessing
import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

import gnnc
from common import report, workloads
from models.convolutions import arguments, layers
from networks import TOLERANCE

Step = Callable[[], Any]
WIDTH, EDGE_WIDTH, DEGREE = 128, 16, 14
# PyG gives each edge a matrix in these, so they get fewer features.
NARROW, NARROW_WIDTH = ("FastRGCNConv", "NNConv", "RGATConv"), 32
# Its attention among all nodes would be all of its time.
LEFT_OUT = "GPSConv"
SETTLING_STEPS, WARM_UP_SECONDS, TIMED_STEPS = 30, 0.04, 7


def build(name: str, nodes: int, device: str, inputs_by_width: dict[int, Any]) -> tuple[Any, Any]:
    width = NARROW_WIDTH if name in NARROW else WIDTH
    graph = workloads.Communities(nodes, nodes * DEGREE, 0.9, 64, 2048, 0.4, 0.35)
    rng = torch.Generator(device).manual_seed(0)

    def draw_edges() -> Tensor:  # Sorted by source, as PyG's datasets are.
        return workloads.communities(graph, rng).edge_index().flip(0).long()

    torch.manual_seed(0)
    if width not in inputs_by_width:
        with torch.device(device):
            inputs_by_width[width] = arguments(width, EDGE_WIDTH, nodes, draw_edges)
    make, names = layers(width, EDGE_WIDTH)[name]
    torch.manual_seed(0)
    return make().to(device), [inputs_by_width[width][each] for each in names.split()]


def step_of(layer: Any, inputs: list[Any], phase: str) -> Step:
    leaves = [t for t in (*tree_leaves(inputs), *layer.parameters()) if t.requires_grad]

    def step() -> Any:
        with torch.set_grad_enabled(phase == "train"):
            outputs = tree_leaves(layer(*inputs))
        if phase == "infer":
            return outputs
        # The gradients of half the outputs' squared norm, with no time spent on a loss.
        slopes = [each.detach() for each in outputs]
        return torch.autograd.grad(outputs, leaves, slopes, materialize_grads=True)

    return step


def warm_up(step: Step) -> str:
    """Why it fails, if it does."""
    try:
        step()
    except Exception as failure:
        return repr(failure)[:80]
    return ""


def prepare(layer: nn.Module, inputs: list[Any], compiles: bool) -> Iterator[tuple[Any, Any]]:
    """For each phase, the start of its row, and each side's step, ready to be timed."""
    sides: dict[str, Any] = {"eager": layer, "gnnc": copy.deepcopy(layer)}
    gnnc.accelerate(sides["gnnc"])
    if compiles:
        sides["compiled"] = torch.compile(copy.deepcopy(layer), dynamic=False)
    for phase in "infer", "train":
        steps = {side: step_of(each, inputs, phase) for side, each in sides.items()}
        for _ in range(SETTLING_STEPS):
            steps["gnnc"]()
        ours, theirs = (torch.cat([t.flatten() for t in steps[s]()]) for s in ("gnnc", "eager"))
        row: dict[str, Any] = {"case": phase, "error": report.relative_error(ours, theirs)}
        torch.cuda.empty_cache()
        if compiles and (failure := warm_up(steps["compiled"])):
            # Inductor 2.11 fails an assertion in that analysis of some backward passes.
            options: dict[str, Any] = {"triton.coalesce_tiling_analysis": False}
            retried = torch.compile(copy.deepcopy(layer), dynamic=False, options=options)
            steps["compiled"] = step_of(retried, inputs, phase)
            row["compiled_failure"] = failure
            if warm_up(steps["compiled"]):
                del steps["compiled"]
        torch.cuda.empty_cache()
        yield row, steps


def milliseconds(step: Step) -> float:
    def clock() -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()

    end = clock() + WARM_UP_SECONDS
    while clock() < end:
        step()
    times = []
    for _ in range(TIMED_STEPS):
        start = clock()
        step()
        times.append(clock() - start)
    return median(times) * 1e3


def work(args: argparse.Namespace, names: Any, all_ready: Any, turn: Any) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # Layers share PyG's functions, and each compiles them again.
    limits = {"recompile_limit": 256, "accumulated_recompile_limit": 4096}
    device, inputs_by_width = "cuda" if torch.cuda.is_available() else "cpu", dict[int, Any]()
    ready = []
    with torch._dynamo.config.patch(limits):
        for name in iter(names.get, None):
            try:
                layer, inputs = build(name, args.nodes, device, inputs_by_width)
                for row, steps in prepare(layer, inputs, args.compile):
                    ready.append(({"layer": name, **row}, steps))
            except Exception as failure:  # The other processes wait for this one.
                print(name, "failed:", str(failure)[:200], flush=True)
        all_ready.wait()
        with turn:
            for row, steps in ready:
                row |= {f"{side}_ms": milliseconds(step) for side, step in steps.items()}
                theirs = [row[f"{side}_ms"] for side in steps if side != "gnnc"]
                # Against eager torch alone, such a layer would flatter the mean.
                row["baseline_ms"] = None if args.compile and len(theirs) < 2 else min(theirs)
            torch.cuda.empty_cache()
    return [row for row, _ in ready]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("layers", nargs="*", default=[n for n in layers(WIDTH, EDGE_WIDTH) if n != LEFT_OUT])
    add("--nodes", type=int, default=50_000)
    add("--jobs", type=int, default=10, help="each needs up to 8 GB of the GPU's memory")
    add("--compile", action=argparse.BooleanOptionalAction, default=True, help="PyG's second run")
    add("--json", type=Path, help="also write the rows here")
    args = parser.parse_args()
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(args.jobs) as pool:
        names = manager.Queue()
        for name in [*args.layers, *[None] * args.jobs]:
            names.put(name)
        shared = args, names, manager.Barrier(args.jobs), manager.Lock()
        rows = [row for own in pool.starmap(work, [shared] * args.jobs, 1) for row in own]
    table = report.Table(args.json)
    for row in sorted(rows, key=lambda row: row["layer"]):
        table.add(**row)
    table.summarize()
    right = [row["layer"] for row in rows if row["error"] <= TOLERANCE[row["case"]]]
    if others := [name for name in args.layers if right.count(name) < len(TOLERANCE)]:
        raise SystemExit(f"failed or wrong: {', '.join(others)}")


if __name__ == "__main__":
    main()
