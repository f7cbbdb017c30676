"""The model of a message function."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from gnnc._ir import builder
from gnnc._ir.functions import FUNCTIONS
from gnnc._ir.tracing import EDGES, Formula, Shape, Value, show


def _per_edge(formula: Formula, value: object, what: str) -> Value:
    if not isinstance(value, Value) or value.shape_[:1] != (EDGES,):
        found = show(value.shape_) if isinstance(value, Value) else type(value).__name__
        raise ValueError(f"a {what} must be a tensor with a row per edge, not {found}")
    return formula.number(value)


def _result_element(inputs: Sequence[tuple[builder.Value, str]]) -> str:
    # Parameters and edge weights are often float32 beside narrower features.
    of_nodes = {value.element for value, end in inputs if end in ("source", "destination")}
    element, *others = of_nodes or {value.element for value, _ in inputs}
    return "f32" if others else element


def trace_message(
    function: Callable[..., Any], reduce: str, arguments: Sequence[tuple[str, str, Any]]
) -> tuple[str, Shape]:
    """The model's text and the shape of a result's row.

    Each argument is its parameter's name, its endpoint, and its value: for a tensor, its dtype and
    the shape of a row.
    """
    model, formula = builder.Function("message"), Formula(FUNCTIONS)
    values = {}
    for parameter, endpoint, argument in arguments:
        if not isinstance(argument, tuple):
            values[parameter] = argument
            continue
        dtype, shape = argument
        if 0 in shape:
            raise ValueError(f"{parameter} has no values, with the shape {list(shape)}")
        if endpoint == "parameter":
            tensor = model.argument(parameter, dtype, (prod(shape),), numbered=True)
        else:
            rows = f"{endpoint}s"
            tensor = model.argument(parameter, dtype, (None, prod(shape)), rows, numbered=True)
            shape = (EDGES, *shape)
        values[parameter] = Value(formula, formula.region.read(tensor, endpoint), shape)

    returned = function(**values)
    has_score = isinstance(returned, tuple) and len(returned) == 2
    sent = _per_edge(formula, returned[0] if has_score else returned, "message")
    row = sent.shape_[1:]
    like = builder.Value("", _result_element(list(formula.region.inputs)), (None, prod(row)))
    if not has_score:
        op = f"aggregate {reduce} %graph"
        return model.text(model.edges(op, formula.finish(), sent.name, like)), row

    if reduce != "sum":
        raise ValueError(f"a message with a score needs reduce='sum', not {reduce!r}")
    score = _per_edge(formula, returned[1], "score")
    heads = prod(score.shape_[1:])
    if heads not in [prod(row[:n]) for n in range(len(row) + 1)]:
        raise ValueError(
            f"a score has one value for each edge, or each edge and head, but this is "
            f"{show(score.shape_)} for a message of {show(sent.shape_)}"
        )
    out = model.softmax_sum("%graph", formula.finish(), sent.name, score.name, like, heads)
    return model.text(out), row
