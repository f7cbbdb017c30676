"""Each operation as a model. A `schedule` is an attribute, such as `#gnn.gather<...>`."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from gnnc._ir.builder import Formula, Function, Value, check_choice, element_type

_ARITHMETIC = {"add": "addf", "sub": "subf", "mul": "mulf", "div": "divf", "dot": "mulf"}


class Input(NamedTuple):
    """A tensor with a row of `width` values, or of just one, for each `endpoint`."""

    name: str
    endpoint: str
    dtype: torch.dtype
    width: int | None = None


def _rows(width: int | None) -> tuple[int | None, ...]:
    return (None,) if width is None else (None, width)


def _scheduled(schedule: str | None) -> str:
    return "" if schedule is None else f" schedule {schedule}"


def spmm_text(
    dtype: torch.dtype,
    width: int,
    weight_dtype: torch.dtype | None = None,
    reduce: str = "sum",
    heads: int | None = None,
    schedule: str | None = None,
) -> str:
    """With `heads`, an edge has that many weights."""
    check_choice("reduce", reduce, "sum", "mean", "max", "min")
    model, formula = Function("spmm"), Formula()
    x = model.argument("x", dtype, _rows(width))
    message = formula.read(x, "source")
    if weight_dtype is not None:
        weights = model.argument("edge_weight", weight_dtype, _rows(heads))
        message = formula.multiply(formula.read(weights, "edge"), message)
    op = f"aggregate {reduce} %graph"
    return model.text(model.edges(op, formula, message, x, _scheduled(schedule)))


def sddmm_text(
    dtype: torch.dtype,
    width: int,
    op: str = "dot",
    heads: int | None = None,
    inputs: Sequence[Input] | None = None,
    schedule: str | None = None,
) -> str:
    """`width` counts all heads. The inputs `a` and `b` are by default a source's and a
    destination's row of that width and type."""
    inputs = inputs or [Input("a", "source", dtype, width), Input("b", "destination", dtype, width)]
    model, formula = Function("sddmm"), Formula()
    read = [
        formula.read(model.argument(i.name, i.dtype, _rows(i.width)), i.endpoint) for i in inputs
    ]
    value = read[0]
    if op != "copy":
        value = formula.op(f"arith.{_ARITHMETIC[op]} {{}}, {{}} : f32", *read)
    if op == "dot":
        value = formula.head_sum(value, heads or 1, width)
    like = Value("", element_type(dtype, "the result"), _rows(heads if op == "dot" else width))
    return model.text(model.edges("edge_map %graph", formula, value, like, _scheduled(schedule)))


def edge_softmax_text(dtype: torch.dtype, width: int | None, by: str = "destination") -> str:
    check_choice("by", by, "destination", "source")
    model = Function("edge_softmax")
    scores = model.argument("scores", dtype, _rows(width))
    return model.text(model.edge_softmax(scores, model.reverse() if by == "source" else "%graph"))


def attention_text(
    score: str,
    dtype: torch.dtype,
    heads: int,
    head_width: int,
    has_dropout: bool = False,
    score_dtypes: tuple[torch.dtype, torch.dtype] | None = None,
    schedule: str | None = None,
) -> str:
    """Takes query, key, value, and the `"dot"` score's scale or the `"additive"` one's slope. With
    dropout, its share and a seed follow. `score_dtypes` are query's and key's."""
    model, formula, width = Function("attention"), Formula(), heads * head_width
    query_dtype, key_dtype = score_dtypes or (dtype, dtype)
    rows = _rows(width if score == "dot" else heads)
    query = formula.read(model.argument("query", query_dtype, rows), "destination")
    key = formula.read(model.argument("key", key_dtype, rows), "source")
    value = model.argument("value", dtype, _rows(width))
    message = formula.read(value, "source")
    if score == "dot":
        scale = formula.read(model.argument("scale", torch.float32, (1,)), "parameter")
        scored = formula.multiply(
            formula.head_sum(formula.multiply(query, key), heads, width), scale
        )
    else:
        slope = model.argument("negative_slope", torch.float32, (1,))
        scored = formula.leaky_relu(formula.add(query, key), slope)
    if has_dropout:
        share, seed = (model.argument(name, torch.float32, (1,)) for name in ("dropout", "seed"))
        message = formula.dropout(message, share, seed, heads)
    tail = _scheduled(schedule)
    return model.text(model.softmax_sum("%graph", formula, message, scored, value, heads, tail))
