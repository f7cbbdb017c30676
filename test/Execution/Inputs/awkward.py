"""awkward.py [--small] [--square] TEST FOLDER RUNNER...: exact values on awkward graphs.

Runs TEST's aggregations (see model.py) on one graph that holds every case side by side. Each small
case is there a second time with its destinations repeated, so that hybrid schedules put it in
tiles. `--small` drops the large cases. `--square` adds destinations, which have no edges.
"""

import argparse
import math
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import model
import tensors

NAN, INF = math.nan, math.inf
LARGEST_F32 = (2 - 2**-23) * 2**127
ROW_SCALE, COLUMN_SCALE = 4, 0.5
COPIES = 4
TALLEST_WINDOW = 64


@dataclass
class Case:
    name: str
    edges: list  # (source, destination), or (source, destination, weight)
    x: list
    sums: list
    weighted_sums: list | None = None

    def repeated(self):
        rows = len(self.sums)
        edges = [
            (source, destination + copy * rows, *weight)
            for copy in range(COPIES)
            for source, destination, *weight in self.edges
        ]
        weighted = self.weighted_sums and self.weighted_sums * COPIES
        return replace(self, edges=edges, sums=self.sums * COPIES, weighted_sums=weighted)


def star(leaves):
    return [(leaf, 0) for leaf in range(leaves)]


PAIRS = [(0, 1), (2, 3)]
NON_FINITE = [
    Case("a NaN", PAIRS, [NAN, 0, 5, 0], [0, NAN, 0, 5]),
    Case("an infinity", PAIRS, [INF, 0, 5, 0], [0, INF, 0, 5]),
    Case("opposite infinities", [(0, 0), (1, 0), (1, 1)], [INF, -INF], [NAN, -INF]),
    Case("a NaN that sends nothing", [(1, 0)], [NAN, 3], [3]),
    Case("a zero weight on a NaN", [(0, 0, 0), (1, 1, 0)], [NAN, 5], [NAN, 5], [NAN, 0]),
    Case("infinite weights", [(0, 0, INF), (0, 1, 2), (0, 2, NAN)], [5], [5] * 3, [INF, 10, NAN]),
]
BEYOND_F16 = [
    Case("a million", [(0, 1)], [1e6, 0], [0, 1e6]),
    Case("the largest f32, once multiplied", [(0, 0)], [LARGEST_F32 / 4], [LARGEST_F32 / 4]),
]
SMALL = [
    Case("an empty row", [(0, 2), (1, 2)], [-5, -3, 7], [0, 0, -8]),
    Case("a duplicate", [(0, 2, 3), (1, 2), (0, 2, -1)], [1, 10, 0], [0, 0, 12], [0, 0, 12]),
    Case("opposite weights", [(0, 0, 2), (0, 0, -2)], [3], [6], [0]),
    Case("a self loop", [(0, 0, 3), (0, 1)], [1, 10], [1, 1], [3, 1]),
    Case("beyond TF32", [(0, 1)], [1 + 2**-20, 0], [0, 1 + 2**-20]),
    Case("24 bits", [(0, 0), (1, 1, 1 / 3)], [1 / 3, 1], [1 / 3, 1], [1 / 3, 1 / 3]),
    Case("G", [(0, 1), (0, 2), (1, 2)], [1, 10, 100, 1000], [0, 1, 11, 0]),
]
LARGE = [
    Case("5000 leaves", star(5000), [1] * 5000, [5000]),
    Case("1024 leaves", star(1024), [1] * 1024, [1024]),
    Case("a ring", [((i - 1) % 17, i) for i in range(17)], [*range(1, 18)], [17, *range(1, 17)]),
    Case("300 copies", [(0, 2)] * 300 + [(1, 2)], [1, 10, 0], [0, 0, 310]),
    Case("2049 copies", [(0, 2)] * 2049 + [(1, 2)], [1, 10, 0], [0, 0, 2059]),
]
# Sources 0 to 300 are finite, and the next three are INF, -INF and NaN.
HUBS = [range(301), range(302), range(303), [*range(300), 303], range(45, 301), range(46, 301)]
LARGE_NON_FINITE = [
    Case("a split row's NaN", [*star(600), (1, 1)], [NAN] + [1] * 599, [NAN, 1]),
    Case(
        "hubs beside a NaN",
        [(source, row) for row, sources in enumerate(HUBS) for source in sources],
        [source % 7 + 1 for source in range(301)] + [INF, -INF, NAN],
        [1204, INF, NAN, NAN, 1030, 1026],
    ),
]


def arrange(with_large):
    """A NaN makes its whole window be redone without tiles, so each group starts a new window."""
    cases = []
    for small, large in (NON_FINITE, LARGE_NON_FINITE), (BEYOND_F16, []), (SMALL, LARGE):
        gap = -sum(len(case.sums) for case in cases) % TALLEST_WINDOW
        cases.append(Case("a gap", [], [], [0] * gap))
        cases += [case.repeated() for case in small] + (large if with_large else []) + small
    return cases


def multipliers(case, aggregation):
    """Sets a case's features apart, by factors that leave its values exact."""
    if case.name != "G":
        return [(1, -2, 4, -1, 2)[feature % 5] for feature in range(aggregation.width)]
    period = aggregation.width if aggregation.element == "f32" else 23
    return [feature % period + 1 for feature in range(aggregation.width)]


def write_graph(path, cases, square):
    """Returns its numbers of destinations and sources."""
    lines, rows, columns = [], 0, 0
    for case in cases:
        lines += [f"{rows + edge[1] + 1} {columns + edge[0] + 1}" for edge in case.edges]
        rows, columns = rows + len(case.sums), columns + len(case.x)
    if square:
        rows = columns = max(rows, columns)
    header = ["%%MatrixMarket matrix coordinate pattern general", f"{rows} {columns} {len(lines)}"]
    path.write_text("\n".join(header + lines))
    return rows, columns


def make_inputs(aggregation, cases, rows, columns):
    element, features, weights = aggregation.element, [], []
    for case in cases:
        factors = multipliers(case, aggregation)
        packed = {x: b"".join(tensors.pack(x * f, element) for f in factors) for x in set(case.x)}
        features += [packed[x] for x in case.x]
        weights += [tensors.pack((*edge, 1)[2], element) for edge in case.edges]
    features += features[-1:] * (columns - len(features))
    inputs = {
        "x": (element, [columns, aggregation.width], b"".join(features)),
        "weights": (element, [len(weights)], b"".join(weights)),
        "row_scale": ("f32", [rows], tensors.pack(ROW_SCALE, "f32") * rows),
        "column_scale": ("f32", [columns], tensors.pack(COLUMN_SCALE, "f32") * columns),
    }
    return {f"{name}{aggregation.index}": inputs[name] for name in aggregation.inputs}


def is_right(found, expected, aggregation):
    # `tf32` promises 16 bits of each factor.
    tolerance = 2**-15 if "tf32" in aggregation.words else 0
    both_nan = math.isnan(found) and math.isnan(expected)
    return both_nan or math.isclose(found, expected, rel_tol=tolerance)


def find_errors(aggregation, cases, values):
    found = iter(values)
    scale = ROW_SCALE * COLUMN_SCALE if aggregation.scaled else 1
    for case in cases:
        degrees = Counter(edge[1] for edge in case.edges)
        factors = multipliers(case, aggregation)
        for row, total in enumerate((aggregation.weighted and case.weighted_sums) or case.sums):
            divisor = max(degrees[row], 1) if aggregation.reducer == "mean" else 1
            for feature, factor in enumerate(factors):
                expected = tensors.rounded(total * factor * scale / divisor, aggregation.element)
                if not is_right(value := next(found), expected, aggregation):
                    yield f"{case.name}: [{row}, {feature}] is {value}, not {expected}"
    yield from (f"an added destination has {value}" for value in found if value != 0)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--square", action="store_true")
    parser.add_argument("test")
    parser.add_argument("folder", type=Path)
    parser.add_argument("runner", nargs=argparse.REMAINDER)
    options = parser.parse_args()

    cases = arrange(with_large=not options.small)
    aggregations = model.read_aggregations(options.test)
    folder = options.folder
    folder.mkdir(exist_ok=True)
    (folder / "model.mlir").write_text(model.model_of(aggregations))
    size = write_graph(folder / "graph.mtx", cases, options.square)
    inputs = {}
    for aggregation in aggregations:
        inputs |= make_inputs(aggregation, cases, *size)
    tensors.save(folder / "in.safetensors", inputs)

    files = "model.mlir --graph graph.mtx --inputs in.safetensors --output out.safetensors"
    subprocess.run([*options.runner, *files.split(), "--check"], cwd=folder, check=True)
    failed = False
    for aggregation in aggregations:
        values = tensors.load(folder / "out.safetensors", f"y{aggregation.index}")
        for error in list(find_errors(aggregation, cases, values))[:5]:
            print(f"{aggregation.line}: {error}")
            failed = True
    return failed


sys.exit(main())
