"""Integer tensors as the ends of edges: self loops, and which indices make one graph."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnc._importer.layout import Layout
from gnnc._importer.steps import MOST_TABLE_ROWS, End, Refusal, Step, Topology


class Use(NamedTuple):
    """A gather or a scatter by one end."""

    end: End
    nodes: int
    edges: int
    scatters: bool
    width: int


def column_of(index: Layout) -> tuple[End, Step]:
    """The column of an input that every column of `index` is, and the step that holds it."""
    numbers = np.unique(index.columns)
    if index.axis is not None and numbers.size == 1 and index.dtype in (torch.int32, torch.int64):
        column = int(numbers[0])
        for step in index.steps:
            given = step.operands[0] if step.op == "looped" else step
            if 0 <= column < step.width and given.op == "input":
                return End(given.detail, column, step.detail[0] if step is not given else ""), step
            column -= step.width
    raise Refusal("its index isn't one node for each edge")


def end_of(index: Layout) -> tuple[End, Step]:
    end, holder = column_of(index)
    if holder.width > 2:
        raise Refusal("its index isn't one node for each edge")
    return end, holder


def compare_ends(name: str, out: Tensor, first: Layout, second: Layout) -> Layout:
    """`source == destination` or `source != destination`."""
    (one, given), (other, _) = end_of(first), end_of(second)
    if one.source != other.source or one == other or one.loops != other.loops:
        raise Refusal("it compares integers")
    is_loop = Step("is_loop", (), given.rows, 1, torch.bool, one)
    step = is_loop if name == "eq" else is_loop.then("logical_not")
    return Layout.of(step, out.shape, first.axis)


def remove_loops(out: Tensor, edges: Layout, indices: Sequence[Layout | None]) -> Layout:
    """`edge_index[:, source != destination]`"""
    given, mask = edges.steps[0], indices[-1]
    test = mask.steps[0] if mask and len(indices) - 1 == edges.axis else None
    if test and test.op == "logical_not" and len(edges.steps) == 1 and not any(indices[:-1]):
        is_loop = test.operands[0]
        if is_loop.op == "is_loop" and is_loop.detail.source == given.detail:
            step = given.then("looped", detail=("removed", None), rows=out.shape[len(indices) - 1])
            return Layout((step,), edges.columns, edges.axis)
    raise Refusal("it picks some of the edges")


def count_nodes(out: Tensor, *arguments: object) -> Layout:
    """`torch.arange(nodes)`, which is the start of a list of self loops."""
    numbers = tuple(each for each in arguments if type(each) is int)
    if out.is_floating_point() or numbers not in ((len(out),), (0, len(out)), (0, len(out), 1)):
        raise Refusal("it numbers the rows")
    return Layout.of(Step("arange", (), len(out), 1, out.dtype), out.shape, 0)


def add_loops(out: Tensor, parts: Sequence[Layout]) -> Layout:
    """`torch.cat([edge_index, loops], 1)`"""
    edges, loops = parts[0], parts[-1]
    step = edges.steps[0]
    was_removed = step.op == "looped" and step.detail[0] == "removed"
    given = step.operands[0] if was_removed else step
    if (
        [len(part.steps) for part in parts] != [1, 1]
        or (given.op, given.width, loops.steps[0].op) != ("input", 2, "arange")
        or edges.axis is None
        or edges.axis != loops.axis
    ):
        raise Refusal("it joins lists of edges")
    detail = "replaced" if was_removed else "added", loops.rows
    step = given.then("looped", detail=detail, rows=out.shape[edges.axis])
    return Layout((step,), edges.columns, edges.axis)


def _looks_up(use: Use, uses: Sequence[Use]) -> bool:
    """Whether it takes a table's row for each edge that another tensor scatters."""
    scatters = [other for other in uses if other.scatters and other.edges == use.edges]
    is_apart = all(s.end.source != use.end.source and s.nodes != use.nodes for s in scatters)
    return use.nodes <= MOST_TABLE_ROWS and bool(scatters) and is_apart


def find_topologies(
    uses: Sequence[Use], paired: set[object], own_counts: Mapping[int, End]
) -> dict[End, Topology]:
    """The graph of each end that has one. `paired` has the sources that hold both ends, and
    `own_counts` the end whose largest index gives a count.

    Separate indices of one length make a graph too. One that is only gathered by, with no partner,
    is a look-up in a table.
    """
    uses = [use for use in uses if not _looks_up(use, uses)]
    # The features decide how many nodes an end has, not a `degree(index)` that counts its own.
    widest: dict[End, Use] = {}
    for use in sorted(uses, key=lambda use: (use.nodes in own_counts, -use.width)):
        widest.setdefault(use.end, use)
    scattered = {use.end for use in uses if use.scatters}
    gathered = {use.end for use in uses if not use.scatters}
    groups: dict[object, list[End]] = defaultdict(list)
    for end in dict.fromkeys(use.end for use in uses):
        groups[end.source if end.source in paired else widest[end].edges].append(end)

    pairs = []
    for key, ends in groups.items():
        if key in paired and len(ends) == 2:
            pairs.append(sorted(ends, key=lambda end: end.column))
            continue
        targets = [end for end in ends if end in scattered]
        is_square = len(ends) == 2 and widest[ends[0]].nodes == widest[ends[1]].nodes
        sends_both_ways = targets == ends and not gathered.isdisjoint(ends)
        if is_square and (sends_both_ways or not targets):
            pairs.append(ends)
            continue
        for target in targets:
            # A look-up's table has another size than the nodes' tensors, unless those differ too.
            others = [end for end in ends if end not in scattered]
            others.sort(key=lambda end: widest[end].nodes != widest[target].nodes)
            pairs.append([others[0] if others else target, target])
            ends = [end for end in ends if end not in pairs[-1]]

    found = {}
    for source, target in pairs:
        nodes, edges = (widest[source].nodes, widest[target].nodes), widest[target].edges
        # Rows are known by their counts, and a dimension of 1 broadcasts.
        if edges not in nodes and min(*nodes, edges) > 1:
            found[source] = found[target] = Topology((source, target), nodes, edges)
    return found
