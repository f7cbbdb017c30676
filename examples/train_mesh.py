"""Trains a MeshGraphNet with and without `gnnc.accelerate`, and compares losses, time and memory.

    python examples/train_mesh.py [--side 200] [--layers 15] [--width 128] [--steps 50]

The data is generated: heat spreads over a jittered square mesh, and the model predicts each step.
"""

import argparse
import copy
import time
from statistics import median

import torch
from torch import Tensor, nn

import gnnc


def mlp(inputs: int, width: int) -> nn.Module:
    hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(width, width), nn.LayerNorm(width))


class MeshGraphNet(nn.Module):
    """Pfaff and others, 2021, in plain torch."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.encode_nodes, self.encode_edges = mlp(1, width), mlp(3, width)
        self.on_edges = nn.ModuleList(mlp(3 * width, width) for _ in range(layers))
        self.on_nodes = nn.ModuleList(mlp(2 * width, width) for _ in range(layers))
        self.decode = nn.Linear(width, 1)

    def forward(self, heat: Tensor, offsets: Tensor, edge_index: Tensor) -> Tensor:
        source, target = edge_index
        x, e = self.encode_nodes(heat), self.encode_edges(offsets)
        for on_edges, on_nodes in zip(self.on_edges, self.on_nodes, strict=True):
            e = e + on_edges(torch.cat([e, x[source], x[target]], 1))
            x = x + on_nodes(torch.cat([x, torch.zeros_like(x).index_add_(0, target, e)], 1))
        change: Tensor = self.decode(x)
        return change


def make_mesh(side: int) -> tuple[Tensor, Tensor]:
    """Each edge's offset with its length, and the edges."""
    nodes = torch.arange(side * side).view(side, side)
    pairs = (nodes[1:], nodes[:-1]), (nodes[:, 1:], nodes[:, :-1]), (nodes[1:, 1:], nodes[:-1, :-1])
    one_way = torch.cat([torch.stack(pair).flatten(1) for pair in pairs], 1)
    edge_index = torch.cat([one_way, one_way.flip(0)], 1)
    grid = torch.cartesian_prod(torch.arange(side), torch.arange(side))
    position = grid + 0.4 * torch.rand(side * side, 2)
    offsets = position[edge_index[0]] - position[edge_index[1]]
    return torch.cat([offsets, offsets.norm(dim=1, keepdim=True)], 1), edge_index


def train(model: nn.Module, heats: Tensor, offsets: Tensor, edge_index: Tensor) -> list[float]:
    (source, target), on_gpu = edge_index, heats.is_cuda
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    losses, times = [], []
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    for heat in heats:
        flow = (heat[source] - heat[target]) / offsets[:, 2:] / 8
        change = torch.zeros_like(heat).index_add_(0, target, flow)
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = (model(heat, offsets, edge_index) - change).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        times.append(time.perf_counter() - start)
    memory = f"{torch.cuda.max_memory_allocated() / 1e9:.2f} GB" if on_gpu else "not measured"
    print(f"  loss {losses[0]:.4f} to {losses[-1]:.4f}")
    print(f"  {median(times) * 1e3:.1f} ms a step, peak memory {memory}")
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ("side", 200), ("layers", 15), ("width", 128), ("steps", 50):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()

    torch.manual_seed(0)
    heats = torch.randn(args.steps, args.side**2, 1)
    data = [tensor.to(args.device) for tensor in (heats, *make_mesh(args.side))]
    model = MeshGraphNet(args.width, args.layers).to(args.device)
    accelerated = copy.deepcopy(model)
    gnnc.accelerate(accelerated, strict=True)
    print("torch")
    expected = train(model, *data)
    print("gnnc")
    torch.testing.assert_close(train(accelerated, *data), expected, rtol=1e-2, atol=0)
    print("the loss curves agree to 1%")


if __name__ == "__main__":
    main()
