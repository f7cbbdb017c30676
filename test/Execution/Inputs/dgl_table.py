"""dgl_table.py gspmm|gsddmm all|one FOLDER RUNNER...: DGL's operators, against NumPy.

`all` tries each operator with every way of broadcasting, and `one` takes the ways in turn.
"""

import itertools
import operator
import sys

import numpy as np
from suite import Suite, type_of

H, C = 3, 5
SHAPES = [
    ((H, C), (H, C)),
    ((H, C), (H, 1)),
    ((H, 1), (H, C)),
    ((H, C), (1, 1)),
    ((1, C), (H, C)),
    ((H, 1), (1, C)),
    ((1, 1), (H, 1)),
]
ENDPOINTS = {"u": "source", "v": "destination", "e": "edge"}
BINARY = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
REDUCERS = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min}

family, coverage, *command = sys.argv[1:]
rng = np.random.default_rng(0)
# Destinations 0 and 10 have no edges, source 12 has none, and some edges repeat.
suite = Suite(rng.integers(0, 12, 70), rng.integers(1, 10, 70), 13, 11)
rows = {"u": suite.sources, "v": suite.destinations, "e": slice(None)}
turns = itertools.count()


def shapes_for(function):
    shapes = [(a, b) for a, b in SHAPES if function != "dot" or a[1] == b[1] == C]
    return shapes if coverage == "all" else [shapes[next(turns) % len(shapes)]]


def operand(letter, shape, full_shape):
    """A formula's input, and its value on each edge. None is near zero, so each may divide."""
    endpoint = ENDPOINTS[letter]
    size = (suite.counts[endpoint], *shape)
    tensor = suite.argument(rng.uniform(0.5, 2, size) * rng.choice([-1, 1], size), endpoint)
    if shape == (1, C) and full_shape == (H, C):
        wide = f"tensor<?x{H * C}xf32>"
        tensor.name, tensor.type = suite.value(f"gnn.repeat_heads {tensor} -> {wide}"), wide
    return f"%{letter} = {endpoint} {tensor}", tensor.values[rows[letter]]


def messages(function, letters):
    """Yields a name, a list of inputs, a formula, and the formula's value on each edge."""
    for shapes in shapes_for(function):
        shapes = shapes[: len(letters)]
        full = np.broadcast_shapes(*shapes)
        inputs, values = zip(*map(operand, letters, shapes, [full, full]), strict=True)
        operands = ", ".join(f"%{letter}" for letter in letters)
        if function == "copy":
            formula, message = f"gnn.yield {operands}", values[0]
        elif function == "dot":
            formula = f"""%p = arith.mulf {operands} : f32
                          %m = gnn.head_sum %p heads {full[0]} x {C} gnn.yield %m"""
            message = (values[0] * values[1]).sum(-1)
        else:
            formula = f"%m = arith.{function}f {operands} : f32 gnn.yield %m"
            message = BINARY[function](*values)
        yield (
            f"{function} {letters} {shapes} {len(suite.body)}",
            ", ".join(inputs),
            formula,
            message,
        )


def add_gspmm():
    forms = [*((function, "ue") for function in BINARY), ("copy", "u"), ("copy", "e")]
    for (reducer, reduce), form in itertools.product(REDUCERS.items(), forms):
        for name, inputs, formula, message in messages(*form):
            out = np.zeros((suite.counts["destination"], *message.shape[1:]))
            for node in set(suite.destinations):
                out[node] = reduce(message[suite.destinations == node], axis=0)
            op = f"gnn.aggregate {reducer} %graph ({inputs}) -> {type_of(out)} {{ {formula} }}"
            suite.result(f"{reducer} {name}", suite.value(op), type_of(out), out)


def add_gsddmm():
    pairs = map("".join, itertools.permutations(ENDPOINTS, 2))
    for form in [*itertools.product([*BINARY, "dot"], pairs), *(("copy", x) for x in ENDPOINTS)]:
        for name, inputs, formula, out in messages(*form):
            op = f"gnn.edge_map %graph ({inputs}) -> {type_of(out)} {{ {formula} }}"
            suite.result(name, suite.value(op), type_of(out), out)
    scores = suite.argument(rng.normal(size=(suite.counts["edge"], H)), "edge")
    for letter, graph in ("v", "%graph"), ("u", suite.value("gnn.reverse %graph")):
        shares_node = rows[letter][:, None] == rows[letter]
        out = np.exp(scores.values) / (shares_node @ np.exp(scores.values))
        value = suite.value(f"gnn.edge_softmax {graph}, {scores}")
        suite.result(f"softmax per {letter}", value, scores.type, out)


{"gspmm": add_gspmm, "gsddmm": add_gsddmm}[family]()
suite.run(command)
