"""Computes the parts of an edge's row each by itself, so that no part has to be copied.

PaiNN cuts one product into three, and repeats a part for each coordinate. A batch of meshes has the
same network for each member. Split, each part is an ordinary chain of steps, which fuses.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby

import numpy as np

from gnnc._importer.elementwise import ELEMENTWISE
from gnnc._importer.layout import Columns, Piece, concat_of, runs_in
from gnnc._importer.steps import HEAD_OPS, MOST_COPIES, Outputs, Step, walk

# A narrower part would leave most of a warp's lanes, or of a Tensor Core's columns, idle.
_LEAST_WIDTH = 16


def _operands(step: Step) -> list[Step]:
    return [each for each in step.operands if isinstance(each, Step)]


def _selections(concat: Step, columns: Columns) -> list[tuple[Step, Columns]]:
    """The operands' columns that some of a concat's are, with an entry for each change of step."""
    pieces = zip(concat.operands, concat.detail, strict=True)
    origins = [(step, start + i) for step, (start, count) in pieces for i in range(count)]
    runs = groupby((origins[i] for i in columns), key=lambda origin: origin[0])
    return [(step, np.array([column for _, column in run])) for step, run in runs]


def _columns_behind(columns: Columns, width: int, operand: Step) -> Columns | None:
    """The operand's, for some of a result's. Either of the two may have one for each head."""
    if operand.width >= width:
        ratio = operand.width // width
        return (columns[:, None] * ratio + np.arange(ratio)).ravel()
    heads = columns // (width // operand.width)
    lengths = {len([*run]) for _, run in groupby(heads)}
    return heads[:: lengths.pop()] if len(lengths) == 1 else None


def _as_outputs(columns: Columns, width: int) -> Outputs | None:
    """None unless they are the same run in each of some equal groups."""
    runs = runs_in(columns)
    (start, count), size = runs[0], width // len(runs)
    is_even = width % len(runs) == 0 and start + count <= size
    is_same = runs == [(start + i * size, count) for i in range(len(runs))]
    return Outputs(len(runs), start, count) if is_even and is_same else None


def _total(like: Step, terms: Sequence[Step]) -> Step:
    return reduce(lambda a, b: replace(like, op="add", operands=(a, b)), terms)


class _Splitter:
    def __init__(self, results: Sequence[Step], edges: int) -> None:
        self._edges, steps = edges, [*walk(results)]
        # The number of equal parts that a step is made in.
        self._copies: dict[Step, int] = {}
        for step in steps:
            self._copies[step] = self._count_copies(step)
        self._messages = {step.operands[0] for step in steps if step.op == "aggregate"}
        self._needed_whole = {*results}
        for step in reversed(steps):
            self._needed_whole.update(self._reads_whole(step))
        self._parts: dict[tuple[Step, bytes], Step | None] = {}
        self.wholes: dict[Step, Step] = {}
        # Operands first, so that a long chain doesn't recurse.
        for step in steps:
            self.wholes[step] = self._rebuild(step)

    def _is_columnwise(self, step: Step) -> bool:
        return step.rows == self._edges and step.op in (*ELEMENTWISE, *HEAD_OPS, "gather")

    def _count_copies(self, step: Step) -> int:
        if step.op == "combine":
            return int(step.detail.copies)
        if step.op == "repeat_heads" and step.rows == self._edges:
            width = step.operands[0].width
            copies: int = step.width // width
            return copies if width >= _LEAST_WIDTH and copies <= MOST_COPIES else 1
        if not (self._is_columnwise(step) or step.op == "aggregate"):
            return 1
        wide = [each for each in _operands(step) if each.width > 1]
        copies = max((self._copies[each] for each in wide if each.rows == self._edges), default=1)
        return 1 if any(each.width % copies for each in (step, *wide)) else copies

    def _adds_copies(self, step: Step) -> bool:
        """Whether it sums a few parts of an edge's row, as over a vector's coordinates."""
        if step.op != "merge_heads" or step.rows != self._edges:
            return False
        (rows,) = step.operands
        # The compiler sums a message's parts on the nodes, where there are fewer rows.
        if step in self._messages and self._copies[rows] == 1:
            return False
        is_few = step.width >= _LEAST_WIDTH and rows.width <= MOST_COPIES * step.width
        return is_few and self._is_columnwise(rows) and self._is_computed_from_parts(rows)

    def _summed_parts(self, step: Step) -> list[Columns]:
        """For a sum such as `(cat([x_i, x_j], -1) * a).sum(-1)`, the columns of each joined part.
        Empty for any other step. Summed by itself, a node's part can move to the nodes."""
        if step.op != "head_sum" or step.rows != self._edges:
            return []
        (rows,) = step.operands
        if rows.op != "concat" and rows in self._needed_whole:
            return []
        maps = [*walk([rows], lambda each: each.op in ELEMENTWISE and each.width == rows.width)]
        read = {x for each in maps for x in _operands(each)} - {*maps} if maps else {rows}
        wide = [each for each in read if each.rows == self._edges and each.width > step.width]
        if len(wide) != 1 or wide[0].op != "concat" or wide[0].width != rows.width:
            return []
        heads = np.arange(rows.width).reshape(step.width, -1)
        cuts = np.cumsum([len(columns) for _, columns in _selections(wide[0], heads[0])])[:-1]
        parts = [part.ravel() for part in np.split(heads, cuts, axis=1)]
        found = [_selections(wide[0], part) for part in parts]
        are_whole = all(
            len(each) == 1 and runs_in(each[0][1]) == [(0, each[0][0].width)] for each in found
        )
        return parts if are_whole and 1 < len(parts) <= MOST_COPIES else []

    def _is_computed_from_parts(self, step: Step) -> bool:
        """Whether no part of it needs a slice of a row that was given for each edge."""
        stored = walk([step], lambda each: each.rows == self._edges and each.width == step.width)
        return all(each.op not in ("input", "lookup") for each in stored)

    def _is_in_parts(self, step: Step) -> bool:
        can_be = self._is_columnwise(step) or (step.op == "combine" and step.rows == self._edges)
        return self._copies[step] > 1 or (can_be and step not in self._needed_whole)

    def _reads_whole(self, step: Step) -> list[Step]:
        if step.op == "concat":
            read = _selections(step, np.arange(step.width))
            return [x for x, columns in read if not _LEAST_WIDTH <= len(columns) < x.width]
        takes_parts = self._copies[step] > 1 or step.op != "combine"
        is_split = self._is_in_parts(step) and takes_parts and step.op != "repeat_heads"
        if is_split or self._adds_copies(step) or self._summed_parts(step):
            return [each for each in _operands(step) if each.width == 1]
        return _operands(step)

    def _rebuild(self, step: Step) -> Step:
        if (copies := self._copies[step]) > 1 and step.op != "repeat_heads":
            parts = np.arange(step.width).reshape(copies, -1)
            return concat_of([piece for part in parts for piece in self._pieces(step, part)])
        if step.op == "concat":
            return concat_of(self._pieces_of_concat(step, np.arange(step.width)), step.place)
        if self._adds_copies(step):
            parts = np.arange(step.operands[0].width).reshape(-1, step.width)
            terms = [self._select(step.operands[0], part) for part in parts]
            return _total(step, terms)
        if summed := self._summed_parts(step):
            terms = [replace(step, operands=(self._select(step.operands[0], x),)) for x in summed]
            return _total(step, terms)
        operands = [self.wholes[x] if isinstance(x, Step) else x for x in step.operands]
        return replace(step, operands=(*operands,))

    def _select(self, step: Step, columns: Columns) -> Step:
        return concat_of(self._pieces(step, columns), step.place)

    def _pieces(self, step: Step, columns: Columns) -> list[Piece]:
        """These columns, as a new step if they are computed apart, or else as slices."""
        if runs_in(columns) != [(0, step.width)]:
            if step.op == "concat" and step.rows == self._edges:
                return self._pieces_of_concat(step, columns)
            if self._is_in_parts(step) and (part := self._part(step, columns)):
                return [(part, 0, part.width)]
        return [(self.wholes[step], *run) for run in runs_in(columns)]

    def _pieces_of_concat(self, step: Step, columns: Columns) -> list[Piece]:
        return [piece for each in _selections(step, columns) for piece in self._pieces(*each)]

    def _part(self, step: Step, columns: Columns) -> Step | None:
        """None if those columns can't be computed without their neighbours."""
        if (key := (step, columns.tobytes())) not in self._parts:
            has_copies = step.op in ("repeat_heads", "combine")
            compute = self._part_of_copy if has_copies else self._part_of_map
            self._parts[key] = compute(step, columns)
        return self._parts[key]

    def _part_of_copy(self, step: Step, columns: Columns) -> Step | None:
        rows, width = step.operands[0], step.width // self._copies[step]
        copies, own = np.divmod(columns, width)
        if step.op == "repeat_heads":
            return self._select(rows, own)
        if copies.min() < copies.max() or (outputs := _as_outputs(own, width)) is None:
            return None
        inputs = np.arange(rows.width).reshape(self._copies[step], -1)[copies[0]]
        operands = self._select(rows, inputs), self.wholes[step.operands[1]]
        product = step.detail._replace(copies=1, outputs=outputs if len(own) < width else None)
        return replace(step, operands=operands, width=len(own), detail=product)

    def _part_of_map(self, step: Step, columns: Columns) -> Step | None:
        parts = {}
        for operand in _operands(step):
            if (behind := _columns_behind(columns, step.width, operand)) is None:
                return None
            parts[operand] = self._select(operand, behind)
        given = [parts[each] if isinstance(each, Step) else each for each in step.operands]
        return replace(step, operands=(*given,), width=len(columns))


def split_edge_rows(results: Sequence[Step], edges: int) -> list[Step]:
    """The same results. `edges` is the number that stands for the count of the graph's edges."""
    wholes = _Splitter(results, edges).wholes
    return [wholes[step] for step in results]
