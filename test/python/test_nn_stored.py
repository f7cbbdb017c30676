"""Layers that gnnc 0.1.0 pickled whole. They had their own classes, and no MessagePassing in them.

The file has each layer by name, with its inputs and what it gave, and two lazy layers.
"""

import copy
from pathlib import Path

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

STORED = Path(__file__).with_name("Inputs") / "layers-0.1.0.pt"


@pytest.fixture
def stored():
    return torch.load(STORED, weights_only=False)


@pytest.mark.parametrize("path", ["compiled", "PyG's", "copied"])
def test_each_layer_gives_what_it_gave(stored, path, may_fall_back):
    assert len(stored["layers"]) == 16
    for name, (layer, inputs, expected) in stored["layers"].items():
        assert isinstance(layer, getattr(pyg, type(layer).__name__))
        assert not any(type(part).__module__.startswith("gnnc") for part in layer.children())
        if path == "PyG's":
            layer.register_propagate_forward_hook(lambda *_: None)
        twin = copy.deepcopy(layer) if path == "copied" else layer
        assert_close(twin(*inputs), expected, msg=name)
        twin.reset_parameters()


def test_lazy_layers_draw_pygs_weights(stored):
    inputs = stored["layers"]["GCNConv"][1]
    for ours, theirs in zip(stored["lazy"], [pyg.GCNConv(-1, 2), pyg.SAGEConv(-1, 2)], strict=True):
        outputs = []
        for layer in ours, theirs:
            torch.manual_seed(0)
            outputs.append(layer(*inputs))
        assert_close(*outputs)
        assert_close(ours.state_dict(), theirs.state_dict())
