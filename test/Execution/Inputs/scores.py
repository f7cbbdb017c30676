"""scores.py TEST: prints a model with an op on tiles for each of TEST's lines like

    SCORES: dot 4x32xf16 wgmma dropout rows=64 row_warps=4

The first word is a key of FORMULAS, and the second gives the heads. Each KEY=VALUE replaces a
default below. The other words are `looped`, `dropout`, and `steep`, which spreads the scores so far
that a row's maximum keeps moving.
"""

import re
import sys
from pathlib import Path

from model import parameters, settings

TILING = "rows=16 columns=32 features=32 task_tiles=4"
ROLES = "stages=2 producer_warps=1 row_warps=1 feature_warps=1 skip_zeros=false tf32=false"

DOT = "%qk = arith.mulf %q, %k : f32 %dot = gnn.head_sum %qk heads HEADS x WIDTH"
# Each has its inputs, as endpoint, name and shape. Most compute a %score.
FORMULAS = {
    "add": (
        "source v rows, source a f32_heads, destination b f32_heads",
        "%score = arith.addf %a, %b : f32",
    ),
    "gat": (
        "source v rows, source a heads, destination b heads",
        """%sum = arith.addf %b, %a : f32 %fifth = arith.constant 0.2 : f32
        %leak = arith.mulf %sum, %fifth : f32 %score = arith.maximumf %leak, %sum : f32""",
    ),
    "dot": (
        "source v rows, source k rows, destination q rows",
        DOT.replace("%dot", "%score"),
    ),
    "cosine": (
        "source v rows, destination q rows, source a one, destination b one, parameter p constant",
        f"""%av = arith.mulf %a, %v : f32 {DOT.replace("%k", "%av")}
        %bp = arith.mulf %b, %p : f32 %score = arith.mulf %dot, %bp : f32""",
    ),
    "edge": (
        "source v rows, source a heads, edge e heads, parameter p constants",
        """%loop = gnn.is_loop %ae = arith.mulf %a, %e : f32
        %score = arith.select %loop, %p, %ae : f32""",
    ),
    "sddmm": ("source k rows, destination q rows", DOT.replace("%dot", "%score")),
    "sddmm_scaled": (
        "source k rows, destination q rows, source a heads, edge e one",
        f"{DOT} %score = math.fma %dot, %e, %a : f32",
    ),
    "slopes": (
        "source v rows, source a heads, destination b heads",
        "%score = arith.addf %a, %b : f32 %sloped = arith.mulf %v, %a : f32",
    ),
    "weigh": (
        "source v rows, destination b heads, edge e heads",
        "%be = arith.mulf %b, %e : f32 %weighed = arith.mulf %v, %be : f32",
    ),
    "backward": (
        "source v rows, destination q rows, source a heads, destination b heads",
        f"""%ab = arith.subf %a, %b : f32 %weighed = arith.mulf %v, %ab : f32
        {DOT.replace("%k", "%v")} %change = arith.mulf %dot, %ab : f32""",
    ),
    "dots": ("source k rows, destination q rows", DOT),
}
# The op, what it yields and its results' shapes, for the formulas that aren't plain attention.
OPS = {
    "sddmm": ("edge_map", "%score", "heads"),
    "sddmm_scaled": ("edge_map", "%score", "heads"),
    "slopes": (
        "aggregate softmax",
        "%v, %score, %sloped, %a",
        "rows f32_heads f32_heads rows heads",
    ),
    "weigh": ("aggregate mean", "%weighed", "rows"),
    "backward": ("aggregate sum", "%weighed, %change", "rows f32_heads"),
    "dots": ("aggregate mean", "%dot", "heads"),
}
ATTENTION = "aggregate softmax", "%v, %score", "rows f32_heads"
DROPOUT = """%draw = gnn.random %seed stream 3 width HEADS
    %rate = arith.constant 0.25 : f32 %zero = arith.constant 0.0 : f32
    %drops = arith.cmpf olt, %draw, %rate : f32 %kept = arith.divf %v, %rate : f32
    %message = arith.select %drops, %zero, %kept : f32"""
STEEP = "%slope = arith.constant 30.0 : f32 %steep = arith.mulf %score, %slope : f32"


class Scores:
    def __init__(self, index, line):
        self.index, self.line = index, line
        self.formula, row, self.instruction, *self.words = line.split()
        heads, head_width, self.element = row.split("x")
        self.heads, self.head_width = int(heads), int(head_width)
        shapes = {
            "rows": f"?x{self.heads * self.head_width}x{self.element}",
            "heads": f"?x{heads}x{self.element}",
            "f32_heads": f"?x{heads}xf32",
            "one": f"?x{self.element}",
            "constant": "1xf32",
            "constants": f"{heads}xf32",
        }
        self.types = {name: f"tensor<{shape}>" for name, shape in shapes.items()}
        inputs = FORMULAS[self.formula][0]
        if "dropout" in self.words:
            inputs += ", parameter seed constant"
        self.inputs = [each.split() for each in inputs.split(", ")]
        self.name, self.yielded, results = OPS.get(self.formula, ATTENTION)
        self.results = {
            f"{name}{index}": self.types[shape]
            for name, shape in zip("ystuw", results.split(), strict=False)
        }

    def typed(self, name, shape):
        return f"%{name}{self.index} : {self.types[shape]}"

    def body(self):
        steps, yielded = [FORMULAS[self.formula][1]], self.yielded
        if "dropout" in self.words:
            steps, yielded = [*steps, DROPOUT], yielded.replace("%v", "%message")
        if "steep" in self.words:
            steps, yielded = [*steps, STEEP], yielded.replace("%score", "%steep")
        steps.append(f"gnn.yield {yielded}")
        text = "\n".join(steps)
        return text.replace("HEADS", str(self.heads)).replace("WIDTH", str(self.head_width))

    def op(self):
        tiling = settings(f"{TILING} {ROLES}".split() + self.words)
        roles = {key: tiling.pop(key) for key in settings(ROLES.split())}
        inputs = (f"%{name} = {end} {self.typed(name, shape)}" for end, name, shape in self.inputs)
        graph = "%looped" if "looped" in self.words else "%graph"
        return f"""%tiles{self.index} = gnn.condense {graph} {parameters(tiling)}
        {", ".join("%" + name for name in self.results)} =
            gnn.{self.name}
            %tiles{self.index} : !gnn.tiles ({", ".join(inputs)})
            schedule #gnn.roles{parameters({"instruction": self.instruction} | roles)}
            -> {", ".join(self.results.values())} {{ {self.body()} }}"""


def read_scores(test):
    lines = re.findall(r"^SCORES: (.*)", Path(test).read_text(), re.MULTILINE)
    return [Scores(index, line) for index, line in enumerate(lines)]


def model_of(ops):
    arguments, results, body = ["%graph: !gnn.graph"], {}, []
    if any("looped" in each.words for each in ops):
        body.append("%looped = gnn.self_loops %graph fill 2.0")
    for each in ops:
        for _, name, shape in each.inputs:
            arguments.append(f'{each.typed(name, shape)} {{gnn.name = "{name}{each.index}"}}')
        results |= each.results
        body.append(each.op())
    named = ", ".join(f'{type_} {{gnn.name = "{name}"}}' for name, type_ in results.items())
    names = ", ".join("%" + name for name in results)
    header = f"func.func @model({', '.join(arguments)}) -> ({named}) {{"
    return "\n".join([header, *body, f"return {names} : {', '.join(results.values())}", "}"])


if __name__ == "__main__":
    print(model_of(read_scores(sys.argv[1])))
