"""Which plain modules `accelerate` takes, from the words in their code."""

import pickle
import types

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric.nn.models.dimenet import InteractionPPBlock

import gnnc
from graphs import random_edges
from test_import import assert_same, problem


def total(rows, index):
    return torch.zeros_like(rows).index_add_(0, index, rows)


helpers = types.ModuleType("helpers")
helpers.total = total


class Tools:
    @staticmethod
    def total(rows, index):
        return total(rows, index)


@torch.enable_grad()
def decorated(rows, index):
    return total(rows, index)


def closed_over(function):
    return lambda self, x, index: function(x, index)


@pytest.mark.parametrize(
    "members",
    [
        {"forward": lambda self, x, index: total(x, index)},
        {"forward": lambda self, x, index: helpers.total(x, index)},
        {"forward": lambda self, x, index: Tools.total(x, index)},
        {"forward": lambda self, x, index: decorated(x, index)},
        {"forward": closed_over(total)},
        {"forward": lambda self, x, index: self.add(x, index), "add": staticmethod(total)},
    ],
    ids=["global", "module", "class", "decorator", "closure", "static method"],
)
def test_a_scatter_is_found_in_what_the_module_calls(members):
    assert gnnc.accelerate(type("Pool", (nn.Module,), members)()).swapped == {"": "Pool"}


def test_a_module_with_no_scatter_is_left_alone():
    module = type("Dense", (nn.Module,), {"forward": closed_over(torch.add)})()
    assert not gnnc.accelerate(module).swapped


class EdgeModel(nn.Linear):
    def forward(self, source, target, edge, *_):
        return super().forward(torch.cat([source, target, edge], 1)).tanh()


def new_edges(_layer, _given, results):
    return results[1]


def test_pygs_models_without_layers_are_compiled(device):
    x, edges = problem(device)
    e = torch.randn(edges.shape[1], 4, device=device)
    triplets = random_edges(len(e), len(e), 200, device)
    block = InteractionPPBlock(4, 3, 2, 2, 2, 1, 1, nn.SiLU())
    updates = pyg.MetaLayer(EdgeModel(12, 4))
    updates.register_forward_hook(new_edges)
    for model, *given in (
        (updates, x, edges, e),
        (pyg.InnerProductDecoder(), x, edges),
        (block, e, e[:, :2], torch.randn(200, 4, device=device), *triplets),
    ):
        assert len(assert_same(model.to(device), *given).regions[""]) == 1
        assert type(pickle.loads(pickle.dumps(model))) is type(model)
