"""Runs alike relations as one typed graph, in a few launches."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gnnc._torch.joins import Joins
from gnnc._torch.parameter_sums import ParameterSums
from gnnc._torch.typed_edges import Span, spans_of, spans_to_types
from gnnc.nn._joinable import Batch, Maps, Rows
from gnnc.nn._typed import join_rows, typed_linear

# What a second pass must save, in the products of each of the two, to pay for its launches.
_LEAST_SAVED_BYTES = 2**25
# With autograd, a pass takes the host this many times as long.
_TRAINING_COST = 16
_NO_ROWS = Span(0, 0)


class Relation(NamedTuple):
    """The results of relations with one `target` are added up."""

    name: Any
    target: Hashable
    maps: Maps
    # Positions among the tensors of a call.
    sent: int
    own: int
    edge_index: int
    edge_weight: int | None


class _Rows:
    """Some tensors end to end. It takes their positions, each with a part that reads it."""

    def __init__(self, readers: Iterable[tuple[int, int]]) -> None:
        self._readers: dict[int, list[int]] = {}
        for position, part in readers:
            self._readers.setdefault(position, []).append(part)

    def spans(self, shapes: Sequence[torch.Size]) -> dict[int, Span]:
        """By its position, where each tensor's rows are."""
        sizes = [shapes[position][0] for position in self._readers]
        return dict(zip(self._readers, spans_of(sizes), strict=True))

    def join(self, joins: Joins, tensors: Sequence[Any]) -> Tensor:
        chosen = [tensors[position] for position in self._readers]
        return joins.join(join_rows, chosen, [*self._readers.values()])


class _Pass:
    """Some parts of the result, and the relations that add to them, as one graph.

    `sizes` has each of those parts' rows, and `fed` has each relation with its part.
    """

    def __init__(
        self,
        sizes: dict[int, int],
        fed: Sequence[tuple[Relation, int]],
        spans: tuple[dict[int, Span], dict[int, Span]],
        sums_first: bool | None,
    ) -> None:
        self.parts, self.sizes = [*sizes], [*sizes.values()]
        self._relations = relations = [each for each, _ in fed]
        self._fed_parts = [(part,) for _, part in fed]
        self._weights = [*map(list, zip(*[r.maps.weights for r in relations], strict=True))]
        self._sent = [spans[0][each.sent] for each in relations]
        self._own = [spans[1][each.own] for each in relations] if relations[0].maps.copied else []
        reached = dict(zip(sizes, spans_of(self.sizes), strict=True))
        self._reached = [reached[part] for _, part in fed]
        self._names, self._sums_first = [each.name for each in relations], sums_first

    def reduce(self, joins: Joins, tensors: Sequence[Any], sent: Tensor, own: Tensor) -> Tensor:
        relations, parts, maps = self._relations, self._fed_parts, self._relations[0].maps
        on_edges = [tensors[r.edge_weight] for r in relations if r.edge_weight is not None]
        batch = Batch(
            self._names,
            [tensors[each.edge_index] for each in relations],
            joins.join(join_rows, on_edges, parts) if on_edges else None,
            Rows(sent, self._sent),
            Rows(own, self._own) if self._own else None,
            self._reached,
            sum(self.sizes),
            self._sums_first,
        )
        stacks = [None if each[0] is None else joins.stack(each, parts) for each in self._weights]
        return maps.reduce(batch, maps.options, *stacks)


class JoinedRelations:
    """All that doesn't depend on the tensors' sizes is worked out once, so it serves each batch."""

    def __init__(self, relations: Sequence[Relation]) -> None:
        # The result has a part for each target, and for each tensor that it comes with.
        numbers: dict[tuple[Hashable, int], int] = {}
        parts = [numbers.setdefault((r.target, r.own), len(numbers)) for r in relations]
        groups: list[list[Relation]] = [[] for _ in numbers]
        for each, part in zip(relations, parts, strict=True):
            groups[part].append(each)
        self.relations, self._copies = relations, relations[0].maps.copied > 0
        self.targets = [target for target, _ in numbers]
        self._owners, self._fed = [own for _, own in numbers], [*zip(relations, parts, strict=True)]
        biases = [[each.maps.bias for each in group] for group in groups]
        roots = [[each.maps.root for each in group] for group in groups]
        self._biases, self._roots = (
            None if g[0][0] is None else ParameterSums(g) for g in (biases, roots)
        )

        owners = [(own, part) for part, own in enumerate(self._owners)]
        senders = [(each.sent, part) for each, part in self._fed]
        reads_own = bool(self._roots or self._copies)
        # Usually each type of node both sends and receives, and one copy of their rows serves both.
        is_shared = reads_own and {*self._owners} == {each.sent for each in relations}
        self._sent = _Rows([*owners, *senders] if is_shared else senders)
        self._own = _Rows(owners) if reads_own and not is_shared else None
        self._last: tuple[object, list[_Pass], dict[int, Span]] = None, [], {}

    def _split(
        self, shapes: Sequence[torch.Size], itemsize: int, trains: bool
    ) -> dict[bool | None, list[int]]:
        """The parts of each pass. Those that many sources feed should be summed before they are
        multiplied, and the others after. One pass can do only one of these."""
        saved_bytes = dict.fromkeys(range(len(self._owners)), 0)
        for each, part in () if self._copies else self._fed:
            (sources, width), edges = shapes[each.sent], shapes[each.edge_index][1]
            saved_rows = min(edges, sources) - min(edges, shapes[each.own][0])
            saved_bytes[part] += saved_rows * width * itemsize
        sides: dict[bool | None, list[int]] = {
            side: [part for part, saved in saved_bytes.items() if (saved > 0) == side]
            for side in (True, False)
        }
        gains = [abs(sum(saved_bytes[part] for part in parts)) for parts in sides.values()]
        least = _LEAST_SAVED_BYTES * (_TRAINING_COST if trains else 1)
        return sides if min(gains) >= least else {None: [*saved_bytes]}

    def _plan(self, tensors: Sequence[Tensor]) -> tuple[list[_Pass], dict[int, Span]]:
        """The passes, and where each destination tensor's rows are once they are joined."""
        shapes, trains, last = [each.shape for each in tensors], torch.is_grad_enabled(), self._last
        if (shapes, trains) != last[0]:
            spans = self._sent.spans(shapes), (self._own or self._sent).spans(shapes)
            sides = self._split(shapes, tensors[self.relations[0].sent].itemsize, trains)
            passes = [
                _Pass(
                    {part: shapes[self._owners[part]][0] for part in parts},
                    [(each, part) for each, part in self._fed if part in parts],
                    spans,
                    sums_first,
                )
                for sums_first, parts in sides.items()
            ]
            last = self._last = (shapes, trains), passes, spans[1]
        return last[1:]

    def run(self, tensors: Sequence[Any]) -> Sequence[Tensor]:
        """A result for each of `targets`."""
        joins, count = Joins(len(self.targets)), len(self.targets)
        sent = self._sent.join(joins, tensors)
        own = self._own.join(joins, tensors) if self._own else sent
        passes, own_spans = self._plan(tensors)
        results: dict[int, Tensor] = {}
        for work in passes:
            out = work.reduce(joins, tensors, sent, own)
            if not results:  # Only now, when the GPU has work.
                bias = self._biases.compute(joins) if self._biases else None
                roots = self._roots.compute(joins) if self._roots else None
            if roots is not None:
                spans = [
                    own_spans[position] if part in work.parts else _NO_ROWS
                    for part, position in enumerate(self._owners)
                ]
                rows = spans_to_types(spans, own)
                gathers = len(passes) > 1 or own.shape[0] != out.shape[0]
                out = typed_linear(rows, own, roots, bias, out, gathers=gathers, transposed=False)
            results.update(zip(work.parts, joins.split(out, work.sizes, work.parts), strict=True))
        ordered = [results[part] for part in range(count)]
        if roots is None and bias is not None:
            return [*map(torch.add, ordered, joins.split(bias.to(out.dtype), [1] * count))]
        return ordered
