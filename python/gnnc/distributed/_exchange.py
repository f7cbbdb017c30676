"""Trades halo rows between ranks, and their gradients the other way.

An exchange is two nodes of autograd, so that what is computed between them overlaps with the
transfer in both passes.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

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
        # A rank's `_Needs`: under no_grad, with rows that need no gradient, and with rows that do.
        self.needs = torch.tensor([[0, 1], [0, 0], [1, 0]], dtype=torch.int32, device=device)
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
        self._transfer = _Transfer(routes, x)
        # If another rank's rows need gradients, this one must send them back even if its own don't.
        self._may_be_idle = torch.is_grad_enabled() and not x.requires_grad
        anchor = x.new_empty(0, requires_grad=self._may_be_idle and x.is_floating_point())
        self._started = _Start.apply(self._transfer, x, anchor)  # type: ignore[no-untyped-call]

    def halo(self) -> Tensor:
        started = self._started
        if self._may_be_idle and not self._transfer.needs().wants_gradients:
            started = started.detach()
        rows: Tensor = _Finish.apply(self._transfer, started)  # type: ignore[no-untyped-call]
        return rows


class _Needs(NamedTuple):
    """Each says whether it is so on any rank."""

    wants_gradients: int
    has_no_grad: int


class _Transfer:
    """One all-to-all at a time: first the rows, and in each backward pass their gradients."""

    def __init__(self, routes: Routes, x: Tensor) -> None:
        self.routes = routes
        self._pending: list[tuple[Any, Tensor, Tensor]] = []
        is_recorded = torch.is_grad_enabled()
        self._needs = routes.needs[is_recorded + (is_recorded and x.requires_grad)].clone()
        with _explained():
            self._agreed = dist.all_reduce(self._needs, dist.ReduceOp.MAX, routes.group, True)

    def needs(self) -> _Needs:
        with _explained():
            self._agreed.wait()
        return _Needs(*self._needs.tolist())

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
    def forward(context: Any, transfer: _Transfer, x: Tensor, _anchor: Tensor) -> Tensor:
        context.transfer, routes = transfer, transfer.routes
        transfer.start(x.index_select(0, routes.sent), routes.sent_counts, routes.halo_counts)
        return x.new_empty(0)

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[None, Tensor, None]:
        returned = context.transfer.finish()
        row = returned.shape[1:]
        sums = spmm(context.transfer.routes.returns, returned.view(len(returned), row.numel()))
        return None, sums.view(len(sums), *row), None


class _Finish(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, transfer: _Transfer, _: Tensor) -> Tensor:
        context.transfer = transfer
        return transfer.finish()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        if torch.is_grad_enabled():
            raise NotImplementedError("an exchange of halo rows has no second derivatives")
        if context.transfer.needs().has_no_grad:
            raise RuntimeError(
                "another rank made this call under no_grad, so it won't send back the gradients of "
                "its halo: enable gradients on every rank"
            )
        routes = context.transfer.routes
        context.transfer.start(gradient, routes.halo_counts, routes.sent_counts)
        return None, gradient.new_empty(0)
