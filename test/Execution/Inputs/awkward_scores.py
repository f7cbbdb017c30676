"""awkward_scores.py TEST FOLDER RUNNER...: attention's known values on awkward graphs.

Runs TEST's `add` and `dot` ops (see scores.py) on one graph that holds every case. Each
source has one score, for all of its edges and heads.
"""

import math
import subprocess
import sys
from pathlib import Path

import scores
import tensors

NAN, INF = math.nan, math.inf
TALLEST_WINDOW = 64
E = math.e
FAR = 200  # Sources between two others, so that those are in different tiles and blocks.

# A case is a list of rows. A row has its sources, as (score, value, copies of the edge), its result
# and the logarithm of its sum.
FINITE = [
    ([(1000, 1, 1), (1001, 10, 1)], 7.57953, 1000 + math.log(1 + E)),
    ([], 0, 0),
    ([(-1000, 1, 1), (-1001, 10, 1)], 3.42047, -1001 + math.log(1 + E)),
    ([(0, 1, 2), (0, 10, 1)], 4, math.log(3)),
    ([(-INF, 1, 1), (5, 10, 1)], 10, 5),
    ([(-INF, 1, 1), (-INF, 10, 1)], NAN, -INF),
]
NON_FINITE = [
    ([(0, NAN, 1)], NAN, 0),
    ([(3, 5, 1)], 5, 3),
    ([], 0, 0),
    ([(0, INF, 1), (0, 1, 1)], INF, math.log(2)),
    ([(NAN, 1, 1), (0, 1, 1)], NAN, NAN),
    ([(INF, 1, 1)], NAN, NAN),
    ([(1000, 1, 1), (1001, 10, 1)], 7.57953, 1000 + math.log(1 + E)),
]
LONG = [
    ([(1000, 1, 1), *[(0, 7, 1)] * FAR, (1001, 10, 1)], 7.57953, 1000 + math.log(1 + E)),
    ([*[(-INF, 7, 1)] * FAR, (-1000, 1, 1), (-1001, 10, 1)], 3.42047, -1001 + math.log(1 + E)),
    ([(0, 1, 300), (0, 10, 1)], 310 / 301, math.log(301)),
    # Each weight is far above all before it.
    ([(20 * i, i, 1) for i in range(100)], 99, 1980),
]
# Long enough for a whole block to make each again, if its window has a NaN.
HUBS = [
    ([(1000, 1, 1), *[(0, 7, 1)] * 300, (1001, 10, 1)], 7.57953, 1000 + math.log(1 + E)),
    ([(-INF, 7, 300), (-1000, 1, 1), (-1001, 10, 1)], 3.42047, -1001 + math.log(1 + E)),
    ([(0, 1, 300), (0, 10, 1)], 310 / 301, math.log(301)),
    ([(0, 1, 300), (0, INF, 1)], INF, math.log(301)),
    ([(0, NAN, 1), (0, 1, 300)], NAN, math.log(301)),
]
# Small scores come from factors, and a tile with a large one ends that for the tiles after it.
SMALL = [
    ([(-7, 1, 1), (-6, 10, 1)], 7.57953, -7 + math.log(1 + E)),
    ([], 0, 0),
    ([(7, 1, 2), (7, 10, 1)], 4, 7 + math.log(3)),
    ([(0, 3, 1)] * 70, 3, math.log(70)),
]
MIXED = [
    ([*[(-7, 1, 1)] * 70, (-30, 99, 1), *[(-20, 1000, 1)] * 30], 1.000968, math.log(70) - 7),
    ([(-50, 1, 1), (-51, 10, 1)], 3.42047, -51 + math.log(1 + E)),
]
# A NaN has its whole window made again without tiles, so each group starts a new one.
GROUPS = [FINITE, NON_FINITE, FINITE + LONG, NON_FINITE + LONG[:1] + HUBS, SMALL, SMALL + MIXED]
GAP = ([], 0, 0)
ROWS = [row for group in GROUPS for row in group + [GAP] * (TALLEST_WINDOW - len(group))]
SOURCES = [(index, *source) for index, row in enumerate(ROWS) for source in row[0]]


def write_graph(path):
    lines = []
    for source, (row, _, _, copies) in enumerate(SOURCES):
        lines += [f"{row + 1} {source + 1}"] * copies
    header = "%%MatrixMarket matrix coordinate pattern general"
    path.write_text("\n".join([header, f"{len(ROWS)} {len(SOURCES)} {len(lines)}", *lines]))


def make_inputs(op):
    def matrix(element, rows):
        data = b"".join(tensors.pack(value, element) for row in rows for value in row)
        return element, [len(rows), len(rows[0])], data

    def in_each_head(first):
        return ([first] + [0] * (op.head_width - 1)) * op.heads

    inputs = {"v": matrix(op.element, [[each[2]] * op.heads * op.head_width for each in SOURCES])}
    if op.formula == "add":
        inputs["a"] = matrix("f32", [[each[1]] * op.heads for each in SOURCES])
        inputs["b"] = matrix("f32", [[0] * op.heads] * len(ROWS))
    else:
        inputs["k"] = matrix(op.element, [in_each_head(each[1]) for each in SOURCES])
        inputs["q"] = matrix(op.element, [in_each_head(1)] * len(ROWS))
    return {f"{name}{op.index}": tensor for name, tensor in inputs.items()}


def find_errors(name, values, column, **tolerances):
    width = len(values) // len(ROWS)
    for place, found in enumerate(values):
        expected = ROWS[place // width][column]
        both_nan = math.isnan(found) and math.isnan(expected)
        if not both_nan and not math.isclose(found, expected, **tolerances):
            yield f"{name}[{place // width}, {place % width}] is {found}, not {expected}"


def main():
    test, folder, *runner = sys.argv[1:]
    ops, folder = scores.read_scores(test), Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / "model.mlir").write_text(scores.model_of(ops))
    write_graph(folder / "graph.mtx")
    inputs = {name: tensor for op in ops for name, tensor in make_inputs(op).items()}
    tensors.save(folder / "in.safetensors", inputs)

    files = "model.mlir --graph graph.mtx --inputs in.safetensors --output out.safetensors"
    subprocess.run([*runner, *files.split()], cwd=folder, check=True)
    errors = []
    for op in ops:
        y, s = (tensors.load(folder / "out.safetensors", name) for name in op.results)
        # In f16, the weights and the result are rounded. An additive score's weights are products
        # of two such numbers, and its statistic is made from them too.
        is_half = op.element == "f16"
        rounding = 3 * 2**-11 if is_half and op.formula == "add" else 0
        errors += list(find_errors(f"{op.line}: y", y, 1, rel_tol=2**-10 if is_half else 2e-6))[
            ::8
        ][:9]
        errors += list(find_errors(f"{op.line}: s", s, 2, rel_tol=1e-6, abs_tol=rounding))[:9]
    print(*errors, sep="\n")
    return bool(errors)


sys.exit(main())
