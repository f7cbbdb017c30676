"""Scatters that are given no number of nodes, and so count them as `index.max() + 1`.

PyG's `softmax(scores, index)` does. Such a tensor holds the first rows of the graph's nodes, and no
edge reaches the others. So a model computes all the rows, and its caller drops the extra ones.
"""

import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from torch import fx

from gnnc._importer.sizes import name_of
from gnnc._importer.steps import Refusal, Step, walk


class Counter(NamedTuple):
    """The index whose largest value is read, the nodes that read it, and what they lack of the
    count."""

    indices: fx.Node
    nodes: list[fx.Node]
    shortfall: int


def read_counter(node: fx.Node) -> Counter | None:
    """If it is `index.max().item()` or `(index.max() + 1).item()`."""
    if name_of(node) != "item":
        return None
    nodes = [node, *node.all_input_nodes]
    is_added = nodes[-1].target is operator.add and nodes[-1].args[1] == 1
    nodes += nodes[-1].all_input_nodes if is_added else []
    peak = nodes[-1]
    if name_of(peak) != "max" or peak.kwargs or len(peak.args) != 1:
        return None
    return Counter(peak.all_input_nodes[0], nodes, int(not is_added))


def check_extensible(steps: Sequence[Step], counts: Collection[int]) -> None:
    """No input has the extra rows. And they may hold NaN, which a weight's gradient would sum."""
    for step in walk(steps, lambda step: step.rows in counts):
        operands = [each for each in step.operands if isinstance(each, Step)]
        has_weight = any(each.rows is None and each.op != "constant" for each in operands)
        if step.op == "input" or has_weight:
            raise Refusal("its index counts other nodes elsewhere")


def extend(results: Sequence[Step], whole_counts: Mapping[int, int]) -> list[Step]:
    """The same results, with a row for each of the graph's nodes."""
    rebuilt: dict[Step, Step] = {}
    for step in walk(results):
        check_extensible([step], whole_counts)
        operands = [rebuilt[each] if isinstance(each, Step) else each for each in step.operands]
        rows = step.rows and whole_counts.get(step.rows, step.rows)
        rebuilt[step] = replace(step, operands=(*operands,), rows=rows)
    return [rebuilt[step] for step in results]
