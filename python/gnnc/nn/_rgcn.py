"""The layers that give each relation its own matrix, and add the relations up."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch_geometric import nn as pyg

from gnnc._ir.builder import Function, promoted
from gnnc._ir.roles import LINEAR_INPUT, LINEAR_WEIGHT, PARAMETER, roles_of
from gnnc._ir.typed import Matrices, reduce_each_type
from gnnc._torch.adjacency import Sizes
from gnnc._torch.constants import never_traced
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc._torch.relations import check_relations, sum_relations
from gnnc._torch.tensors import is_any_autocast_on
from gnnc._torch.typed_edges import TypedEdges, into_tables, with_types
from gnnc._torch.watching import is_traced_for_import
from gnnc.nn._layer import REDUCERS
from gnnc.nn._obstacles import instance_obstacle, reducers_of
from gnnc.nn._typed import TypedLayer, check_call, check_edges, check_tensors

__all__ = ["FastRGCNConv", "RGCNConv"]

_ROLES = roles_of(
    x=LINEAR_INPUT, x_dst=LINEAR_INPUT, weight=LINEAR_INPUT, root=LINEAR_WEIGHT, bias=PARAMETER
)


def _rgcn(options: tuple[str, bool], types: Any) -> str:
    reducer, is_wide = options
    x_type, own_type, weight_type, root_type, bias_type = types
    model = Function("rgcn")
    x = model.argument("x", *x_type)
    own = model.argument("x_dst", *own_type) if own_type else x
    matrices = Matrices(model, "weight", weight_type)
    like = x.resized(matrices.outputs)
    like = like.in_f32() if is_wide else like
    out, rooted = reduce_each_type(model, reducer, x, matrices, like), None
    if root_type:
        root, rooted = model.argument("root", *root_type), x.resized(like.width)
        product = f"{own.name}, {root.name} transposed : {own.type}, {root.type} -> {rooted.type}"
        rooted = model.emit(f"gnn.combine {product}", rooted)
    bias = bias_type and model.argument("bias", *bias_type)
    return model.text(model.sum(out, rooted, bias, like=promoted(out, bias)))


def _look_up(options: tuple[str, bool], types: Any) -> str:
    reducer, is_wide = options
    model = Function("rgcn")
    table = model.argument("weight", *types[0])
    like = table.in_f32() if is_wide else table
    return model.text(reduce_each_type(model, reducer, table, None, like))


def mix_bases(shares: Tensor, bases: Tensor) -> Tensor:
    return (shares @ bases.flatten(1)).view(len(shares), *bases.shape[1:])


class Relational(TypedLayer):
    """A layer that takes `x, edge_index, edge_type`, or a typed Graph for the last two."""

    def _gnnc_for_pyg(self, *arguments: Any) -> tuple[Any, ...]:
        x, edges, edge_type, *rest = arguments
        if isinstance(edges, Graph):
            edge_type = edges.edge_type() if edge_type is None else edge_type
            edges = edges.edge_index()
        return x, edges, edge_type, *rest

    def _gnnc_edges(
        self, features: list[Any], edges: Any, edge_type: Any, sizes: Sizes | None = None
    ) -> Graph | TypedEdges:
        """With `sizes`, the sources are the rows of a table for each relation."""
        if isinstance(edges, Graph) and edge_type is None and not sizes:
            check_call(features)
            return edges
        _, edges, edge_type = self._gnnc_for_pyg(None, edges, edge_type)
        check_call(features, [edges, edge_type])
        check_edges(edges, edge_type)
        if sizes:
            return into_tables(edges, edge_type, sizes, self.num_relations)
        sizes = features[0].shape[0], features[-1].shape[0]
        return with_types(edges, edge_type, sizes, self.num_relations)


@never_traced
def _call_untraced(layer: Any, sample: object, arguments: tuple[Any, ...]) -> Any:
    return layer._gnnc_typed(sample, *arguments)


class _Rgcn(Relational):
    _gnnc_is_importable = True

    def _gnnc_matrices(self) -> Tensor:
        weight: Tensor = self.weight
        return weight if self.num_bases is None else mix_bases(self.comp, weight)

    def _gnnc_is_wide(self) -> bool:
        """Whether PyG's sum starts as float32, whatever the features are."""
        return False

    def _gnnc_typed(self, sample: object, *arguments: Any) -> Any:
        if not (is_compiling() and is_traced_for_import()):
            return super()._gnnc_typed(sample, *arguments)
        try:
            return self._gnnc_traced(*arguments)
        except UnsupportedInput:
            pass  # Dynamo can't leave a trace from within a handler.
        return _call_untraced(self, sample, arguments)

    def _gnnc_traced(self, x: Any, edges: Any, edge_type: Any) -> Tensor:
        check_tensors([x], [edges, edge_type])
        check_edges(edges, edge_type)
        reducers = reducers_of(self)
        if (
            instance_obstacle(self, self._pyg_class)
            or self._gnnc_difference(reducers)
            or self.flow != "source_to_target"
            or is_any_autocast_on()
            or (x.dtype, x.shape[1]) != (self.weight.dtype, self.in_channels_l)
            # The sum would be rounded, and only then be widened.
            or (self._gnnc_is_wide() and x.dtype is not torch.float32)
        ):
            raise UnsupportedInput("it isn't a plain call")
        check_relations(x, self.weight, reducers[0])
        bases = self.num_bases
        matrices = self.weight if bases is None else torch.tensordot(self.comp, self.weight, 1)
        out = sum_relations(x, edges, edge_type, matrices, reducers[0])
        out = out if self.root is None else out + x @ self.root
        return out if self.bias is None else out + self.bias

    def _gnnc_compiled(self, *arguments: Any) -> Tensor:
        reducer, x, edges, edge_type = arguments
        sent, own = x if isinstance(x, tuple) else (x, x)
        options = reducer, self._gnnc_is_wide()
        if x is None or (isinstance(x, Tensor) and x.dtype is torch.int64 and x.dim() == 1):
            return self._gnnc_look_up(options, x, edges, edge_type)
        graph = self._gnnc_edges([sent] if own is sent else [sent, own], edges, edge_type)
        apart = None if own is sent or self.root is None else own
        tensors = sent, apart, self._gnnc_matrices(), self.root, self.bias
        return run(_rgcn, options, graph, (0, 0), *tensors, roles=_ROLES)[0]

    def _gnnc_look_up(self, options: Any, ids: Tensor | None, edges: Any, edge_type: Any) -> Tensor:
        """Without features, a node's id picks a row of each matrix."""
        if self.num_blocks is not None:
            raise UnsupportedInput("block-diagonal weights need features")
        table, root = self._gnnc_tables(self._gnnc_matrices(), ids), self.root
        rows = table.flatten(0, 1)
        sizes = table.shape[1], table.shape[1] if ids is None else len(ids)
        graph = self._gnnc_edges([rows], edges, edge_type, sizes)
        out = run(_look_up, options, graph, (0, 0), rows, roles="r")[0]
        if root is not None:
            out = out + (root if ids is None else root[ids])
        return out if self.bias is None else out + self.bias

    def _gnnc_tables(self, matrices: Tensor, ids: Tensor | None) -> Tensor:
        return matrices if ids is None else matrices[:, ids]


class RGCNConv(_Rgcn, pyg.RGCNConv):
    """`out[i] = x[i] @ root + sum over r of (aggr over r's edges j>i of x[j]) @ weight[r]`"""

    _pyg_class = pyg.RGCNConv
    _gnnc_known_reducers = REDUCERS

    def forward(self, x: Any, edge_index: Any, edge_type: Tensor | None = None) -> Any:
        return self._gnnc_typed(self.weight, x, edge_index, edge_type)

    def __prepare_scriptable__(self) -> Any:
        """PyG's first call sets this, and TorchScript needs that done."""
        twin = super().__prepare_scriptable__()
        twin._use_segment_matmul_heuristic_output = False
        return twin

    def _gnnc_is_wide(self) -> bool:
        if torch.get_default_dtype() is torch.float64:
            raise UnsupportedInput("its result would be float64, torch's default dtype")
        return torch.get_default_dtype() is not self.weight.dtype or self.weight.dtype.itemsize == 4


class FastRGCNConv(_Rgcn, pyg.FastRGCNConv):
    """The same as RGCNConv, with a sum or a mean."""

    _pyg_class = pyg.FastRGCNConv
    _gnnc_known_reducers = ("sum", "mean")

    def forward(self, x: Any, edge_index: Any, edge_type: Tensor | None = None) -> Any:
        return self._gnnc_typed(self.weight, x, edge_index, edge_type)

    def _gnnc_difference(self, reducers: tuple[str, ...]) -> str:
        """It reads `aggr`, and never calls its `aggr_module`."""
        if ("sum" if self.aggr == "add" else self.aggr,) != reducers:
            return f"its aggr_module isn't its aggr={self.aggr!r}"
        return super()._gnnc_difference(reducers)

    def _gnnc_tables(self, matrices: Tensor, ids: Tensor | None) -> Tensor:
        """In PyG, this class picks rows by the sources' numbers, and not by their ids."""
        if ids is not None and len(ids) > matrices.shape[1]:
            raise UnsupportedInput("it has more nodes than its matrices have rows")
        return matrices if ids is None else matrices[:, : len(ids)]
