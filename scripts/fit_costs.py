"""Fits the cost model's constants, which are in lib/Analysis/Costs.def, to timings on a GPU.

    .venv/bin/python scripts/fit_costs.py measure GRAPH... > timings.jsonl
    .venv/bin/python scripts/fit_costs.py fit timings.jsonl

`measure` times the schedules of a set of small models on each graph. `fit` needs no GPU,
and prints the constants that best predict how the schedules of each model compare. The estimates
come from the compiler's own code, through build/bin/gnn-estimate. `--check` scores the constants on
timings that the fit doesn't see, and `--only` names the constants that may change.
"""

import argparse
import json
import math
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from cost_models import models

Vector = NDArray[np.float64]

# Doubling a constant costs as much as a 3% error in one sample. So constants that the timings
# can't tell apart stay near their present values.
ANCHOR_WEIGHT = 0.04
# The weight of an error that all of a case's estimates share.
SHARED_WEIGHT = 0.3
# No constant may move by more than this factor.
WIDEST_CHANGE = 100
# These change only if `--only` names them, as chains use them too, and no model here is a chain.
HELD = {"streamingRate", "libraryFloats"}


@dataclass
class CostModel:
    names: list[str]
    constants: Vector
    # From constants to each sample's milliseconds.
    estimate: Callable[[Vector], Vector]


@contextmanager
def open_cost_model(tool: Path, samples: Path) -> Iterator[CostModel]:
    command = [tool, "evaluate", samples]
    with subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def receive() -> str:
            assert process.stdout
            return str(process.stdout.readline()) or sys.exit(f"error: {tool.name} failed")

        def estimate(constants: Vector) -> Vector:
            line = json.dumps(dict(zip(present, constants, strict=True)))
            print(line, file=process.stdin, flush=True)
            return np.array([microseconds / 1000 for microseconds in json.loads(receive())])

        present = json.loads(receive())
        yield CostModel(list(present), np.array(list(present.values()), float), estimate)


class Timings:
    """A file of samples. Those that do the same job on one graph are a case."""

    def __init__(self, file: Path) -> None:
        samples = [json.loads(line) for line in file.read_text().splitlines()]
        self.times = np.array([sample.get("ms") or np.nan for sample in samples], float)
        self.timed = self.times > 0
        if not self.timed.any():
            sys.exit(f"error: {file} has no sample with a time")
        self.cases: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index in map(int, np.flatnonzero(self.timed)):
            job = samples[index]["model"].rpartition(".")[2]
            self.cases[samples[index]["graph"], job].append(index)

    def log_errors(self, estimates: Vector) -> Vector:
        return np.asarray(np.log(estimates / self.times)[self.timed])

    def residuals(self, estimates: Vector) -> Vector:
        """A choice depends on a case's estimates relative to each other, and most on those of its
        fastest schedules. So an error that a whole case shares counts for little."""
        errors, parts = np.log(estimates / self.times), []
        for case in self.cases.values():
            weights = (self.times[case].min() / self.times[case]) ** 2
            shared = np.average(errors[case], weights=weights)
            parts.append(weights * (errors[case] - (1 - SHARED_WEIGHT) * shared))
        return np.concatenate(parts)

    def describe(self, estimates: Vector) -> str:
        error = np.sqrt(np.mean(self.log_errors(estimates) ** 2))
        ratios = [
            self.times[case][estimates[case].argmin()] / self.times[case].min()
            for case in self.cases.values()
        ]
        return (
            f"the RMS error of log time is {error:.3f} in {self.timed.sum()} samples, "
            f"and choices take {np.exp(np.log(ratios).mean()):.3f} times the best"
        )


def fit(tool: Path, file: Path, check: Path | None, only: list[str] | None) -> None:
    timings = Timings(file)
    with open_cost_model(tool, file) as model:
        if unknown := set(only or ()) - set(model.names):
            sys.exit(f"error: no constant is named {min(unknown)}")
        free = np.isin(model.names, only or [*set(model.names) - HELD])

        def errors(log_changes: Vector) -> Vector:
            estimates = model.estimate(model.constants * np.exp(log_changes * free))
            return np.concatenate([timings.residuals(estimates), ANCHOR_WEIGHT * log_changes])

        limit = np.log(WIDEST_CHANGE)
        solution = least_squares(errors, np.zeros(len(model.names)), bounds=(-limit, limit))
        fitted = model.constants * np.exp(solution.x * free)
    for scored, where in [(file, ""), *([(check, ", on the check")] if check else [])]:
        with open_cost_model(tool, scored) as scorer:
            for label, constants in ("present", model.constants), ("fitted", fitted):
                print(f"// {label}{where}: {Timings(scored).describe(scorer.estimate(constants))}")

    matters = solution.jac[: timings.timed.sum()].any(axis=0)
    for index in np.flatnonzero(free):
        old, new, used = model.constants[index], fitted[index], matters[index]
        remark = f"was {old:.3g}" if used else "no sample depends on it"
        print(f"GNN_COST({model.names[index]}, {new if used else old:.3g}) // {remark}")


def measure(tool: Path, graphs: list[Path], pattern: str, share: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for name, text in models().items():
            if re.search(pattern, name):
                files.append(Path(folder, f"{name}.mlir"))
                files[-1].write_text(text)
        for graph in graphs:
            drawn = random.Random(graph.name).sample(files, math.ceil(share * len(files)))
            print(f"timing {len(drawn)} models on {graph}", file=sys.stderr)
            if subprocess.run([tool, "list", "--graph", graph, *drawn]).returncode:
                sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    built = Path(__file__).resolve().parents[1] / "build/bin/gnn-estimate"
    parser.add_argument("--tool", type=Path, default=built, help="the gnn-estimate to run")
    commands = parser.add_subparsers(dest="command", required=True)
    measuring = commands.add_parser("measure")
    measuring.add_argument("graphs", type=Path, nargs="+")
    measuring.add_argument("--models", default="", metavar="REGEX", help="such as 128xf16")
    measuring.add_argument("--share", type=float, default=1, help="of them, drawn for each graph")
    fitting = commands.add_parser("fit")
    fitting.add_argument("timings", type=Path)
    fitting.add_argument("--check", type=Path, metavar="TIMINGS")
    fitting.add_argument("--only", nargs="+", metavar="CONSTANT")
    options = parser.parse_args()
    if options.command == "measure":
        measure(options.tool, options.graphs, options.models, options.share)
    else:
        fit(options.tool, options.timings, options.check, options.only)


if __name__ == "__main__":
    main()
