"""Random typed products on random typed graphs, for soak.py.

The reference is the model as it was written, so the check covers where its products were moved too.
"""

import random

from soak_case import Cases, Graph, optimize, size_limits

KINDS = ["sum", "softmax", "bias", "message"]
WIDTHS = [1, 2, 3, 8, 16, 24, 32, 50, 64, 67, 128, 130]
PLACES = [
    "",
    "source_pairs",
    "destination_pairs",
    "no-source_pairs,destination_pairs",
    "no-source_pairs,no-destination_pairs",
]


def draw_graph(rng, nodes, types, edge_counts):
    """Some types have no edges, and one may have most."""
    shares = [rng.choice([0, 1, 1, 30]) for _ in range(types - 1)] + [1]
    kinds = rng.choices(range(types), shares, k=rng.choice(edge_counts))
    rows = [f"{rng.randrange(nodes)},{kind},{rng.randrange(nodes)}" for kind in kinds]
    return Graph("head,relation,tail", rows)


def draw_model(rng):
    element, blocks = rng.choice(["f32", "f32", "f16", "bf16"]), rng.choice([1, 1, 1, 2, 5])
    inputs, outputs = (blocks * rng.choice([w for w in WIDTHS if w * blocks <= 160]) for _ in "io")
    rows, kind = rng.choice(["source", "source", "edge"]), rng.choice(KINDS)
    x, y, w = (f"tensor<?x{n}x{element}>" for n in (inputs, outputs, inputs * outputs // blocks))
    scalars = f"tensor<?x{element}>"

    def product(name, weight):
        form = f"{rng.choice(['', 'transposed'])} blocks {blocks}"
        return f"{name} = gnn.typed_combine %types, {rows} %x, {weight} {form} : {x}, {w} -> {y}"

    if kind == "sum":
        extra = f"%s: {scalars}"
        body = f"""%y = gnn.aggregate sum %graph (%a = edge %m : {y}, %b = edge %s : {scalars})
            -> {y} {{
          %r = arith.mulf %a, %b : f32
          gnn.yield %r
        }}"""
    elif kind == "softmax":
        extra = f"%q: {y}, %other: {w}"
        body = f"""{product("%k", "%other")}
        %y, %logs = gnn.aggregate softmax %graph (%v = edge %m : {y}, %a = edge %k : {y},
            %b = destination %q : {y}) -> {y}, tensor<?x{blocks}xf32> {{
          %p = arith.mulf %a, %b : f32
          %dot = gnn.head_sum %p heads {blocks} x {outputs // blocks}
          %score = math.tanh %dot : f32
          gnn.yield %v, %score
        }}"""
    else:
        extra = f"%bias: {y}"
        body = f"""%{"y" if kind == "bias" else "message"} = gnn.edge_map %types
            (%a = edge %m : {y}, %b = destination %bias : {y}) -> {y} {{
          %t = arith.addf %a, %b : f32
          %r = math.tanh %t : f32
          gnn.yield %r
        }}"""
    if kind == "message":
        # In 16 bits, rounding would decide which edge is the extreme, and so the gradients.
        reducer = rng.choice(["sum", "mean", *["max", "min"] * (element == "f32")])
        body += f"""
        %y = gnn.aggregate {reducer} %graph (%a = edge %message : {y}) -> {y} {{ gnn.yield %a }}"""
    if rows == "edge" and rng.random() < 0.5:
        end, made = rng.choice(["source", "destination"]), "%t = math.tanh %a : f32 gnn.yield %t"
        formula = rng.choice([made, "gnn.yield %a"])
        first = f"%x = gnn.edge_map %graph (%a = {end} %nodes : {x}) -> {x} {{ {formula} }}"
    else:
        first = ""
    given, turn = rng.choice([("%graph", ""), ("%given", "%graph = gnn.reverse %given")])
    return f"""func.func @typed({given}: !gnn.graph, {"%nodes" if first else "%x"}: {x}, %w: {w},
        {extra}) -> {y} {{
        {turn}
        {first}
        %types = gnn.by_type %graph
        {product("%m", "%w")}
        {body}
        return %y : {y}
    }}"""


def draw(seed, target, count):
    rng = random.Random(seed)
    nodes, types = rng.choice([1, 9, 60]), rng.choice([1, 3, 40])
    graphs = [draw_graph(rng, nodes, types, [0, 1, 33, 128, 700])]
    flags = [f"--nodes={nodes}", f"--types={types + rng.randrange(2)}", "--index-base=0"]
    model = draw_model(rng)
    techniques = ",".join(filter(None, [rng.choice(PLACES), rng.choice(["", "", "no-chains"])]))
    if derivatives := ["--gnn-differentiate=stage=gradients"] * rng.choice([0, 1, 1, 2]):
        forcing = [f"--gnn-set-techniques=techniques={techniques}"] * bool(techniques)
        model = optimize(model, *forcing, *derivatives)
    flags += ["--type-column=2", f"--arch={target}"]
    choices = [f"--techniques={techniques}"] * bool(techniques) + ["--quick"] * (rng.random() < 0.3)
    for limit in size_limits(model, count):
        # Each type that has edges takes a whole tile.
        used = rng.randint(1, min(types, limit // 16))
        graphs.append(draw_graph(rng, nodes, used, [round(min(300, limit) ** rng.random() ** 0.5)]))
    return Cases(model, graphs, seed, flags, choices)
