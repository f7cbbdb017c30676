"""A formula from `list_primitives`, computed with torch's ops.

Each element is a float32 matrix with a row for each edge or node, or one for all. A narrow one
stands for a wide one in which each column is repeated.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

_RELATIONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
}
# Those that torch has under another name than MLIR.
_RENAMED: dict[str, Callable[..., Tensor]] = {
    "arith.addf": torch.add,
    "arith.subf": torch.sub,
    "arith.mulf": torch.mul,
    "arith.divf": torch.div,
    "arith.negf": torch.neg,
    "arith.maximumf": torch.maximum,
    "arith.minimumf": torch.minimum,
    "arith.maxnumf": torch.fmax,
    "arith.minnumf": torch.fmin,
    "arith.select": torch.where,
    "arith.andi": torch.logical_and,
    "arith.ori": torch.logical_or,
    "arith.xori": torch.logical_xor,
    "math.absf": torch.abs,
    "math.powf": torch.pow,
    "math.fma": lambda a, b, c: a * b + c,
    "gnn.sigmoid": torch.sigmoid,
    "gnn.softplus": torch.nn.functional.softplus,
    "gnn.round": lambda a: a,
    "gnn.detach": Tensor.detach,
}


class EdgeIdentity(NamedTuple):
    """What a formula may ask of its edges."""

    sources: Tensor
    destinations: Tensor
    numbers: Callable[[], Tensor]


def widened(element: Tensor, width: int) -> Tensor:
    if element.shape[1] in (1, width):
        return element.expand(-1, width)
    return element[:, :, None].expand(-1, -1, width // element.shape[1]).reshape(-1, width)


def aligned(*elements: Tensor) -> list[Tensor]:
    width = max(element.shape[1] for element in elements)
    return [each if each.shape[1] in (1, width) else widened(each, width) for each in elements]


def _compare(predicate: str, a: Tensor, b: Tensor) -> Tensor:
    has_nan = a.isnan() | b.isnan()
    if predicate in ("true", "false"):
        return torch.full_like(has_nan, predicate == "true")
    if predicate in ("ord", "uno"):
        return has_nan if predicate == "uno" else ~has_nan
    holds: Tensor = _RELATIONS[predicate[1:]](a, b)
    return holds | has_nan if predicate[0] == "u" else holds & ~has_nan


def _signed(bits: int) -> int:
    return bits - 2**64 if bits >= 2**63 else bits


def _high_bits(bits: Tensor, shift: int) -> Tensor:
    return (bits >> shift) & ((1 << (64 - shift)) - 1)


def _mix(bits: Tensor) -> Tensor:
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ _high_bits(bits, shift)) * _signed(factor)
    return bits ^ _high_bits(bits, 31)


def _random(seed: Tensor, stream: int, width: int, edges: Tensor) -> Tensor:
    """The numbers that `gnn.random` is specified to draw."""
    key = _mix(seed.detach().view(torch.int32).long() & 0xFFFFFFFF | stream << 32)
    counters = torch.arange(width, device=edges.device) << 32 | edges[:, None]
    return _high_bits(_mix(key + _signed(0x9E3779B97F4A7C15) * counters), 40).float() / 2**24


def _step(op: Any, operands: list[Tensor], edges: EdgeIdentity | None, device: Any) -> Tensor:
    name, attributes = op["name"], op["attributes"]
    if name == "arith.constant":
        value = attributes["value"]
        if isinstance(value, bool):
            return torch.full((1, 1), value, device=device)
        return torch.full((1, 1), float(value), dtype=torch.float32, device=device)
    if name in ("gnn.head_sum", "gnn.head_peak"):
        heads, features = attributes["heads"], attributes["features"]
        values = widened(operands[0], heads * features).reshape(-1, heads, features)
        return values.sum(2) if name == "gnn.head_sum" else values.detach().amax(2)
    if edges and name == "gnn.is_loop":
        return (edges.sources == edges.destinations)[:, None]
    if edges and name == "gnn.random":
        return _random(operands[0], attributes["stream"], attributes["width"], edges.numbers())
    if name == "arith.cmpf":
        return _compare(attributes["predicate"], *aligned(*operands))
    function = _RENAMED.get(name) or getattr(torch, name.removeprefix("math."))
    return function(*aligned(*operands))


def compute(
    formula: Any, inputs: Sequence[Tensor], device: torch.device, edges: EdgeIdentity | None = None
) -> list[Tensor]:
    known = {
        each["id"]: element for each, element in zip(formula["arguments"], inputs, strict=True)
    }
    for op in formula["ops"]:
        operands = [known[number] for number in op["operands"]]
        known[op["results"][0]["id"]] = _step(op, operands, edges, device)
    return [known[number] for number in formula["results"]]
