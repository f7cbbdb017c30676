"""A section of docs/performance.md that can also be run as a program."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import torch

import gnnc
from common import machine, report, workloads
from common.results import Key, Results, Row
from common.trials import Workload, scheduled
from gnnc._torch.model import Model
from gnnc._torch.scheduling import current_scheduling
from page import layer_tables

# Measures one kind of operation, in one type, under the current `gnnc.scheduling`.
Measure = Callable[[machine.Gpu, Workload, str, torch.dtype], Row]


@dataclass(frozen=True)
class Benchmark:
    """`baseline` measures what `measure` is compared with, once for each graph and type. `text`
    gives a kind's model in a type, so that all of them can be compiled ahead, on every core."""

    section: str
    measure: Measure
    kinds: Sequence[str]
    types: Sequence[str] = ("float16", "float32")
    variants: Sequence[str] = ("",)
    baseline: Callable[[machine.Gpu, Workload, torch.dtype], Row] | None = None
    text: Callable[[str, torch.dtype], str] | None = None
    extra_graphs: Sequence[str] = ()

    def trials(
        self, gpu: machine.Gpu, graph: str, workload: Callable[[], Workload]
    ) -> Iterator[tuple[Key, Callable[[], Row]]]:
        """Nothing is loaded or measured until a trial is called."""
        cases = list(product(self.types, self.kinds, self.variants))

        def prepare(graph: gnnc.Graph, name: str, kind: str, variant: str) -> None:
            if self.text:
                with scheduled(variant):
                    text = self.text(kind, getattr(torch, name))
                    Model(text, scheduling=current_scheduling.get()).prepare(graph)

        @cache
        def prepare_all() -> None:
            # A failure shows again, and is recorded, when it is measured.
            with ThreadPoolExecutor() as threads:
                for case in cases:
                    threads.submit(prepare, workload().graph, *case)

        @cache
        def baseline(dtype: torch.dtype) -> Row:
            return self.baseline(gpu, workload(), dtype) if self.baseline else {}

        def trial(kind: str, dtype: torch.dtype, variant: str) -> Row:
            prepare_all()
            with scheduled(variant):
                row = self.measure(gpu, workload(), kind, dtype)
            return row | baseline(dtype)

        for name, kind, variant in cases:
            key = Key(self.section, graph, f"{kind}-{name}", variant)
            yield key, partial(trial, kind, getattr(torch, name), variant)

    def main(self, description: str | None, types: Sequence[str] = ()) -> None:
        """Prints each row as it comes, then the summary. One failure doesn't stop the rest."""
        parser = report.options(description)
        add = parser.add_argument
        add("--kinds", default=",".join(self.kinds), help="by default %(default)s")
        add("--types", default=",".join(types or self.types), help="by default %(default)s")
        add(
            "--techniques",
            action="append",
            help="to force, such as tiles,no-reorder; repeat to compare ('' is the default)",
        )
        add("--explain", action="store_true", help="print each schedule and its reason")
        args = report.parse(parser, self.extra_graphs)
        for option, known in (("kinds", self.kinds), ("types", ("float16", "bfloat16", "float32"))):
            if unknown := set(getattr(args, option).split(",")) - set(known):
                parser.error(f"--{option} has '{unknown.pop()}'; there are {', '.join(known)}")
        chosen = replace(
            self,
            kinds=args.kinds.split(","),
            types=args.types.split(","),
            variants=args.techniques or self.variants,
        )

        torch.manual_seed(args.seed)
        gc.disable()  # A collection in the middle of a capture could spoil it.
        gpu, results = machine.Gpu(), Results(None)
        results.path = args.json
        print(gpu.name, "torch", torch.__version__)

        def load(name: str) -> Workload:
            return Workload(workloads.load(name, args.graph_dir, args.seed, gpu.device))

        for name in args.graphs:
            for key, trial in chosen.trials(gpu, workloads.label(name), cache(partial(load, name))):
                row = attempt(trial)
                print(
                    describe(key, row),
                    *[row.get("schedule", "")] * args.explain,
                    sep="\n",
                    flush=True,
                )
                results.add(key, row)
                results.save()
                gpu.synchronize()
            del trial
            gpu.free_memory()
        print(layer_tables.summary(results, self.section))
        if any("failure" in row for row in results.rows.values()):
            sys.exit("some measurements failed")


def attempt(measure: Callable[[], Row]) -> Row:
    try:
        return measure()
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"}


def describe(key: Key, row: Row) -> str:
    numbers = (f"{k}={v:.4g}" for k, v in row.items() if type(v) in (float, int))
    ratios = (
        f"{name}={ratio:.2f}x" for name, ratio in layer_tables.ratios(key._asdict() | row).items()
    )
    return " ".join(filter(None, [*key, *numbers, *ratios, row.get("failure")]))
