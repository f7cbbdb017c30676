"""Where each element of a tensor's row is among the columns of some steps.

Views, slices, broadcasts and concatenations only rearrange those numbers. Nothing is copied until
an op needs its columns in another order than they are in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import gcd, prod
from typing import Any

import numpy as np
import torch

from gnnc._importer.steps import Place, Refusal, Step

Columns = np.ndarray[Any, np.dtype[np.intp]]
# A step, the first of its columns, and their number.
Piece = tuple[Step, int, int]

MOST_FEATURES = 65535
_MOST_PIECES = 64
# Weights are laid out too, and may be wider than any row that is stored. So may a type's matrix.
_MOST_ELEMENTS = 2**22


def row_shape(shape: Sequence[int], axis: int | None) -> tuple[int, ...]:
    """`shape` with a single row."""
    sizes = tuple(1 if dim == axis else size for dim, size in enumerate(shape))
    if not 0 < prod(sizes) <= _MOST_ELEMENTS:
        raise Refusal("its rows are empty, or too wide")
    return sizes


@dataclass(frozen=True, eq=False)
class Layout:
    """A tensor. `columns` has its shape, but with one row in the dimension `axis`. It counts the
    columns of all `steps`, side by side."""

    steps: tuple[Step, ...]
    columns: Columns
    axis: int | None

    @classmethod
    def of(cls, step: Step, shape: Sequence[int], axis: int | None) -> "Layout":
        """A step's columns in order, each repeated as often as the shape needs."""
        sizes = row_shape(shape, axis)
        columns = np.arange(step.width).repeat(prod(sizes) // step.width)
        return cls((step,), columns.reshape(sizes), axis)

    @property
    def rows(self) -> int | None:
        return self.steps[0].rows

    @property
    def dtype(self) -> torch.dtype:
        return self.steps[0].dtype

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = enumerate(self.columns.shape)
        return tuple(self.rows or 0 if dim == self.axis else size for dim, size in sizes)

    def with_steps(self, change: Callable[[Step], Step]) -> "Layout":
        """`change` must treat each column by itself."""
        return replace(self, steps=tuple(map(change, self.steps)))

    def cast(self, dtype: torch.dtype) -> "Layout":
        if dtype is self.dtype:
            return self
        if not (dtype.is_floating_point or dtype is torch.bool):
            raise Refusal("it gives integers")
        return self.with_steps(lambda step: step.then("copy", dtype=dtype))

    def reshaped(self, shape: Sequence[int]) -> "Layout":
        axis = None
        if self.axis is not None:
            before = prod(self.shape[: self.axis])
            fits = [size == self.rows and prod(shape[:d]) == before for d, size in enumerate(shape)]
            if not any(fits):
                raise Refusal("it doesn't keep each row whole")
            axis = fits.index(True)
        return Layout(self.steps, self.columns.reshape(row_shape(shape, axis)), axis)

    def permuted(self, dims: Sequence[int]) -> "Layout":
        axis = None if self.axis is None else [*dims].index(self.axis)
        return Layout(self.steps, self.columns.transpose(dims), axis)

    def stored_order(self) -> list[int]:
        """The order of its dimensions that undoes a transpose, so that no column has to move."""
        columns, dims = self.columns, range(self.columns.ndim)
        strides = {dim: columns.take(1, dim).flat[0] for dim in dims if columns.shape[dim] > 1}
        ordered = iter(sorted(strides, key=strides.__getitem__, reverse=True))
        order = [next(ordered) if dim in strides else dim for dim in dims]
        is_in_order = (np.diff(columns.transpose(order).ravel()) == 1).all()
        return order if is_in_order else [*dims]

    def axis_in(self, rank: int) -> int | None:
        """The dimension of its rows, once it is broadcast to `rank` dimensions."""
        return None if self.axis is None else self.axis + rank - self.columns.ndim

    def broadcast(self, shape: Sequence[int], axis: int | None) -> "Layout":
        """To a tensor with its rows at `axis`. A parameter's steps still have no rows."""
        if self.axis_in(len(shape)) not in (None, axis):
            raise Refusal("it pairs rows with features")
        try:
            return Layout(self.steps, np.broadcast_to(self.columns, row_shape(shape, axis)), axis)
        except ValueError:
            raise Refusal("it pairs rows with features") from None

    def spread(self, rows: int | None) -> "Layout":
        """With the same row for every node or edge, if it had only one."""
        return self if self.rows == rows else self.with_steps(lambda step: _spread(step, rows))

    def compact(self) -> Step:
        """A step whose columns, each repeated equally often, are the row."""
        columns = self.columns.ravel()
        run = gcd(columns.size, *np.flatnonzero(np.diff(columns)) + 1)
        return _arrange(self.steps, columns[::run])

    def flat(self) -> Step:
        """A step whose columns are the row."""
        return widened(self.compact(), self.columns.size)


def widened(step: Step, width: int) -> Step:
    return step if step.width == width else step.then("copy", width=width)


def _spread(step: Step, rows: int | None) -> Step:
    return replace(step, rows=rows) if step.op == "constant" else step.then("copy", rows=rows)


def concatenate(parts: Sequence[Layout], dim: int) -> Layout:
    """The parts have the same rows and type."""
    steps = tuple(dict.fromkeys(step for part in parts for step in part.steps))
    starts = dict(zip(steps, accumulate((step.width for step in steps), initial=0), strict=False))

    def renumbered(part: Layout) -> Columns:
        numbers = np.concatenate([starts[step] + np.arange(step.width) for step in part.steps])
        return numbers[part.columns]

    return Layout(steps, np.concatenate([*map(renumbered, parts)], dim), parts[0].axis)


def runs_in(columns: Columns, breaks: Any = False) -> list[tuple[int, int]]:
    """The first and the length of each run of consecutive columns. One also ends at `breaks`."""
    ends = np.flatnonzero((np.diff(columns) != 1) | breaks) + 1
    return [(int(columns[a]), int(b - a)) for a, b in pairwise([0, *ends, columns.size])]


def concat_of(pieces: Sequence[Piece], place: Place | None = None) -> Step:
    first, _, count = pieces[0]
    if len(pieces) == 1 and count == first.width:
        return first
    operands = [step for step, _, _ in pieces[1:]]
    spans = [(start, count) for _, start, count in pieces]
    width = sum(count for _, count in spans)
    return first.then("concat", *operands, detail=spans, width=width, place=place)


def _arrange(steps: Sequence[Step], columns: Columns) -> Step:
    again = np.flatnonzero(columns == columns[0])
    period = int(again[1]) if again.size > 1 and steps[0].rows is not None else 0
    if period and np.array_equal(columns, np.tile(columns[:period], again.size)):
        return _arrange(steps, columns[:period]).then("repeat_heads", width=columns.size)
    starts = np.cumsum([0, *(step.width for step in steps)])
    runs = runs_in(columns, np.diff(np.searchsorted(starts, columns, side="right")) != 0)
    if len(runs) > _MOST_PIECES:
        raise Refusal("it shuffles the features of a row")
    owners = np.searchsorted(starts, [first for first, _ in runs], side="right") - 1
    pairs = zip(owners, runs, strict=True)
    return concat_of([(steps[i], int(first - starts[i]), count) for i, (first, count) in pairs])
