"""Computes the parts of an edge's row each by itself, so that no part has to be copied.

PaiNN cuts one product into three, and repeats a part for each coordinate. A batch of meshes has the
same network for each member. Split, each part is an ordinary chain of steps, which fuses.
"""

from collections.abc import Sequence
from dataclasses import replace

from gnnc._importer.elementwise import ELEMENTWISE
from gnnc._importer.steps import HEAD_OPS, MOST_COPIES, Step, walk

# A narrower part would leave most of a warp's lanes, or of a Tensor Core's columns, idle.
_LEAST_WIDTH = 16

Piece = tuple[Step, int, int]


def _operands(step: Step) -> list[Step]:
    return [each for each in step.operands if isinstance(each, Step)]


def _pieces(concat: Step) -> list[Piece]:
    return [(each, *span) for each, span in zip(concat.operands, concat.detail, strict=True)]


def _joined(like: Step, pieces: Sequence[Piece]) -> Step:
    steps, spans = tuple(piece[0] for piece in pieces), [piece[1:] for piece in pieces]
    width = sum(count for _, count in spans)
    if len(pieces) == 1 and width == steps[0].width:
        return steps[0]
    return replace(like, op="concat", operands=steps, width=width, detail=spans)


def _whole(step: Step) -> Piece:
    return step, 0, step.width


def _span_in(operand: Step, width: int, start: int, count: int) -> tuple[int, int] | None:
    """The operand's columns behind some of a result's. Either may have one column for each head."""
    first, end = start * operand.width // width, -(-(start + count) * operand.width // width)
    is_aligned = (first * width, end * width) == (
        start * operand.width,
        (start + count) * operand.width,
    )
    return (first, end - first) if is_aligned or end - first == 1 else None


class _Splitter:
    def __init__(self, results: Sequence[Step], edges: int) -> None:
        self._edges, steps = edges, [*walk(results)]
        # The number of equal parts that a step is made in.
        self._copies: dict[Step, int] = {}
        for step in steps:
            self._copies[step] = self._count_copies(step)
        self._needed_whole = {*results}
        for step in reversed(steps):
            self._needed_whole.update(self._reads_whole(step))
        self._parts: dict[Piece, Piece] = {}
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
        operands = [each for each in _operands(step) if each.width > 1]
        copies = max(
            (self._copies[each] for each in operands if each.rows == self._edges), default=1
        )
        return 1 if any(each.width % copies for each in (step, *operands)) else copies

    def _is_in_parts(self, step: Step) -> bool:
        can_be = self._is_columnwise(step) or (step.op == "combine" and step.rows == self._edges)
        return self._copies[step] > 1 or (can_be and step not in self._needed_whole)

    def _reads_whole(self, step: Step) -> list[Step]:
        if step.op == "concat":
            return [x for x, _, count in _pieces(step) if count == x.width or count < _LEAST_WIDTH]
        takes_parts = self._copies[step] > 1 or step.op != "combine"
        if self._is_in_parts(step) and takes_parts and step.op != "repeat_heads":
            return [each for each in _operands(step) if each.width == 1]
        return _operands(step)

    def _rebuild(self, step: Step) -> Step:
        if (copies := self._copies[step]) > 1 and step.op != "repeat_heads":
            count = step.width // copies
            return _joined(step, [self._part(step, i * count, count) for i in range(copies)])
        if step.op == "concat":
            return _joined(step, [self._piece(*piece) for piece in _pieces(step)])
        operands = [self.wholes[x] if isinstance(x, Step) else x for x in step.operands]
        return replace(step, operands=(*operands,))

    def _piece(self, step: Step, start: int, count: int) -> Piece:
        """These columns, as a new step if they are computed apart, or else as a slice."""
        if count == step.width:
            return _whole(self.wholes[step])
        if step.op == "concat" and step.rows == self._edges:
            return _whole(self._columns_of_concat(step, start, count))
        if self._is_in_parts(step):
            return self._part(step, start, count)
        return self.wholes[step], start, count

    def _columns(self, step: Step, start: int, count: int) -> Step:
        return _joined(step, [self._piece(step, start, count)])

    def _columns_of_concat(self, step: Step, start: int, count: int) -> Step:
        pieces, place = [], 0
        for operand, first, size in _pieces(step):
            low, high = max(start, place), min(start + count, place + size)
            if low < high:
                pieces.append(self._piece(operand, first + low - place, high - low))
            place += size
        return _joined(step, pieces)

    def _part(self, step: Step, start: int, count: int) -> Piece:
        if (key := (step, start, count)) not in self._parts:
            part = self._compute_part(step, start, count)
            self._parts[key] = _whole(part) if part else (self.wholes[step], start, count)
        return self._parts[key]

    def _compute_part(self, step: Step, start: int, count: int) -> Step | None:
        """None if those columns can't be computed without their neighbours."""
        if step.op in ("repeat_heads", "combine"):
            copy, first = divmod(start, step.width // self._copies[step])
            if first + count > step.width // self._copies[step]:
                return None
            rows, *weight = step.operands
            if not weight:
                return self._columns(rows, first, count)
            inputs = rows.width // self._copies[step]
            operands = self._columns(rows, copy * inputs, inputs), self.wholes[weight[0]]
            product = step.detail._replace(copies=1, first_output=first)
            return replace(step, operands=operands, width=count, detail=product)
        spans = {each: _span_in(each, step.width, start, count) for each in _operands(step)}
        parts = {each: self._columns(each, *span) for each, span in spans.items() if span}
        if len(parts) < len(spans):
            return None
        given = [parts[each] if isinstance(each, Step) else each for each in step.operands]
        return replace(step, operands=(*given,), width=count)


def split_edge_rows(results: Sequence[Step], edges: int) -> list[Step]:
    """The same results. `edges` is the number that stands for the count of the graph's edges."""
    wholes = _Splitter(results, edges).wholes
    return [wholes[step] for step in results]
