"""Trades halo rows between ranks, and their gradients the other way.

An exchange is two nodes of autograd, so that what is computed between them overlaps with the
transfer in both passes.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from gnnc._torch.graph import Graph
from gnnc.distributed._layout import Layout
from gnnc.ops import spmm


class Routes:
    """Which rows this rank sends to each other one, and how many it gets."""

    def __init__(self, layout: Layout, device: torch.device, group: Any) -> None:
        self.group = group
        self.sent = layout.sent.to(device)
        self.sent_counts: list[int] = layout.sent_counts.tolist()
        self.halo_counts: list[int] = layout.halo_counts.tolist()
        # A row may go to several ranks. As an aggregation, its gradients add up in a fixed order.
        slots = torch.arange(len(self.sent), dtype=self.sent.dtype, device=device)
        self.returns = Graph.from_edge_index(
            torch.stack([slots, self.sent]), (len(slots), len(layout.nodes))
        )


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        error.add_note(
            "gnnc was exchanging halo rows. Has another rank died, or not made the same calls?"
        )
        raise


class Exchange:
    """Starts to send rows of `x`, `[nodes, ...]`. `halo()` waits for the other ranks' rows."""

    def __init__(self, routes: Routes, x: Tensor) -> None:
        self._transfer = _Transfer(routes)
        self._started = _Start.apply(self._transfer, x)  # type: ignore[no-untyped-call]

    def halo(self) -> Tensor:
        rows: Tensor = _Finish.apply(self._transfer, self._started)  # type: ignore[no-untyped-call]
        return rows


class _Transfer:
    """One all-to-all at a time: first the rows, and in each backward pass their gradients."""

    def __init__(self, routes: Routes) -> None:
        self.routes = routes
        self._pending: list[tuple[Any, Tensor, Tensor]] = []

    def start(self, rows: Tensor, counts: list[int], expected: list[int]) -> None:
        rows, received = rows.contiguous(), rows.new_empty(sum(expected), *rows.shape[1:])
        with _explained():
            work = dist.all_to_all_single(
                received, rows, expected, counts, self.routes.group, async_op=True
            )
        self._pending.append((work, rows, received))

    def finish(self) -> Tensor:
        work, _, received = self._pending.pop()
        with _explained():
            work.wait()
        return received


class _Start(torch.autograd.Function):
    """Its result is empty, and only orders it before `_Finish`."""

    @staticmethod
    def forward(context: Any, transfer: _Transfer, x: Tensor) -> Tensor:
        context.transfer, routes = transfer, transfer.routes
        transfer.start(x.index_select(0, routes.sent), routes.sent_counts, routes.halo_counts)
        return x.new_empty(0)

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[None, Tensor]:
        returned = context.transfer.finish()
        row = returned.shape[1:]
        sums = spmm(context.transfer.routes.returns, returned.view(len(returned), row.numel()))
        return None, sums.view(len(sums), *row)


class _Finish(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, transfer: _Transfer, _: Tensor) -> Tensor:
        context.transfer = transfer
        return transfer.finish()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        if torch.is_grad_enabled():
            raise NotImplementedError("an exchange of halo rows has no second derivatives")
        routes = context.transfer.routes
        context.transfer.start(gradient, routes.halo_counts, routes.sent_counts)
        return None, gradient.new_empty(0)
