"""Random networks on edges or nodes, which run as chains, for soak.py."""

import random
import re
import subprocess

from soak_case import Cases, optimize, random_graphs

WIDTHS = [1, 3, 8, 16, 16, 24, 32, 50, 64, 64, 67, 128, 128]
WIDE = [130, 192, 256, 320]
ONE = "%one = arith.constant 1.0 : f32"
ACTIVATIONS = {
    "tanh": "%r = math.tanh %t : f32",
    "silu": f"""{ONE}
        %minus = arith.negf %t : f32
        %power = math.exp %minus : f32
        %total = arith.addf %power, %one : f32
        %r = arith.divf %t, %total : f32""",
    "softplus": "%power = math.exp %t : f32\n%r = math.log1p %power : f32",
    "relu": "%zero = arith.constant 0.0 : f32\n%r = arith.maximumf %t, %zero : f32",
}


class Network:
    """Tensors are (name, type) pairs, and `rows` are those that have the chain's rows."""

    def __init__(self, rng, is_smooth):
        self.rng, self.is_smooth = rng, is_smooth
        self.element = rng.choice(["f32", "f32", "f16"] + ["bf16"] * (not is_smooth))
        self.on_edges = rng.random() < 0.75
        self.widths = WIDTHS + WIDE * 2 * (rng.random() < 0.25)
        self.arguments, self.lines, self.results = [], [], []
        self.rows = [self.own_rows(rng.choice(self.widths))]
        steps = [self.product, self.activate, self.gate, self.normalize, self.softmax, self.scale]
        steps += [self.gather, self.gather, self.drop] * self.on_edges
        self.product()
        for _ in range(rng.randint(1, 3)):
            for step in rng.choices(steps, k=rng.randint(1, 2)):
                step()
            if rng.random() < 0.7:
                self.product()
        for tensor in {self.rows[-1]: 0, rng.choice(self.rows[1:]): 0}:
            self.finish(tensor)

    def type(self, *shape, element=None):
        return f"tensor<{'x'.join(map(str, shape))}x{element or self.element}>"

    def argument(self, kind, attributes=""):
        name = f"%in{len(self.arguments)}"
        self.arguments.append(f"{name}: {kind} {attributes}")
        return name, kind

    def own_rows(self, width):
        rows = "edges" if self.on_edges else "sources"
        return self.argument(self.type("?", width), f'{{gnn.rows = "{rows}"}}')

    def emit(self, text, kind):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}", kind

    def formula(self, op, inputs, body, kind):
        """Each input is an element's name, its endpoint and its tensor. The body computes %r."""
        listed = ", ".join(f"%{name} = {end} {value} : {t}" for name, end, (value, t) in inputs)
        return self.emit(f"{op} ({listed}) -> {kind} {{\n{body}\ngnn.yield %r\n}}", kind)

    def map(self, body, width=None, **tensors):
        kind = self.type("?", width or self.width())
        inputs = [(name, "", tensor) for name, tensor in {"a": self.rows[-1], **tensors}.items()]
        self.rows.append(self.formula("gnn.map", inputs, body, kind))

    def width(self, tensor=None):
        return int((tensor or self.rows[-1])[1].split("x")[1])

    def weight(self, rows, columns):
        """Sometimes a slice of a wider one, or a cast of a float32."""
        kind, way = self.type(rows, columns), self.rng.random()
        if way < 0.2:
            name, whole = self.argument(self.type(rows, columns + 5))
            return self.emit(f"gnn.concat {name}[2:{columns + 2}] : {whole} -> {kind}", kind)
        if way < 0.4 and self.element != "f32":
            name, whole = self.argument(self.type(rows, columns, element="f32"))
            return self.emit(f"gnn.map (%w = {name} : {whole}) -> {kind} {{ gnn.yield %w }}", kind)
        return self.argument(kind)

    def multiply(self, tensor, width):
        is_transposed, kind = self.rng.random() < 0.3, self.type("?", width)
        weight = self.weight(*(width, self.width(tensor))[:: -1 if is_transposed else 1])
        operands = f"{tensor[0]}, {weight[0]} {'transposed' * is_transposed}"
        return self.emit(f"gnn.combine {operands} : {tensor[1]}, {weight[1]} -> {kind}", kind)

    def product(self):
        self.rows.append(self.multiply(self.rows[-1], self.rng.choice(self.widths)))

    def activate(self):
        name = self.rng.choice([n for n in ACTIVATIONS if n != "relu" or not self.is_smooth])
        bias = self.argument(self.type(self.width()))
        self.map(f"%t = arith.addf %a, %b : f32\n{ACTIVATIONS[name]}", b=bias)

    def gate(self):
        """By an earlier tensor, through a product if its width is another."""
        other = self.rng.choice([*self.rows, self.own_rows(self.width())])
        if self.width(other) != self.width():
            other = self.multiply(other, self.width())
        body = "%t = math.tanh %b : f32\n%g = arith.mulf %a, %t : f32\n%r = arith.addf %g, %b : f32"
        self.map(body, b=other)

    def normalize(self):
        width = self.width()
        self.map(f"""{ONE}
            %share = arith.constant {1 / width:.9e} : f32
            %sum = gnn.head_sum %a heads 1 x {width}
            %mean = arith.mulf %sum, %share : f32
            %centred = arith.subf %a, %mean : f32
            %square = arith.mulf %centred, %centred : f32
            %squares = gnn.head_sum %square heads 1 x {width}
            %variance = arith.mulf %squares, %share : f32
            %padded = arith.addf %variance, %one : f32
            %factor = math.rsqrt %padded : f32
            %normal = arith.mulf %centred, %factor : f32
            %r = arith.addf %normal, %a : f32""")

    def softmax(self):
        width = self.width()
        self.map(f"""%peak = gnn.head_peak %a heads 1 x {width}
            %shifted = arith.subf %a, %peak : f32
            %power = math.exp %shifted : f32
            %total = gnn.head_sum %power heads 1 x {width}
            %share = arith.divf %power, %total : f32
            %r = arith.addf %share, %a : f32""")

    def scale(self):
        """By one value for each row, which a product may give."""
        options = [self.own_rows(1), self.multiply(self.rows[-1], 1), self.argument(self.type(1))]
        body = "%t = math.cos %b : f32\n%r = arith.mulf %a, %t : f32"
        self.map(body, b=self.rng.choice(options))

    def edge_map(self, inputs, body):
        op = f"gnn.edge_map {self.rng.choice(['%graph', '%reversed'])}"
        inputs = [("a", "edge", self.rows[-1]), *inputs]
        self.rows.append(self.formula(op, inputs, body, self.rows[-1][1]))

    def gather(self):
        nodes = [self.argument(self.type("?", self.rng.choice([1, *[self.width()] * 3])))]
        nodes.append(self.argument(self.rows[-1][1]))
        ends = self.rng.sample(["source", "destination"], 2)
        body = """%loop = gnn.is_loop
            %near = arith.select %loop, %a, %b : f32
            %sum = arith.addf %a, %near : f32
            %r = arith.subf %sum, %c : f32"""
        self.edge_map(zip("bc", ends, nodes, strict=True), body)

    def drop(self):
        body = f"""%draw = gnn.random %seed stream 1 width {self.rng.choice([1, self.width()])}
            %r = arith.mulf %a, %draw : f32"""
        self.edge_map([("seed", "parameter", self.argument("tensor<1xf32>"))], body)

    def attend(self, tensor):
        """With one score for each edge, or for each feature."""
        heads = self.rng.choice([1, self.width(tensor)])
        scores, statistics = self.multiply(tensor, heads), self.type("?", heads, element="f32")
        name = f"%v{len(self.lines)}"
        self.lines.append(f"""{name}:2 = gnn.aggregate softmax %graph
            (%a = edge {tensor[0]} : {tensor[1]}, %s = edge {scores[0]} : {scores[1]})
            -> {tensor[1]}, {statistics} {{ gnn.yield %a, %s }}""")
        self.results += [(f"{name}#0", tensor[1]), (f"{name}#1", statistics)]

    def finish(self, tensor):
        ends = ["store", "sum_rows", *["sum", "mean", "softmax"] * self.on_edges]
        ends += ["max", "min"] * (self.on_edges and not self.is_smooth)
        for end in self.rng.sample(ends, self.rng.randint(1, 2)):
            if end == "store":
                self.results.append(tensor)
            elif end == "sum_rows":
                # Of squares, since a sum that nearly cancels can't be checked.
                body = "%r = arith.mulf %a, %a : f32"
                squares = self.formula("gnn.map", [("a", "", tensor)], body, tensor[1])
                kind = self.type(self.width(tensor), element="f32")
                self.results.append(
                    self.emit(f"gnn.sum_rows {squares[0]} : {tensor[1]} -> {kind}", kind)
                )
            elif end == "softmax":
                self.attend(tensor)
            else:
                op = f"gnn.aggregate {end} {self.rng.choice(['%graph', '%graph', '%reversed'])}"
                inputs = [("a", "edge", tensor), ("b", "source", self.argument(tensor[1]))]
                self.results.append(
                    self.formula(op, inputs, "%r = arith.addf %a, %b : f32", tensor[1])
                )

    def __str__(self):
        names, kinds = (", ".join(each) for each in zip(*self.results, strict=True))
        body = "\n".join(self.lines)
        # With few SMs, a small graph gives each warp several turns.
        return f"""module attributes {{gnn.techniques = {{chains = true}},
            gnn.gpu = {{sms = 16, l2_bytes = 52428800, shared_bytes_per_sm = 233472}}}} {{
            func.func @model(%graph: !gnn.graph, {", ".join(self.arguments)}) -> ({kinds}) {{
            %reversed = gnn.reverse %graph
            {body}
            return {names} : {kinds}
        }} }}"""


def with_schedules(model, rng):
    def draw(_):
        sizes = rng.choice(["columns = 64, depth = 64", "columns = 128, depth = 64"])
        sizes = rng.choice([sizes, "columns = 64, depth = 128"])
        producers = rng.choice([0, 4]) if "sm_90a" in model else 0
        stages = rng.choice([0, 2, 3, 5])
        return f"#gnn.chain<warps = 4, {sizes}, stages = {stages}, producer_warps = {producers}>"

    for _ in range(5):
        drawn = re.sub(r"#gnn\.chain<.*?>", draw, model)
        try:
            optimize(drawn, "--gnn-pipeline")
            return drawn
        except subprocess.CalledProcessError as refusal:
            if "bytes of shared memory" not in refusal.stderr:
                raise
    return model


def draw(seed, target, count):
    rng = random.Random(seed)
    derivatives = rng.choice([0, 0, 0, 1, 1, 2])
    network = Network(rng, is_smooth=derivatives > 0)
    sizes = rng.sample(range(30, 130), 2) if network.on_edges else [5, rng.choice([7, 1100])]
    model = optimize(str(network), *["--gnn-differentiate=stage=gradients"] * derivatives)
    rewrites = "--gnn-fuse", "--gnn-order-products", "--gnn-fold-epilogues"
    model = optimize(model, f"--gnn-set-target=arch={target}", *rewrites)
    model = with_schedules(model, rng) if rng.random() < 0.6 else model
    choices = ["--quick"] * (rng.random() < 0.2)
    return Cases(model, random_graphs(model, sizes, seed, count), seed, [], choices)
