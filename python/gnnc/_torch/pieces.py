"""What a layer needs of a graph that is split between ranks. `gnnc.distributed` provides one."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gnnc._torch.graph import Graph


class Piece(NamedTuple):
    """Some of a part's edges as a graph, in which only a loop joins equal indices."""

    graph: Graph
    sources: Tensor
    destinations: Tensor | None
    edges: Tensor | None
    is_late: bool  # Whether it waited for the halo.
    has_own_nodes: bool  # Whether source i is destination i, so that loops may be added.


Step = Callable[[Piece], Tensor]


class SplitGraph:
    """One rank's nodes and the edges into them. A layer runs its step on each piece of it."""

    device: torch.device
    num_nodes: int
    _degrees: Tensor
    _looped_degrees: Tensor

    def _check_rows(self, name: str, tensor: Tensor, rows: int, counted: str) -> None:
        raise NotImplementedError

    def _add_up(
        self, step: Step, x: Tensor | None, edges: Tensor | None, is_mean: bool = False
    ) -> Tensor:
        """A sum or a mean. Without `x`, every source has a 1 and nothing is exchanged."""
        raise NotImplementedError

    def _row_by_row(
        self, step: Step, x: Tensor, own: Tensor | None, edges: Tensor | None
    ) -> Tensor:
        """Any aggregation: each piece has all the edges into its destinations."""
        raise NotImplementedError
