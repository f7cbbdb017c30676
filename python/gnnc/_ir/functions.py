"""The torch functions that a message may use, with torch's gradients at their kinks."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from gnnc._ir.tracing import EDGE_COUNT, EDGES, Formula, Value, row_of, show, unsupported

Dims = int | Sequence[int] | None


def _computed(op: str, operand_count: int) -> Callable[..., Value]:
    if operand_count == 1:
        return lambda f, x: f.compute(op, x)
    return lambda f, x, other: f.compute(op, x, other)


def _combined(op: str) -> Callable[..., Value]:
    return lambda f, x, other: f.combine(op, x, other)


def _arithmetic(op: str, on_truths: str) -> Callable[..., Value]:
    """As in torch, the result for two comparisons is true or false too."""

    def apply(f: Formula, x: object, other: object) -> Value:
        if all(isinstance(each, Value) and each.is_bool for each in (x, other)):
            return f.combine(on_truths, x, other)
        return f.compute(op, x, other)

    return apply


def _not(f: Formula, x: Value) -> Value:
    return f.combine("arith.xori", x, f.define("arith.constant true", (), is_bool=True))


def _pow(f: Formula, x: Any, exponent: Any) -> Any:
    is_square = not isinstance(exponent, Value | torch.Tensor) and exponent == 2
    return x * x if is_square else f.compute("math.powf", x, exponent)


def _sigmoid(f: Formula, x: Value) -> Any:
    # The exponential can't overflow, so the gradient is never infinity over infinity.
    is_positive = x >= 0
    small = f.select(is_positive, -x, x).exp()
    return f.select(is_positive, 1, small) / (1 + small)


def _softplus(f: Formula, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    scaled = x * beta
    return f.select(scaled > threshold, x, scaled.exp().log1p() / beta)


def _gelu(_f: Formula, x: Value, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).tanh())
    return 0.5 * x * (1 + (x * math.sqrt(0.5)).erf())


def _clamp(f: Formula, x: Value, min: object = None, max: object = None) -> Value:
    x = x if min is None else f.select(x < min, min, x)
    return x if max is None else f.select(x > max, max, x)


def _reduce(name: str, x: Value, dim: Dims, keepdim: bool) -> tuple[Value, int]:
    """The sum, and its number of terms."""
    shape, dims = x.shape_, [dim] if isinstance(dim, int) else dim or range(x.ndim)
    kept = len(shape) - len(dims)
    if sorted(d + len(shape) if d < 0 else d for d in dims) != list(range(kept, len(shape))):
        unsupported(f"{name!r} over dimensions {list(dims)} of {show(shape)}: only over last ones")
    if EDGES in shape[kept:]:
        unsupported(f"{name!r} over the edges: give it a last dimension, as in dim=-1")
    heads, terms = math.prod(row_of(shape[:kept])), math.prod(shape[kept:])
    result, x = shape[:kept] + (1,) * (len(dims) if keepdim else 0), x.formula.number(x)
    if terms == 1:
        return Value(x.formula, x.name, result), 1
    return x.formula.define(f"gnn.head_sum {x.name} heads {heads} x {terms}", result), terms


def _mean(_f: Formula, x: Value, dim: Dims = None, keepdim: bool = False) -> Any:
    total, terms = _reduce("mean", x, dim, keepdim)
    return total / terms


def _norm(
    f: Formula, x: Value, p: object = 2, dim: Dims = None, keepdim: bool = False, **rest: object
) -> Value:
    if p not in (2, "fro") or any(value is not None for value in rest.values()):
        unsupported("'norm' with anything but p=2, dim and keepdim")
    squares, _ = _reduce("norm", x * x, dim, keepdim)
    return f.select(squares == 0, 0, squares.sqrt())


def _view(name: str) -> Callable[..., Value]:
    """torch works out the new shape. The elements keep their order, so the formula is the same."""

    def sized(size: Any) -> Any:
        if isinstance(size, tuple | list):
            return tuple(map(sized, size))
        return EDGES if size is EDGE_COUNT else size

    def view(_f: Formula, x: Value, *arguments: object, **options: object) -> Value:
        if any(isinstance(each, torch.dtype) for each in (*arguments, *options.values())):
            unsupported("a view as another type")
        blank = torch.empty(x.shape_, device="meta")
        try:
            shape = tuple(getattr(blank, name)(*sized(arguments), **options).shape)
        except (RuntimeError, IndexError):
            shape = (0,)
        if math.prod(row_of(shape)) != math.prod(row_of(x.shape_)):
            raise ValueError(f"this {name} of {show(x.shape_)} doesn't keep each edge's row whole")
        return x.viewed(shape)

    return view


def _index(f: Formula, x: Value, index: object) -> Value:
    for part in index if isinstance(index, tuple) else (index,):
        if not (part is None or part is ... or (isinstance(part, slice) and part == slice(None))):
            unsupported("an index that picks elements: slice the tensor before the call")
    return _view("__getitem__")(f, x, index)


_UNARY = "exp exp2 expm1 log log2 log1p sqrt rsqrt tanh erf sin cos floor ceil".split()  # noqa: SIM905
_BINARY = ("sub", "div", "maximum", "minimum")
_ORDERS = {"lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge", "eq": "oeq", "ne": "une"}
_VIEWS = ("view", "reshape", "unsqueeze", "squeeze", "flatten", "unflatten")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _computed(f"math.{name}", 1) for name in _UNARY},
    **{name: _computed(f"arith.{name}f", 2) for name in _BINARY},
    **{name: _computed(f"arith.cmpf {order},", 2) for name, order in _ORDERS.items()},
    **{f"logical_{name}": _combined(f"arith.{name}i") for name in ("and", "or", "xor")},
    **{name: _view(name) for name in _VIEWS},
    "add": _arithmetic("arith.addf", "arith.ori"),
    "mul": _arithmetic("arith.mulf", "arith.andi"),
    "logical_not": _not,
    "neg": _computed("arith.negf", 1),
    "abs": _computed("math.absf", 1),
    "pow": _pow,
    "square": lambda _f, x: x * x,
    "reciprocal": lambda _f, x: 1 / x,
    "where": lambda f, condition, input, other: f.select(condition, input, other),
    "masked_fill": lambda f, x, mask, value: f.select(mask, value, x),
    "clamp": _clamp,
    "relu": lambda f, x: f.select(x <= 0, 0, x),
    "leaky_relu": lambda f, x, negative_slope=0.01: f.select(x > 0, x, x * negative_slope),
    "elu": lambda f, x, alpha=1: f.select(x > 0, x, alpha * x.expm1()),
    "sigmoid": _sigmoid,
    "silu": lambda f, x: x * _sigmoid(f, x),
    "softplus": _softplus,
    "gelu": _gelu,
    "sum": lambda _f, x, dim=None, keepdim=False: _reduce("sum", x, dim, keepdim)[0],
    "mean": _mean,
    "norm": _norm,
    "index": _index,
    "zeros_like": lambda f, x: Value(f, f.number(0).name, x.shape_),
    "ones_like": lambda f, x: Value(f, f.number(1).name, x.shape_),
    "float": lambda f, x: f.number(x),
    "size": lambda _f, x, dim=None: x.shape if dim is None else x.shape[dim],
    "dim": lambda _f, x: x.ndim,
}
