"""Runs alike relations as one typed graph, in a few launches."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gnnc._torch.joins import Joins
from gnnc._torch.typed_edges import Span, spans_of, spans_to_types
from gnnc.nn._joinable import Batch, Maps, Rows
from gnnc.nn._typed import join_rows, typed_linear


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

    def join(self, joins: Joins, tensors: Sequence[Any]) -> tuple[Tensor, dict[int, Span]]:
        """The rows, and by its position where each tensor's are."""
        chosen = [tensors[position] for position in self._readers]
        spans = dict(zip(self._readers, spans_of([x.shape[0] for x in chosen]), strict=True))
        return joins.join(join_rows, chosen, [*self._readers.values()]), spans


class _Sums:
    """The sum of each group of parameters, in three launches, however many groups there are."""

    def __init__(self, groups: Sequence[Sequence[Any]]) -> None:
        self._longest = longest = max(map(len, groups))
        self._terms: list[Any] = [
            term for each in groups for term in [*each, *[None] * longest][:longest]
        ]
        self._parts = [(i // longest,) for i in range(len(self._terms))]

    def compute(self, joins: Joins) -> Tensor:
        if self._longest == 1:
            return joins.join(torch.stack, self._terms, self._parts)
        zero = torch.zeros_like(self._terms[0])
        terms = [zero if term is None else term for term in self._terms]
        padded = joins.join(torch.stack, terms, self._parts)
        return torch.unflatten(padded, 0, (-1, self._longest)).sum(1)


class JoinedRelations:
    """All that doesn't depend on the tensors' sizes is worked out once, so it serves each batch."""

    def __init__(self, relations: Sequence[Relation]) -> None:
        # The result has a part for each target, and for each tensor that it comes with.
        numbers: dict[tuple[Hashable, int], int] = {}
        parts = [numbers.setdefault((r.target, r.own), len(numbers)) for r in relations]
        groups: list[list[Relation]] = [[] for _ in numbers]
        for each, part in zip(relations, parts, strict=True):
            groups[part].append(each)
        self.relations, self._maps = relations, relations[0].maps
        self.targets = [target for target, _ in numbers]
        self._owners, self._parts = [own for _, own in numbers], [(part,) for part in parts]
        self._names = [each.name for each in relations]
        self._weights: list[Any] = [
            *map(list, zip(*[r.maps.weights for r in relations], strict=True))
        ]
        biases = [[each.maps.bias for each in group] for group in groups]
        roots = [[each.maps.root for each in group] for group in groups]
        self._biases, self._roots = (None if g[0][0] is None else _Sums(g) for g in (biases, roots))

        owners = [(own, part) for part, own in enumerate(self._owners)]
        senders = [(each.sent, part) for each, part in zip(relations, parts, strict=True)]
        self._reads_own = bool(self._roots or self._maps.copied)
        # Usually each type of node both sends and receives, and one copy of their rows serves both.
        is_shared = self._reads_own and {*self._owners} == {each.sent for each in relations}
        self._sent = _Rows([*owners, *senders] if is_shared else senders)
        self._own = _Rows(owners) if self._reads_own and not is_shared else None

    def run(self, tensors: Sequence[Any]) -> Sequence[Tensor]:
        """A result for each of `targets`."""
        joins, relations = Joins(len(self.targets)), self.relations
        sizes = [tensors[own].shape[0] for own in self._owners]
        reached = spans_of(sizes)
        x, spans = self._sent.join(joins, tensors)
        own, own_spans = self._own.join(joins, tensors) if self._own else (x, spans)
        on_edges = [tensors[r.edge_weight] for r in relations if r.edge_weight is not None]
        batch = Batch(
            self._names,
            [tensors[each.edge_index] for each in relations],
            joins.join(join_rows, on_edges, self._parts) if on_edges else None,
            Rows(x, [spans[each.sent] for each in relations]),
            Rows(own, [own_spans[each.own] for each in relations]) if self._reads_own else None,
            [reached[part] for (part,) in self._parts],
            sum(sizes),
        )
        stacks = [
            None if each[0] is None else joins.join(torch.stack, each, self._parts)
            for each in self._weights
        ]
        out = self._maps.reduce(batch, self._maps.options, *stacks)

        bias = self._biases.compute(joins) if self._biases else None
        if self._roots:
            rows = spans_to_types([own_spans[each] for each in self._owners], own)
            roots, gathers = self._roots.compute(joins), own.shape[0] != out.shape[0]
            out = typed_linear(rows, own, roots, bias, out, gathers=gathers, transposed=False)
        results = joins.split(out, sizes)
        if not self._roots and bias is not None:
            return [*map(torch.add, results, joins.split(bias.to(out.dtype), [1] * len(sizes)))]
        return results
