"""dense.py ROWS FOLDER RUNNER...: the ops that read no graph, against NumPy.

The inputs are small integers, so every sum is exact before it is rounded to its type.
"""

import sys

import numpy as np
from suite import Suite, type_of

rows = int(sys.argv[1])
suite = Suite([], [], rows, rows)
rng = np.random.default_rng(0)


def argument(shape, element, endpoint="source"):
    return suite.argument(rng.integers(-3, 4, shape), endpoint, element)


def add(op, expected, element, is_parameter=False):
    type_ = type_of(expected, element, is_parameter)
    value = suite.value(op.replace("TYPE", type_))
    suite.result(op, value, type_, expected)
    return f"{value} : {type_}"


for element, heads, features, out in ("f32", 3, 7, 5), ("f16", 2, 8, 136):
    x, dy = argument((rows, heads, features), element), argument((rows, out), element)
    flat = x.values.reshape(rows, heads * features)
    w = argument((out, heads * features), element, "parameter")
    product = f"{dy.name}, {w.name} transposed : {dy.type}, {w.type}"
    add(f"gnn.combine {product} -> TYPE", dy.values @ w.values, element)
    outer = f"gnn.outer {dy.name}, {x.name} : {dy.type}, {x.type} -> TYPE"
    add(outer, dy.values.T @ flat, element, is_parameter=True)
    db = add(f"gnn.sum_rows {x} -> TYPE", flat.sum(0), "f32", is_parameter=True)
    add(f"gnn.sum_rows {dy} -> TYPE", dy.values.sum(0), element, is_parameter=True)
    add(f"gnn.merge_heads {x} -> TYPE", x.values.sum(1), element)
    add(f"gnn.repeat_heads {x} -> TYPE", np.tile(flat, 3), element)

    formula = "-> TYPE { %y = arith.subf %a, %b : f32 gnn.yield %y }"
    stepped = w.values - flat.sum(0)
    add(f"gnn.map (%a = {w}, %b = {db}) {formula}", stepped, "f32", is_parameter=True)
    scale = argument(1, "f32", "parameter")
    shifted = flat.sum(0) - scale.values
    add(f"gnn.map (%a = {db}, %b = {scale}) {formula}", shifted, "f32", is_parameter=True)

column = argument(rows, "f32")
add(f"gnn.sum_rows {column} -> TYPE", column.values.sum(keepdims=True), "f32", is_parameter=True)
suite.run(sys.argv[2:])
