"""A linear map for each type of node, as one product over the rows of them all."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from gnnc._importer.elementwise import ELEMENTWISE, Element
from gnnc._ir.builder import Formula, Function, promoted
from gnnc._ir.roles import LINEAR_INPUT, ROWS, roles_of
from gnnc._ir.typed import read_linear, rows_argument
from gnnc._torch.dispatch import run
from gnnc._torch.joins import Joins
from gnnc._torch.modules import is_unobserved, member
from gnnc._torch.typed_edges import Span, spans_of, spans_to_types
from gnnc.nn._linear import is_plain, weight_and_bias
from gnnc.nn._typed import join_rows, typed_linears

_UPDATE_ROLES = roles_of(received=LINEAR_INPUT, weight=LINEAR_INPUT, bias=ROWS, share=ROWS, x=ROWS)


def _are_alike(tensors: Iterable[Tensor]) -> bool:
    return len({(each.dtype, each.shape[-1]) for each in tensors}) == 1


def _parameters_of(lins: Any, kinds: Iterable[str]) -> tuple[list[Tensor], list[Tensor]] | None:
    """The weights and the biases. None unless they are alike, and a call would only apply them."""
    if type(lins) is pyg.HeteroDictLinear and is_unobserved(lins):
        lins = member(lins, "lins")
    if type(lins) is not torch.nn.ModuleDict:
        return None
    modules: list[Any] = [lins._modules.get(kind) for kind in kinds]
    if not all(map(is_plain, modules)):
        return None
    pairs = [*map(weight_and_bias, modules)]
    weights, biases = [w for w, _ in pairs], [b for _, b in pairs if b is not None]
    are_alike = len(biases) == len(weights) and _are_alike(weights) and _are_alike(biases)
    return (weights, biases) if are_alike else None


def _update(options: tuple[str], types: Any) -> str:
    (endpoint,), (received_type, weight, bias, share_type, x_type) = options, types
    model, formula = Function("update"), Formula()
    received = model.argument("received", *received_type)
    gelu = ELEMENTWISE["gelu"](Element(formula, formula.read(received, endpoint)), "none").name
    activated, formula = model.edges("edge_map %graph", formula, gelu, received), Formula()
    total, like = read_linear(model, formula, "", activated, weight, bias)
    if shares := rows_argument(model, "share", share_type):
        x, share = model.argument("x", *x_type), formula.read(shares, "destination")
        kept = formula.multiply(formula.subtract(1.0, share), formula.read(x, endpoint))
        total, like = formula.add(formula.multiply(share, total), kept), promoted(like, shares, x)
    return model.text(model.edges("edge_map %graph", formula, total, like))


class NodeRows:
    """The features of each type of node. `x` has them end to end, unless their widths differ.

    `join(how, tensors)` takes a tensor for each type.
    """

    def __init__(
        self, x_dict: Mapping[str, Tensor], join: Callable[..., Tensor] = operator.call
    ) -> None:
        self.spans: dict[str, Span] = dict(
            zip(x_dict, spans_of([x.shape[0] for x in x_dict.values()]), strict=True)
        )
        self._join = join
        self.x = join(join_rows, [*x_dict.values()]) if _are_alike(x_dict.values()) else None

    def stack(self, lins: Any) -> list[Tensor] | None:
        """The types' weights, and their biases. None if only torch can apply `lins`."""
        if self.x is None or (parameters := _parameters_of(lins, self.spans)) is None:
            return None
        return [self._join(torch.stack, each) for each in parameters]

    def project(self, *maps: Tensor) -> Sequence[Tensor]:
        """Every row's linear maps. Each has a stack of weights, and then one of biases."""
        assert self.x is not None
        return typed_linears(spans_to_types([*self.spans.values()], self.x), self.x, maps)

    def update(
        self, kinds: Sequence[str], received: Tensor, lins: Any, skips: Any
    ) -> dict[str, Tensor] | None:
        """For these kinds, `lin(gelu(received))`. If `x` is as wide, the two are mixed by the
        sigmoid of `skip`. None if only torch can apply `lins`."""
        if self.x is None or (parameters := _parameters_of(lins, kinds)) is None:
            return None
        joins, parts = Joins(len(kinds)), [(part,) for part in range(len(kinds))]
        weights, biases = (joins.join(torch.stack, each, parts) for each in parameters)
        mixed: tuple[Tensor | None, ...] = None, None
        if self.x.shape[1] == weights.shape[1]:
            mixed = (
                joins.join(torch.stack, [skips[kind] for kind in kinds], parts).sigmoid(),
                self.x,
            )
        spans = [self.spans[kind] for kind in kinds]
        options = ("edge" if len(spans) == len(self.spans) else "source",)
        rows, tensors = spans_to_types(spans, received), (received, weights, biases, *mixed)
        out = run(_update, options, rows, (0, 0), *tensors, roles=_UPDATE_ROLES)[0]
        return dict(zip(kinds, joins.split(out, [span.size for span in spans]), strict=True))
