"""model.py TEST: prints a model with a scheduled aggregation for each of TEST's lines like

    AGGREGATE: mean 41xf16 mma weighted rows=32 warps=2x1

The third word is `gather`, `lockstep`, `mma` or `wgmma`. Each KEY=VALUE replaces a default below.
The other words are `weighted`, `scaled` (by rows and by columns), `looped`, `skip_zeros` and
`tf32`.
"""

import re
import sys
from pathlib import Path

ON_CUDA_CORES = {
    "gather": "lanes=4 features=32 unroll=2 warps=2 piece=16 split=512 sort_span=64",
    "lockstep": "lanes=4 features=16 unroll=4 warps=3 slots=3 piece=16 blocks=2",
}
TILING = "rows=32 columns=32 features=16 task_tiles=8"
ROLES = "stages=2 producers=1 warps=1x1"


def settings(words):
    return dict(word.split("=") for word in words if "=" in word)


def parameters(values):
    return "<" + ", ".join(f"{key} = {value}" for key, value in values.items()) + ">"


class Aggregation:
    def __init__(self, index, line):
        self.index, self.line = index, line
        self.reducer, row, self.kind, *self.words = line.split()
        width, self.element = row.split("x")
        self.width, self.type = int(width), f"tensor<?x{row}>"
        self.weighted, self.scaled = "weighted" in self.words, "scaled" in self.words
        self.graph = "%looped" if "looped" in self.words else "%graph"
        self.inputs = {"x": self.type}
        if self.weighted:
            self.inputs["weights"] = f"tensor<?x{self.element}>"
        if self.scaled:
            self.inputs |= {"row_scale": "tensor<?xf32>", "column_scale": "tensor<?xf32>"}

    def typed(self, name):
        return f"%{name}{self.index} : {self.inputs[name]}"

    def scale(self, keyword):
        return f"{keyword}({self.typed(keyword)})" if self.scaled else ""

    def aggregate(self, graph, schedule):
        inputs, message = f"%xj = source {self.typed('x')}", "gnn.yield %xj"
        if self.weighted:
            inputs += f", %wji = edge {self.typed('weights')}"
            message = "%message = arith.mulf %wji, %xj : f32 gnn.yield %message"
        return f"""%y{self.index} = gnn.aggregate {self.reducer} {graph} ({inputs})
            {self.scale("row_scale")} {self.scale("column_scale")}
            schedule {schedule} -> {self.type} {{ {message} }}"""

    def on_cuda_cores(self):
        schedule = parameters(settings(ON_CUDA_CORES[self.kind].split() + self.words))
        return self.aggregate(self.graph, f"#gnn.{self.kind}{schedule}")

    def pipeline(self):
        tiling = settings(f"{TILING} {ROLES}".split() + self.words)
        stages, producers, warps = map(tiling.pop, settings(ROLES.split()))
        roles = {"instruction": self.kind, "stages": stages, "producer_warps": producers}
        roles["row_warps"], roles["feature_warps"] = warps.split("x")
        roles |= {flag: "true" for flag in ("skip_zeros", "tf32") if flag in self.words}
        tiles = f"%tiles{self.index}"
        return f"""{tiles} = gnn.condense {self.graph} {parameters(tiling)}
        {self.aggregate(f"{tiles} : !gnn.tiles", f"#gnn.roles{parameters(roles)}")}"""


def read_aggregations(test):
    lines = re.findall(r"^AGGREGATE: (.*)", Path(test).read_text(), re.MULTILINE)
    return [Aggregation(index, line) for index, line in enumerate(lines)]


def model_of(aggregations):
    arguments, results, body = ["%graph: !gnn.graph"], [], []
    if any(each.graph == "%looped" for each in aggregations):
        body.append("%looped = gnn.self_loops %graph fill 2.0")
    for each in aggregations:
        for name in each.inputs:
            arguments.append(f'{each.typed(name)} {{gnn.name = "{name}{each.index}"}}')
        results.append(f'{each.type} {{gnn.name = "y{each.index}"}}')
        body.append(each.on_cuda_cores() if each.kind in ON_CUDA_CORES else each.pipeline())
    names = ", ".join(f"%y{each.index}" for each in aggregations)
    types = ", ".join(each.type for each in aggregations)
    header = f"func.func @model({', '.join(arguments)}) -> ({', '.join(results)}) {{"
    return "\n".join([header, *body, f"return {names} : {types}", "}"])


if __name__ == "__main__":
    print(model_of(read_aggregations(sys.argv[1])))
