"""A random model. Its values stay small and nearly always well-conditioned, so that any two right
ways of computing it agree to within their rounding."""

from random_formula import ADD, BINARY, KINKS, MULTIPLY, UNARY, Formula, Tensor
from random_layer import add_layer


class Program:
    def __init__(self, rng, is_square, is_differentiated):
        self.rng, self.is_square = rng, is_square
        self.heads, self.features = (
            rng.choice([1, 1, 2, 3, 4, 8]),
            rng.choice([1, 2, 7, 8, 16, 32, 40, 64, 128]),
        )
        self.width = self.heads * self.features
        self.element = rng.choice(["f32", "f32", "f16", "bf16"])
        # A kink's side, and so its gradient, may change with the rounding of a 16-bit value.
        self.is_differentiated, self.looped_graphs = is_differentiated, set()
        self.has_kinks = self.element == "f32" or not is_differentiated
        self.arguments, self.body, self.tensors, self.made = ["%graph: !gnn.graph"], [], [], []
        makers = [self.aggregate] * 3 + [self.product, self.attention, self.edge_map]
        if is_square and self.has_kinks and self.features > 1:
            makers += [lambda: add_layer(self)] * 2
        for _ in range(rng.randint(2, 3)):
            rng.choice(makers)()

    def declare(self, type_, rows="parameter"):
        name = f"in{len(self.arguments)}"
        counted = "" if rows == "parameter" else f', gnn.rows = "{rows}"'
        self.arguments.append(f'%{name}: {type_} {{gnn.name = "{name}"{counted}}}')
        return f"%{name}"

    def argument(self, rows, width, element):
        tensor = Tensor("", rows, width, element)
        tensor.name = self.declare(tensor.type, rows)
        return tensor

    def scalar(self):
        return self.argument("parameter", 1, "f32")

    def element_for(self, width):
        return self.element if width == self.width or self.rng.random() < 0.5 else "f32"

    def pick(self, rows, width, avoid=()):
        """Prefers the latest tensor that fits, which makes chains."""
        fitting = [t for t in self.tensors if (t.rows, t.width) == (rows, width) and t not in avoid]
        if fitting and self.rng.random() < 0.6:
            return self.rng.choice(fitting[-2:])
        self.tensors.append(self.argument(rows, width, self.element_for(width)))
        return self.tensors[-1]

    def new(self, rows, width, element=None, is_large=False):
        tensor = Tensor(f"%t{len(self.made)}", rows, width, element or self.element_for(width))
        tensor.is_large = is_large
        self.made.append(tensor)
        return tensor

    def add(self, results, op):
        self.body.append(f"{', '.join(result.name for result in results)} = {op}")
        self.tensors += results

    def graph(self):
        """A graph, and a formula on its edges."""
        steps = ["reverse"] * self.rng.choice([0, 0, 1, 1, 2])
        if self.is_square and self.rng.random() < 0.4:
            steps.insert(self.rng.randint(0, len(steps)), "self_loops")
        name = "%graph"
        for step in steps:
            fill = " fill 0.5" * (step == "self_loops")
            self.body.append(f"%g{len(self.body)} = gnn.{step} {name}{fill}")
            name = self.body[-1].split()[0]
        if "self_loops" in steps:
            self.looped_graphs.add(name)
        ends = ["sources", "sources" if self.is_square else "destinations"]
        source, destination = ends[:: -1 if steps.count("reverse") == 1 else 1]
        return name, Formula(self, {"source": source, "destination": destination, "edge": "edges"})

    def scales(self, formula):
        return " ".join(
            f"{keyword}({self.argument(formula.rows[end], 1, self.element_for(1)).use()})"
            for keyword, end in (("row_scale", "destination"), ("column_scale", "source"))
            if self.rng.random() < 0.3
        )

    def reduce(self, reducer, graph, formula, values, widths):
        rows, is_softmax = formula.rows["destination"], reducer == "softmax"
        results = [self.new(rows, width, is_large=reducer == "sum") for width in widths]
        if is_softmax:
            results[1].element, results[1].is_used = "f32", self.rng.random() < 0.7
        text = formula.text(results, values, "" if is_softmax else self.scales(formula))
        self.add(results, f"gnn.aggregate {reducer} {graph} {text}")
        self.follow(results[0])

    def aggregate(self):
        graph, formula = self.graph()
        reducer = self.rng.choice(["sum", "mean"] + ["max", "min"] * self.has_kinks)
        count = self.rng.choice([1, 1, 2, 3]) if reducer in ("sum", "mean") else 1
        widths = self.rng.choices([self.width] * 3 + [self.heads, 1], k=count)
        values = [formula.value(w, self.rng.choice(["source", "source", "edge"])) for w in widths]
        if self.rng.random() < 0.2 and widths[0] >= self.heads:
            values[0] = formula.dropout(values[0])
        # The compiler documents that it can't differentiate this maximum.
        has_head_sum = any("head_sum" in step for step in formula.steps)
        if self.is_differentiated and has_head_sum and graph in self.looped_graphs:
            reducer = {"max": "sum", "min": "mean"}.get(reducer, reducer)
        self.reduce(reducer, graph, formula, values, widths)

    def product(self):
        graph, formula = self.graph()
        value = formula.bind("source", self.pick(formula.rows["source"], self.width))
        if self.rng.random() < 0.5:
            value = formula.step(MULTIPLY, value, formula.read("edge", 1))
        self.reduce(self.rng.choice(["sum", "mean"]), graph, formula, [value], [self.width])

    def score(self, formula):
        """A dot product, GAT's sum, or anything."""
        kind = self.rng.choice(["dot", "sum", "any"])
        if kind == "any":
            return formula.step(UNARY[0], formula.value(self.heads, "source"))
        width = self.width if kind == "dot" else self.heads
        ends = formula.read("source", width), formula.read("destination", width)
        if kind == "sum":
            return formula.step((KINKS if self.has_kinks else UNARY)[1], formula.step(ADD, *ends))
        dot = f"{{y}} = gnn.head_sum {{a}} heads {self.heads} x {self.features}"
        return formula.step(MULTIPLY, formula.step(dot, formula.step(MULTIPLY, *ends)), "%eighth")

    def attention(self):
        graph, formula = self.graph()
        read = formula.read if self.rng.random() < 0.7 else lambda end, w: formula.value(w, end)
        message = read("source", self.width)
        if self.rng.random() < 0.3:
            message = formula.dropout(message)
        values = [message, self.score(formula)]
        self.reduce("softmax", graph, formula, values, [self.width, self.heads])

    def edge_map(self):
        graph, formula = self.graph()
        width = self.rng.choice([self.heads, self.heads, self.width])
        value = self.score(formula) if width == self.heads else formula.value(width, "source")
        values = self.new("edges", width)
        self.add([values], f"gnn.edge_map {graph} {formula.text([values], [value])}")
        if self.rng.random() < 0.5:
            scores, values = values, self.new("edges", width, values.element)
            self.add([values], f"gnn.edge_softmax {graph}, {scores.use()}")
        if self.rng.random() < 0.7:
            formula = Formula(self, formula.rows)
            factors = formula.bind("edge", values), formula.read("source", self.width)
            self.reduce("sum", graph, formula, [formula.step(MULTIPLY, *factors)], [self.width])

    def follow(self, tensor):
        """Adds a chain of maps and products."""
        for _ in range(self.rng.choice([0, 1, 2, 3])):
            kind = self.rng.choice(["map", "map", "map", "combine", "combine", "heads", "sum_rows"])
            if kind == "map" or tensor.width == 1:
                tensor = self.map(tensor)
            elif kind == "combine":
                tensor = self.combine(tensor)
            elif (
                kind == "heads"
                and self.features > 1
                and tensor.width in (self.width, self.features)
            ):
                merges = tensor.width == self.width
                width = self.features if merges else self.width
                result = self.new(tensor.rows, width, tensor.element, tensor.is_large)
                op = "merge_heads" if merges else "repeat_heads"
                self.add([result], f"gnn.{op} {tensor.use()} -> {result.type}")
                tensor = result
            elif kind == "sum_rows":
                total = self.new("parameter", tensor.width, "f32")
                self.body.append(f"{total.name} = gnn.sum_rows {tensor.use()} -> {total.type}")
                tensor.is_used = False

    def map(self, tensor):
        formula = Formula(self, {"": tensor.rows})
        value = formula.bind("", tensor)
        if tensor.is_large:
            value = formula.step(MULTIPLY, value, "%eighth")
        if tensor.width in (self.width, self.heads) and self.rng.random() < 0.5:
            other = formula.value(tensor.width, "")
        else:
            other = formula.read("parameter", tensor.width)
        value = formula.step(self.rng.choice(BINARY), value, other)
        value = formula.step(self.rng.choice(UNARY + KINKS * self.has_kinks), value)
        result = self.new(tensor.rows, tensor.width, tensor.element)
        self.add([result], f"gnn.map {formula.text([result], [value])}")
        return result

    def combine(self, tensor):
        width = self.rng.choice([self.width, self.width, 7, 16, 64])
        result = self.new(tensor.rows, width, tensor.element, tensor.is_large)
        transposed = " transposed" * (self.rng.random() < 0.3)
        shape = f"{tensor.width}x{width}" if transposed else f"{width}x{tensor.width}"
        type_ = f"tensor<{shape}x{tensor.element}>"
        operands = f"{tensor.name}, {self.declare(type_)}{transposed} : {tensor.type}, {type_}"
        tensor.is_used = True
        self.add([result], f"gnn.combine {operands} -> {result.type}")
        return result

    def __str__(self):
        results = [t for t in self.made if not t.is_used or self.rng.random() < 0.1]
        named = ", ".join(f'{t.type} {{gnn.name = "{t.name[1:]}"}}' for t in results)
        names, types = ", ".join(t.name for t in results), ", ".join(t.type for t in results)
        header = f"func.func @random({', '.join(self.arguments)}) -> ({named}) {{"
        return "\n  ".join([header, *self.body, f"return {names} : {types}"]) + "\n}\n"
