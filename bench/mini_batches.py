"""Training steps on fresh mini-batches: gnnc.nn beside PyG, eager and compiled.

Both sides run the same model code on the same batches: three layers, 128 wide, float32, with
`trim_to_layer` on sampled batches, cross entropy and fused Adam. A time is the wall clock over all
the batches, in milliseconds for each. Planning and padding are in it, and sampling is not.

Each side runs with torch's defaults, then with the backward pass on the caller's thread, and then
padded to one shape and replayed as a CUDA graph.
"""

import argparse
import copy
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest import mock

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.utils import trim_to_layer

import gnnc.nn
from common import workloads
from common.report import relative_error
from gnnc._native.capi import library
from models.baselines import LAYERS, WIDTH
from page.markdown import number

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from batches import Batch, Padding, capture, molecules, sample

FAN_OUTS = 15, 10, 5
WARM_UP = 10
TOLERANCE = 1e-3
MODES = "default", "one-thread", "captured"

Step = Callable[[Batch], None]


class Data(NamedTuple):
    """A batch's features are the first rows of `x`, since 200 batches' own would not fit a GPU."""

    batches: list[Batch]
    x: Tensor
    labels: Tensor


class Model(nn.Module):
    def __init__(self, kind: str, layers: ModuleType) -> None:
        super().__init__()
        self.layers = nn.ModuleList(LAYERS[kind](layers) for _ in FAN_OUTS)

    def forward(self, x: Tensor, batch: Batch, labels: Tensor) -> Tensor:
        """The loss."""
        nodes, edge_index, nodes_per_hop, edges_per_hop = batch
        is_sampled = len(edges_per_hop) > 1
        for i, layer in enumerate(self.layers):
            if is_sampled:
                x, edge_index, _ = trim_to_layer(i, nodes_per_hop, edges_per_hop, x, edge_index)
            x = layer(x.relu() if i else x, edge_index)
        if is_sampled:
            return nn.functional.cross_entropy(x[: len(labels)], labels)
        pooled = x.new_zeros(len(labels) + 1, WIDTH).index_add_(0, nodes, x)
        return nn.functional.cross_entropy(pooled[1:], labels)


def make_data(source: str, count: int, size: int, device: str) -> Data:
    torch.manual_seed(0)
    if source == "molecules-like":
        batches = [molecules(size, device) for _ in range(count)]
    else:
        csr = workloads.load(source, None, device=device)
        seeds = (torch.randperm(csr.nodes, device=device)[:size] for _ in range(count))
        batches = [sample(csr.indptr, csr.indices, each, FAN_OUTS) for each in seeds]
    rows = 2 * max(len(batch.nodes) + 1024 for batch in batches)
    x, labels = (
        torch.randn(rows, WIDTH, device=device),
        torch.randint(WIDTH, (size,), device=device),
    )
    return Data(batches, x, labels)


def check(ours: Model, theirs: Model, data: Data) -> float:
    """Compares the loss and the gradients on one batch."""
    batch = data.batches[0]

    def results(model: Model) -> tuple[Tensor, Tensor]:
        loss = model(data.x[: len(batch.nodes)], batch, data.labels)
        gradients = torch.autograd.grad(loss, [p for _, p in sorted(model.named_parameters())])
        return loss.detach(), torch.cat([gradient.flatten() for gradient in gradients])

    error = max(map(relative_error, results(ours), results(theirs)))
    if not error <= TOLERANCE:
        raise SystemExit(f"wrong result, {error=:.1e}")
    return error


def make_step(model: Any, data: Data, is_captured: bool = False) -> Step:
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True, capturable=is_captured)

    def step(batch: Batch) -> None:
        optimizer.zero_grad()
        # A new tensor, so that no plan is found again or outlives the step.
        batch = batch._replace(edge_index=batch.edge_index.detach())
        model(data.x[: len(batch.nodes)], batch, data.labels).backward()
        optimizer.step()

    if not is_captured:
        return step
    padding = Padding(data.batches[0])
    padding.fill(data.batches[0])
    replay = capture(partial(step, padding.padded))
    return lambda batch: replay() if padding.fill(batch) else step(batch)


def milliseconds(step: Step, batches: Sequence[Batch], is_threaded: bool = False) -> float:
    with torch.autograd.set_multithreading_enabled(is_threaded):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for batch in batches:
            step(batch)
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / len(batches) * 1e3


@contextmanager
def nothing_compiles() -> Iterator[None]:
    refusal = SystemExit("gnnc compiled after the warm-up")
    with mock.patch.object(library, "gnncCompileWithOptions", side_effect=refusal):
        yield


def race(kind: str, data: Data, args: argparse.Namespace) -> dict[str, dict[str, float]]:
    """For each way to run a step, each side's milliseconds."""
    ours, eager = (Model(kind, layers).to(data.x.device) for layers in (gnnc.nn, pyg))
    ours.load_state_dict(eager.state_dict())
    for layer in ours.layers:
        gnnc.accelerate(layer, strict=True)  # A fallback would time PyG's code as ours.
    check(ours, eager, data)
    torch.compiler.reset()
    models: dict[str, Any] = {"gnnc": ours, "eager": eager}
    if args.compile:
        # Inductor 2.11 fails an assertion in that analysis of GAT's backward pass.
        options: dict[str, Any] = {"triton.coalesce_tiling_analysis": kind != "GAT"}
        models["compiled"] = torch.compile(copy.deepcopy(eager), dynamic=True, options=options)
    times: dict[str, dict[str, float]] = {mode: {} for mode in args.modes}
    for mode, (side, model) in itertools.product(args.modes, models.items()):
        # PyG's GATConv waits for the GPU as it replaces self loops, which a capture forbids.
        if mode == "captured" and kind == "GAT" and side != "gnnc":
            continue
        step = make_step(model, data, is_captured=mode == "captured")
        timed = partial(milliseconds, step, is_threaded=mode == "default")
        # A later batch's sizes may fail one of Dynamo's guards, and compiling must not be timed.
        timed(data.batches if side == "compiled" else data.batches[:WARM_UP])
        with nothing_compiles():
            times[mode][side] = timed(data.batches[WARM_UP:])
    return times


def row(times: dict[str, float]) -> list[str]:
    theirs = [times.get(side) for side in ("eager", "compiled")]
    best = min(filter(None, theirs), default=None)
    ratio = f"{best / times['gnnc']:.2f}x" if best else ""
    return [*(number(ms) if ms else "" for ms in theirs), number(times["gnnc"]), ratio]


def main(device: str = "cuda") -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sources", nargs="*", default=["products-like", "molecules-like"], help="or .npz graphs")
    add("--models", nargs="+", choices=LAYERS, default=["SAGE", "GIN", "GAT"])
    add("--batches", type=int, default=200)
    add("--size", type=int, default=1024, help="seeds, or molecules, in a batch")
    add("--modes", nargs="+", choices=MODES, default=MODES)
    add("--compile", action=argparse.BooleanOptionalAction, default=True, help="PyG's second run")
    args = parser.parse_args()
    print("| batches | model | mode | PyG eager | PyG compiled | gnnc | over the faster |")
    print("|---|---|---|--:|--:|--:|--:|")
    for source in args.sources:
        data = make_data(source, WARM_UP + args.batches, args.size, device)
        for kind in args.models:
            for mode, times in race(kind, data, args).items():
                cells = workloads.label(source), kind, mode, *row(times)
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
