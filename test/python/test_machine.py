"""Machines whose GPU gnnc can't use, and `python -m gnnc`."""

import copy
import os
import subprocess
import sys

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

import gnnc
from gnnc._torch import machine
from graphs import random_edges


def test_a_gpu_that_is_not_there_is_named_once():
    with pytest.warns(RuntimeWarning, match="gnnc can't use cuda:99: .*run PyG's code") as caught:
        assert machine.gpu_obstacle(99) == machine.gpu_obstacle(99) != ""
    assert len(caught) == 1
    assert machine.gpu_obstacle(None) == ""


@pytest.fixture
def unserved(monkeypatch, request):
    monkeypatch.setattr(machine, "_find_obstacle", lambda _: f"no driver for {request.node.name}")


CASES = {
    "port": lambda: (pyg.GATConv(8, 4), ()),
    "model": lambda: (pyg.GCN(8, 8, 2), ()),
    "imported": lambda: (pyg.ResGatedGraphConv(8, 4), ()),
    "typed": lambda: (pyg.RGCNConv(8, 4, 3), (torch.randint(3, (60,)),)),
}


@pytest.mark.usefixtures("unserved", "may_fall_back")
@pytest.mark.parametrize("name", CASES)
def test_layers_run_pygs_code(name):
    layer, more = CASES[name]()
    inputs = torch.randn(20, 8), random_edges(20, 20, 60, "cpu"), *more
    expected = copy.deepcopy(layer)(*inputs)
    gnnc.accelerate(layer)
    with pytest.warns(RuntimeWarning, match="no driver") as caught:
        found = [layer(*inputs) for _ in range(3)]
    assert sum(each.category is RuntimeWarning for each in caught) == 1
    assert_close(found, [expected] * 3)
    explanation = gnnc.explain(layer, *inputs)
    assert not explanation.ir
    assert "no driver" in str(explanation.fallbacks)


@pytest.mark.usefixtures("unserved")
@pytest.mark.filterwarnings("ignore:no driver")
def test_a_strict_layer_raises():
    with pytest.raises(NotImplementedError, match="no driver"):
        gnnc.nn.GCNConv(8, 4)(torch.randn(20, 8), random_edges(20, 20, 60, "cpu"))


def test_the_command_describes_the_machine_and_checks_a_layer(tmp_path):
    environment = {**os.environ, "GNNC_CACHE_DIR": str(tmp_path), "GNNC_INTERPRET": "0"}
    printed = subprocess.check_output([sys.executable, "-m", "gnnc"], env=environment, text=True)
    lines = dict(line.split(maxsplit=1) for line in printed.splitlines())
    assert lines["Cache"] == str(tmp_path)
    assert lines["GPU"].startswith("none: ") != torch.cuda.is_available()
    assert {"Driver", "NVRTC", "cuBLASLt"} < {*lines}
    assert "agrees with PyG" in lines["Check"]
