"""Each elementwise ATen op as a formula, with torch's gradients at its kinks."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from gnnc._importer.steps import Refusal
from gnnc._ir.builder import Formula


def apply(op: str, *operands: Any) -> "Element":
    """At least one operand is an Element, and the others are numbers."""
    formula = next(each.formula for each in operands if isinstance(each, Element))
    numbers = [each.number() if isinstance(each, Element) else float(each) for each in operands]
    name = formula.op(f"{op} {', '.join(['{}'] * len(operands))} : f32", *numbers)
    return Element(formula, name, op.startswith("arith.cmpf"))


def compare(predicate: str, a: Any, b: Any) -> "Element":
    return apply(f"arith.cmpf {predicate},", a, b)


def select(condition: "Element", a: Any, b: Any) -> "Element":
    choices = [each.number() if isinstance(each, Element) else float(each) for each in (a, b)]
    return Element(condition.formula, condition.formula.select(condition.truth(), *choices))


def _operator(op: str, is_reflected: bool = False) -> Callable[[Any, Any], "Element"]:
    return lambda a, b: apply(op, b, a) if is_reflected else apply(op, a, b)


@dataclass(eq=False)
class Element:
    """A value in a formula. As in torch, a truth can serve as a number, and a number as a truth."""

    formula: Formula
    name: str
    is_truth: bool = False

    def number(self) -> str:
        return self.formula.select(self.name, 1.0, 0.0) if self.is_truth else self.name

    def truth(self) -> str:
        return self.name if self.is_truth else compare("une", self, 0).name

    def detached(self) -> "Element":
        return Element(self.formula, self.formula.op("gnn.detach {}", self.number()))

    def __neg__(self) -> "Element":
        return apply("arith.negf", self)

    __add__, __radd__ = _operator("arith.addf"), _operator("arith.addf", True)
    __sub__, __rsub__ = _operator("arith.subf"), _operator("arith.subf", True)
    __mul__, __rmul__ = _operator("arith.mulf"), _operator("arith.mulf", True)
    __truediv__, __rtruediv__ = _operator("arith.divf"), _operator("arith.divf", True)
    __lt__, __le__ = _operator("arith.cmpf olt,"), _operator("arith.cmpf ole,")
    __gt__, __ge__ = _operator("arith.cmpf ogt,"), _operator("arith.cmpf oge,")


_NAMES = (
    "exp exp2 expm1 log log2 log1p sqrt rsqrt erf floor ceil "
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
)
_MATH = {name: partial(apply, f"math.{name}") for name in _NAMES.split()}
_exp, _tanh, _sqrt, _rsqrt = (_MATH[name] for name in ("exp", "tanh", "sqrt", "rsqrt"))


def _logical(op: str, a: Element, b: Element) -> Element:
    if not isinstance(b, Element):
        raise Refusal("it combines a truth with a number")
    return Element(a.formula, a.formula.op(f"{op} {{}}, {{}} : i1", a.truth(), b.truth()), True)


def _scaled(x: Any, factor: float) -> Any:
    return x if factor == 1 else x * factor


def _divide(a: Element, b: Any, rounding_mode: str | None = None) -> Element:
    if rounding_mode:
        raise Refusal("it rounds its quotient")
    quotient: Element = a / b
    return quotient


_POWERS: dict[float, Callable[[Element], Element]] = {
    -1: lambda x: 1 / x,
    -0.5: _rsqrt,
    0.5: _sqrt,
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
}


def _power(x: Any, exponent: Any) -> Element:
    return _POWERS[exponent](x) if exponent in _POWERS else apply("math.powf", x, exponent)


def _sigmoid(x: Element) -> Element:
    return Element(x.formula, x.formula.op("gnn.sigmoid {}", x.number()))


def _softplus(x: Element, beta: float = 1, threshold: float = 20) -> Element:
    scaled = _scaled(x, beta)
    curve: Element = Element(x.formula, x.formula.op("gnn.softplus {}", scaled.number()))
    curve = _scaled(curve, 1 / beta)
    # From 20 on, the curve and the line are the same in float32.
    return curve if threshold >= 20 else select(scaled > threshold, x, curve)


def _elu(x: Element, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Element:
    curve = _MATH["expm1"](select(x > 0, 0, _scaled(x, input_scale)))
    result: Element = _scaled(select(x > 0, x, _scaled(curve, alpha)), scale)
    return result


def _gelu(x: Element, approximate: str) -> Element:
    if approximate == "tanh":
        return 0.5 * x * (1 + _tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + _MATH["erf"](x * math.sqrt(0.5)))


def _clamp(x: Element, low: Any = None, high: Any = None) -> Element:
    has_two_tensors = isinstance(low, Element) and isinstance(high, Element)
    if torch.__version__ < "2.14":
        low = select(low < high, low, low.detached()) if has_two_tensors else low
        return _clamp_keeping_ties(x, low, high)
    # From then on, a value at its bound has the gradient that a maximum or a ReLU gives it.
    result = x if low is None else apply("arith.maximumf", x, low)
    result = result if high is None else apply("arith.minimumf", result, high)
    if has_two_tensors:
        return select(compare("oeq", low, high), _clamp_keeping_ties(x, low, high), result)
    return result


def _clamp_keeping_ties(x: Element, low: Any, high: Any) -> Element:
    for bound, passes in (low, operator.lt), (high, operator.gt):
        if bound is not None:
            x = select(passes(x, bound), bound, x)
        if isinstance(bound, Element):
            x = select(compare("uno", bound, bound), bound, x)
    return x


def _leaky_relu(x: Element, slope: Any) -> Element:
    return select(x > 0, x, x * slope)


_ORDERS = {"lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge", "eq": "oeq", "ne": "une"}

# Each takes the op's arguments, with an Element for each tensor.
ELEMENTWISE: dict[str, Callable[..., Element]] = {
    **_MATH,
    **{name: partial(compare, predicate) for name, predicate in _ORDERS.items()},
    **{
        f"{kind}_{name}": partial(_logical, f"arith.{name}i")
        for kind in ("logical", "bitwise")
        for name in ("and", "or", "xor")
    },
    **dict.fromkeys(("logical_not", "bitwise_not"), lambda x: compare("oeq", x, 0)),
    "copy": lambda x: x,
    "detach": Element.detached,
    "add": lambda a, b, alpha=1: a + _scaled(b, alpha),
    "sub": lambda a, b, alpha=1: a - _scaled(b, alpha),
    "rsub": lambda a, b, alpha=1: b - _scaled(a, alpha),
    "mul": lambda a, b: a * b,
    "div": _divide,
    "addcmul": lambda a, b, c, value: a + _scaled(b * c, value),
    "addcdiv": lambda a, b, c, value: a + _scaled(b / c, value),
    "lerp": lambda a, b, weight: a + (b - a) * weight,
    "neg": lambda x: -x,
    "reciprocal": lambda x: 1 / x,
    "pow": _power,
    "abs": partial(apply, "math.absf"),
    "sign": lambda x: (x > 0) - (x < 0),
    "log10": lambda x: _MATH["log"](x) * (1 / math.log(10)),
    "isnan": lambda x: compare("uno", x, x),
    "isinf": lambda x: compare("oeq", apply("math.absf", x), math.inf),
    "maximum": partial(apply, "arith.maximumf"),
    "minimum": partial(apply, "arith.minimumf"),
    "where": select,
    "masked_fill": lambda x, mask, value: select(mask, value, x),
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, high: _clamp(x, None, high),
    "hardtanh": lambda x, low, high: select(x <= low, low, select(x >= high, high, x)),
    "hardsigmoid": lambda x: select(x <= -3, 0, select(x >= 3, 1, x / 6 + 0.5)),
    "hardswish": lambda x: select(x <= -3, 0, select(x >= 3, x, x * (x / 6 + 0.5))),
    "threshold": lambda x, threshold, value: select(x <= threshold, value, x),
    "relu": lambda x: apply("arith.maximumf", x, 0),
    "leaky_relu": _leaky_relu,
    "_prelu_kernel": _leaky_relu,
    "elu": _elu,
    "celu": lambda x, alpha: _elu(x, alpha, 1, 1 / alpha),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "softplus": _softplus,
    "mish": lambda x: x * _tanh(_softplus(x)),
    "gelu": _gelu,
    # Not ATen's: a length, whose gradient at 0 is 0.
    "root": lambda x: select(x > 0, _sqrt(select(x > 0, x, 1)), x.detached()),
}
