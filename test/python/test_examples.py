"""Every examples/*.mlir against float64, forward and backward; and the comparison itself.

rgcn.mlir needs a typed graph, and is in test_typed_graphs.py.
"""

from functools import partial

import pytest
import torch

from check_layers import EXAMPLES, FEATURES, example_case
from comparison import compare, worst
from comparisons import Problem, table_test


def case(name, device):
    p = Problem(device)
    return example_case(name, p.graph, p.edge_index, p.draw("source", FEATURES))


test_matches_pyg = table_test(
    {
        path.stem: partial(case, path.stem)
        for path in sorted(EXAMPLES.glob("*.mlir"))
        if path.stem != "rgcn"
    }
)


@pytest.mark.parametrize(("value", "is_accepted"), [(1e-7, True), (1e-4, False)])
def test_a_slope_may_differ_only_at_a_kink(value, is_accepted):
    x = torch.randn(1000, 100)
    x[3, 4] = value

    def ours(t):
        is_on = t["x"] > 0
        is_on[3, 4] = False
        return t["x"] * is_on

    errors, switched = compare(ours, lambda t: t["x"].relu(), {"x": x}, 1e-5)
    assert (worst(errors) < 1e-5, switched) == (is_accepted, int(is_accepted))
