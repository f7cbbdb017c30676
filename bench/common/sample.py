"""The rows of a graph that float64 references are computed for, and the check against them."""

import torch

from common.report import relative_error
from common.workloads import Csr

EDGES = 2**20
# A row's own error may be this many times the tolerance. One lost edge of a hub's is far more.
ROW_SLACK = 4


class Sample:
    """Random rows with about a million edges in all, the largest hub, and the last row.

    Its edge `e` is the graph's `edges[e]`, from `sources[e]` to `rows[slots[e]]`.
    """

    def __init__(self, csr: Csr) -> None:
        degrees, device = csr.indptr.diff().long(), csr.indptr.device
        is_chosen = torch.rand(csr.nodes, device=device) * csr.indices.numel() <= EDGES
        is_chosen[degrees.argmax()] = is_chosen[-1] = True
        self.rows = is_chosen.nonzero().flatten()
        counts = degrees[self.rows]
        self.slots = torch.repeat_interleave(counts)
        shifts = csr.indptr[self.rows] - (counts.cumsum(0) - counts)
        self.edges = torch.arange(len(self.slots), device=device) + shifts[self.slots]
        self.sources = csr.indices[self.edges].long()
        self.destinations = self.rows[self.slots]

    def sum(self, messages: torch.Tensor) -> torch.Tensor:
        sums = messages.new_zeros(len(self.rows), *messages.shape[1:])
        return sums.index_add_(0, self.slots, messages)

    def attend(self, scores: torch.Tensor, messages: torch.Tensor) -> torch.Tensor:
        """Scores are `[edges, heads]`, and small enough for float64 to need no shift."""
        weights = scores.exp()
        weights = weights / self.sum(weights)[self.slots]
        return self.sum(weights[..., None] * messages)

    def check_rows(self, found: torch.Tensor, expected: torch.Tensor, tolerance: float) -> float:
        """Returns the relative error of a whole output's sampled rows, or raises if it is wrong."""
        if not found.isfinite().all():
            raise ArithmeticError("wrong: some of the output is not finite, or was not written")
        found, expected = found[self.rows].flatten(1), expected.flatten(1)
        error = relative_error(found, expected)
        worst = float(
            ((found - expected).norm(dim=1) / expected.norm(dim=1).clamp(min=1e-30)).max()
        )
        if not (error <= tolerance and worst <= ROW_SLACK * tolerance):
            raise ArithmeticError(f"wrong, {error=:.1e}, and {worst:.1e} in the worst row")
        return error
