"""The one writer of MLIR text: values, formulas, and the function that holds a model."""

import ctypes
import itertools
import math
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import torch

# A tensor's dtype in a model, its shape with None for its number of rows, and the dtype that it is
# given in. The two differ under autocast.
Type = tuple[torch.dtype, tuple[int | None, ...], torch.dtype]
Types = tuple[Type | None, ...]

ELEMENT_TYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}


def element_type(dtype: torch.dtype, name: str) -> str:
    if dtype not in ELEMENT_TYPES:
        raise ValueError(f"{name} must be float32, float16 or bfloat16, not {dtype}")
    return ELEMENT_TYPES[dtype]


def check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        *others, last = map(repr, choices)
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, not {value!r}")


def literal(number: float) -> str:
    """The nearest f32. MLIR has no decimal form for infinities and NaN."""
    single = ctypes.c_float(number)
    bits = ctypes.c_uint32.from_buffer(single).value
    return f"{single.value:.9e}" if math.isfinite(single.value) else f"0x{bits:08X}"


def _quoted(text: str) -> str:
    is_plain = [b < 128 and (chr(b).isalnum() or chr(b) in "._") for b in range(256)]
    return '"' + "".join(chr(b) if is_plain[b] else f"\\{b:02X}" for b in text.encode()) + '"'


class Value(NamedTuple):
    """A tensor in the model. None in its shape counts nodes or edges."""

    name: str
    element: str
    shape: tuple[int | None, ...]

    @property
    def type(self) -> str:
        sizes = "".join("?x" if size is None else f"{size}x" for size in self.shape)
        return f"tensor<{sizes}{self.element}>"

    @property
    def width(self) -> int:
        return self.shape[-1] or 1

    def resized(self, width: int) -> "Value":
        return self._replace(shape=(None, width))

    def in_f32(self) -> "Value":
        return self._replace(element="f32")

    def __str__(self) -> str:
        return f"{self.name} : {self.type}"


SCALARS = Value("", "f32", (None,))


def promoted(first: Value, *others: Value | None) -> Value:
    """`first`, with the element type that torch gives to arithmetic on them all."""
    is_mixed = any(other.element != first.element for other in others if other)
    return first.in_f32() if is_mixed else first


class Formula:
    """The region of an op. Its methods return the names of elements, and take those or numbers."""

    def __init__(self) -> None:
        self.inputs: dict[tuple[Value, str], str] = {}
        self.lines: list[str] = []

    def read(self, tensor: Value, endpoint: str = "") -> str:
        return self.inputs.setdefault((tensor, endpoint), f"%in{len(self.inputs)}")

    def op(self, text: str, *operands: str | float) -> str:
        names = [self._name(operand) for operand in operands]
        self.lines.append(f"%t{len(self.lines)} = {text.format(*names)}")
        return f"%t{len(self.lines) - 1}"

    def add(self, a: str, b: str | float) -> str:
        return self.op("arith.addf {}, {} : f32", a, b)

    def subtract(self, a: str | float, b: str) -> str:
        return self.op("arith.subf {}, {} : f32", a, b)

    def multiply(self, a: str, b: str | float) -> str:
        return self.op("arith.mulf {}, {} : f32", a, b)

    def compare(self, a: str, predicate: str, b: str | float) -> str:
        return self.op(f"arith.cmpf {predicate}, {{}}, {{}} : f32", a, b)

    def select(self, condition: str, a: str | float, b: str | float) -> str:
        return self.op("arith.select {}, {}, {} : f32", condition, a, b)

    def on_loops(self, loop: str | float, other: str | float) -> str:
        return self.select(self.op("gnn.is_loop"), loop, other)

    def head_sum(self, a: str, heads: int, width: int) -> str:
        return self.op(f"gnn.head_sum {{}} heads {heads} x {width // heads}", a)

    def leaky_relu(self, a: str, slope: Value) -> str:
        leak = self.multiply(a, self.read(slope, "parameter"))
        return self.select(self.compare(a, "ogt", 0.0), a, leak)

    def dropout(
        self, a: str, share: Value | None, seed: Value | None, heads: int = 1, rounds: int = 1
    ) -> str:
        """The same seed drops the same edges as in the layer ops. Without one, nothing is.

        Each of several `rounds` drops from what the last one left, so the same draw meets a higher
        threshold.
        """
        if share is None or seed is None:
            return a
        threshold = self.read(share, "parameter")
        left = self.subtract(1.0, threshold)
        if rounds > 1:
            left = self.op("math.powf {}, {} : f32", left, rounds)
            threshold = self.subtract(1.0, left)
        draw = self.op(f"gnn.random {{}} stream 0 width {heads}", self.read(seed, "parameter"))
        kept = self.op("arith.divf {}, {} : f32", 1.0, left)
        return self.multiply(a, self.select(self.compare(draw, "olt", threshold), 0.0, kept))

    def _name(self, operand: str | float) -> str:
        if isinstance(operand, str):
            return operand
        return self.op(f"arith.constant {literal(operand)} : f32")


class Function:
    """A model in the making. `like` gives an op's result the type of that value."""

    def __init__(self, name: str, types: Types = (), names: str = "") -> None:
        self._name = name
        self._lines: list[str] = []
        self._numbers = itertools.count()
        # The file and line of the user's code that the next ops come from.
        self.place: tuple[str, int] | None = None
        self._signature = ["%graph: !gnn.graph"]
        self.arguments: dict[str, Value] = {}
        for key, given in zip(names.split(), types, strict=True):
            if given is None:
                continue
            dtype, shape, given_as = given
            if 0 in shape:
                raise ValueError(f"{key} has no values, with a size of 0 in its shape")
            if not key.endswith("weight") and shape[:1] != (None,):
                shape = (math.prod(filter(None, shape)),)
            self.argument(key, dtype, shape, given_as)

    def argument(
        self,
        label: str,
        dtype: torch.dtype,
        shape: tuple[int | None, ...],
        given_as: torch.dtype | None = None,
        rows: str = "",
    ) -> Value:
        """`rows` says what it has a row for, where no op would tell."""
        # A user's label may be any text, and the model has names of its own.
        is_free = re.fullmatch(r"(?!(graph|t\d+|in(put)?\d+)$)[A-Za-z_][A-Za-z0-9_.]*", label)
        name = label if is_free else f"input{len(self.arguments)}"
        given = Value(f"%{name}", element_type(given_as or dtype, label), shape)
        counted = rows and f', gnn.rows = "{rows}"'
        self._signature.append(f"{given} {{gnn.name = {_quoted(label)}{counted}}}")
        value = self.sum(given, like=given._replace(element=element_type(dtype, label)))
        self.arguments[label] = value
        return value

    def __getitem__(self, name: str) -> Value:
        return self.arguments[name]

    def get(self, name: str) -> Value | None:
        return self.arguments.get(name)

    def emit(self, text: str, like: Value) -> Value:
        result = like._replace(name=f"%{next(self._numbers)}")
        self._add(f"{result.name} = {text}")
        return result

    def _add(self, op: str) -> None:
        if self.place:
            op += f" loc({_quoted(PurePath(self.place[0]).name)}:{self.place[1]}:0)"
        self._lines.append(op)

    def self_loops(self, fill: float = 1.0) -> str:
        return self.emit(f"gnn.self_loops %graph fill {literal(fill)}", SCALARS).name

    def reverse(self, graph: str = "%graph") -> str:
        return self.emit(f"gnn.reverse {graph}", SCALARS).name

    def degree(self, graph: str = "%graph") -> Value:
        return self.emit(f"gnn.degree {graph} : {SCALARS.type}", SCALARS)

    def layer(
        self,
        op: str,
        features: Value,
        likes: Sequence[Value],
        attributes: str = "",
        **operands: Value | list[Value] | None,
    ) -> list[Value]:
        """A layer op with a result for each of `likes`. `operands` are in its syntax's order."""
        results = [like._replace(name=f"%{next(self._numbers)}") for like in likes]
        clauses = [f"{key}({_typed(value)})" for key, value in operands.items() if value]
        parts = [f"gnn.{op} %graph, {features.name}", *clauses, attributes and f"{{{attributes}}}"]
        names = ", ".join(result.name for result in results)
        types = f"{features.type} -> {', '.join(result.type for result in results)}"
        self._lines.append(f"{names} = {' '.join(filter(None, parts))} : {types}")
        return results

    def width_after(self, x: Value, name: str) -> int:
        """Checks that `x` fits the linear map `name`, and returns the width of its result."""
        weight = self[f"{name}.weight"]
        outputs, inputs = weight.shape
        if weight.element != x.element:
            raise ValueError(
                f"{name} has {weight.element} weights, but is given {x.element} features: "
                "convert either, or use autocast"
            )
        if inputs != x.width:
            raise ValueError(f"{name} takes {inputs} features, but is given {x.width}")
        return outputs or 0

    def linear(self, x: Value, name: str) -> Value:
        """Applies whichever of `name.weight` and `name.bias` are arguments."""
        if weight := self.get(f"{name}.weight"):
            like = x.resized(self.width_after(x, name))
            types = f"{x.type}, {weight.type} -> {like.type}"
            x = self.emit(f"gnn.combine {x.name}, {weight.name} : {types}", like)
        return self.sum(x, self.get(f"{name}.bias"))

    def relu(self, x: Value) -> Value:
        return self.emit(f"gnn.activate relu {x}", x)

    def sum(self, first: Value, *others: Value | None, like: Value | None = None) -> Value:
        formula, like = Formula(), like or first
        total = formula.read(first)
        for other in filter(None, others):
            total = formula.add(total, formula.read(other))
        return self.map(formula, total, like) if formula.lines or like != first else first

    def map(self, formula: Formula, element: str, like: Value) -> Value:
        return self.emit(_with_region("gnn.map", formula, [element], [like]), like)

    def edges(self, op: str, formula: Formula, element: str, like: Value, tail: str = "") -> Value:
        """`op` is as in `aggregate sum %graph`, and `tail` follows its inputs."""
        return self.emit(_with_region(f"gnn.{op}", formula, [element], [like], tail), like)

    def softmax_sum(
        self,
        graph: str,
        formula: Formula,
        message: str,
        score: str,
        like: Value,
        heads: int,
        tail: str = "",
    ) -> Value:
        op, results = f"gnn.aggregate softmax {graph}", [like, SCALARS.resized(heads)]
        sums, logs = f"%{next(self._numbers)}", f"%{next(self._numbers)}"
        text = _with_region(op, formula, [message, score], results, tail)
        self._add(f"{sums}, {logs} = {text}")
        return like._replace(name=sums)

    def edge_softmax(self, scores: Value, graph: str = "%graph") -> Value:
        return self.emit(f"gnn.edge_softmax {graph}, {scores}", scores)

    def text(self, *results: Value) -> str:
        signature = ",\n    ".join(self._signature)
        types = ", ".join(result.type for result in results)
        body = [*self._lines, f"return {', '.join(result.name for result in results)} : {types}"]
        named = f'{types} {{gnn.name = "out"}}' if len(results) == 1 else types
        head = f"func.func @{self._name}({signature}) -> ({named}) {{"
        return "\n  ".join([head, *body]) + "\n}\n"


def _typed(values: Value | list[Value]) -> str:
    if isinstance(values, Value):
        return str(values)
    return f"{', '.join(v.name for v in values)} : {', '.join(v.type for v in values)}"


def _with_region(
    op: str, formula: Formula, yielded: Sequence[str], results: Sequence[Value], tail: str = ""
) -> str:
    inputs = ", ".join(
        f"{name} = {endpoint} {tensor}" if endpoint else f"{name} = {tensor}"
        for (tensor, endpoint), name in formula.inputs.items()
    )
    head = f"{op} ({inputs}){tail} -> {', '.join(result.type for result in results)} {{"
    return "\n    ".join([head, *formula.lines, f"gnn.yield {', '.join(yielded)}"]) + "\n  }"
