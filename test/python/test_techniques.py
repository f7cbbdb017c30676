"""Each technique, forced on and off, against float64. Only a GPU runs the kernels."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
import torch

import gnnc
from gnnc.ops import explain_spmm, spmm
from graphs import assert_matches_pyg, random_edges

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

DEVICE = "cuda"
SOURCES, DESTINATIONS = 9001, 1203
HUB, LONE, EMPTY = 700, 5, 6
WIDTHS = [128, 41, 7, 64, 100, 257, 16]

ON_TILES = ["hybrid", "sparse", "k_concat", "specialize", "c_allocation", "skip_zeros", "tf32"]
ON_BOTH = ["reorder", "balance", "slabs"]
SETTINGS = [
    *({"tiles": on} for on in (True, False)),
    *({"tiles": True, name: on} for name in ON_TILES + ON_BOTH for on in (True, False)),
    *({"tiles": False, name: on} for name in ON_BOTH for on in (True, False)),
    {"lockstep": True},
]


class Case(NamedTuple):
    forced: dict
    dtype: torch.dtype
    weighted: bool
    width: int

    def __str__(self):
        names = (name if on else f"no_{name}" for name, on in self.forced.items())
        kind = str(self.dtype).removeprefix("torch.")
        return "-".join([*names, f"{kind}x{self.width}", *["weighted"] * self.weighted])


# Each setting meets six of the widths, one for each type and weighting.
CASES = [
    Case(*combination, width)
    for combination, width in zip(
        itertools.product(SETTINGS, [torch.float32, torch.float16, torch.bfloat16], [False, True]),
        itertools.cycle(WIDTHS),
    )
]


@pytest.fixture(scope="module")
def edge_index():
    """Dense, sparse and empty parts, duplicates, a hub, and a row with one edge."""
    torch.manual_seed(0)
    dense = (torch.rand(300, 200) < 0.4).nonzero().T
    hub = torch.stack([torch.arange(SOURCES), torch.full((SOURCES,), HUB)]).repeat(1, 2)
    copies = torch.tensor([[3], [900]]).repeat(1, 300)
    edges = torch.cat([dense, hub, copies, random_edges(SOURCES, DESTINATIONS, 8000, "cpu")], 1)
    edges = edges[:, (edges[1] != LONE) & (edges[1] != EMPTY)]
    edges = torch.cat([edges, torch.tensor([[0], [LONE]])], 1)
    return edges[:, torch.randperm(edges.shape[1])].to(DEVICE)


@pytest.fixture(scope="module")
def graph(edge_index, request):
    """With the selected cases compiled ahead, on every core."""
    graph = gnnc.Graph.from_edge_index(edge_index, (SOURCES, DESTINATIONS))

    def prepare(case):
        x = torch.empty(0, case.width, dtype=case.dtype)
        # The case's own test reports a failure.
        with contextlib.suppress(ValueError, RuntimeError), gnnc.scheduling(**case.forced):
            explain_spmm(graph, x, x[:, 0] if case.weighted else None)

    ours = (item for item in request.session.items if item.module is request.module)
    with ThreadPoolExecutor() as pool:
        list(pool.map(prepare, (item.callspec.params["case"] for item in ours)))
    return graph


@pytest.mark.parametrize("case", CASES, ids=str)
def test_matches_float64(edge_index, graph, case):
    is_tf32 = case.forced.get("tf32") and case.dtype == torch.float32
    x = torch.randn(SOURCES, case.width, device=DEVICE, dtype=case.dtype)
    weight = None
    if case.weighted:
        weight = torch.rand(graph.num_edges, device=DEVICE).add(0.5).to(case.dtype)
        weight[edge_index[1] == LONE] = 1

    # Unbalanced, the hub is one chain of 18,000 additions, whose roundings add up to about 2e-6.
    grade = 1e-4 if is_tf32 else 1e-6 if case.forced.get("balance", True) else 1e-5

    def run(features):
        with gnnc.scheduling(**case.forced):
            return spmm(graph, features, weight)

    def check(found, features):
        assert_matches_pyg(found, edge_index, DESTINATIONS, features, weight, grade=grade)

    clean = run(x)
    check(clean, x)
    assert all(torch.equal(run(x), clean) for _ in range(5)), "the bits change from run to run"

    # Nothing cancels, so a sum that truncates drifts on the hub.
    positive = torch.rand_like(x).add(0.5)
    positive[0] = 1 + 2**-20
    found = run(positive)
    check(found, positive)
    assert is_tf32 or torch.equal(found[LONE], positive[0]), "a lone value lost bits"

    poisoned = x.clone()
    poisoned[0], poisoned[250, -1], poisoned[5000, 0] = torch.nan, torch.inf, -torch.inf
    expected = torch.zeros(DESTINATIONS, case.width, device=DEVICE)
    expected.index_add_(0, edge_index[1], (poisoned - x).float()[edge_index[0]])
    reached, found = ~expected.isfinite(), run(poisoned)
    torch.testing.assert_close(found[reached].float(), expected[reached], equal_nan=True)
    check(torch.where(reached, clean, found), x)
