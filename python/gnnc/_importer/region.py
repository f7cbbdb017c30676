"""A part of a traced function that runs as one compiled model."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from gnnc._importer.layout import Layout
from gnnc._importer.sizes import example_of
from gnnc._importer.steps import End, Topology
from gnnc._importer.writer import Argument
from gnnc._torch.adjacency import graph_behind
from gnnc._torch.dispatch import OwnModel
from gnnc._torch.errors import NodeIndexError, UnsupportedInput
from gnnc._torch.machine import gpu_obstacle
from gnnc._torch.tensors import private_copy
from gnnc._torch.typed_edges import refuse_to_capture_types, with_types
from gnnc._torch.watching import current_watch, interprets


class Result(NamedTuple):
    """How a model's result, a matrix, becomes the tensor that torch would have made."""

    axis: int
    row: tuple[int, ...]
    dtype: torch.dtype
    has_gradient: bool
    # Set if torch's tensor isn't contiguous: the permutation from its order in memory.
    dims: tuple[int, ...]

    @classmethod
    def of(cls, stored: Layout, order: Sequence[int], has_gradient: bool) -> "Result":
        """`stored` has the tensor's dimensions in that `order`."""
        axis, dims = stored.axis or 0, sorted(order)
        row = stored.shape[:axis] + stored.shape[axis + 1 :]
        back = () if dims == order else (*map(order.index, dims),)
        return cls(axis, row, stored.dtype, has_gradient, back)

    def is_matrix(self) -> bool:
        """Whether `restore` has nothing to do, but perhaps to detach it."""
        return len(self.row) == 1 and not (self.axis or self.dims or self.dtype is torch.bool)

    def restore(self, matrix: Tensor) -> Tensor:
        tensor = matrix if len(self.row) == 1 else matrix.view(matrix.shape[0], *self.row)
        if self.axis:
            tensor = tensor.movedim(0, self.axis).contiguous()
        if self.dims:
            tensor = tensor.permute(self.dims)
        if self.dtype is torch.bool:
            return tensor != 0
        return tensor.detach() if tensor.requires_grad and not self.has_gradient else tensor


def _indices(tensor: Tensor, end: End) -> Tensor:
    axis = end.source.axis or 0
    return tensor if tensor.dim() == 1 else tensor.movedim(axis, -1).flatten(0, -2)[end.column]


class Region:
    """Takes the values of `inputs`, and then the graph's two node counts.

    `residuals` are the inputs to which the caller may add a result in place.
    `original` is the same work in torch's ops. That runs on the CPU, and wherever the model can't.
    """

    __name__ = "gnnc_region"

    def __init__(
        self,
        text: str,
        graph: Topology,
        inputs: Sequence[fx.Node],
        arguments: Sequence[Argument],
        results: Sequence[Result],
        original: fx.Graph,
        *,
        types: tuple[End, int] | None,
        residuals: Collection[fx.Node],
        wraps_indices: bool,
        is_strict: bool,
    ) -> None:
        positions = {node: i for i, node in enumerate(inputs)}
        self._original = original
        self._results, self._are_matrices = results, all(map(Result.is_matrix, results))
        self._positions = [positions[each.source.key] for each in arguments]  # type: ignore[index]
        self._residuals = [positions[node] for node in residuals]
        self._model = OwnModel(text, "".join("p" if each.shape[0] else "r" for each in arguments))
        self._ends = [(positions[end.source.key], end) for end in graph.ends]  # type: ignore[index]
        self._types = types and (positions[types[0].source.key], *types)  # type: ignore[index]
        source, target = graph.ends
        examples = [*map(example_of, inputs)]
        device = examples[self._ends[0][0]].device
        self._elsewhere = {i for i in self._positions if examples[i].device != device}
        self._prepared = [
            (place, each)
            for place, each in enumerate(arguments)
            if not each.takes_as_given(examples[self._positions[place]])
        ]
        self._gpu = device.index
        self._is_edge_index = source == End(target.source, 0) != target and source.source.axis == 1
        self._wraps_indices, self._is_strict = wraps_indices, is_strict

    @functools.cached_property
    def _with_torch(self) -> Any:
        return fx.GraphModule({}, self._original).forward

    def _edge_index(self, values: Sequence[Any]) -> Any:
        if self._is_edge_index:
            return values[self._ends[0][0]]
        sources, targets = (_indices(values[i], end) for i, end in self._ends)
        return sources.expand(2, -1) if sources is targets else torch.stack([sources, targets])

    def _adjacency(self, values: Sequence[Any], edges: Tensor, sizes: Any) -> Any:
        if self._types is None:
            return graph_behind(edges, sizes)
        refuse_to_capture_types(edges)
        position, column, count = self._types
        return with_types(edges, _indices(values[position], column), sizes, count)

    def _counts_from_end(self, values: Sequence[Any], edges: Tensor) -> bool:
        """In `x[index]`, a negative index does."""
        bounded = [(edges, max(values[-2:]))]
        if self._types:
            position, column, count = self._types
            bounded.append((_indices(values[position], column), count))
        return self._wraps_indices and any(-count <= each.min() < 0 for each, count in bounded)

    def _tensors(self, values: Sequence[Any], edges: Tensor) -> list[Tensor]:
        is_recorded = torch.is_grad_enabled() and any(
            values[i].requires_grad for i in self._positions
        )
        residuals = self._residuals if is_recorded else ()
        given: Any = [*values] if residuals or self._elsewhere else values
        for i in self._elsewhere:
            # torch takes a CPU's scalar beside a GPU's tensors. A capture allows this, but no copy.
            given[i] = edges.new_ones((), dtype=values[i].dtype) * values[i]
        for i in residuals:
            given[i] = private_copy(values[i])
        tensors = [given[i] for i in self._positions]
        for place, argument in self._prepared:
            tensors[place] = argument.prepare(tensors[place])
        return tensors

    def __call__(self, *values: Any) -> Sequence[Tensor]:
        if self._gpu is not None or interprets():
            edges, sizes = self._edge_index(values), values[-2:]
            tensors = self._tensors(values, edges)
            try:
                if reason := gpu_obstacle(self._gpu):
                    raise UnsupportedInput(reason)
                found = self._model(self._adjacency(values, edges, sizes), sizes, tensors)
                if self._are_matrices and not torch.is_grad_enabled():
                    return found
                return [*map(Result.restore, self._results, found)]
            except NodeIndexError:
                if not self._counts_from_end(values, edges):
                    raise
            except UnsupportedInput as refusal:
                if self._is_strict:
                    raise
                if watch := current_watch.get():
                    watch.fallbacks.append(("A region", str(refusal)))
        results: Sequence[Tensor] = self._with_torch(*values[:-2])
        return results
