"""Checks random models on random graphs, types, targets and schedules, and shrinks each failure.

A seed always gives the same model, and the same graphs and inputs for it. A case is that model on
one of the graphs. A case that fails is left in the folder, with the command that repeats it.
A case that the reference shows to be ill-conditioned is set aside, and held to a wider bound.
"""

import argparse
import collections
import importlib
import itertools
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "python"))

# Each module's `draw(seed, target, count)` gives one model's cases.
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
    """How many of a model's cases had each verdict, and a report of the failure, or None."""
    targets = [t for t in options.targets if t != "sm_75" or family not in NEED_TENSOR_CORES]
    target = random.Random(f"target {seed}").choice(targets)
    try:
        cases = importlib.import_module(FAMILIES[family]).draw(seed, target, options.graphs)
    except subprocess.CalledProcessError as error:
        report = f"{family} {seed} failed: {shlex.join(error.cmd)}\n{error.stderr}"
        return collections.Counter(failed=1), report
    with tempfile.TemporaryDirectory() as scratch:

        def run(cases):
            return cases.run(Path(scratch, "case"), options.runner)

        verdicts, fault = run(cases)
        if not fault:
            return verdicts, None
        case = cases.only(verdicts.total())
        case, fault = shrink(case, fault, lambda case: run(case)[1], options.shrink)
    verdicts["failed"] += 1
    command = case.save(options.folder / f"{family}-{seed}", options.runner)
    return verdicts, f"{family} {seed} failed: {shlex.join(command)}\n{fault}"


def parse_seeds(text):
    spans = [span.split("-") for span in text.split(",")]
    return [range(int(bounds[0]), int(bounds[-1]) + 1) for bounds in spans]


def parse_options():
    parser = argparse.ArgumentParser(
        "scripts/soak", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--seeds", type=parse_seeds, default="1-100", help="such as 3,10-20, for each family")
    add("--graphs", type=int, default=32, help="for each model; a large one has fewer")
    add("--seconds", type=float, default="inf", help="start no model after this long")
    add("--families", nargs="+", choices=FAMILIES, default=[*FAMILIES], help="what to draw")
    targets = ["sm_75", "sm_80", "sm_86", "sm_90", *["sm_90a"] * 4]
    add("--targets", nargs="+", default=targets, help="each model draws one of these")
    add("--runner", type=shlex.split, default="gnn-emulate", help="gnn-run uses the GPU")
    add("--folder", type=Path, default="build/soak", help="where failures are left")
    add("--shrink", type=int, default=100, help="the most runs spent on shrinking one failure")
    add("--strict", action="store_true", help="fail if any case needs the wider bound")
    add("--jobs", type=int, default=os.cpu_count(), help="models at a time")
    options = parser.parse_args()
    if options.graphs < 1:
        parser.error("--graphs must be at least 1")
    if {*options.targets} == {"sm_75"} and {*options.families} & {*NEED_TENSOR_CORES}:
        parser.error(f"sm_75 can't run these families: {', '.join(NEED_TENSOR_CORES)}")
    return options


def check_models(options):
    """Yields each model's family and what `check` says of it, as soon as that is known."""
    end, running = time.monotonic() + options.seconds, {}
    with ProcessPoolExecutor(options.jobs) as workers:
        for seed in itertools.chain(*options.seeds):
            if time.monotonic() > end:
                break
            running |= {
                workers.submit(check, name, seed, options): name for name in options.families
            }
            while len(running) > options.jobs:
                done = next(as_completed(running))
                yield running.pop(done), *done.result()
        yield from ((running[done], *done.result()) for done in as_completed(running))


def summarize(name, counts):
    within, beyond = (counts[f"set aside, {side} the bound"] for side in ("within", "beyond"))
    return (
        f"{name}: {counts['models']} models ({counts['refused']} refused); cases: "
        f"{counts['passed']} passed, {counts['failed']} failed, "
        f"{within + beyond} set aside ({beyond} of them beyond the bound)"
    )


def main():
    options = parse_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    counts = {family: collections.Counter() for family in options.families}
    for family, verdicts, report in check_models(options):
        counts[family].update(verdicts, models=1)
        if report:
            print(report, flush=True)
    total = sum(counts.values(), collections.Counter())
    for name, each in (counts | {"total": total}).items():
        print(summarize(name, each))
    if total["refused"] == total["models"]:
        return "no case ran"
    return total["failed"] > 0 or (options.strict and total["set aside, beyond the bound"] > 0)


if __name__ == "__main__":
    sys.exit(main())
