"""A model on its way to MLIR: steps on matrices, each with a row for every node or edge."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

# As in `gnn.lookup`.
MOST_TABLE_ROWS = 4096
# Each copy in an edge's row has steps of its own, and so makes the kernels longer.
MOST_COPIES = 8
HEAD_OPS = "head_sum", "head_peak"


class Refusal(Exception):
    """The dialect can't say this, so it is left to torch. The message says why."""


class Place(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(eq=False)
class Step:
    """`op` is one of the writer's, or else an elementwise ATen op. `rows` is a number that stands
    for a count of nodes or edges, or None for a parameter, which has one row for all."""

    op: str
    operands: tuple[Any, ...]
    rows: int | None
    width: int
    dtype: torch.dtype
    detail: Any = None
    place: Place | None = None

    def then(self, op: str, *others: Any, detail: Any = None, **changes: Any) -> "Step":
        """A step on this one, with its rows, width and type unless `changes` has others."""
        like: dict[str, Any] = {
            "rows": self.rows,
            "width": self.width,
            "dtype": self.dtype,
        } | changes
        return Step(op, (self, *others), detail=detail, **like)


class Source(NamedTuple):
    """The detail of an `input`: which tensor it is, and the dimension that counts its rows."""

    key: Hashable
    axis: int | None


class End(NamedTuple):
    """One end of some edges: a column of an integer input. `loops` says whether the model has
    `"added"` a self loop for each node, `"removed"` those that were given, or `"replaced"` them."""

    source: Source
    column: int
    loops: str = ""

    def as_given(self) -> "End":
        return self._replace(loops="")


class TableIndex(NamedTuple):
    """The detail of a `lookup`: a column of an integer input, the number of rows that it picks
    from, and whether a negative index counts from their end."""

    source: Source
    column: int
    table_rows: int
    wraps: bool


class Outputs(NamedTuple):
    """Some of a weight's outputs: the same run in each of several equal groups, such as heads."""

    groups: int
    start: int
    size: int


class Member(NamedTuple):
    """One matrix in a stack of weights."""

    number: int
    stack_size: int


class Product(NamedTuple):
    """The detail of a `combine`. A row may have several `copies` of the weight's inputs, which are
    each multiplied, or the step may give only some `outputs`."""

    is_transposed: bool
    copies: int = 1
    outputs: Outputs | None = None
    member: Member | None = None


class Relations(NamedTuple):
    """The detail of a `relations`: see `sum_relations`. `shape` is that of its weights."""

    reducer: str
    destinations: End
    types: End
    shape: tuple[int, ...]


class ByType(NamedTuple):
    """The detail of a `typed_combine`: the index of the edges' types, their number, and whether
    each type's matrix is `[in, out]`."""

    types: End
    type_count: int
    is_transposed: bool


class Topology(NamedTuple):
    """A graph: its sources' and destinations' indices and counts, and its number of edges."""

    ends: tuple[End, End]
    nodes: tuple[int, int]
    edges: int

    def is_destination(self, end: End) -> bool:
        return end.as_given() == self.ends[1]


def passes_gradient(step: Step) -> bool:
    return step.dtype.is_floating_point and step.op not in ("detach", "head_peak")


def walk(steps: Iterable[Step], enters: Callable[[Step], bool] | None = None) -> Iterator[Step]:
    """The steps and all that they are computed from, each once and after its operands."""
    seen: set[Step] = set()
    stack = [(step, False) for step in reversed([*steps])]
    while stack:
        step, is_ready = stack.pop()
        if is_ready:
            yield step
        elif step not in seen and (enters is None or enters(step)):
            seen.add(step)
            stack.append((step, True))
            stack += [(each, False) for each in reversed(step.operands) if isinstance(each, Step)]


def locate(step: Step, place: Place | None) -> None:
    """Gives a place to a new step, and to the new ones that it is computed from."""
    if step.place is None and place is not None:
        step.place = place
        for operand in step.operands:
            if isinstance(operand, Step):
                locate(operand, place)
