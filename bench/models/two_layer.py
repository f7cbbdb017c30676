"""Two-layer models in gnnc.nn beside PyG at its fastest (see baselines.py), in float32.

Times are medians of wall-clock steps, Python included, on a plain edge_index that has come back
often enough to be prepared. Outputs and gradients are checked against the baseline's; where that
fails to run, sampled rows of the first layer are checked against float64. gnnc is then timed on a
gnnc.Graph, and under bfloat16 autocast.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from statistics import median

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

import gnnc.nn
from common.machine import Gpu
from common.report import relative_error
from common.results import Key, Row
from common.trials import Workload
from models.baselines import LAYERS, WIDTH, Model, baseline

STEPS = 9
MOST_SETTLING_STEPS, MOST_SETTLING_SECONDS = 300, 1.0
TOLERANCE = {"infer": 1e-4, "train": 1e-3}


def _step(model: Model, forward: Callable[[], Tensor], phase: str) -> Tensor:
    model.zero_grad()
    with torch.set_grad_enabled(phase == "train"):
        y = forward()
    if phase == "train":
        torch.autograd.backward(y.float().square().mean())
    return y.detach()


def _time(gpu: Gpu, model: Model, step: Callable[[], Tensor]) -> tuple[float, Tensor]:
    """Milliseconds, and the gradients or else the output."""
    times = []
    for _ in range(STEPS + 1):
        gpu.synchronize()
        start = time.perf_counter()
        result = step()
        gpu.synchronize()
        times.append(time.perf_counter() - start)
    gradients = [
        p.grad.flatten() for _, p in sorted(model.named_parameters()) if p.grad is not None
    ]
    return median(times[1:]) * 1e3, torch.cat(gradients) if gradients else result


def _settle(gpu: Gpu, step: Callable[[], Tensor]) -> None:
    """Repeats the step until gnnc has seen that the graph comes back."""
    step()  # It compiles.
    end = time.perf_counter() + MOST_SETTLING_SECONDS
    for _ in range(MOST_SETTLING_STEPS):
        step()
        gpu.synchronize()
        if time.perf_counter() > end:
            return


def _sampled_gat_error(layer: nn.Module, x: Tensor, edges: Tensor) -> float:
    reference = LAYERS["GAT"](pyg).to(x.device, torch.float64)
    reference.load_state_dict(layer.state_dict())
    hub = edges[1].bincount().argmax()[None]
    rows = torch.cat([torch.randint(len(x), (500,), device=x.device), hub])
    with torch.no_grad():
        expected = reference(x.double(), edges[:, torch.isin(edges[1], rows)])[rows]
        return relative_error(layer(x, edges)[rows], expected)


class Race:
    """One kind of model on one graph."""

    def __init__(self, gpu: Gpu, workload: Workload, kind: str) -> None:
        csr = workload.csr
        self.gpu, self.kind, self.graph = gpu, kind, workload.graph
        self.edges = csr.edge_index().long()
        self.x = torch.randn(csr.nodes, WIDTH, device=gpu.device)
        self.theirs, self.their_forward = baseline(kind, self.edges, csr.nodes)
        self.ours = Model(kind, gnnc.nn).to(gpu.device)
        self.ours.load_state_dict(self.theirs.state_dict())
        for layer in self.ours.children():
            gnnc.accelerate(layer, strict=True)  # A fallback would time PyG's code as ours.

    def _baseline(self, phase: str) -> tuple[float, Tensor] | None:
        def timed(forward: Callable[[], Tensor]) -> tuple[float, Tensor]:
            return _time(self.gpu, self.theirs, partial(_step, self.theirs, forward, phase))

        forward = partial(self.their_forward, self.x)
        try:
            ms, expected = timed(forward)
        except RuntimeError:  # Out of memory, or a launch too large for Inductor.
            if self.kind != "GAT":
                raise
            return None
        if (self.kind, phase) == ("GAT", "infer"):  # The training forward can be the faster one.
            with suppress(torch.OutOfMemoryError):
                ms = min(ms, timed(torch.enable_grad()(forward))[0])
        return ms, expected

    def _autocast(self, phase: str, exact: Tensor) -> Row:
        forward = torch.autocast(self.gpu.device, torch.bfloat16)(
            partial(self.ours, self.x, self.edges)
        )
        ms, found = _time(self.gpu, self.ours, partial(_step, self.ours, forward, phase))
        return {"autocast_ms": ms, "autocast_error": relative_error(found, exact)}

    def measure(self, phase: str) -> Row:
        theirs = self._baseline(phase)
        step, step_on_graph = (
            partial(_step, self.ours, partial(self.ours, self.x, graph), phase)
            for graph in (self.edges, self.graph)
        )
        _settle(self.gpu, step)
        ms, found = _time(self.gpu, self.ours, step)
        row: Row = {"ms": ms, "peak_bytes": self.gpu.peak_bytes(step)}
        if theirs:
            row |= {"baseline_ms": theirs[0], "error": relative_error(found, theirs[1])}
        else:
            row["error"] = _sampled_gat_error(self.ours.first, self.x, self.edges)
        if not row["error"] <= TOLERANCE[phase]:
            raise ArithmeticError(f"wrong, error={row['error']:.1e}")
        row["graph_ms"] = _time(self.gpu, self.ours, step_on_graph)[0]
        return row | self._autocast(phase, found)


def trials(
    gpu: Gpu, graph: str, workload: Callable[[], Workload]
) -> Iterator[tuple[Key, Callable[[], Row]]]:
    @lru_cache(maxsize=1)
    def race(kind: str) -> Race:
        gnnc.release_graphs()
        gpu.free_memory()
        return Race(gpu, workload(), kind)

    def measure(kind: str, phase: str) -> Row:
        return race(kind).measure(phase)

    for kind, phase in product(LAYERS, TOLERANCE):
        yield Key("models", graph, f"{kind}-{phase}"), partial(measure, kind, phase)
