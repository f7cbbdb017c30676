"""Checks random models on random graphs, types, targets and schedules, and shrinks each failure.

A seed always gives the same case. A case that fails is left in the folder, with the command that
repeats it.
"""

import argparse
import collections
import importlib
import itertools
import os
import random
import re
import shlex
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "python"))

# Each module's `draw(seed, target)` gives a case.
FAMILIES = {
    "layers": "random_model",
    "chains": "random_chain",
    "typed": "random_typed",
    "imported": "random_messages",
}
NEED_TENSOR_CORES = "chains", "typed"


def kind_of(fault):
    return re.sub(r"'.*?'|[-+.\de]*\d", "", fault.splitlines()[0])


def shrink(case, fault, find_fault, attempts):
    """Takes any smaller case that fails in the same way, until none does."""
    candidates = case.smaller()
    for _ in range(attempts):
        if (smaller := next(candidates, None)) is None:
            break
        if (found := find_fault(smaller)) and kind_of(found) == kind_of(fault):
            case, fault, candidates = smaller, found, smaller.smaller()
    return case, fault


def check(family, seed, options):
    """A report of the failure, or None."""
    targets = [t for t in options.targets if t != "sm_75" or family not in NEED_TENSOR_CORES]
    target = random.Random(f"target {seed}").choice(targets)
    case = importlib.import_module(FAMILIES[family]).draw(seed, target)
    with tempfile.TemporaryDirectory() as scratch:

        def find_fault(case):
            return case.find_fault(Path(scratch, "case"), options.runner)

        if not (fault := find_fault(case)):
            return None
        case, fault = shrink(case, fault, find_fault, options.shrink)
    command = case.save(options.folder / f"{family}-{seed}", options.runner)
    return f"{family} {seed} failed: {shlex.join(command)}\n{fault}"


def parse_seeds(text):
    spans = [span.split("-") for span in text.split(",")]
    return [range(int(bounds[0]), int(bounds[-1]) + 1) for bounds in spans]


def parse_options():
    parser = argparse.ArgumentParser(
        "scripts/soak", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--seeds", type=parse_seeds, default="1-100", help="such as 3,10-20, for each family")
    add("--seconds", type=float, default="inf", help="start no case after this long")
    add("--families", nargs="+", choices=FAMILIES, default=[*FAMILIES], help="what to draw")
    targets = ["sm_75", "sm_80", "sm_86", "sm_90", *["sm_90a"] * 4]
    add("--targets", nargs="+", default=targets, help="each case draws one of these")
    add("--runner", type=shlex.split, default="gnn-emulate", help="gnn-run uses the GPU")
    add("--folder", type=Path, default="build/soak", help="where failures are left")
    add("--shrink", type=int, default=100, help="the most runs spent on shrinking one failure")
    add("--jobs", type=int, default=os.cpu_count(), help="cases at a time")
    options = parser.parse_args()
    if {*options.targets} == {"sm_75"} and {*options.families} & {*NEED_TENSOR_CORES}:
        parser.error(f"sm_75 can't run these families: {', '.join(NEED_TENSOR_CORES)}")
    return options


def run_cases(options):
    """Yields each case's report, in order."""
    end, running = time.monotonic() + options.seconds, collections.deque()
    with ProcessPoolExecutor(options.jobs) as workers:
        for seed in itertools.chain(*options.seeds):
            if time.monotonic() > end:
                break
            running += [workers.submit(check, family, seed, options) for family in options.families]
            while len(running) > 2 * options.jobs:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def main():
    options = parse_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    cases = failures = 0
    for report in run_cases(options):
        cases += 1
        if report:
            failures += 1
            print(report, flush=True)
    print(f"{cases} cases, {failures} failed")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
