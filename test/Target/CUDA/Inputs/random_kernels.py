"""Writes random kernels, and a C++ main that compares them with this file's own evaluation.

Usage: random_kernels.py KERNELS.mlir MAIN.cpp COUNT
"""

import operator
import random
import sys
from pathlib import Path

SIZE = 8
WIDTHS = [1, 32, 32, 32, 64]
NAMES = ["a", "b", "i", "sum", "int", "min", "carried"]


def signed(value, width):
    return value - (1 << width) if value >> (width - 1) else value


def quotient(a, b):
    return abs(a) // b * (-1 if a < 0 else 1)


# Values are held unsigned. Each function takes the operands and their width.
ARITHMETIC = {
    "addi": lambda a, b, _: a + b,
    "subi": lambda a, b, _: a - b,
    "muli": lambda a, b, _: a * b,
    "andi": lambda a, b, _: a & b,
    "ori": lambda a, b, _: a | b,
    "xori": lambda a, b, _: a ^ b,
    "minsi": lambda a, b, w: min(signed(a, w), signed(b, w)),
    "maxsi": lambda a, b, w: max(signed(a, w), signed(b, w)),
}
# These get a right operand from 1 to 31.
GUARDED = {
    "divsi": lambda a, b, w: quotient(signed(a, w), b),
    "remsi": lambda a, b, w: signed(a, w) - quotient(signed(a, w), b) * b,
    "divui": lambda a, b, _: a // b,
    "remui": lambda a, b, _: a % b,
    "shli": lambda a, b, _: a << b,
    "shrsi": lambda a, b, w: signed(a, w) >> b,
    "shrui": lambda a, b, _: a >> b,
}
BIT_COUNTS = {
    "ctpop": lambda a, _: a.bit_count(),
    "cttz": lambda a, w: (a & -a).bit_length() - 1 if a else w,
}
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def listed(names):
    return ", ".join(names)


def types(widths):
    return listed(f"i{width}" for width in widths)


class Block:
    """MLIR lines, and steps that do the same to a dictionary of values."""

    def __init__(self, rng, values, arrays, depth):
        self.rng, self.values, self.arrays, self.depth = rng, dict(values), list(arrays), depth
        self.lines, self.steps = [], []

    def run(self, state, names=(), values=()):
        state.update(zip(names, values, strict=True))
        for step in self.steps:
            step(state)

    def fresh(self):
        return f"%v{self.rng.getrandbits(48)}"

    def define(self, width, text, function, *operands):
        name = self.fresh()
        self.lines.append(f"{name} = {text}")

        def step(state):
            state[name] = function(*(state[each] for each in operands)) % (1 << width)

        self.steps.append(step)
        self.values[name] = width
        return name

    def constant(self, width, value):
        name = self.define(width, f"arith.constant {value} : i{width}", lambda: value)
        del self.values[name]
        return name

    def pick(self, width):
        names = [name for name, each in self.values.items() if each == width]
        if not names or self.rng.random() < 0.1:
            return self.constant(width, self.rng.choice([0, 1, 2**width - 1, 2 ** (width - 1)]))
        # Recent values make deep expressions.
        return names[-1] if self.rng.random() < 0.4 else self.rng.choice(names)

    def binary(self, op, width, a, b):
        function = (ARITHMETIC | GUARDED)[op]
        text = f"arith.{op} {a}, {b} : i{width}"
        return self.define(width, text, lambda x, y: function(x, y, width), a, b)

    def masked(self, width, mask):
        return self.binary("andi", width, self.pick(width), self.constant(width, mask))

    def arithmetic(self, width):
        op = self.rng.choice(list(ARITHMETIC if width == 1 else ARITHMETIC | GUARDED))
        a, b = self.pick(width), self.pick(width)
        if op in GUARDED:
            b = self.binary("ori", width, self.masked(width, 31), self.constant(width, 1))
        self.binary(op, width, a, b)

    def compare(self, width, predicate=None, a=None, b=None):
        predicate = predicate or self.rng.choice(PREDICATES)
        a, b = a or self.pick(width), b or self.pick(width)
        test = getattr(operator, predicate[-2:])
        view = signed if predicate[0] == "s" else lambda value, _: value
        text = f"arith.cmpi {predicate}, {a}, {b} : i{width}"
        return self.define(1, text, lambda x, y: test(view(x, width), view(y, width)), a, b)

    def select(self, width):
        operands = self.pick(1), self.pick(width), self.pick(width)
        text = f"arith.select {listed(operands)} : i{width}"
        self.define(width, text, lambda c, a, b: a if c else b, *operands)

    def convert(self, width):
        source = self.rng.choice(WIDTHS)
        a = self.pick(source)
        if source == width:
            op, count = self.rng.choice(list(BIT_COUNTS.items()))
            return self.define(width, f"math.{op} {a} : i{width}", lambda x: count(x, width), a)
        op = "trunci" if source > width else self.rng.choice(["extsi", "extui"])
        text = f"arith.{op} {a} : i{source} to i{width}"
        return self.define(width, text, lambda x: signed(x, source) if op == "extsi" else x, a)

    def let(self, width):
        a = self.pick(width)
        self.define(width, f'gnn_kernel.let "{self.rng.choice(NAMES)}" = {a} : i{width}', int, a)

    def local(self, width):
        name, size = self.fresh(), self.rng.choice([1, 1, SIZE])
        pointer = f"!gnn_kernel.ptr<i{width}, local>"
        shape = f"size {size} zeroed" if size > 1 else "zeroed"
        self.lines.append(
            f'{name} = gnn_kernel.local "{self.rng.choice(NAMES)}" {shape} : {pointer}'
        )
        self.steps.append(lambda state: state.update({name: [0] * size}))
        self.arrays.append((name, pointer, width, size))

    def element(self):
        array, pointer, width, size = self.rng.choice(self.arrays)
        index = self.masked(32, size - 1) if size > 1 else self.constant(32, 0)
        return array, index, width, f"{array}[{index} : i32] : {pointer}"

    def load(self, _, element=None):
        array, index, width, text = element or self.element()
        return self.define(width, f"gnn_kernel.load {text}", operator.getitem, array, index)

    def store(self, _, element=None):
        array, index, width, text = element = element or self.element()
        value = self.pick(width)
        if self.rng.random() < 0.5:
            op = self.rng.choice(list(ARITHMETIC))
            value = self.binary(op, width, self.load(width, element), value)
        self.lines.append(f"gnn_kernel.store {value}, {text}")
        self.steps.append(lambda state: operator.setitem(state[array], state[index], state[value]))

    def nested(self, arguments, widths):
        """A filled inner block, and values of the given widths that leave it."""
        block = Block(self.rng, self.values | arguments, self.arrays, self.depth + 1)
        block.fill(self.rng.randrange(7))
        return block, [block.pick(width) for width in widths]

    def region(self, block, terminator, values, widths):
        operands = f" {listed(values)} : {types(widths)}" if values else ""
        self.lines += [*block.lines, terminator + operands]

    def results(self, widths, text):
        names = [self.fresh() for _ in widths]
        self.lines.append(f"{listed(names)} = {text}" if names else text)
        self.values.update(zip(names, widths, strict=True))
        return names

    def carried(self, widths):
        return {self.fresh(): width for width in widths}

    def branch(self, _):
        widths = self.rng.choices(WIDTHS, k=self.rng.randrange(3))
        condition = self.pick(1)
        sides = [self.nested({}, widths), self.nested({}, widths)]
        results = self.results(widths, f"scf.if {condition} -> ({types(widths)}) {{")
        for (block, values), end in zip(sides, ["} else {", "}"], strict=True):
            self.region(block, "scf.yield", values, widths)
            self.lines.append(end)

        def step(state):
            block, values = sides[1 - state[condition]]
            block.run(state)
            state.update(zip(results, [state[each] for each in values], strict=True))

        self.steps.append(step)

    def counted_loop(self, width):
        widths = [width] * self.rng.randrange(1, 4)
        counter, arguments = self.fresh(), self.carried(widths)
        zero, end, one = self.constant(32, 0), self.masked(32, 3), self.constant(32, 1)
        initial = [self.pick(each) for each in widths]
        body, yielded = self.nested({counter: 32} | arguments, widths)
        if self.rng.random() < 0.3:
            yielded = self.rng.sample(list(arguments), len(widths))
        bindings = listed(map("{} = {}".format, arguments, initial))
        header = f"scf.for {counter} = {zero} to {end} step {one} iter_args({bindings})"
        results = self.results(widths, f"{header} -> ({types(widths)}) : i32 {{")
        self.region(body, "scf.yield", yielded, widths)
        self.lines.append("}")

        def step(state):
            values = [state[each] for each in initial]
            for i in range(state[end]):
                body.run(state, [counter, *arguments], [i, *values])
                values = [state[each] for each in yielded]
            state.update(zip(results, values, strict=True))

        self.steps.append(step)

    def while_loop(self, width):
        widths = [32, width, width]  # The first counts down.
        initial = [self.masked(32, 3), self.pick(width), self.pick(width)]
        tested, received = self.carried(widths), self.carried(widths)
        before, passed = self.nested(tested, widths[1:])
        passed = [next(iter(tested)), *passed]
        condition = before.compare(32, "sgt", passed[0], before.constant(32, 0))
        after, yielded = self.nested(received, widths[1:])
        yielded = [after.binary("subi", 32, next(iter(received)), after.constant(32, 1)), *yielded]
        bindings = listed(map("{} = {}".format, tested, initial))
        signature = f"({types(widths)}) -> ({types(widths)})"
        results = self.results(widths, f"scf.while ({bindings}) : {signature} {{")
        self.region(before, f"scf.condition({condition})", passed, widths)
        self.lines += ["} do {", f"^body({listed(map('{}: i{}'.format, received, widths))}):"]
        self.region(after, "scf.yield", yielded, widths)
        self.lines.append("}")

        def step(state):
            before.run(state, tested, [state[each] for each in initial])
            while state[condition]:
                after.run(state, received, [state[each] for each in passed])
                before.run(state, tested, [state[each] for each in yielded])
            state.update(zip(results, [state[each] for each in passed], strict=True))

        self.steps.append(step)

    def fill(self, count):
        choices = [self.arithmetic, self.load, self.store] * 3
        choices += [self.compare, self.select, self.convert, self.convert, self.let, self.local]
        if self.depth < 3:
            choices += [self.branch, self.branch, self.counted_loop, self.while_loop]
        for _ in range(count):
            self.rng.choice(choices)(self.rng.choice(WIDTHS))


def generate(seed):
    """A kernel's MLIR, and the C++ that checks it."""
    rng = random.Random(seed)
    arrays = [(f"%p{width}", f"!gnn_kernel.ptr<i{width}>", width, SIZE) for width in (32, 64)]
    body = Block(rng, {}, arrays, 0)
    for action in [body.load] * 4 + [body.fill] + [body.store] * 6:
        action(16)
    parameters = listed(f'{name}: {pointer} "{name[1:]}"' for name, pointer, _, _ in arrays)
    kernel = [f"gnn_kernel.func @seed_{seed}({parameters}) threads 1 {{", *body.lines, "}\n"]

    state = {name: [rng.getrandbits(width) for _ in range(SIZE)] for name, _, width, _ in arrays}

    def memory():
        return "{" + listed(f"{{{listed(map(hex, state[each[0]]))}}}" for each in arrays) + "}"

    before = memory()
    body.run(state)
    return "\n".join(kernel), f"  check({seed}, seed_{seed}, {before}, {memory()});\n"


MAIN = """
extern "C" int printf(const char *, ...);
struct Memory {
  unsigned narrow[8];
  unsigned long long wide[8];
  bool operator==(const Memory &) const = default;
};
int agreed = 0;
template <typename Narrow, typename Wide>
void check(int seed, void (*kernel)(Narrow *, Wide *), Memory memory, Memory expected) {
  kernel((Narrow *)memory.narrow, (Wide *)memory.wide);
  memory == expected ? ++agreed : printf("seed %d differs\\n", seed);
}
int main() {
CHECKS  printf("%d kernels agree\\n", agreed);
}
"""

if __name__ == "__main__":
    kernels, checks = zip(*map(generate, range(int(sys.argv[3]))), strict=True)
    Path(sys.argv[1]).write_text("\n".join(kernels))
    Path(sys.argv[2]).write_text(MAIN.replace("CHECKS", "".join(checks)))
