"""The tensors and formulas of random_program.py."""

import re
from dataclasses import dataclass

UNARY = [
    "{y} = math.tanh {a} : f32",
    "{y} = gnn.sigmoid {a}",
    "{y} = gnn.softplus {a}",
    "{y} = math.erf {a} : f32",
    "{y}t = math.tanh {a} : f32 {y} = math.exp {y}t : f32",
    "{y}s = arith.mulf {a}, {a} : f32 {y} = math.log1p {y}s : f32",
    "{y}s = math.fma {a}, {a}, %one : f32 {y}r = math.rsqrt {y}s : f32"
    " {y} = arith.mulf {y}r, {a} : f32",
]
KINKS = [
    "{y} = math.absf {a} : f32",
    "{y}s = arith.mulf {a}, %eighth : f32 {y} = arith.maximumf {a}, {y}s : f32",
    "{y}n = arith.cmpf olt, {a}, %zero : f32 {y}e = math.expm1 {a} : f32"
    " {y} = arith.select {y}n, {y}e, {a} : f32",
]
MULTIPLY = "{y} = arith.mulf {a}, {b} : f32"
ADD = "{y} = arith.addf {a}, {b} : f32"
BINARY = [
    *(MULTIPLY, MULTIPLY, ADD),
    "{y}h = arith.mulf {b}, %eighth : f32 {y} = arith.subf {a}, {y}h : f32",
    "{y}s = math.fma {b}, {b}, %one : f32 {y} = arith.divf {a}, {y}s : f32",
]
CONSTANTS = {"zero": 0.0, "eighth": 0.125, "one": 1.0, "eight": 8.0}


@dataclass(eq=False)
class Tensor:
    name: str
    rows: str  # "sources", "destinations", "edges" or "parameter"
    width: int
    element: str
    is_large: bool = False  # A sum over a hub.
    is_used: bool = False

    @property
    def type(self):
        if self.rows == "parameter":
            return f"tensor<{self.width}x{self.element}>"
        return f"tensor<?x{f'{self.width}x' * (self.width > 1)}{self.element}>"

    def use(self):
        self.is_used = True
        return f"{self.name} : {self.type}"


class Formula:
    """`rows` maps each endpoint to what its rows count. A map's one endpoint is ""."""

    def __init__(self, program, rows):
        self.program, self.rng, self.rows = program, program.rng, rows
        self.inputs, self.steps, self.bound = [], [], []

    def step(self, template, a=None, b=None):
        self.steps.append(template.format(y=f"%s{len(self.steps)}", a=a, b=b))
        return f"%s{len(self.steps) - 1}"

    def bind(self, endpoint, tensor):
        name = f"%e{len(self.inputs)}"
        self.bound.append(tensor)
        self.inputs.append(f"{name} = {endpoint} {tensor.use()}")
        return name

    def read(self, endpoint, width):
        rows = self.rows.get(endpoint, "parameter")
        # A high power of a computed value would magnify its rounding.
        tensor = self.program.pick(rows, width, avoid=set(self.bound) & set(self.program.made))
        name = self.bind("" if "" in self.rows else endpoint, tensor)
        if rows == "parameter":  # Random ones are tiny, and their products would underflow f16.
            return self.step("{y} = math.fma {a}, %eight, %one : f32", name)
        return self.step(MULTIPLY, name, "%eighth") if tensor.is_large else name

    def value(self, width, endpoint):
        """Depends on a `width`-wide input at the endpoint, and on random others."""
        rng, program = self.rng, self.program
        if width == program.heads < program.width and rng.random() < 0.5:
            wide = self.step(MULTIPLY, self.value(program.width, endpoint), "%eighth")
            return self.step(f"{{y}} = gnn.head_sum {{a}} heads {width} x {program.features}", wide)
        value = self.read(endpoint, width)
        for _ in range(rng.randrange(3)):
            other_width = rng.choice([w for w in (1, program.heads, program.width) if w <= width])
            if other_width == program.heads < width and rng.random() < 0.3:
                other = self.value(other_width, rng.choice(list(self.rows)))
            else:
                other = self.read(rng.choice([*self.rows, "parameter"]), other_width)
            value = self.step(rng.choice(BINARY), value, other)
            if rng.random() < 0.4:
                value = self.step(rng.choice(UNARY + KINKS * program.has_kinks), value)
        if "" not in self.rows and rng.random() < 0.1:
            value = self.step(
                "{y}l = gnn.is_loop {y} = arith.select {y}l, %eighth, {a} : f32", value
            )
        return value

    def dropout(self, value):
        seed = self.bind("parameter", self.program.scalar())
        draw = f"gnn.random {seed} stream {self.rng.randrange(9)} width {self.program.heads}"
        keep = f"{{y}}r = {draw} {{y}}k = arith.cmpf oge, {{y}}r, %eighth : f32"
        return self.step(keep + " {y} = arith.select {y}k, {a}, %zero : f32", value)

    def text(self, results, values, clauses=""):
        steps = "\n    ".join(self.steps)
        constants = [
            f"%{name} = arith.constant {value} : f32"
            for name, value in CONSTANTS.items()
            if re.search(rf"%{name}\b", steps)
        ]
        types = ", ".join(result.type for result in results)
        body = "\n    ".join([*constants, steps, f"gnn.yield {', '.join(values)}"])
        return f"({', '.join(self.inputs)}) {clauses} -> {types} {{\n    {body}\n  }}"
