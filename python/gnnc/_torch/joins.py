"""Joins the inputs of several layers for one model, and splits its result among them again.

Autograd would give zeros to the inputs of a layer whose part the loss doesn't use. They get None
here, as they would if each layer ran by itself, so that an optimizer leaves them alone.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import torch
from torch import Tensor

Gradients = tuple[Tensor | None, ...]


def _note_used(used: set[int], parts: Sequence[int], gradients: Gradients) -> None:
    used.update(part for part, each in zip(parts, gradients, strict=True) if each is not None)


def _drop_unused(
    used: set[int], parts: Sequence[Collection[int]], gradients: Gradients, _joined: Gradients
) -> Gradients:
    pairs = zip(gradients, parts, strict=True)
    return tuple([None if used.isdisjoint(own) else gradient for gradient, own in pairs])


class Joins:
    def __init__(self, part_count: int) -> None:
        self._has_parts = part_count > 1
        # It only grows: a second derivative may come through a part that the first one used.
        self._used: set[int] = set()

    def join(
        self,
        how: Callable[[list[Tensor]], Tensor],
        tensors: list[Tensor],
        parts: Sequence[Collection[int]],
    ) -> Tensor:
        """`how` stacks or concatenates. `parts[i]` are those that `tensors[i]` goes into."""
        joined = how(tensors)
        if self._has_parts and len(tensors) > 1 and joined.grad_fn:
            joined.grad_fn.register_hook(partial(_drop_unused, self._used, parts))
        return joined

    def stack(self, tensors: list[Tensor], parts: Sequence[Collection[int]]) -> Tensor:
        """For tensors of one shape. `torch.stack` would first make a view of each."""
        return self.join(torch.cat, tensors, parts).view(len(tensors), *tensors[0].shape)

    def split(self, x: Tensor, sizes: Sequence[int], parts: Sequence[int] = ()) -> Sequence[Tensor]:
        """`x` has all the parts, or else those `parts`. The caller may change them in place, unlike
        those of torch's `split`, so `x` must not be kept."""
        if not self._has_parts:
            return [x]
        pieces = torch.unsafe_split_with_sizes(x, list(sizes))
        if node := pieces[0].grad_fn:
            node.register_prehook(partial(_note_used, self._used, parts or range(len(sizes))))
        return pieces
