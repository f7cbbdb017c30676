"""Goes through the chosen sections a graph at a time, saving each row as it comes."""

import argparse
import faulthandler
import gc
import os
import platform
import time
from collections.abc import Callable
from functools import cache, lru_cache, partial

import torch

import gnnc
from common import machine, suite, workloads
from common.results import Key, Results, Row
from common.suite import Case
from common.trials import Problem, Workload
from kernels import attention, layers, sddmm, startup
from kernels.benchmark import attempt, describe
from models import training

HANG_SECONDS = 90
PROGRAMS = [sddmm.BENCHMARK, attention.BENCHMARK, layers.BENCHMARK, training.BENCHMARK]


class Measurer:
    def __init__(self, args: argparse.Namespace, gpu: machine.Gpu) -> None:
        self.args, self.gpu, self.run = args, gpu, args.worker
        self.results = Results(args.results)
        self.start = time.perf_counter()
        if self.run not in self.results.runs:
            self.results.add_run(self.run, self._describe_run())
        # What ended an earlier process of this run isn't tried on other graphs.
        self.fatal = {
            (row["section"], row["case"], row["variant"])
            for row in self.results.select(run=self.run)
            if row.get("fatal") and row["variant"]
        }

    def _describe_run(self) -> Row:
        return {
            "gpu": self.gpu.name,
            "copy_bytes_per_ms": self.gpu.copy_bytes_per_ms(),
            "cpu_cores": len(os.sched_getaffinity(0)),
            "gnnc": gnnc.__version__,
            "cuda": torch.version.cuda,
            "torch": str(torch.__version__),
            "python": platform.python_version(),
            "seed": self.args.seed,
        }

    def record(self, key: Key, measure: Callable[[], Row]) -> None:
        if key.section not in self.args.sections:
            return
        if self.results.rows.get(key, {}).get("run") == self.run:
            return
        if (key.section, key.case, key.variant) in self.fatal:
            self._save(key, {"failure": "not tried, as it crashed on another graph"})
            return
        # This stands if the process dies, and tells the next one where to go on from.
        self._save(key, {"failure": "the process crashed or hung", "fatal": True})
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=2)
        row = attempt(measure)
        if row.get("changed", True):
            print(f"{time.perf_counter() - self.start:4.0f}s", describe(key, row), flush=True)
        if "failure" in row:
            self._save(key, row | {"fatal": True})
            self.gpu.synchronize()
        faulthandler.cancel_dump_traceback_later()
        self._save(key, row)

    def _save(self, key: Key, row: Row) -> None:
        self.results.add(key, {"run": self.run} | row)
        self.results.save()

    def measure_programs(self, name: str, csr: Callable[[], workloads.Csr]) -> None:
        """On a workload of their own, whose plans go when they are done."""
        workload = cache(lambda: Workload(csr()))
        for program in PROGRAMS:
            if not name.endswith("-planted") or name in program.extra_graphs:
                for key, trial in program.trials(self.gpu, workloads.label(name), workload):
                    self.record(key, trial)
        if "models" in self.args.sections and not name.endswith("-planted"):
            from models import two_layer  # Only this section needs PyG.

            for key, trial in two_layer.trials(self.gpu, workloads.label(name), workload):
                self.record(key, trial)

    def measure_graph(self, name: str) -> None:
        """Nothing is loaded, compiled or timed until a row needs it, and then only once."""
        args, gpu, label = self.args, self.gpu, workloads.label(name)
        is_in_suite = not name.endswith("-planted")
        cases = suite.CASES if is_in_suite and "cusparse" in args.sections else suite.MAIN_CASES

        @cache
        def csr() -> workloads.Csr:
            return workloads.load(name, args.graph_dir, args.seed, gpu.device)

        @cache
        def workload() -> Workload:
            loaded = Workload(csr())
            loaded.prepare((case, "") for case in cases)
            return loaded

        @lru_cache(maxsize=1)
        def problem(case: Case) -> Problem:
            return Problem(gpu, workload(), case)

        @cache
        def prepare_ablations(case: Case) -> None:
            workload().prepare((case, variant) for variant in suite.ablations(case))

        def beside_cusparse(case: Case) -> Row:
            bandwidth = self.results.runs[self.run]["copy_bytes_per_ms"]
            size = {"nodes": csr().nodes, "edges": csr().indices.numel()}
            floor = {"floor_ms": problem(case).floor_bytes / bandwidth}
            return size | floor | problem(case).baseline | problem(case).measure()

        def default(case: Case) -> Row:
            return problem(case).measure()

        def energy(case: Case) -> Row:
            return problem(case).measure_energy()

        def ablated(case: Case, variant: str) -> Row:
            prepare_ablations(case)
            return problem(case).compare(variant)

        def autotuned(case: Case) -> Row:
            return problem(case).compare("autotune")

        def preparation(case: Case, size: str) -> Row:
            sized = csr() if size == "full" else startup.tenth_of(name, args.seed, gpu.device)
            return startup.measure_preparation(gpu, sized, case)

        for case in suite.MAIN_CASES if name == suite.PREPARED_GRAPH else []:
            for size in ("tenth", "full"):
                key = Key("preparation", label, str(case), size)
                self.record(key, partial(preparation, case, size))
        self.measure_programs(name, csr)
        # The main cases come last, as their variants' plans take the most memory.
        for case in reversed(cases):
            about = partial(Key, graph=label, case=str(case))
            if is_in_suite:
                self.record(about("cusparse"), partial(beside_cusparse, case))
            if case in suite.MAIN_CASES and name in suite.PEERS:
                self.record(about("peers"), partial(default, case))
            if case in suite.MAIN_CASES and is_in_suite:
                self.record(about("energy"), partial(energy, case))
                self.record(about("autotuning", variant="autotune"), partial(autotuned, case))
                for variant in suite.ablations(case):
                    self.record(about("ablation", variant=variant), partial(ablated, case, variant))


def measure(args: argparse.Namespace) -> None:
    if args.graph_dir and not any(args.graph_dir.glob("*.npz")):
        raise SystemExit(f"there is no .npz file in {args.graph_dir}")
    graphs = args.graphs or [*workloads.names(args.graph_dir), *suite.PEERS, *suite.ATTENTION_PEERS]
    for name in graphs:
        if not workloads.exists(name, args.graph_dir):
            path = workloads.file_of(name, args.graph_dir)
            raise SystemExit(f"{name} is not a generated graph, and there is no file {path}")
    torch.manual_seed(args.seed)
    # A collection in the middle of a capture could spoil it. There is one after each graph.
    gc.disable()
    gpu = machine.Gpu()
    measurer = Measurer(args, gpu)
    for name in dict.fromkeys(graphs):
        measurer.measure_graph(name)
        gpu.free_memory()
    measurer.record(Key("compilation", "", ""), partial(startup.measure_compilation, gpu.device))
