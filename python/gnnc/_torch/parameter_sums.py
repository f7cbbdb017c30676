"""The sum of each group of parameters, in two launches, however many groups there are."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gnnc._torch.joins import Joins
from gnnc._torch.tensors import current_stream


@functools.lru_cache(maxsize=16)
def _zeros(shape: torch.Size, dtype: torch.dtype, device: torch.device, _stream: int) -> Tensor:
    return torch.zeros(shape, dtype=dtype, device=device)


class ParameterSums:
    """The parameters all have one shape. Each group is a part of a `Joins`."""

    def __init__(self, groups: Sequence[Sequence[Any]]) -> None:
        self._terms = [term for group in groups for term in group]
        self._parts = [(i,) for i, group in enumerate(groups) for _ in group]
        self._longest = longest = max(map(len, groups))
        self._padded = [term for group in groups for term in [*group, *[None] * longest][:longest]]

    def compute(self, joins: Joins) -> Tensor:
        if self._longest == 1:
            return joins.stack(self._terms, self._parts)
        if not torch.is_grad_enabled():
            return self.add_up()
        return joins.join(lambda terms: _record(self, *terms), self._terms, self._parts)

    def add_up(self) -> Tensor:
        first = self._terms[0]
        zero = _zeros(first.shape, first.dtype, first.device, current_stream(first.device))
        padded = torch.cat([zero if term is None else term for term in self._padded])
        return padded.view(len(self._padded) // self._longest, self._longest, *first.shape).sum(1)

    def hand_out(self, gradient: Tensor) -> list[Tensor]:
        """No two of the parameters' gradients overlap, so autograd can keep each as a `grad`."""
        copies = torch.stack([gradient] * self._longest, 1).flatten(0, 1).unbind()
        return [copy for copy, term in zip(copies, self._padded, strict=True) if term is not None]


class _Recorded(torch.autograd.Function):
    """One step for autograd, which would otherwise spend time on the padding's gradients too."""

    @staticmethod
    def forward(context: Any, sums: ParameterSums, *_terms: Tensor) -> Tensor:
        context.sums = sums
        return sums.add_up()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *context.sums.hand_out(gradient)


_record: Any = _Recorded.apply
