"""Fits the cost model's constants, which are in lib/Analysis/Costs.def, to timings on a GPU.

    .venv/bin/python scripts/fit_costs.py measure GRAPH... > timings.jsonl
    .venv/bin/python scripts/fit_costs.py fit timings.jsonl

`measure` times every candidate schedule of a set of small models on each graph. `fit` needs no GPU,
and prints the constants that minimize the squared error of log time. The estimates come from the
compiler's own code, through build/bin/gnn-estimate.
"""

import argparse
import json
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
# No constant may move by more than this factor.
WIDEST_CHANGE = 100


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


def slowdown_of_choices(cases: list[list[int]], estimates: Vector, times: Vector) -> float:
    """The geometric mean, over the cases, of the chosen schedule's time over the fastest one's."""
    ratios = [times[case][estimates[case].argmin()] / times[case].min() for case in cases]
    return float(np.exp(np.log(ratios).mean()))


def fit(tool: Path, timings: Path) -> None:
    samples = [json.loads(line) for line in timings.read_text().splitlines()]
    times = np.array([sample.get("ms") or np.nan for sample in samples], float)
    timed = times > 0
    if not timed.any():
        sys.exit(f"error: {timings} has no sample with a time")
    cases = defaultdict(list)
    for index in np.flatnonzero(timed):
        cases[samples[index]["graph"], samples[index]["model"]].append(int(index))

    with open_cost_model(tool, timings) as model:

        def errors(log_changes: Vector) -> Vector:
            estimates = model.estimate(model.constants * np.exp(log_changes))
            return np.concatenate([np.log(estimates / times)[timed], ANCHOR_WEIGHT * log_changes])

        limit = np.log(WIDEST_CHANGE)
        solution = least_squares(errors, np.zeros(len(model.names)), bounds=(-limit, limit))
        fitted = model.constants * np.exp(solution.x)
        for label, constants in ("present", model.constants), ("fitted", fitted):
            estimates = model.estimate(constants)
            error = np.sqrt(np.mean(np.log(estimates / times)[timed] ** 2))
            slowdown = slowdown_of_choices(list(cases.values()), estimates, times)
            print(
                f"// {label}: the RMS error of log time is {error:.3f} in {timed.sum()} samples, "
                f"and choices take {slowdown:.3f} times the best"
            )

    matters = solution.jac[: timed.sum()].any(axis=0)
    for name, old, new, used in zip(model.names, model.constants, fitted, matters, strict=True):
        remark = f"was {old:.3g}" if used else "no sample depends on it"
        print(f"GNN_COST({name}, {new if used else old:.3g}) // {remark}")


def measure(tool: Path, graphs: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, f"{name}.mlir"): text for name, text in models().items()}
        for file, text in files.items():
            file.write_text(text)
        for graph in graphs:
            print(f"timing {len(files)} models on {graph}", file=sys.stderr)
            if subprocess.run([tool, "list", "--graph", graph, *files]).returncode:
                sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    built = Path(__file__).resolve().parents[1] / "build/bin/gnn-estimate"
    parser.add_argument("--tool", type=Path, default=built, help="the gnn-estimate to run")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("measure").add_argument("graphs", type=Path, nargs="+")
    commands.add_parser("fit").add_argument("timings", type=Path)
    options = parser.parse_args()
    if options.command == "measure":
        measure(options.tool, options.graphs)
    else:
        fit(options.tool, options.timings)


if __name__ == "__main__":
    main()
