"""The primitives that read a graph, computed with torch's ops on float32 matrices."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from gnnc._torch.formulas import EdgeIdentity, aligned, compute, widened

# A sum takes its edges in runs of this many elements, so that no tensor has a row for every edge.
_RUN_ON_CPU, _RUN_ON_GPU = 2**20, 2**26


@dataclasses.dataclass(frozen=True)
class Edges:
    sources: Tensor
    destinations: Tensor
    sizes: tuple[int, int]
    # The edge tensors' number of rows, and each edge's row. An added loop's is one past the last.
    row_count: int
    rows: Tensor
    fill: float | None = None
    types: Tensor | None = None
    type_count: int = 0

    @classmethod
    def of(cls, edge_index: Tensor, sizes: tuple[int, int]) -> Self:
        count = edge_index.shape[1]
        rows = torch.arange(count, device=edge_index.device)
        return cls(edge_index[0], edge_index[1], sizes, count, rows)

    def reversed(self) -> Self:
        return dataclasses.replace(
            self, sources=self.destinations, destinations=self.sources, sizes=self.sizes[::-1]
        )

    def with_loops(self, fill: float) -> Self:
        is_loop = self.sources == self.destinations
        nodes = torch.arange(min(self.sizes), device=is_loop.device)
        last_loops = torch.full_like(nodes, self.row_count).scatter_reduce(
            0, self.sources[is_loop], self.rows[is_loop], "amax", include_self=False
        )
        return dataclasses.replace(
            self,
            sources=torch.cat([self.sources[~is_loop], nodes]),
            destinations=torch.cat([self.destinations[~is_loop], nodes]),
            rows=torch.cat([self.rows[~is_loop], last_loops]),
            fill=fill,
        )

    def runs(self, width: int) -> Iterator[Self]:
        length = max((_RUN_ON_CPU if self.rows.is_cpu else _RUN_ON_GPU) // width, 1)
        parts = (each.split(length) for each in (self.sources, self.destinations, self.rows))
        for sources, destinations, rows in zip(*parts, strict=True):
            yield dataclasses.replace(self, sources=sources, destinations=destinations, rows=rows)

    def degrees(self) -> Tensor:
        return self.add_up(torch.ones_like(self.rows)[:, None]).float()

    def padded(self, values: Tensor) -> Tensor:
        """An edge tensor, with a row for the added loops."""
        if self.fill is None:
            return values
        return torch.nn.functional.pad(values, (0, 0, 0, 1), value=self.fill)

    def in_given_order(self, values: Tensor) -> Tensor:
        if self.fill is None:
            return values
        zeros = values.new_zeros(self.row_count + 1, values.shape[1])
        return zeros.index_add(0, self.rows, values)[:-1]

    def compute(self, formula: Any, inputs: Sequence[tuple[Tensor, str]]) -> list[Tensor]:
        """The formula's results, with a row for each edge. Edge tensors must be padded."""
        index = {"source": self.sources, "destination": self.destinations, "edge": self.rows}
        elements = [x if end == "parameter" else x.index_select(0, index[end]) for x, end in inputs]
        identity = EdgeIdentity(self.sources, self.destinations, self._numbers)
        results = compute(formula, elements, self.rows.device, identity)
        return [result.expand(len(self.rows), -1) for result in results]

    def _numbers(self) -> Tensor:
        return torch.where(self.rows == self.row_count, ~self.sources & 0xFFFFFFFF, self.rows)

    def add_up(self, messages: Tensor, onto: Tensor | None = None) -> Tensor:
        if onto is not None:
            return onto.index_add_(0, self.destinations, messages)
        zeros = messages.new_zeros(self.sizes[1], messages.shape[1])
        return zeros.index_add(0, self.destinations, messages)

    def extreme(self, messages: Tensor, reducer: str) -> Tensor:
        # torch shares a gradient with a starting value that ties, and NaN ties with nothing.
        start = messages.new_full((self.sizes[1], messages.shape[1]), torch.nan)
        index = self.destinations[:, None].expand_as(messages)
        found = start.scatter_reduce(0, index, messages, f"a{reducer}", include_self=False)
        return torch.where(self.degrees() == 0, 0.0, found)

    def softmax(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Each edge's weight, and the logarithm of each destination's sum of exponentials."""
        peaks = self.extreme(scores.detach(), "max")
        powers = (scores - peaks.index_select(0, self.destinations)).exp()
        totals = self.add_up(powers)
        logs = peaks + torch.where(self.degrees() == 0, 1.0, totals).log()
        return powers / totals.index_select(0, self.destinations), logs


def _formula_inputs(op: Any, edges: Edges, tensors: Sequence[Tensor]) -> list[tuple[Tensor, str]]:
    pairs = zip(tensors, op["attributes"]["endpoints"], strict=False)
    return [(edges.padded(x) if end == "edge" else x, end) for x, end in pairs]


def aggregate(
    op: Any, reducer: str, edges: Edges, tensors: Sequence[Tensor], widths: list[int]
) -> list[Tensor]:
    inputs = _formula_inputs(op, edges, tensors)
    scales = list(tensors[len(inputs) :])
    row_scale, column_scale = (
        scales.pop(0) if given else None for given in op["attributes"]["operandSegmentSizes"][2:]
    )

    def messages(run: Edges) -> list[Tensor]:
        results = run.compute(op["formula"], inputs)
        if column_scale is None:
            return results
        factors = column_scale.index_select(0, run.sources)
        return [result * factors for result in results]

    if reducer == "softmax":
        first, score, *others = messages(edges)
        weights, logs = edges.softmax(widened(score, widths[1]))
        results = [edges.add_up(torch.mul(*aligned(each, weights))) for each in (first, *others)]
        return [results[0], logs, torch.ones_like(logs), *results[1:]][: len(widths)]
    if reducer in ("max", "min"):
        results = [edges.extreme(each, reducer) for each in messages(edges)]
    else:
        sums: Sequence[Any] = [None] * len(widths)
        for run in edges.runs(max(widths + [x.shape[1] for x in tensors])):
            sums = [run.add_up(*pair) for pair in zip(messages(run), sums, strict=True)]
        results = list(sums)
        if reducer == "mean":
            counts = edges.degrees().clamp(min=1)
            results = [total / counts for total in results]
    return [each if row_scale is None else each * row_scale for each in results]


def edge_map(op: Any, edges: Edges, tensors: Sequence[Tensor]) -> Tensor:
    return edges.in_given_order(
        edges.compute(op["formula"], _formula_inputs(op, edges, tensors))[0]
    )


def edge_softmax(edges: Edges, scores: Tensor) -> Tensor:
    weights, _ = edges.softmax(edges.padded(scores).index_select(0, edges.rows))
    return edges.in_given_order(weights)
