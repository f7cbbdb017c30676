"""Trains PyG's GCN on Cora and exports it for gnn-run; then compares gnn-run's logits with PyG's.

python examples/export_cora.py export PLANETOID cora
gnn-run examples/gcn.mlir --graph cora/graph.npz --inputs cora/inputs.safetensors \\
    --output cora/out.safetensors
python examples/export_cora.py compare cora cora/out.safetensors
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCNConv

HIDDEN = 128
EPOCHS = 200
TOLERANCE = {torch.float32: 1e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


@dataclass(frozen=True)
class Cora:
    features: torch.Tensor
    edge_index: torch.Tensor
    labels: torch.Tensor
    train_nodes: torch.Tensor
    test_nodes: torch.Tensor


class GCN(torch.nn.Module):
    """The model of gcn.mlir."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.conv1 = GCNConv(features, HIDDEN)
        self.conv2 = GCNConv(HIDDEN, classes)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        hidden = self.conv1(F.dropout(x, 0.5, self.training), edge_index).relu()
        logits: torch.Tensor = self.conv2(F.dropout(hidden, 0.5, self.training), edge_index)
        return logits


def load_arrays(folder: Path) -> Cora:
    graph = scipy.sparse.load_npz(folder / "graph.npz").tocoo()
    split = np.load(folder / "split.npz")
    return Cora(
        features=torch.from_numpy(scipy.sparse.load_npz(folder / "features.npz").toarray()).float(),
        edge_index=torch.from_numpy(np.stack([graph.col, graph.row])).long(),
        labels=torch.from_numpy(np.load(folder / "labels.npy")),
        train_nodes=torch.from_numpy(split["train"]),
        test_nodes=torch.from_numpy(split["test"]),
    )


def load_cora(planetoid: Path) -> Cora:
    for folder in (planetoid, planetoid / "cora"):
        if (folder / "graph.npz").exists():
            return load_arrays(folder)
    if not planetoid.is_dir():
        raise SystemExit(f"{planetoid}: there is no such folder")
    data = Planetoid(str(planetoid), "Cora")[0]
    train, test = (mask.nonzero().flatten() for mask in (data.train_mask, data.test_mask))
    return Cora(data.x, data.edge_index, data.y, train, test)


def train(cora: Cora, x: torch.Tensor) -> GCN:
    torch.manual_seed(0)
    model = GCN(x.shape[1], int(cora.labels.max()) + 1)
    groups = [
        {"params": model.conv1.parameters(), "weight_decay": 5e-4},
        {"params": model.conv2.parameters()},
    ]
    optimizer = torch.optim.Adam(groups, lr=0.01)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        logits = model(x, cora.edge_index)[cora.train_nodes]
        torch.autograd.backward(F.cross_entropy(logits, cora.labels[cora.train_nodes]))
        optimizer.step()
    return model.eval()


def accuracy(logits: torch.Tensor, reference: dict[str, torch.Tensor]) -> float:
    correct = logits.argmax(1) == reference["labels"]
    return float(correct[reference["test_nodes"]].double().mean())


def export(planetoid: Path, folder: Path) -> None:
    cora = load_cora(planetoid)
    folder.mkdir(parents=True, exist_ok=True)
    x = F.normalize(cora.features, p=1)
    model = train(cora, x)
    save_file({"x": x, **model.state_dict()}, folder / "inputs.safetensors")

    # Row i of the matrix lists the nodes that send to i.
    sources, destinations = cora.edge_index.numpy()
    entries = (np.ones(len(sources), np.int8), (destinations, sources))
    graph = scipy.sparse.coo_array(entries, shape=(len(x), len(x)))
    scipy.sparse.save_npz(folder / "graph.npz", graph)

    with torch.no_grad():
        logits = model.double()(x.double(), cora.edge_index)
    reference = {"logits": logits, "labels": cora.labels, "test_nodes": cora.test_nodes}
    save_file(reference, folder / "pyg.safetensors")
    print(f"wrote {folder}; PyG's test accuracy is {accuracy(logits, reference):.1%}")


def compare(folder: Path, output: Path) -> None:
    reference = load_file(folder / "pyg.safetensors")
    logits, expected = load_file(output)["logits"], reference["logits"]
    error = float((logits.double() - expected).norm() / expected.norm())
    tolerance = TOLERANCE[logits.dtype]
    print(f"relative error {error:.2e} ({logits.dtype} allows {tolerance:.0e})")
    ours, theirs = accuracy(logits, reference), accuracy(expected, reference)
    print(f"test accuracy {ours:.1%}; PyG's is {theirs:.1%}")
    if not error <= tolerance:
        raise SystemExit("the logits are not PyG's")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    exporter = commands.add_parser("export", help="train, and write the files for gnn-run")
    exporter.add_argument(
        "planetoid",
        type=Path,
        help="a root folder for PyG's Planetoid data set, which downloads Cora if it isn't there; "
        "or a folder of graph.npz, features.npz, labels.npy and split.npz",
    )
    exporter.add_argument("folder", type=Path, help="where the files go")
    comparer = commands.add_parser("compare", help="compare gnn-run's output with PyG's")
    comparer.add_argument("folder", type=Path, help="what export wrote")
    comparer.add_argument("output", type=Path, help="what gnn-run wrote")
    args = parser.parse_args()
    if args.command == "export":
        export(args.planetoid, args.folder)
    else:
        compare(args.folder, args.output)


if __name__ == "__main__":
    main()
