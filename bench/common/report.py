"""The common options, the error measure and its bounds, and the result table."""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch

from common import workloads

TOLERANCE = {torch.float32: 2e-6, torch.float16: 1e-3, torch.bfloat16: 8e-3}
CALLS_PER_REPLAY = 4


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("graphs", nargs="*", help="workload names or .npz files; by default, all")
    parser.add_argument("--graph-dir", type=Path, help="a folder of SciPy .npz graphs")
    parser.add_argument("--seed", type=int, default=0, help="of the stand-in graphs")
    parser.add_argument("--json", type=Path, help="also write the rows here")
    return parser


def parse(parser: argparse.ArgumentParser, extra: Sequence[str] = ()) -> argparse.Namespace:
    """Fills in the suite's graphs and `extra`, and refuses a missing one before measuring."""
    args = parser.parse_args()
    if args.graph_dir and not any(args.graph_dir.glob("*.npz")):
        parser.error(f"there is no .npz file in {args.graph_dir}")
    args.graphs = args.graphs or list(dict.fromkeys([*workloads.names(args.graph_dir), *extra]))
    for name in args.graphs:
        if not workloads.exists(name, args.graph_dir):
            path = workloads.file_of(name, args.graph_dir)
            parser.error(f"{name} is not a generated graph, and there is no file {path}")
    return args


def relative_error(result: torch.Tensor, reference: torch.Tensor) -> float:
    return float((result.double() - reference.double()).norm() / reference.double().norm())


class Table:
    """Prints each row as it comes, and at the end the speed-ups of each case over all graphs."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
        self.rows: list[dict[str, Any]] = []
        print(self.device, "torch", torch.__version__)

    def add(self, **row: Any) -> None:
        if row.get("gnnc_ms") and row["baseline_ms"]:
            row["speedup"] = row["baseline_ms"] / row["gnnc_ms"]
        self.rows.append(row)
        print(
            *(f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in row.items()),
            flush=True,
        )
        if self.path:
            self.path.write_text(json.dumps({"device": self.device, "rows": self.rows}, indent=1))

    def summarize(self) -> None:
        speedups = defaultdict(list)
        for row in self.rows:
            if "speedup" in row:
                speedups[row["case"]].append(row["speedup"])
        for case, found in speedups.items():
            mean, worst = geometric_mean(found), min(found)
            print(f"{case}: geomean {mean:.2f}x, worst {worst:.2f}x, {len(found)} graphs")
