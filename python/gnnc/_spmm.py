"""Sparse aggregation as a model."""

import torch

_ELEMENT_TYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}


def _element_type(dtype: torch.dtype, name: str) -> str:
    if dtype not in _ELEMENT_TYPES:
        raise ValueError(f"{name} must be float32, float16 or bfloat16, not {dtype}")
    return _ELEMENT_TYPES[dtype]


def spmm_text(
    dtype: torch.dtype,
    width: int,
    weight_dtype: torch.dtype | None = None,
    reduce: str = "sum",
    schedule: str | None = None,
) -> str:
    """The MLIR of `ops.spmm`. `schedule` is a `#gnn.gather<...>` or a `#gnn.tiling<...>`."""
    if reduce not in ("sum", "mean"):
        raise ValueError(f"reduce must be 'sum' or 'mean', not {reduce!r}")
    features = f"tensor<?x{width}x{_element_type(dtype, 'x')}>"
    arguments = f'%graph: !gnn.graph, %x: {features} {{gnn.name = "x"}}'
    inputs = f"%xj = source %x : {features}"
    message = "gnn.yield %xj"
    if weight_dtype is not None:
        weights = f"tensor<?x{_element_type(weight_dtype, 'edge_weight')}>"
        arguments += f', %edge_weight: {weights} {{gnn.name = "edge_weight"}}'
        inputs += f", %wji = edge %edge_weight : {weights}"
        message = "%message = arith.mulf %wji, %xj : f32\n    gnn.yield %message"
    scheduled = "" if schedule is None else f" schedule {schedule}"
    return f"""\
func.func @spmm({arguments}) -> ({features} {{gnn.name = "out"}}) {{
  %out = gnn.aggregate {reduce} %graph ({inputs}){scheduled} -> {features} {{
    {message}
  }}
  return %out : {features}
}}
"""
