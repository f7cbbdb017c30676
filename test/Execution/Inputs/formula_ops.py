"""formula_ops.py FOLDER RUNNER...: what DGL's table leaves out, against NumPy.

That is attention and its statistics, several sums at once, parameters, loops and random numbers,
on each way of deriving a graph.
"""

import sys

import numpy as np
from suite import Suite, type_of

NODES, H, C, FILL, STREAM = 9, 2, 3, 1.5, 5
rng = np.random.default_rng(0)
# Node 8 has no edges, and node 0 has two loops or more.
ends = np.c_[rng.integers(0, NODES - 1, (2, 40)), np.zeros((2, 2), int)]
suite = Suite(*ends, NODES, NODES)
x = suite.argument(rng.normal(size=(NODES, H, C)), "source")
weights = suite.argument(rng.normal(size=(ends.shape[1], H, 1)), "edge")
vector = suite.argument(rng.normal(size=H * C), "parameter")
seed = suite.argument([7.25], "parameter")

INPUTS = f"""(%xj = source {x}, %xi = destination {x}, %w = edge {weights},
              %a = parameter {vector}, %seed = parameter {seed})"""
FORMULA = f"""%scaled = arith.mulf %xj, %a : f32
              %product = math.fma %scaled, %xi, %w : f32
              %score = gnn.head_sum %product heads {H} x {C}
              %noise = gnn.random %seed stream {STREAM} width {H}
              %noisy = arith.mulf %xj, %noise : f32
              %loop = gnn.is_loop
              %message = arith.select %loop, %w, %noisy : f32"""


def mix(bits):
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return bits ^ bits >> 31


def noise(edge):
    key = mix(STREAM << 32 | int(np.float32(seed.values[0]).view(np.uint32)))
    counters = [(key + 0x9E3779B97F4A7C15 * (n << 32 | edge % 2**32)) % 2**64 for n in range(H)]
    return [[(mix(counter) >> 40) / 2**24] for counter in counters]


def with_self_loops(edges):
    """An edge is a source, a destination and an id. An added loop's id is its node's complement."""
    loops = {node: ~node for node in range(NODES)} | {j: id_ for j, i, id_ in edges if j == i}
    return [edge for edge in edges if edge[0] != edge[1]] + [(n, n, loops[n]) for n in loops]


def add_ops(label, graph, edges):
    j, i, ids = np.array(edges).T
    w = np.where((ids >= 0)[:, None, None], weights.values[ids], FILL)
    score = (x.values[j] * vector.values.reshape(H, C) * x.values[i] + w).sum(-1, keepdims=True)
    noisy = x.values[j] * np.array([noise(int(edge)) for edge in ids])
    message = np.where((j == i)[:, None, None], w, noisy)

    def per_node(values):
        return np.tensordot(np.arange(NODES)[:, None] == i, values, 1)

    degree = per_node(np.ones_like(score))
    total = np.where(degree > 0, per_node(np.exp(score)), 1)
    means = [per_node(values) / np.maximum(degree, 1) for values in (message, score)]
    attention = [per_node(np.exp(score) * message) / total, np.log(total)]
    for reducer, outs in ("mean", means), ("softmax", attention):
        types = ", ".join(map(type_of, outs))
        name = f"%{reducer}_{label}"
        suite.body.append(f"""{name}:2 = gnn.aggregate {reducer} {graph} {INPUTS} -> {types} {{
                              {FORMULA} gnn.yield %message, %score }}""")
        for index, out in enumerate(outs):
            suite.result(f"{reducer} {index} {label}", f"{name}#{index}", type_of(out), out)

    out = np.zeros((ends.shape[1], H, C))
    out[ids[ids >= 0]] = (message + score)[ids >= 0]
    op = f"""gnn.edge_map {graph} {INPUTS} -> {type_of(out)} {{
             {FORMULA} %sum = arith.addf %message, %score : f32 gnn.yield %sum }}"""
    suite.result(f"edge_map {label}", suite.value(op), type_of(out), out)


for steps in "", "reverse loop", "loop reverse", "reverse loop reverse":
    graph, edges = "%graph", [(j, i, id_) for id_, (j, i) in enumerate(ends.T)]
    for step in steps.split():
        if step == "loop":
            graph, edges = (
                suite.value(f"gnn.self_loops {graph} fill {FILL}"),
                with_self_loops(edges),
            )
        else:
            graph, edges = suite.value(f"gnn.reverse {graph}"), [(i, j, n) for j, i, n in edges]
    add_ops(steps.replace(" ", "_"), graph, edges)
suite.run(sys.argv[1:])
