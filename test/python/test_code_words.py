"""Which plain modules `accelerate` takes, from the words in their code."""

import types

import pytest
import torch
from torch import nn

import gnnc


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
