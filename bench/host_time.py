"""The host's time for one call, on a graph so small that the GPU always keeps up.

    python bench/host_time.py

`launches` is the same call's kernels and products, enqueued with nothing around them.
`beyond` is the rest: Python, checks, allocation and, in training, torch's autograd.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any
from unittest import mock

import torch

import gnnc
from gnnc import nn
from gnnc._native.capi import library
from gnnc._torch import program
from gnnc._torch.tensors import empty_tensors

NODES, EDGES, WIDTH = 64, 256, 32
CALLS, ROUNDS = 20, 21

Call = Callable[[], object]


def microseconds(call: Call) -> float:
    rounds = []
    for _ in range(ROUNDS):
        # An empty queue, so that no launch has to wait for room.
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        rounds.append((time.perf_counter() - start) / CALLS * 1e6)
    return median(rounds)


def launch_microseconds(call: Call) -> float:
    """Repeats the runs that a call makes, on the tensors that they had."""
    runs: list[tuple[Any, ...]] = []
    kept: list[object] = []
    run, launch, empty = program.Program.run, library.gnncProgramRunPointers, empty_tensors

    def keep(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        kept.append((args, result := function(*args, **kwargs)))
        return result

    def record(*arguments: Any) -> Any:
        runs.append(arguments)
        return launch(*arguments)

    with (
        mock.patch.object(library, "gnncProgramRunPointers", record),
        mock.patch.object(program.Program, "run", lambda *args, **named: keep(run, *args, **named)),
        mock.patch.object(program, "empty_tensors", partial(keep, empty)),
    ):
        call()
    return sum(microseconds(partial(launch, *arguments)) for arguments in runs)


def calls(layer: Callable[..., torch.Tensor], device: str) -> Iterator[tuple[str, bool, Call]]:
    """Each way to call a layer: its name, whether it records gradients, and the call."""
    edge_index = torch.randint(NODES, (2, EDGES), device=device)
    graph = gnnc.Graph.from_edge_index(edge_index, NODES)
    x = torch.randn(NODES, WIDTH, device=device, requires_grad=True)
    inputs = [x, *(layer.parameters() if isinstance(layer, torch.nn.Module) else ())]
    upstream = torch.ones_like(layer(x, graph))

    def train(adjacency: object) -> object:
        return torch.autograd.grad(layer(x, adjacency), inputs, upstream)

    yield "Graph", False, partial(layer, x, graph)
    yield "edge_index", False, partial(layer, x, edge_index)
    yield "new edge_index", False, lambda: layer(x, edge_index.detach())
    yield "Graph, forward and backward", True, partial(train, graph)
    yield "new edge_index, forward and backward", True, lambda: train(edge_index.detach())


def main(device: str = "cuda") -> None:
    layers: dict[str, Callable[..., torch.Tensor]] = {
        "ops.spmm": lambda x, graph: gnnc.ops.spmm(graph, x),
        "GCNConv": nn.GCNConv(WIDTH, WIDTH).to(device),
        "SAGEConv": nn.SAGEConv(WIDTH, WIDTH).to(device),
        "GATConv": nn.GATConv(WIDTH, WIDTH // 4, heads=4).to(device),
        "LEConv, from its code": nn.LEConv(WIDTH, WIDTH).to(device),
    }
    for layer in layers.values():
        if isinstance(layer, torch.nn.Module):
            gnnc.accelerate(layer, strict=True)  # A fallback would time PyG's code as ours.
    x = torch.ones(NODES, WIDTH, device=device, requires_grad=True)
    with torch.no_grad():
        print(f"For scale, torch's x.neg() takes {microseconds(x.neg):.1f} us,", end=" ")
    print(
        f"and {microseconds(lambda: torch.autograd.grad(x.neg(), x, x)):.1f} with its gradient.\n"
    )
    print("| layer | given | call (us) | launches (us) | beyond (us) |\n|---|---|--:|--:|--:|")
    for name, layer in layers.items():
        for given, is_recorded, call in calls(layer, device):
            with torch.set_grad_enabled(is_recorded):
                call()
                whole, launches = microseconds(call), launch_microseconds(call)
            print(f"| {name} | {given} | {whole:.1f} | {launches:.1f} | {whole - launches:.1f} |")


if __name__ == "__main__":
    main()
