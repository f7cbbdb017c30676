"""Values that stand for a message function's tensors, and record its formula as MLIR."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

from gnnc._ir import builder
from gnnc._ir.builder import literal

Shape = tuple[int, ...]

# Stands for the number of edges in a shape. No width is a multiple of this prime.
EDGES = 2**31 - 1


def unsupported(what: str) -> NoReturn:
    raise NotImplementedError(f"a message function can't use {what}")


def show(shape: Shape) -> str:
    return f"[{', '.join('edges' if size == EDGES else str(size) for size in shape)}]"


def row_of(shape: Shape) -> Shape:
    return shape[1:] if shape[:1] == (EDGES,) else shape


class _EdgeCount:
    """What `x_j.size(0)` gives. It may size a view, but is no number: a kernel serves any graph."""

    def _refuse(self, *_: object) -> NoReturn:
        unsupported("the number of edges, except as a size of a view")

    __bool__ = __float__ = __index__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __hash__ = object.__hash__


EDGE_COUNT = _EdgeCount()


def _broadcast(shapes: Sequence[Shape]) -> Shape:
    described = " and ".join(show(shape) for shape in shapes if shape)
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    full = tuple(map(max, zip(*padded, strict=True)))
    fits = all(size in (1, most) for each in padded for size, most in zip(each, full, strict=True))
    if not fits or EDGES in full[1:]:
        raise ValueError(
            f"the shapes {described} don't broadcast in a message function, where only names that "
            "end in _i or _j, or start with edge_, have a row per edge"
        )
    row = row_of(full)
    for shape in padded:
        own = shape[rank - len(row) :]
        if not any(own == row[:n] + (1,) * (len(row) - n) for n in range(len(row) + 1)):
            unsupported(f"the shapes {described} together: only last dimensions broadcast")
    return full


class Formula:
    """`functions` has what each torch function or method does, by name."""

    def __init__(self, functions: dict[str, Callable[..., Any]]) -> None:
        self.functions = functions
        self.region = builder.Formula()
        self.used: set[str] = set()

    def define(self, text: str, shape: Shape, is_bool: bool = False) -> "Value":
        return Value(self, self.region.op(text), shape, is_bool)

    def finish(self) -> builder.Formula:
        """The region, without the inputs that the function ignored."""
        read = self.region.inputs
        self.region.inputs = {key: name for key, name in read.items() if name in self.used}
        return self.region

    def number(self, operand: object) -> "Value":
        """A value of f32, as torch would promote the operand."""
        if isinstance(operand, Value):
            if operand.formula is not self:
                unsupported("a value that is left from another call")
            self.used.add(operand.name)
            return self.select(operand, 1, 0) if operand.is_bool else operand
        if isinstance(operand, torch.Tensor):
            unsupported("a tensor that is not one of its arguments")
        if operand is EDGE_COUNT or isinstance(operand, int | float):
            return self.define(f"arith.constant {literal(float(operand))} : f32", ())
        return unsupported(f"a {type(operand).__name__} as an operand")

    def _truth(self, operand: object) -> "Value":
        if not (isinstance(operand, Value) and operand.is_bool and operand.formula is self):
            unsupported("anything but a comparison of its tensors as a condition")
        return operand

    def _apply(self, op: str, values: Sequence["Value"], kind: str, is_bool: bool) -> "Value":
        shape = _broadcast([value.shape_ for value in values])
        return self.define(f"{op} {', '.join(v.name for v in values)} : {kind}", shape, is_bool)

    def compute(self, op: str, *operands: object) -> "Value":
        values = [self.number(operand) for operand in operands]
        return self._apply(op, values, "f32", is_bool=op.startswith("arith.cmpf"))

    def combine(self, op: str, *operands: object) -> "Value":
        return self._apply(op, [self._truth(operand) for operand in operands], "i1", is_bool=True)

    def select(self, condition: object, chosen: object, other: object) -> "Value":
        values = [self._truth(condition), self.number(chosen), self.number(other)]
        return self._apply("arith.select", values, "f32", is_bool=False)

    def call(self, name: str, *arguments: object, **options: object) -> Any:
        if name not in self.functions:
            unsupported(f"{name!r}. It can use {', '.join(sorted(self.functions))}")
        if not torch.is_grad_enabled():
            unsupported("torch.no_grad(): detach the tensor before the call")
        if options.pop("inplace", False):
            unsupported(f"{name!r} with inplace=True")
        try:
            return self.functions[name](self, *arguments, **options)
        except TypeError as error:
            unsupported(f"{name!r} with these arguments: {str(error).partition('() ')[2] or error}")


def _operator(name: str, is_reflected: bool = False) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return operands[0].formula.call(name, *(operands[::-1] if is_reflected else operands))

    return apply


def _in_place(name: str) -> Callable[..., Any]:
    def apply(x: "Value", other: object) -> Any:
        result = x.formula.call(name, x, other)
        if (result.shape_, result.is_bool) != (x.shape_, x.is_bool):
            return result
        x.line[0] = result.name
        return x

    return apply


class Value:
    """One element of a tensor that has `shape_`, computed by the formula's line `name`."""

    def __init__(self, formula: Formula, name: str, shape: Shape, is_bool: bool = False) -> None:
        self.formula, self.shape_, self.is_bool = formula, shape, is_bool
        self.line = [name]  # Views share this, and so see each other's `+=`.

    @property
    def name(self) -> str:
        return self.line[0]

    def viewed(self, shape: Shape) -> "Value":
        view = Value(self.formula, self.name, shape, self.is_bool)
        view.line = self.line
        return view

    @property
    def shape(self) -> tuple[object, ...]:
        return tuple(EDGE_COUNT if size == EDGES else size for size in self.shape_)

    @property
    def ndim(self) -> int:
        return len(self.shape_)

    @classmethod
    def __torch_function__(
        cls, function: Any, _types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        given = [*args, *(kwargs or {}).values()]
        value = next((each for each in given if isinstance(each, Value)), None)
        if value is None:  # They are in a list, as for cat.
            unsupported(repr(function.__name__))
        name = function.__name__.removeprefix("__").removesuffix("__")
        return value.formula.call(name, *args, **(kwargs or {}))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self.formula.functions:
            self.formula.call(name)
        return lambda *args, **kwargs: self.formula.call(name, self, *args, **kwargs)

    def where(self, condition: object, other: object) -> "Value":
        return self.formula.select(condition, self, other)

    def __bool__(self) -> NoReturn:
        unsupported("control flow that depends on a tensor's values: choose with torch.where")

    def __float__(self) -> NoReturn:
        unsupported("a tensor as a Python number: take torch's functions, not math's")

    def __iter__(self) -> NoReturn:
        unsupported("a loop over a tensor")

    __index__ = __float__
    __hash__ = object.__hash__
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __iadd__, __isub__, __imul__ = _in_place("add"), _in_place("sub"), _in_place("mul")
    __itruediv__, __ipow__ = _in_place("div"), _in_place("pow")
    __iand__, __ior__ = _in_place("logical_and"), _in_place("logical_or")
    __ixor__ = _in_place("logical_xor")
    __lt__, __le__, __eq__ = _operator("lt"), _operator("le"), _operator("eq")
    __gt__, __ge__, __ne__ = _operator("gt"), _operator("ge"), _operator("ne")
    __and__, __or__ = _operator("logical_and"), _operator("logical_or")
    __xor__, __invert__ = _operator("logical_xor"), _operator("logical_not")
    __neg__, __abs__, __getitem__ = _operator("neg"), _operator("abs"), _operator("index")
    __matmul__, __mod__ = _operator("matmul"), _operator("remainder")
    __floordiv__, __setitem__ = _operator("floor_divide"), _operator("index_put")
