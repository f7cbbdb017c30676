"""Work that moves from edges to nodes also runs on nodes with no edge, where torch does none."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import gnnc
from graphs import edge_index_of

# Of the layer, and of the features and scales at each end.
MESSAGES = {
    "before a product": lambda m, x_i, x_j, s_i, s_j: m.linear((x_j * s_j * m.b).sin()).tanh(),
    "source scale": lambda m, x_i, x_j, s_i, s_j: x_j * (s_j * x_j[:, :1]),
    "destination scale": lambda m, x_i, x_j, s_i, s_j: x_j * (s_i * m.b[0]),
    "destination row": lambda m, x_i, x_j, s_i, s_j: x_j * (s_i * x_i).sin(),
    "sum within a row": lambda m, x_i, x_j, s_i, s_j: x_i * (x_j * s_j * m.b).sum(1, True).sin(),
}


class Normalized(nn.Module):
    """An isolated node's scale is infinite."""

    def __init__(self, send):
        super().__init__()
        self.send, self.linear, self.b = send, nn.Linear(4, 4), nn.Parameter(torch.randn(4))

    def forward(self, x, weights, edge_index):
        j, i = edge_index
        scale = torch.zeros_like(x[:, 0]).index_add_(0, i, weights * weights + 1).rsqrt()
        s_i, s_j = scale[i][:, None], scale[j][:, None]
        sums = torch.zeros_like(x).index_add_(0, i, self.send(self, x[i], x[j], s_i, s_j))
        return sums + torch.zeros_like(x).index_add_(0, i, (x[j] * s_i).sin())


@pytest.mark.parametrize("message", MESSAGES)
def test_second_derivatives_stay_finite(message, device):
    plain = Normalized(MESSAGES[message]).to(device)
    compiled = copy.deepcopy(plain)
    report = gnnc.accelerate(compiled, strict=True)
    edges = edge_index_of([(0, 1), (1, 2), (2, 0), (0, 2)], device)
    inputs = [torch.randn(*shape, device=device, requires_grad=True) for shape in [(4, 4), (4,)]]

    def second_derivatives(model):
        leaves = [*inputs, *model.parameters()]
        loss = model(*inputs, edges).sin().sum()
        first = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        penalty = sum(each.sin().sum() for each in first)
        return torch.autograd.grad(penalty, leaves, materialize_grads=True)

    assert_close(second_derivatives(compiled), second_derivatives(plain), rtol=1e-4, atol=1e-4)
    assert "3 aggregations" in str(report), report
    assert "stopped" not in str(report), report
