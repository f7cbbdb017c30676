"""chain_cases.py TYPE INPUTS OUTPUTS GRAPH FOLDER RUNNER...: a chain's reductions, against NumPy.

The awkward graph has empty rows first, last and between, a hub that spans many warps' ranges, and
rows that end exactly where a warp's 16 edges do. One edge has a NaN, and another an infinity.
The graph `waves` is like it, but so large that each warp has several ranges.
"""

import sys

import numpy as np
from suite import Suite, type_of

element, inputs, outputs, graph = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
degrees = {
    "awkward": [0, 16, 32, 0, 0, 15, 1, 5000, 3, 1, 1, 0, 47, *range(20), 0],
    "waves": [0, 16, 32, 0, 0, 15, 1, 150_000, 3, 1, 1, 0, 47, *range(330), 0],
    "no-edges": [0, 0, 0],
    "no-nodes": [],
}[graph]
rng = np.random.default_rng(0)
targets = rng.permutation(np.repeat(np.arange(len(degrees)), degrees))
sources = rng.integers(0, 9, len(targets))
suite = Suite(sources, targets, 9 * bool(degrees), len(degrees))

# Small integers, so that every product and sum is exact.
values = rng.integers(-1, 2, (len(targets), inputs)).astype(float)
if len(targets):
    values[np.flatnonzero(targets == 5)[0], 1] = np.nan
    values[np.flatnonzero(targets == 12)[0], 0] = np.inf
e = suite.argument(values, "edge", element)
w = suite.argument(rng.choice([-1, 1], (outputs, inputs)), "parameter", element)
x = suite.argument(rng.integers(-3, 4, (suite.counts["source"], outputs)), "source", element)
messages = e.values @ w.values.T + x.values[sources]
rows = type_of(messages, element)
product = suite.value(f"gnn.combine {e.name}, {w.name} : {e.type}, {w.type} -> {rows}")

for reducer in "sum", "mean", "max", "min":
    expected = np.zeros((len(degrees), outputs))
    for node in np.flatnonzero(degrees):
        expected[node] = getattr(messages[targets == node], reducer)(0)
    result = type_of(expected)
    operands = f"(%p = edge {product} : {rows}, %x = source {x})"
    formula = "{ %m = arith.addf %p, %x : f32 gnn.yield %m }"
    value = suite.value(f"gnn.aggregate {reducer} %graph {operands} -> {result} {formula}")
    suite.result(reducer, value, result, expected)
suite.result("product", product, rows, e.values @ w.values.T)
suite.run(sys.argv[5:])
