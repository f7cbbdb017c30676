"""random_pipelines.py mma|wgmma SEED: a model of sparse products, each on random tiles."""

import random
import sys

ORDERS = ["given", "given", "clustered", "clustered", "rcm", "components"]

kind, seed = sys.argv[1:]
rng = random.Random(f"{kind} {seed}")
arguments, body, results = ["%graph: !gnn.graph"], [], []


def tensor(width, element):
    return f"tensor<?x{width}x{element}>" if width else f"tensor<?x{element}>"


def argument(width, element):
    name, type_ = f"%in{len(arguments)}", tensor(width, element)
    arguments.append(f"{name}: {type_}")
    return name, type_


def scale(keyword):
    if rng.random() < 0.6:
        return ""
    return "{}({} : {})".format(keyword, *argument(None, rng.choice(["f32", "f16"])))


def tile_shape(element):
    size = 2 if element != "f32" else 6 if kind == "wgmma" else 4
    while True:
        rows, features = rng.choice([16, 32, 64, 128, 256]), rng.choice([16, 32, 64, 128, 256])
        row_warps = rng.choice([4, 8] if kind == "wgmma" else [1, 2, 4])
        feature_warps, columns = rng.choice([1, 2, 4]), rng.choice([16, 32, 64, 128])
        stages, warps = rng.randint(1, 4), row_warps * feature_warps
        divides = rows % (16 * row_warps) == 0 and features % (16 * feature_warps) == 0
        fits = rows * features <= 4096 * warps and features * size <= 512 * feature_warps
        is_small = stages * columns * (features + rows) * size <= 49152 and rows <= 64 * row_warps
        if divides and fits and is_small and warps <= 8:
            return rows, columns, features, stages, row_warps, feature_warps


def tiles(name, graph, reducer, width, element):
    rows, columns, features, stages, row_warps, feature_warps = tile_shape(element)
    sparse = kind == "mma" and columns >= 32 and rng.random() < 0.4
    skip_zeros = kind == "mma" and rng.random() < 0.3
    inputs, message = "%xj = source {} : {}".format(*argument(width, element)), "gnn.yield %xj"
    if rng.random() < 0.4:
        inputs += ", %wji = edge {} : {}".format(*argument(None, element))
        message = "%message = arith.mulf %xj, %wji : f32 gnn.yield %message"
    body.append(f"""{name}_tiles = gnn.condense {graph}
        <rows = {rows}, columns = {columns}, features = {features},
         task_tiles = {rng.choice([0, 1, 3, 16])}, order = {rng.choice(ORDERS)},
         merge_tiles = {rng.choice([0, 2, 40])}, min_edges = {rng.choice([1, 1, 2, 5])},
         sparse = {str(sparse).lower()}>
    {name} = gnn.aggregate {reducer} {name}_tiles : !gnn.tiles ({inputs})
        {scale("row_scale")} {scale("column_scale")}
        schedule #gnn.roles<instruction = {kind}, stages = {stages},
            producer_warps = {rng.choice([0, 1, 2, 4])}, row_warps = {row_warps},
            feature_warps = {feature_warps}, skip_zeros = {str(skip_zeros).lower()}>
        -> {tensor(width, element)} {{ {message} }}""")


body.append("%looped = gnn.self_loops %graph fill 2.0")
for index in range(4):
    width = rng.choice([1, 3, 7, 16, 17, 41, 64, 100, 128, 264])
    element = rng.choice(["f16", "bf16", "f32"])
    graph, reducer = rng.choice(["%graph", "%looped"]), rng.choice(["sum", "mean"])
    tiles(f"%out{index}", graph, reducer, width, element)
    results.append((f"%out{index}", tensor(width, element)))

names, types = (", ".join(part) for part in zip(*results, strict=True))
print(f"func.func @random({', '.join(arguments)}) -> ({types}) {{")
print(*body, f"return {names} : {types}", "}", sep="\n")
