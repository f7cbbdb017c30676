"""Trains a custom PyG layer, exports the model, and gets the same outputs from a C program.

    python examples/export_layer.py FOLDER [--infer PROGRAM] [--device cuda]

PROGRAM is built from embed_c/infer.c. Each node of a random graph must learn how far its farthest
neighbour is.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter

import gnnc

WIDTH = 16


class Farthest(MessagePassing):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(aggr="max")
        self.send = nn.Sequential(nn.Linear(4, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        out: Tensor = self.head(self.propagate(edge_index, x=x).tanh())
        return out

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        sent: Tensor = self.send(torch.cat([x_i, x_j - x_i], -1))
        return sent


def train(model: nn.Module, x: Tensor, edge_index: Tensor) -> None:
    source, target = edge_index
    farthest = scatter((x[source] - x[target]).norm(dim=1), target, 0, len(x), "max")
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for step in range(101):
        optimizer.zero_grad()
        loss = (model(x, edge_index)[:, 0] - farthest).square().mean()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--infer", type=Path)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()

    torch.manual_seed(0)
    nodes = 100
    x = torch.randn(nodes, 2, device=args.device)
    edge_index = torch.stack([torch.randint(nodes, (4 * nodes,)), torch.arange(nodes).repeat(4)])
    edge_index = edge_index.to(args.device)
    model = Farthest().to(args.device)
    report = gnnc.accelerate(model)
    train(model, x, edge_index)
    print(report)

    gnnc.export(model.eval(), (x, edge_index), args.folder)
    save_file({"x": x.cpu()}, args.folder / "inputs.safetensors")
    np.savez(args.folder / "graph.npz", edge_index=edge_index.cpu().numpy())
    if args.infer:
        files = "model.mlir", "graph.npz", "weights.safetensors", "inputs.safetensors"
        printed = subprocess.check_output([args.infer, *(args.folder / name for name in files)])
        found = torch.tensor([[*map(float, line.split())] for line in printed.splitlines()])
        torch.testing.assert_close(found, model(x, edge_index).detach().cpu())
        print("the C program gives the same outputs")


if __name__ == "__main__":
    main()
