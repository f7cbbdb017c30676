"""GCN's matrix on one rank's part of a graph."""

from functools import partial

from torch import Tensor

from gnnc._ir.roles import PARAMETER, ROWS, roles_of
from gnnc._torch.dispatch import run
from gnnc._torch.pieces import Piece, SplitGraph
from gnnc._torch.scalars import draw_seed, scalar
from gnnc.nn._gcn_models import product_model
from gnnc.nn._inputs import fold, unfold

_ROLES = roles_of(x=ROWS, edge_weight=ROWS, row_scale=ROWS, dropout=PARAMETER, seed=PARAMETER)


class PartMatrix:
    """A rank has every edge into its nodes, so their degrees are those in the whole graph. It
    scales its rows before it sends them, and so needs no other rank's degrees."""

    def __init__(
        self,
        part: SplitGraph,
        reducer: str,
        weights: Tensor | None,
        normalize: bool,
        fill: float,
        has_dropout: bool = False,
    ) -> None:
        self._part, self._reducer, self._weights, self._fill = part, reducer, weights, fill
        self._seeds = [draw_seed(part.device) if has_dropout else None for _ in range(2)]
        self._scale = None
        if not normalize:
            return
        if weights is None:
            degrees = (part._looped_degrees if fill else part._degrees)[:, None]
        else:
            degrees = part._add_up(lambda piece: self._step(piece, "sum", 0.0), None, weights)
        is_zero = degrees == 0
        self._scale = degrees.masked_fill(is_zero, 1).rsqrt().masked_fill(is_zero, 0)

    def _step(
        self, piece: Piece, reducer: str, dropout: float, row_scale: Tensor | None = None
    ) -> Tensor:
        options = reducer, self._fill if piece.has_own_nodes else 0.0
        seed = self._seeds[piece.is_late] if dropout else None
        share = scalar("dropout", dropout, self._part.device) if dropout else None
        tensors = piece.sources, piece.edges, row_scale, share, seed
        return run(product_model, options, piece.graph, None, *tensors, roles=_ROLES)[0]

    def _scaled(self, x: Tensor) -> Tensor:
        return x if self._scale is None else (x * self._scale).to(x.dtype)

    def times(self, x: Tensor, dropout: float = 0.0) -> Tensor:
        part, rows = self._part, fold(x)
        step = partial(self._step, reducer=self._reducer, dropout=dropout)
        part._check_rows("x", rows, part.num_nodes, "nodes")
        if self._reducer == "sum":
            # A hub's sum may fit float16 only once it is scaled, so the kernel does that.
            step = partial(step, row_scale=None if self._scale is None else self._scale[:, 0])
            return unfold(part._add_up(step, self._scaled(rows), self._weights), x)
        out = part._row_by_row(step, self._scaled(rows), None, self._weights)
        return unfold(self._scaled(out), x)

    def personalized(self, x: Tensor, rounds: int, alpha: float | Tensor, dropout: float) -> Tensor:
        """APPNP's result."""
        out = x
        alpha = alpha.to(x.device) if isinstance(alpha, Tensor) else alpha
        for done in range(rounds):
            spread = self.times(out, 1 - (1 - dropout) ** (done + 1))
            out = ((1 - alpha) * spread + alpha * x).to(x.dtype)
        return out
