"""Trains a `to_hetero` model with and without `gnnc.accelerate`, and compares losses and time.

    python examples/train_hetero.py [--rows 20000] [--width 128] [--steps 50]

The data is generated: a forum's tables, in which a user's posts and votes reveal that user's group.
"""

import argparse
import copy
import time
from statistics import median

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import ToUndirected

import gnnc

GROUPS = 4


def make_forum(users: int, width: int) -> HeteroData:
    forum, topics = HeteroData(), torch.randn(GROUPS, width)
    forum["user"].x, forum["user"].y = torch.randn(users, width), torch.randint(GROUPS, (users,))
    for table, rows in ("post", users), ("comment", 2 * users), ("vote", 4 * users):
        author = torch.randint(users, (rows,))
        forum[table].x = topics[forum["user"].y[author]] + 3 * torch.randn(rows, width)
        forum[table, "by", "user"].edge_index = torch.stack([torch.arange(rows), author])
        if table != "post":
            about = torch.stack([torch.arange(rows), torch.randint(users, (rows,))])
            forum[table, "on", "post"].edge_index = about
    return ToUndirected()(forum)


def train(model: torch.nn.Module, forum: HeteroData, steps: int) -> list[float]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    losses, times = [], []
    for _ in range(steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        logits: Tensor = model(forum.x_dict, forum.edge_index_dict)["user"]
        loss = torch.nn.functional.cross_entropy(logits, forum["user"].y)
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
        times.append(time.perf_counter() - start)
    print(f"  loss {losses[0]:.4f} to {losses[-1]:.4f}, {median(times) * 1e3:.1f} ms a step")
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ("rows", 20000), ("width", 128), ("steps", 50):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()

    torch.manual_seed(0)
    forum = make_forum(args.rows, args.width).to(args.device)
    network = GraphSAGE(args.width, args.width, num_layers=2, out_channels=GROUPS)
    model = to_hetero(network, forum.metadata()).to(args.device)
    accelerated = copy.deepcopy(model)
    gnnc.accelerate(accelerated, strict=True)
    print("PyG")
    expected = train(model, forum, args.steps)
    print("gnnc")
    torch.testing.assert_close(train(accelerated, forum, args.steps), expected, rtol=1e-2, atol=0)
    print("the loss curves agree to 1%")


if __name__ == "__main__":
    main()
