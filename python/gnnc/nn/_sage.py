"""The layers that add a linear map of a node's neighbours to one of the node itself."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from gnnc._ir.builder import Function, Types
from gnnc._ir.roles import LINEAR_INPUT, LINEAR_WEIGHT, PARAMETER, ROWS, roles_of
from gnnc._torch.adjacency import Sizes
from gnnc._torch.dispatch import run
from gnnc._torch.modules import member
from gnnc._torch.pieces import SplitGraph
from gnnc.nn._aggregation import aggregate, can_fuse, is_linear
from gnnc.nn._inputs import (
    Edges,
    Features,
    Reducers,
    Size,
    edge_weights,
    is_gpu_autocast,
    is_reversed,
    matrix_values,
    sides,
)
from gnnc.nn._layer import Layer
from gnnc.nn._linear import is_plain, narrows, weight_and_bias

__all__ = ["GraphConv", "SAGEConv"]

_ROLES = roles_of(
    x=LINEAR_INPUT,
    x_dst=LINEAR_INPUT,
    edge_weight=ROWS,
    weight=LINEAR_WEIGHT,
    bias=PARAMETER,
    root_weight=LINEAR_WEIGHT,
)


def _sage(options: tuple[Any, ...], types: Types) -> str:
    reducer, normalize, lin, root = options
    model = Function("sage", types, f"x x_dst edge_weight {lin}.weight {lin}.bias {root}.weight")
    x, own, root_weight = model["x"], model.get("x_dst"), model.get(f"{root}.weight")
    like = x.resized(model.width_after(x, lin))
    if root_weight:
        model.width_after(own or x, root)
    results = model.layer(
        f"sage {reducer}",
        x,
        [like],
        "normalize" if normalize else "",
        destinations=own,
        weight=model[f"{lin}.weight"],
        bias=model.get(f"{lin}.bias"),
        root_weight=root_weight,
        edge_weight=model.get("edge_weight"),
    )
    return model.text(*results)


def _has_own(x: Features) -> bool:
    """If so, torch saves `x` too, for the map of a node's own row."""
    return isinstance(x, Tensor) or x[1] is not None


class _Rooted(Layer):
    def _gnnc_run(
        self,
        reducers: Reducers,
        sent: Tensor,
        own: Tensor | None,
        adjacency: Edges,
        sizes: Sizes,
        edge_weight: Tensor | None,
        names: tuple[str, str],
        normalize: bool = False,
    ) -> Tensor:
        """`names` are those of the neighbours' linear map and the node's own."""
        lin = member(self, names[0])
        root = None if own is None else member(self, names[1])
        if isinstance(adjacency, SplitGraph) or not (
            can_fuse(reducers, sent)
            and is_plain(lin)
            and (root is None or (is_plain(root) and member(root, "bias") is None))
        ):
            if isinstance(adjacency, SplitGraph) and is_linear(reducers) and narrows(lin):
                # The narrower rows are the ones to send.
                sent = torch.nn.functional.linear(sent, lin.weight)
                out = aggregate(self, reducers, sent, adjacency, sizes, edge_weight)
                out = out if lin.bias is None else out + lin.bias.to(out.dtype)
            else:
                out = lin(aggregate(self, reducers, sent, adjacency, sizes, edge_weight))
            if root is not None:
                out = out + root(own)
            return torch.nn.functional.normalize(out, dim=-1) if normalize else out
        tensors = sent, None if own is sent else own, edge_weight
        parameters = *weight_and_bias(lin), None if root is None else member(root, "weight")
        options = reducers[0], normalize, *names
        reverse = is_reversed(self)
        out = run(
            _sage, options, adjacency, sizes, *tensors, *parameters, roles=_ROLES, reverse=reverse
        )[0]
        # A GPU's autocast takes norms in float32.
        return out.float() if normalize and is_gpu_autocast(out) else out


class SAGEConv(_Rooted, pyg.SAGEConv):
    """`out[i] = lin_l(aggr over edges j>i of x[j]) + lin_r(x[i])`"""

    _pyg_class = pyg.SAGEConv

    def forward(self, x: Features, edge_index: Edges, size: Size = None) -> Any:
        return self._gnnc_forward(x, edge_index, size)

    def _gnnc_rereads_x(self, *arguments: Any) -> bool:
        reducers, x, *_ = arguments
        return not ((self.root_weight and _has_own(x)) or self.project or is_linear(reducers))

    def _gnnc_compiled(self, *arguments: Any) -> Tensor:
        reducers, x, edges, size = arguments
        if isinstance(x, Tensor) and not self.root_weight:
            x = x, None  # The graph may be rectangular.
        sent, own, sizes = sides(self, x, edges, size)
        if self.project and hasattr(self, "lin"):
            sent = self.lin(sent).relu()
        values = matrix_values(edges) if self.fuse else None
        own, names = own if self.root_weight else None, ("lin_l", "lin_r")
        return self._gnnc_run(
            reducers, sent, own, edges, sizes, values, names, bool(self.normalize)
        )


class GraphConv(_Rooted, pyg.GraphConv):
    """`out[i] = lin_rel(aggr over edges j>i of w[j, i] * x[j]) + lin_root(x[i])`"""

    _pyg_class = pyg.GraphConv

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        size: Size = None,
    ) -> Any:
        return self._gnnc_forward(x, edge_index, edge_weight, size)

    def _gnnc_rereads_x(self, *arguments: Any) -> bool:
        reducers, x, _, weight, _ = arguments
        return not _has_own(x) and (
            getattr(weight, "requires_grad", False) or not is_linear(reducers)
        )

    def _gnnc_compiled(self, *arguments: Any) -> Tensor:
        reducers, x, edges, edge_weight, size = arguments
        sent, own, sizes = sides(self, x, edges, size)
        weight = edge_weights(self, edges, edge_weight)
        return self._gnnc_run(reducers, sent, own, edges, sizes, weight, ("lin_rel", "lin_root"))
