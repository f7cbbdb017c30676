"""Measures every figure of docs/performance.md, and writes its tables and chart.

Rows are saved as they come, and replace the same rows of earlier runs in the results file, so
sections and graphs can be measured separately. A case that fails is recorded as that, and the rest
go on.
"""

import argparse
import datetime
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common.results import Results
from common.suite import SECTIONS, SLOW_SECTIONS

DOCS = Path(__file__).resolve().parents[1] / "docs"
MOST_RESTARTS = 4
SLOW = ",".join(SLOW_SECTIONS)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("graphs", nargs="*", help="workload names or .npz files; by default, all")
    add("--graph-dir", type=Path, help="a folder of SciPy .npz graphs")
    add("--sections", default=",".join(SECTIONS), help=f"by default %(default)s; also {SLOW}")
    add("--seed", type=int, default=0, help="of the stand-in graphs")
    add("--results", type=Path, default=DOCS / "performance.json", help="added to, if it exists")
    add("--page", type=Path, default=DOCS / "performance.md", help="the chart goes beside it")
    add("--merge", type=Path, action="append", default=[], help="first add this file's rows")
    add("--render-only", action="store_true", help="measure nothing; needs no GPU and no torch")
    add("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.sections = args.sections.split(",")
    known = SECTIONS + SLOW_SECTIONS
    if unknown := set(args.sections) - set(known):
        parser.error(f"there is no section '{unknown.pop()}'; there are {', '.join(known)}")
    if args.render_only and not args.merge and not args.results.exists():
        parser.error(f"there is no results file {args.results}")
    return args


def supervise(path: Path) -> bool:
    """Measures in another process, and goes on in a new one if a case brings that down.

    Returns whether all was measured, and right.
    """
    run = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    command = [sys.executable, sys.argv[0], f"--worker={run}", *sys.argv[1:]]
    # An empty cache, so that autotuning reads no stored result.
    with tempfile.TemporaryDirectory() as cache:
        for restarts in range(MOST_RESTARTS + 1):
            status = subprocess.call(command, env=os.environ | {"GNNC_CACHE_DIR": cache})
            rows = Results(path).select(run=run)
            if status == 0 or sum("fatal" in row for row in rows) <= restarts:
                break
    if not rows:
        raise SystemExit("nothing was measured")
    return status == 0 and not any("failure" in row for row in rows)


def main() -> None:
    args = parse_arguments()
    if args.worker:
        import measure  # Needs torch and gnnc, which rendering doesn't.

        measure.measure(args)
        return
    results = Results(args.results)
    for path in args.merge:
        results.merge(path)
        results.save()
    is_complete = args.render_only or supervise(args.results)
    from page import render  # Needs matplotlib, which measuring doesn't.

    print(render.write(Results(args.results), args.page))
    if not is_complete:
        raise SystemExit(f"some measurements failed or are missing: see {args.results}")


if __name__ == "__main__":
    main()
