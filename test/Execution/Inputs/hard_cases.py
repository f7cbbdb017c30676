"""hard_cases.py HEADSxFEATURESxTYPE SCHEDULE FOLDER RUNNER...: values and gradients by hand.

One graph holds every case side by side. Each small case is there several times over, so that
it shares tiles with others. A case names the ops that it has an answer for; None is any value.
"""

import math
import re
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
from suite import Suite

NAN, INF = math.nan, math.inf
COPIES = 3
WINDOW = 64
# The ops that each is given to, and a schedule that splits every long row among several blocks.
SCHEDULES = {
    "chosen": None,
    "gather": (
        r"\w+",
        "#gnn.gather<lanes = 4, features = 32, unroll = 2, warps = 1, piece = 8, split = 64,"
        " sort_span = 64>",
    ),
    "tiles": ("softmax", "#gnn.tiling<rows = 64, columns = 32, features = 32, task_tiles = 2>"),
}
LIGHT, HEAVY = 1 / (1 + math.e), math.e / (1 + math.e)


@dataclass
class Case:
    edges: list  # (source, destination)
    x: list
    results: dict
    gradients: dict = field(default_factory=dict)
    dy: list | None = None  # Ones, if absent.
    scores: list | None = None  # Each source's, for `attention`; zeros, if absent.


def each(names, values):
    return dict.fromkeys(names.split(), values)


def two_scores(first, second, fillers):
    """Values of 1 and 10 meet in the last node, with `fillers` edges of no weight between them."""
    weights = (LIGHT, HEAVY) if second > first else (HEAVY, LIGHT)
    nothing = [0] * fillers
    return Case(
        [(source, fillers + 2) for source in range(fillers + 2)],
        [1, *[5] * fillers, 10, 0],
        {"attention": [0, *nothing, 0, weights[0] + 10 * weights[1]]},
        {"attention": [weights[0], *nothing, weights[1], 0]},
        scores=[first, *[first - 500] * fillers, second, 0],
    )


def duplicates(copies):
    shares = [copies / (copies + 1), 1 / (copies + 1), 0]
    return Case(
        [(0, 2)] * copies + [(1, 2)],
        [1, 10, 0],
        each("mean attention", [0, 0, (copies + 10) / (copies + 1)]) | {"min": [0, 0, 1]},
        each("mean attention", shares) | {"sum": [copies, 1, 0], "min": [1, 0, 0]},
    )


def poisoned(value):
    """0>1 carries the value forward and backward, and 2>3 must not see it."""
    results = each("sum mean max min attention", [0, value, 0, 5])
    gradients = each("sum mean attention", [value, 0, 7, 0]) | each("max min", [None, 0, 7, 0])
    return Case([(0, 1), (2, 3)], [value, 0, 5, 0], results, gradients, dy=[0, value, 0, 7])


PAIR = [(0, 2), (1, 2)]
G = [(0, 1), (0, 2), (1, 2)]
SMALL = [
    two_scores(1000, 1001, 0),
    two_scores(-1000, -1001, 0),
    Case(
        PAIR, [1, 10, 0], {"attention": [0, 0, 5.5]}, {"attention": [0.5, 0.5, 0]}, None, [-1e9] * 3
    ),
    Case(PAIR, [1, 10, 0], {"attention": [0, 0, 10]}, {"attention": [0, 1, 0]}, None, [-INF, 0, 0]),
    Case(
        PAIR,
        [-5, -3, 7],
        {"max": [0, 0, -3], "min": [0, 0, -5], "mean": [0, 0, -4]},
        {"max": [0, 1, 0], "min": [1, 0, 0], "mean": [0.5, 0.5, 0]},
    ),
    Case([], [1, 2, 3], each("sum mean max attention", [0] * 3) | each("gcn gat", [1, 2, 3])),
    Case([(0, 3), (1, 3), (2, 3)], [2, 2, 1, 0], {}, {"max": [0.5, 0.5, 0, 0]}),
    Case(PAIR, [0, -1, 0], {"max": [0, 0, 0]}, {"max": [1, 0, 0]}),
    duplicates(2),
    Case([(0, 0), (0, 0), (0, 1)], [1, 10], {"gcn": [1, 5.70711], "gat": [1, 5.5]}),
    Case(
        G,
        [1, 10, 100, 1000],
        {
            "sum": [0, 1, 11, 0],
            "gcn": [1, 5.70711, 37.99317, 1000],
            "dgl_graph_conv": [0.57735, 5.40825, 62.15084, 1000],
            "gat": [1, 5.5, 37, 1000],
        },
        {"sum": [6, 4, 0, 0], "mean": [4, 2, 0, 0], "gat": [10 / 3, 7 / 3, 4 / 3, 8]},
        dy=[1, 2, 4, 8],
    ),
]
LARGE = [
    two_scores(1000, 1001, 150),
    two_scores(-1000, -1001, 150),
    duplicates(300),
    duplicates(2049),
]
NON_FINITE = [
    poisoned(NAN),
    poisoned(INF),
    Case([(0, 1), (2, 3)], [1, 0, 5, 0], {"attention": [0, NAN, 0, 5]}, scores=[NAN, 0, 0, 0]),
    Case([(0, 1), (2, 3)], [1, 0, 5, 0], {"attention": [0, NAN, 0, 5]}, scores=[-INF, 0, 0, 0]),
    Case(PAIR, [NAN, 3, 0], each("max min", [0, 0, NAN])),
    Case(PAIR, [-INF, -INF, 0], each("max min", [0, 0, -INF])),
]

# A NaN makes its whole window be redone without tiles, so the finite cases start a new one.
cases = NON_FINITE * COPIES
cases.append(Case([], [0] * (-sum(len(case.x) for case in cases) % WINDOW), {}))
cases += SMALL * COPIES + LARGE
starts = np.cumsum([0] + [len(case.x) for case in cases])
edges = [
    np.add(edge, start) for case, start in zip(cases, starts, strict=False) for edge in case.edges
]
suite = Suite(*np.array(edges).T, starts[-1], starts[-1])

heads, features, element = sys.argv[1].split("x")
width = int(heads) * int(features)
ROWS, SCORES = f"tensor<?x{width}x{element}>", f"tensor<?x{heads}xf32>"
SCALARS = "tensor<?xf32>"


def spread(values_of, default=None):
    """Joins the cases' columns. Features differ by powers of two, which change no rounding."""
    column = [v for case in cases for v in values_of(case) or [default] * len(case.x)]
    factors = 2.0 ** (np.arange(width) % 3)
    values = np.outer([0 if value is None else value for value in column], factors)
    return np.ma.array(values, mask=[[value is None] * width for value in column])


def reduced(reducer):
    return lambda x: (
        f"gnn.aggregate {reducer} %graph (%xj = source {x}) -> {ROWS} {{gnn.yield %xj}}"
    )


def attention(x):
    column = [score for case in cases for score in case.scores or [0] * len(case.x)]
    scores = suite.argument(np.outer(column, [1] * int(heads)), "source")
    suite.body.append(f"""%attended:2 = gnn.aggregate softmax %graph
        (%xj = source {x}, %sj = source {scores}) -> {ROWS}, {SCORES} {{ gnn.yield %xj, %sj }}""")
    return "%attended#0"


def gat(x):
    zeros = suite.argument(np.zeros(width), "parameter", element)
    vectors = f"att_src({zeros}) att_dst({zeros})"
    return f"gnn.gat %graph, {x.name} {vectors} {{heads = {heads} : i32}} : {ROWS} -> {ROWS}"


def gcn(x):
    identity = suite.argument(np.eye(width), "parameter", element)
    return f"gnn.gcn %graph, {x.name} weight({identity}) : {ROWS} -> {ROWS}"


def dgl_graph_conv(x):
    """It scales by the source's out-degree, where GCN takes the in-degree at both ends."""

    def inverse_root_degree(graph):
        degree = suite.value(f"gnn.degree {graph} : {SCALARS}")
        formula = "%root = math.rsqrt %d : f32 gnn.yield %root"
        return suite.value(f"gnn.map (%d = {degree} : {SCALARS}) -> {SCALARS} {{ {formula} }}")

    looped = suite.value("gnn.self_loops %graph")
    rows, columns = map(inverse_root_degree, (looped, suite.value(f"gnn.reverse {looped}")))
    return f"""gnn.aggregate sum {looped} (%xj = source {x}) row_scale({rows} : {SCALARS})
               column_scale({columns} : {SCALARS}) -> {ROWS} {{ gnn.yield %xj }}"""


ops = {name: reduced(name) for name in ("sum", "mean", "max", "min")}
ops |= {op.__name__: op for op in (attention, gat, gcn, dgl_graph_conv)}
varied = []
for name, op in ops.items():
    text = op(suite.argument(spread(lambda case: case.x).data, "source", element, f"x_{name}"))
    value = text if text.startswith("%") else suite.value(text)
    suite.result(name, value, ROWS, spread(lambda case, name=name: case.results.get(name)))
    dy = spread(lambda case: case.dy, 1).data
    suite.inputs[f"{name}.grad"] = dy.astype(suite.inputs[f"x_{name}"].dtype)
    if any(name in case.gradients for case in cases):
        varied.append(f"x_{name}")
        suite.expected[f"x_{name}.grad"] = spread(lambda case, name=name: case.gradients.get(name))


def transform(model):
    command = ["gnn-opt", f"--gnn-differentiate=wrt={','.join(varied)}"]
    model = subprocess.check_output(command, input=model, text=True)
    if choice := SCHEDULES[sys.argv[2]]:
        model, count = re.subn(
            rf"(aggregate {choice[0]} .*) ->", rf"\1 schedule {choice[1]} ->", model
        )
        assert count > 0
    return model


suite.run(sys.argv[3:], transform)
