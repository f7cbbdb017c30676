"""Networks on edges, which compile to chains, beside eager float64."""

import copy
import json
import sys

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric.nn.models.schnet import GaussianSmearing, InteractionBlock

import gnnc
import train_mesh
from gnnc._torch.program import Program
from graphs import random_edges


def error(found, expected):
    return ((found.double() - expected).norm() / expected.norm()).item()


def results(model, inputs):
    """The output, and all gradients in one vector."""
    out = model(*inputs)
    gradients = torch.autograd.grad(out.double().sin().sum(), [*model.parameters()])
    return out, torch.cat([each.flatten() for each in gradients])


def cast(inputs, dtype):
    return [each.to(dtype) if each.is_floating_point() else each for each in inputs]


def mesh():
    offsets, edge_index = train_mesh.make_mesh(7)
    return train_mesh.MeshGraphNet(32, 2), (torch.randn(49, 1), offsets, edge_index)


def edge_conv():
    network = nn.Sequential(nn.Linear(6, 64), nn.SiLU(), nn.Linear(64, 50))
    return pyg.EdgeConv(network), (torch.randn(40, 3), random_edges(40, 40, 300, "cpu"))


def grid_to_mesh():
    edges = random_edges(30, 11, 200, "cpu")
    layer = pyg.CGConv((24, 16), 50, aggr="mean")
    return Pairing(layer), (torch.randn(30, 24), torch.randn(11, 16), edges, torch.randn(200, 50))


class Pairing(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, sources, targets, *rest):
        return self.layer((sources, targets), *rest)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "autocast"])
@pytest.mark.parametrize("build", [mesh, edge_conv, grid_to_mesh])
def test_is_a_chain_and_as_accurate_as_torch(build, precision, device):
    model, inputs = build()
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    model, inputs = model.to(device, dtype), cast([each.to(device) for each in inputs], dtype)
    exact = results(copy.deepcopy(model).double(), cast(inputs, torch.float64))
    with torch.autocast(device, torch.bfloat16, enabled=precision == "autocast"):
        eager = results(model, inputs)
        gnnc.accelerate(model, strict=True)
        with gnnc.scheduling(chains=True):
            found = results(model, inputs)
            with torch.no_grad():
                schedule = gnnc.explain(model, *inputs).schedule
    assert "#gnn.chain" in schedule
    for ours, theirs, expected in zip(found, eager, exact, strict=True):
        assert error(ours, expected) <= max(2 * error(theirs, expected), 1e-5)


@pytest.mark.parametrize("aggr", ["max", "min", "mean"])
def test_recomputing_keeps_ties_and_ignores_a_node_without_edges(aggr, device):
    def layer(inputs):
        network = nn.Sequential(nn.Linear(2 * inputs, 64), nn.Tanh(), nn.Linear(64, 32))
        return pyg.EdgeConv(network, aggr), "x, edges -> x"

    model = pyg.Sequential("x, edges", [layer(16), layer(32)]).to(device)
    x, edges = torch.randn(41, 16, device=device), random_edges(40, 40, 200, device).repeat(1, 2)
    x[40] = torch.inf
    exact = results(copy.deepcopy(model).double(), (x.double(), edges))
    gnnc.accelerate(model, strict=True)
    with gnnc.scheduling(chains=True):
        for ours, expected in zip(results(model, (x, edges)), exact, strict=True):
            assert error(ours, expected) < 1e-5


class Energy(nn.Module):
    def __init__(self):
        super().__init__()
        self.expand, self.block = GaussianSmearing(0.0, 5.0, 50), InteractionBlock(16, 50, 16, 5.0)

    def forward(self, position, x, edge_index):
        distance = (position[edge_index[0]] - position[edge_index[1]]).norm(dim=1)
        return self.block(x, edge_index, distance, self.expand(distance)).square()


def test_training_on_forces(device):
    def gradients(model, dtype):
        given = position.to(dtype).requires_grad_()
        energy = model(given, x.to(dtype), edges).sum()
        (forces,) = torch.autograd.grad(energy, given, create_graph=True)
        found = torch.autograd.grad(forces.square().sum(), [*model.parameters()])
        return torch.cat([each.flatten() for each in found])

    model = Energy().to(device)
    position, x = torch.randn(20, 3, device=device), torch.randn(20, 16, device=device)
    edges = random_edges(20, 20, 90, device)
    expected = gradients(copy.deepcopy(model).double(), torch.float64)
    report = gnnc.accelerate(model, strict=True)
    assert error(gradients(model, torch.float32), expected) < 1e-5
    assert len(report.regions[""]) == 1


@pytest.mark.parametrize("create_graph", [False, True])
def test_forces_alone_compute_no_gradient_of_a_weight(device, create_graph, monkeypatch):
    def forces(model, dtype):
        given = position.to(dtype).requires_grad_()
        energy = model(given, x.to(dtype), edges).sum()
        return torch.autograd.grad(energy, given, create_graph=create_graph)[0]

    def noting(program, *args, **kwargs):
        kernels.append(json.loads(program.executable.text())["model"])
        return run(program, *args, **kwargs)

    model, kernels, run = Energy().to(device), [], Program.run
    position, x = torch.randn(20, 3, device=device), torch.randn(20, 16, device=device)
    edges = random_edges(20, 20, 90, device)
    expected = forces(copy.deepcopy(model).double(), torch.float64)
    gnnc.accelerate(model, strict=True)
    monkeypatch.setattr(Program, "run", noting)
    assert error(forces(model, torch.float32), expected) < 1e-5
    assert len(kernels) == 2
    assert "gnn.outer" not in kernels[1]
    model(position.requires_grad_(), x, edges).sum().backward()
    assert "gnn.outer" in kernels[-1]


def test_the_example_trains(device, monkeypatch, capsys):
    options = "--side 5 --layers 2 --width 16 --steps 4 --device"
    monkeypatch.setattr(sys, "argv", ["train_mesh.py", *options.split(), device])
    train_mesh.main()
    assert "the loss curves agree" in capsys.readouterr().out
