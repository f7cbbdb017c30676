"""random_typed.py SEEDS FOLDER RUNNER...: random typed products, on random typed graphs.

SEEDS is a list such as 3,10-20. Each seed's model and graph are left in FOLDER, and the command
that fails --check on them is printed. The reference is the model as it was written, so the check
covers where its products were moved too.
"""

import random
import subprocess
import sys
from pathlib import Path

WIDTHS = [1, 2, 3, 8, 16, 24, 32, 50, 64, 67, 128, 130]
PLACES = ["", "source_pairs", "destination_pairs", "no-source_pairs,no-destination_pairs"]


def draw_graph(rng):
    """Its triples, and its flags. Some types have no edges, and one may have most."""
    nodes, types = rng.choice([1, 9, 60]), rng.choice([1, 3, 40])
    shares = [rng.choice([0, 1, 1, 30]) for _ in range(types - 1)] + [1]
    kinds = rng.choices(range(types), shares, k=rng.choice([0, 1, 33, 128, 700]))
    rows = [f"{rng.randrange(nodes)},{kind},{rng.randrange(nodes)}" for kind in kinds]
    flags = [f"--nodes={nodes}", f"--types={types + rng.randrange(2)}", "--index-base=0"]
    return "\n".join(["head,relation,tail", *rows, ""]), [*flags, "--type-column=2"]


def draw_model(rng):
    element, blocks = rng.choice(["f32", "f32", "f16", "bf16"]), rng.choice([1, 1, 1, 2, 5])
    inputs, outputs = (blocks * rng.choice([w for w in WIDTHS if w * blocks <= 160]) for _ in "io")
    rows, kind = rng.choice(["source", "source", "edge"]), rng.choice(["sum", "softmax", "bias"])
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
        body = f"""%y = gnn.edge_map %types (%a = edge %m : {y}, %b = destination %bias : {y})
            -> {y} {{
          %t = arith.addf %a, %b : f32
          %r = math.tanh %t : f32
          gnn.yield %r
        }}"""
    given, turn = rng.choice([("%graph", ""), ("%given", "%graph = gnn.reverse %given")])
    return f"""func.func @typed({given}: !gnn.graph, %x: {x}, %w: {w}, {extra}) -> {y} {{
        {turn}
        %types = gnn.by_type %graph
        {product("%m", "%w")}
        {body}
        return %y : {y}
    }}"""


def check(seed, folder, runner):
    rng = random.Random(seed)
    graph, path = folder / f"{seed}.csv", folder / f"{seed}.mlir"
    triples, flags = draw_graph(rng)
    graph.write_text(triples)
    model = draw_model(rng)
    techniques = ",".join(filter(None, [rng.choice(PLACES), rng.choice(["", "", "no-chains"])]))
    derivatives = ["--gnn-differentiate=stage=gradients"] * rng.choice([0, 1, 1, 2])
    if derivatives:
        command = ["gnn-opt", f"--gnn-set-techniques=techniques={techniques}"][
            : 1 + bool(techniques)
        ]
        model = subprocess.run(
            [*command, *derivatives], input=model, text=True, check=True, capture_output=True
        ).stdout
    path.write_text(model)
    command = [*runner, str(path), f"--graph={graph}", *flags, f"--random-inputs={seed}", "--check"]
    command += [f"--techniques={techniques}"] * bool(techniques) + ["--quick"] * (
        rng.random() < 0.3
    )
    command += ["--arch=sm_80"] * (rng.random() < 0.4)
    subprocess.run(command, check=True, capture_output=True, text=True)


def main():
    seeds, folder, *runner = sys.argv[1:]
    Path(folder).mkdir(exist_ok=True)
    failed = []
    for bounds in (span.split("-") for span in seeds.split(",")):
        for seed in range(int(bounds[0]), int(bounds[-1]) + 1):
            try:
                check(seed, Path(folder), runner)
            except subprocess.CalledProcessError as error:
                print(seed, *error.cmd, error.stderr, flush=True)
                failed.append(seed)
    return f"these seeds failed: {failed}" if failed else None


sys.exit(main())
