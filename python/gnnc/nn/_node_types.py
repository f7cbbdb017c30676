"""A linear map for each type of node, as one product over the rows of them all."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from gnnc._ir.builder import Formula, Function, promoted
from gnnc._ir.roles import LINEAR_INPUT, ROWS, roles_of
from gnnc._ir.typed import read_linear, rows_argument
from gnnc._torch.dispatch import run
from gnnc._torch.modules import is_unobserved, member
from gnnc._torch.typed_edges import Span, spans_of, spans_to_types
from gnnc.nn._linear import is_plain, weight_and_bias
from gnnc.nn._typed import join_rows, split_rows

_LINEAR_ROLES = roles_of(weight=LINEAR_INPUT, bias=ROWS)
_UPDATE_ROLES = roles_of(received=LINEAR_INPUT, weight=LINEAR_INPUT, bias=ROWS, share=ROWS, x=ROWS)


class Linears(NamedTuple):
    """[types, out, in] and [types, out]"""

    weights: Tensor
    biases: Tensor


def _are_alike(tensors: Iterable[Tensor]) -> bool:
    return len({(each.dtype, each.shape[-1]) for each in tensors}) == 1


def stack_linears(lins: Any, kinds: Iterable[str]) -> Linears | None:
    """None unless these kinds' maps have one shape, and calling them would do nothing else."""
    if type(lins) is pyg.HeteroDictLinear and is_unobserved(lins):
        lins = member(lins, "lins")
    if type(lins) is not torch.nn.ModuleDict:
        return None
    modules = [lins._modules.get(kind) for kind in kinds]
    if not modules or not all(map(is_plain, modules)):
        return None
    pairs = [*map(weight_and_bias, modules)]  # type: ignore[arg-type]
    weights, biases = [w for w, _ in pairs], [b for _, b in pairs if b is not None]
    if len(biases) < len(weights) or not (_are_alike(weights) and _are_alike(biases)):
        return None
    return Linears(torch.stack(weights), torch.stack(biases))


def _projections(_options: tuple[()], types: Any) -> str:
    model, results = Function("projections"), []
    x = model.argument("x", *types[0])
    for part, (weight, bias) in enumerate(zip(types[1::2], types[2::2], strict=True)):
        formula = Formula()
        total, like = read_linear(model, formula, f"lin{part}.", x, weight, bias)
        results.append(model.edges("edge_map %graph", formula, total, like))
    return model.text(*results)


def _update(options: tuple[str], types: Any) -> str:
    (endpoint,), (received_type, weight, bias, share_type, x_type) = options, types
    model, formula = Function("update"), Formula()
    received = model.argument("received", *received_type)
    row = formula.read(received, endpoint)
    erf = formula.op("math.erf {} : f32", formula.multiply(row, math.sqrt(0.5)))
    gelu = formula.multiply(formula.multiply(row, 0.5), formula.add(erf, 1.0))
    activated, formula = model.edges("edge_map %graph", formula, gelu, received), Formula()
    total, like = read_linear(model, formula, "", activated, weight, bias)
    if shares := rows_argument(model, "share", share_type):
        x, share = model.argument("x", *x_type), formula.read(shares, "destination")
        kept = formula.multiply(formula.subtract(1.0, share), formula.read(x, endpoint))
        total, like = formula.add(formula.multiply(share, total), kept), promoted(like, shares, x)
    return model.text(model.edges("edge_map %graph", formula, total, like))


class NodeRows:
    """The features of each type of node. `x` has them end to end, unless their widths differ."""

    def __init__(self, x_dict: Mapping[str, Tensor]) -> None:
        self.spans: dict[str, Span] = dict(
            zip(x_dict, spans_of([x.shape[0] for x in x_dict.values()]), strict=True)
        )
        self.x = join_rows([*x_dict.values()]) if _are_alike(x_dict.values()) else None

    def project(self, lins: Any, parts: int) -> Sequence[Tensor] | None:
        """Every row's linear map, cut into equal parts. None if only torch can apply `lins`."""
        if self.x is None or (linears := stack_linears(lins, self.spans)) is None:
            return None
        weights, biases = (
            each.unflatten(1, (parts, -1)).transpose(0, 1).contiguous().unbind() for each in linears
        )
        tensors = [each for pair in zip(weights, biases, strict=True) for each in pair]
        rows = spans_to_types([*self.spans.values()], self.x)
        roles = LINEAR_INPUT + _LINEAR_ROLES * parts
        return run(_projections, (), rows, (0, 0), self.x, *tensors, roles=roles)

    def update(
        self, kinds: Sequence[str], received: Tensor, linears: Linears, shares: Tensor | None
    ) -> dict[str, Tensor]:
        """`linear(gelu(received))` for these kinds, mixed with `x` if there are `shares` of it."""
        spans = [self.spans[kind] for kind in kinds]
        options = ("edge" if len(spans) == len(self.spans) else "source",)
        tensors = received, *linears, shares, None if shares is None else self.x
        rows = spans_to_types(spans, received)
        out = run(_update, options, rows, (0, 0), *tensors, roles=_UPDATE_ROLES)[0]
        return dict(zip(kinds, split_rows(out, [span.size for span in spans]), strict=True))
