"""Broadcasting between the operands of `ops.sddmm`, in terms that a formula has."""

from math import prod
from typing import NamedTuple

import torch

from gnnc._ir.builder import check_choice, element_type
from gnnc._ir.operations import Input


class Broadcast(NamedTuple):
    """Shapes here leave out the rows."""

    # The arguments of sddmm_text.
    arguments: tuple[object, ...]
    # For each operand, its shape with every dimension, and the shape to expand that to.
    shapes: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]
    result: tuple[int, ...]


def expand(operand: torch.Tensor, padded: tuple[int, ...], full: tuple[int, ...]) -> torch.Tensor:
    rows = operand.shape[0]
    return operand if padded == full else operand.view(rows, *padded).expand(rows, *full)


def _is_per_head(shape: tuple[int, ...], full: tuple[int, ...]) -> bool:
    """A formula repeats a value over a run of features: it broadcasts last dimensions only."""
    return any(shape == full[:kept] + (1,) * (len(full) - kept) for kept in range(len(full) + 1))


def broadcast(
    op: str, endpoints: tuple[str, ...], *operands: tuple[tuple[int, ...], torch.dtype]
) -> Broadcast:
    check_choice("op", op, "add", "sub", "mul", "div", "dot", "copy")
    if (op == "copy") != (len(operands) == 1):
        raise ValueError(f"op={op!r} takes {'a alone' if op == 'copy' else 'both a and b'}")
    if not len(operands) <= len(endpoints) <= 2:
        raise ValueError(f"endpoints must have one entry for each operand, not {list(endpoints)}")
    for name, endpoint, (_, dtype) in zip("ab", endpoints, operands, strict=False):
        check_choice(f"the endpoint of {name}", endpoint, "source", "destination", "edge")
        element_type(dtype, name)

    shapes = [shape for shape, _ in operands]
    described = " and ".join(str(list(shape)) for shape in shapes)
    try:
        full = tuple(torch.broadcast_shapes(*shapes))
    except RuntimeError:
        raise ValueError(f"the rows of a and b, {described}, don't broadcast") from None
    if op == "dot" and not (all(shapes) and shapes[0][-1] == shapes[1][-1]):
        raise ValueError(f"a dot product needs rows with one last dimension, not {described}")

    padded = [(1,) * (len(full) - len(shape)) + tuple(shape) for shape in shapes]
    expanded = [shape if _is_per_head(shape, full) else full for shape in padded]
    inputs = tuple(
        Input(name, endpoint, dtype, prod(shape))
        for name, endpoint, (_, dtype), shape in zip(
            "ab", endpoints, operands, expanded, strict=False
        )
    )
    result = full[:-1] if op == "dot" else full
    if op == "dot" and full[-1] == 1:
        op = "mul"
    heads = prod(result) if op == "dot" and result else None
    dtype = torch.promote_types(operands[0][1], operands[-1][1])
    arguments = (dtype, prod(full), op, heads, inputs)
    return Broadcast(arguments, tuple(zip(padded, expanded, strict=True)), result)
