"""Timing and checking aggregations on one graph, by the protocol of spmm.py."""

import contextlib
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cached_property, partial

import torch

import gnnc
from common.machine import Gpu
from common.report import TOLERANCE, relative_error
from common.results import Row
from common.sample import Sample
from common.suite import Case
from common.workloads import Csr
from gnnc._torch.model import Model

TF32_TOLERANCE = 1e-4
MOST_PLAN_BYTES = 16 * 2**30


def scheduled(variant: str) -> AbstractContextManager[None]:
    """A variant lists techniques to force, as in `tiles,no-reorder`, or is `autotune`."""
    names = filter(None, map(str.strip, variant.split(",")))
    return gnnc.scheduling(**{n.removeprefix("no-"): not n.startswith("no-") for n in names})


def model_of(graph: gnnc.Graph, case: Case, variant: str = "") -> Model:
    """What `gnnc.ops.spmm` would run."""
    x = torch.empty(0, case.width, dtype=getattr(torch, case.dtype))
    with scheduled(variant):
        return gnnc.ops._model_for(graph, x, x[:, 0] if case.weighted else None, "sum")


class Workload:
    """A graph, and gnnc's preparation of it."""

    def __init__(self, csr: Csr) -> None:
        self.csr = csr
        self._forget()

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.csr)

    def _forget(self) -> None:
        self.graph = gnnc.Graph.from_csr(self.csr.indptr, self.csr.indices)
        self._programs: dict[tuple[Case, str], str] = {}

    def program_of(self, case: Case, variant: str) -> str:
        """Equal for variants that run the same kernels on the same plans."""
        if (case, variant) not in self._programs:
            text = model_of(self.graph, case, variant).executable_text(self.graph)
            self._programs[case, variant] = json.dumps(json.loads(text) | {"model": None})
        return self._programs[case, variant]

    def prepare(self, trials: Iterable[tuple[Case, str]]) -> None:
        """Compiles on every core. A failure shows again, and is recorded, when it is measured."""
        if self.graph.plan_bytes > MOST_PLAN_BYTES:
            self._forget()

        def prepare_one(trial: tuple[Case, str]) -> None:
            with contextlib.suppress(Exception):
                self.program_of(*trial)
                model_of(self.graph, *trial).prepare(self.graph)

        with ThreadPoolExecutor() as threads:
            threads.map(prepare_one, trials)


class Problem:
    """One case on a workload: its inputs, their float64 results, and the times found so far."""

    def __init__(self, gpu: Gpu, workload: Workload, case: Case) -> None:
        self.gpu, self.workload, self.case = gpu, workload, case
        csr, dtype = workload.csr, getattr(torch, case.dtype)
        if case.weighted:
            values = torch.randint_like(csr.indices, 1, 17).double() / 8
        else:
            values = torch.ones_like(csr.indices, dtype=torch.float64)
        exact = torch.sparse_csr_tensor(csr.indptr, csr.indices, values, (csr.nodes, csr.nodes))
        self.values = values.to(dtype)
        self.x = torch.randn(csr.nodes, case.width, device=gpu.device, dtype=dtype)
        self._normal, self._integers = torch.randn_like(self.x), self.x.clone().random_(-1, 2)
        self._normal_sums = exact @ self._normal.double()
        self._integer_sums = (exact @ self._integers.double()).to(dtype)
        self._measured: dict[str, Row] = {}

    @property
    def floor_bytes(self) -> int:
        """Features, indices and any weights read once, and the output written once."""
        weights = self.values.nbytes if self.case.weighted else 0
        return 2 * self.x.nbytes + self.workload.csr.indices.nbytes + weights

    @property
    def _arguments(self) -> tuple[gnnc.Graph, torch.Tensor, torch.Tensor | None]:
        return self.workload.graph, self.x, self.values if self.case.weighted else None

    @cached_property
    def baseline(self) -> Row:
        """cuSPARSE's fastest algorithm, of those that are about right."""
        tried = []
        for name, run in self.gpu.baselines(self.workload.csr, self.values, self.x):
            ms, rerun = self.gpu.time(run)
            self.x.copy_(self._normal)
            if relative_error(rerun(), self._normal_sums) <= 10 * TOLERANCE[self.x.dtype]:
                tried.append((ms, name))
        if not tried:
            raise ArithmeticError("none of cuSPARSE's algorithms is accurate enough")
        return dict(zip(("baseline_ms", "baseline"), min(tried), strict=True))

    def measure(self, variant: str = "") -> Row:
        """A variant that compiles to a program already measured isn't timed again."""
        program = self.workload.program_of(self.case, variant)
        if program not in self._measured:
            with scheduled(variant):
                self._measured[program] = self._time_and_check(variant)
        return self._measured[program]

    def _time_and_check(self, variant: str) -> Row:
        arguments = self._arguments
        ms, rerun = self.gpu.time(partial(gnnc.ops.spmm, *arguments))
        self.x.copy_(self._integers)
        sums_exactly = torch.equal(rerun(), self._integer_sums)
        self.x.copy_(self._normal)
        error = relative_error(rerun(), self._normal_sums)
        schedule = gnnc.ops.explain_spmm(*arguments)
        tolerance = TF32_TOLERANCE if variant == "tf32" else TOLERANCE[self.x.dtype]
        if not (sums_exactly and error <= tolerance):
            raise ArithmeticError(f"wrong, {error=:.1e}, {sums_exactly=}; {schedule}")
        return {"ms": ms, "error": error, "schedule": schedule}

    def measure_energy(self) -> Row:
        """Of the default program and the fastest baseline, once both are checked."""
        row = self.baseline | {"ms": self.measure()["ms"]}
        self.x.copy_(self._normal)  # Power depends on the values.
        for name, run in self.gpu.baselines(self.workload.csr, self.values, self.x):
            if name == row["baseline"]:
                used = self.gpu.energy(run, row["baseline_ms"])
                row["baseline_joules"], row["baseline_watts"] = used
        run = partial(gnnc.ops.spmm, *self._arguments)
        row["joules"], row["watts"] = self.gpu.energy(run, row["ms"])
        return row

    def compare(self, variant: str) -> Row:
        """A variant beside the default."""
        default, row = self.measure(), self.measure(variant)
        if row is default:
            return {"ms": row["ms"], "default_ms": row["ms"], "changed": False}
        return row | {"default_ms": default["ms"], "changed": True}
