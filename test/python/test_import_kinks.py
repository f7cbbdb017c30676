"""Where a function has no derivative, the gradient is the one that the installed torch gives."""

import math

import pytest
import torch
import torch.nn.functional as F

from test_import import Plain, assert_same

VALUES = [-3.0, -1, 0, 1, 2, 3, 6]
FUNCTIONS = {
    "abs": lambda x, y, z: x.abs(),
    "relu": lambda x, y, z: x.relu(),
    "relu6": lambda x, y, z: F.relu6(x),
    "leaky_relu": lambda x, y, z: F.leaky_relu(x, 0.2),
    "elu": lambda x, y, z: F.elu(x, 0.5) + F.celu(y, 2),
    "hardtanh": lambda x, y, z: F.hardtanh(x),
    "hardsigmoid": lambda x, y, z: F.hardsigmoid(x),
    "hardswish": lambda x, y, z: F.hardswish(x),
    "threshold": lambda x, y, z: F.threshold(x, 1, 5),
    "maximum": lambda x, y, z: torch.maximum(x, y) + 2 * torch.minimum(x, z),
    "maximum with a fill": lambda x, y, z: torch.maximum(x, torch.zeros_like(x)),
    "norm": lambda x, y, z: torch.stack([x, y], 2).norm(dim=2),
    "pow": lambda x, y, z: (x.abs() / 3) ** (y.abs() + 1),
    "clamp": lambda x, y, z: x.clamp(-1, 2) + 2 * y.clamp(1, 1) + 4 * z.clamp(2, 1),
    "clamp_min": lambda x, y, z: x.clamp(min=0) + y.clamp_min(1),
    "clamp_max": lambda x, y, z: x.clamp(max=0) + y.clamp_max(1),
    "clamp between tensors": lambda x, y, z: x.clamp(y, z),
    "clamp by a fill": lambda x, y, z: x.clamp(min=torch.zeros_like(x)),
    "clamp by a tensor": lambda x, y, z: x.clamp(min=y) + 2 * x.clamp_max(z),
}


def assert_same_on_every_triple(function, values, device):
    def layer(_, ones, edges, x, y, z, total):
        return total(function(x, y, z) * ones[edges[0]], edges[1], ones)

    columns = torch.cartesian_prod(*[torch.tensor(values, device=device)] * 3).split(1, 1)
    edges = torch.arange(len(columns[0]), device=device).expand(2, -1)
    ones = torch.ones(len(columns[0]) + 1, 2, device=device)
    given = [each.repeat(1, 2).requires_grad_() for each in columns]
    report = assert_same(Plain(layer), ones, edges.clone(), *given)
    assert not report.stops


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_at_kinks(name, device):
    assert_same_on_every_triple(FUNCTIONS[name], VALUES, device)


def test_a_clamp_with_nan(device):
    assert_same_on_every_triple(
        lambda x, y, z: x.clamp(y, z).nan_to_num(7), [0, 1, math.nan], device
    )
