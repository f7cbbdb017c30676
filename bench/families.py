"""Writes the generated graphs that the cost model is fitted on. None is in the benchmark."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
import torch

from common.workloads import Communities, Csr, communities, mesh, molecules

MODELS = {
    # Their features fit in L2.
    "small-dense": Communities(6_000, 1_800_000, 0.7, 256, 2048, 0.5, 0.4),
    "small-social": Communities(15_000, 1_050_000, 1.2, 128, 2048, 0.5, 0.35),
    "small-hubs": Communities(30_000, 360_000, 1.6, 64, 1024, 0.3, 0.3),
    "small-groups": Communities(20_000, 800_000, 0.4, 64, 256, 0.85, 0.1),
    "small-loose": Communities(70_000, 980_000, 1.4, 32, 2048, 0.2, 0.3),
    "small-mixed": Communities(8_000, 400_000, 1.5, 512, 4096, 0.2, 0.3),
    "tiny-dense": Communities(3_500, 1_200_000, 0.6, 512, 2048, 0.5, 0.4),
    "tiny-social": Communities(9_000, 700_000, 1.3, 256, 2048, 0.55, 0.35),
    # Most edges stay in a group.
    "groups-16": Communities(500_000, 3_000_000, 0.3, 16, 256, 0.7, 0.28),
    "groups-32": Communities(300_000, 6_000_000, 0.3, 32, 128, 0.9, 0.09),
    "groups-48": Communities(600_000, 9_600_000, 0.6, 48, 512, 0.65, 0.25),
    "groups-64": Communities(200_000, 9_000_000, 0.2, 64, 128, 0.985, 0.014),
    "groups-128": Communities(150_000, 10_000_000, 0.5, 128, 512, 0.9, 0.09),
    "groups-512": Communities(40_000, 8_000_000, 0.6, 512, 2048, 0.9, 0.09),
    # Many edges leave it.
    "dense-social": Communities(120_000, 36_000_000, 1.0, 768, 8192, 0.45, 0.4),
    "dense-regional": Communities(80_000, 36_000_000, 0.8, 1536, 12288, 0.5, 0.48),
    "dense-close": Communities(100_000, 50_000_000, 0.8, 768, 12288, 0.45, 0.53),
    "sparse-social": Communities(250_000, 2_500_000, 1.2, 256, 8192, 0.3, 0.4),
    "large-social": Communities(1_200_000, 42_000_000, 1.1, 192, 12288, 0.55, 0.3),
    "random": Communities(700_000, 7_000_000, 0.0, 1, 1, 0.0, 0.0),
}
FAMILIES: dict[str, Callable[[torch.Generator], Csr]] = {
    **{name: partial(communities, model) for name, model in MODELS.items()},
    "cube": lambda rng: mesh(64, str(rng.device)),
    "large-cube": lambda rng: mesh(84, str(rng.device)),
    "trees": partial(molecules, 800_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=[*FAMILIES], help=", ".join(FAMILIES))
    args = parser.parse_args()
    if unknown := set(args.names) - set(FAMILIES):
        parser.error(f"no family is named {min(unknown)}")
    args.folder.mkdir(parents=True, exist_ok=True)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for name in args.names:
        graph = FAMILIES[name](torch.Generator(device).manual_seed(1))
        arrays = np.ones(len(graph.indices), bool), graph.indices.cpu(), graph.indptr.cpu()
        matrix = scipy.sparse.csr_array(arrays, shape=(graph.nodes, graph.nodes))
        scipy.sparse.save_npz(args.folder / f"{name}.npz", matrix, compressed=False)


if __name__ == "__main__":
    main()
