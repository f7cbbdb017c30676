"""Runs a model on a graph that is built from several tensors, such as edges and their types.

As in `recognition`, every call reads the tensors for their fingerprint, and launches on the graph
that it expects before it waits for that.
"""

import functools
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gnnc._torch import history
from gnnc._torch.adjacency import Sizes
from gnnc._torch.edge_check import describe_edges, edge_check
from gnnc._torch.errors import NodeIndexError, UnsupportedInput
from gnnc._torch.graph import MAX_NODES, Graph
from gnnc._torch.recognition import (
    WARY_CALLS,
    Guess,
    Launch,
    Launched,
    make_room,
    must_repeat,
    seen,
)
from gnnc._torch.tensors import current_stream

# A typed product moves a few rows for each edge, where a gather moves one.
_ROWS_PER_EDGE = 3
_MOST_USES = 8
_ANY_SIZES = MAX_NODES, MAX_NODES


class TypedEdges(NamedTuple):
    """`build(quick)` makes a graph that depends on nothing but `indices` and `key`."""

    # The caller's own tensor. What is known of the graph is kept while it lives.
    owner: Tensor
    # Integer vectors, or matrices of two rows, all on one device.
    indices: tuple[Tensor, ...]
    key: tuple[object, ...]
    build: Callable[[bool], Graph]
    edge_count: int
    # The GPU then starts sooner, but the check may have to wait for a kernel that fills it. That
    # suits a model with more kernels after its first product.
    is_launched_first: bool = False

    @property
    def device(self) -> torch.device:
        return self.owner.device


class Span(NamedTuple):
    """Some adjacent rows of a tensor that holds several types of nodes."""

    start: int
    size: int


def spans_of(sizes: Sequence[int]) -> list[Span]:
    return [*map(Span, accumulate(sizes, initial=0), sizes)]


def is_capturing(tensor: object) -> bool:
    return (
        isinstance(tensor, Tensor) and tensor.is_cuda and torch.cuda.is_current_stream_capturing()
    )


def refuse_to_capture_types(tensor: object) -> None:
    if is_capturing(tensor):
        raise UnsupportedInput("a graph with types can't be planned in a CUDA graph capture")


def with_types(edge_index: Tensor, edge_type: Tensor, sizes: Sizes, count: int) -> TypedEdges:
    def build(quick: bool) -> Graph:
        return Graph._from_typed_edges(edge_index, edge_type, sizes, count, quick)

    indices, key = (edge_index, edge_type), ("types", sizes, count)
    return TypedEdges(edge_index, indices, key, build, len(edge_type), is_launched_first=True)


def undo_with_types(edges: TypedEdges) -> tuple[Tensor, Tensor, int]:
    """The edges, their types and the number of types."""
    match edges:
        case TypedEdges(_, (edge_index, edge_type), ("types", _, int(count))):
            return edge_index, edge_type, count
    raise ValueError("these edges have no tensor of types")


def into_tables(edge_index: Tensor, edge_type: Tensor, sizes: Sizes, count: int) -> TypedEdges:
    """Each type has its own copy of the sources, so an edge picks a row of its type's table."""

    def build(quick: bool) -> Graph:
        Graph._from_typed_edges(edge_index, edge_type, sizes, count, quick=True)  # Checks them.
        edges = torch.stack([edge_type.long() * sizes[0] + edge_index[0], edge_index[1].long()])
        return Graph._from_typed_edges(edges, edge_type, (count * sizes[0], sizes[1]), count, quick)

    return TypedEdges(
        edge_index, (edge_index, edge_type), ("tables", sizes, count), build, len(edge_type)
    )


def rows_to_types(row_types: Tensor, count: int) -> TypedEdges:
    """An edge for each row, into its type."""

    def build(quick: bool) -> Graph:
        if len(bad := ((row_types < 0) | (row_types >= count)).nonzero()):
            row = int(bad[0])
            raise ValueError(
                f"row {row} has type {int(row_types[row])}, but there are {count} types"
            )
        edges = torch.stack([torch.zeros_like(row_types), row_types])
        return Graph._from_edges(edges, (1, count), quick)

    return TypedEdges(row_types, (row_types,), ("rows", count), build, len(row_types))


def _repeated(rows: Sequence[Sequence[int]], counts: Sequence[int], device: torch.device) -> Tensor:
    """Each of the rows, as often as its count says."""
    table = torch.tensor([[n, *row] for n, row in zip(counts, rows, strict=True)], device=device)
    return table[:, 1:].repeat_interleave(table[:, 0], 0, output_size=sum(counts))


def joined(
    edge_indices: Sequence[Tensor],
    ends: Sequence[tuple[Span, Span]],
    sizes: Sizes,
    names: Sequence[object],
) -> TypedEdges:
    """Relations as one graph, in which each has a type, and joins two spans of the nodes.

    `names[i]` is how an error speaks of relation `i`.
    """
    counts = tuple([edges.shape[1] for edges in edge_indices])

    def build(quick: bool) -> Graph:
        local = torch.cat(list(edge_indices), 1)
        rows = [(i, a.start, b.start, a.size, b.size) for i, (a, b) in enumerate(ends)]
        table = _repeated(rows, counts, local.device).T
        if len(bad := ((local < 0) | (local >= table[3:])).T.nonzero()):
            edge, end = bad[0].tolist()
            relation, side = int(table[0, edge]), ("source", "destination")[end]
            raise ValueError(
                f"edge {edge - sum(counts[:relation])} of {names[relation]} has {side} "
                f"{int(local[end, edge])}, but there are {ends[relation][end].size} {side} nodes"
            )
        return Graph._from_typed_edges(local + table[1:3], table[0], sizes, len(ends), quick)

    return TypedEdges(
        edge_indices[0], tuple(edge_indices), (counts, tuple(ends), sizes), build, sum(counts)
    )


@functools.lru_cache(maxsize=32)
def _spans_to_types(
    spans: tuple[Span, ...], rows: int, device: torch.device, _stream: int
) -> Graph:
    sizes = [span.size for span in spans]
    shifts = [
        (a.start - b.start, i) for i, (a, b) in enumerate(zip(spans, spans_of(sizes), strict=True))
    ]
    edges = _repeated(shifts, sizes, device).T.contiguous()
    edges[0] += torch.arange(sum(sizes), device=device)
    # Unlike any other quick graph, one that a check has made costs its runs no further launch.
    # The thread has one check, so this can't be called from within `_read`.
    check, counts = edge_check(edges, edges.get_device()), (rows, len(spans))
    graph = check.start_copying(describe_edges(edges, counts, False), (*counts, edges.shape[1]))
    check.finish()
    return graph


seen.caches.append(_spans_to_types.cache_clear)


def spans_to_types(spans: Sequence[Span], x: Tensor, rows: int | None = None) -> Graph:
    """An edge for each row of each span, from that row to the span's number. The spans are of `x`,
    or of so many `rows` on its device."""
    rows = x.shape[0] if rows is None else rows
    return _spans_to_types(tuple(spans), rows, x.device, current_stream(x.device))


def build_checked(edges: TypedEdges, quick: bool) -> Graph:
    try:
        return edges.build(quick)
    except ValueError as bad_index:
        raise NodeIndexError(*bad_index.args) from None


def _read(edges: TypedEdges, stream: int, launch: Callable[[], object]) -> bytes:
    lists = [each if each.stride(-1) == 1 else each.contiguous() for each in edges.indices]
    check = edge_check(edges.owner, edges.owner.get_device())
    check.mark(stream)
    if edges.is_launched_first:
        launch()
    check.start_at_mark([describe_edges(each, _ANY_SIZES, False) for each in lists])
    try:
        if not edges.is_launched_first:
            launch()
    finally:
        try:
            fingerprint = check.finish()
        except NodeIndexError:
            fingerprint = b"bad"  # No graph has this, and building one names the index.
    return fingerprint


def on_typed_edges(edges: TypedEdges, launch: Launch) -> Launched:
    """`launch` may be called twice, and must have no effects."""
    uses = seen.uses_of(edges.owner, edges.owner, edges.owner.get_device(), check=None)
    shape = edges.device, (0, 0), edges.edge_count
    try:
        return _run(uses, edges, shape, launch)
    except MemoryError:
        if not make_room(shape, uses):
            raise
    return _run(uses, edges, shape, launch)


def _run(uses: dict[Any, Any], edges: TypedEdges, shape: history.Shape, launch: Launch) -> Launched:
    stream, is_repeatable = current_stream(edges.device), must_repeat()
    use = stream, is_repeatable, edges.key
    guess = uses.get(use)
    early: list[Launched] = []

    def launch_early() -> None:
        if guess and guess.wary_calls:
            guess.wary_calls -= 1
        elif guess:
            early.append(launch(guess.graph))

    fingerprint = _read(edges, stream, launch_early), edges.key
    if not guess or fingerprint != guess.history.fingerprint:
        early.clear()
        past = history.history_of(shape, fingerprint)
        past.tensors += 1
        if graph := None if is_repeatable else past.prepared():
            past.keep(graph)
        else:
            past.spend(_ROWS_PER_EDGE * history.SORT_PER_EDGE)
        guess = Guess(graph or build_checked(edges, quick=True), past, WARY_CALLS if guess else 0)
        # The other tensors, and so the key, may be new in every call.
        if len(uses) >= _MOST_USES:
            uses.clear()
        uses[use] = guess
    launched = early[0] if early else launch(guess.graph)
    if not is_repeatable and guess.graph.is_quick:
        guess.count_call(_ROWS_PER_EDGE * launched[1].edge_bytes, lambda: edges.build(False))
    return launched
