"""Counts the rows that ranks exchange, for 2 to 64 parts of a graph. It needs no GPU.

python bench/halo.py products-like

METIS halves the graph again and again, so one run for 64 parts also gives the fewer ones.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from common import workloads
from gnnc.distributed import find_owners
from page.markdown import number, table

PARTS = 2, 4, 8, 16, 32, 64
ROW_BYTES = 128 * 2
# ogbn-papers100M, with each citation in both directions.
PAPERS_NODES, PAPERS_EDGES = 111_059_956, 2 * 1_615_685_872


class Volumes(NamedTuple):
    halos: list[int]
    nodes: list[int]
    edges: list[int]
    cut_edges: int
    interior_edges: int


def count(edge_index: Tensor, owners: Tensor, parts: int) -> Volumes:
    sources, destinations = edge_index
    small = owners.to(torch.uint8)
    crosses = small[sources] != small[destinations]
    is_needed = torch.zeros(parts, len(owners), dtype=torch.bool, device=owners.device)
    is_needed[owners[destinations[crosses]], sources[crosses]] = True
    degrees = torch.bincount(destinations, minlength=len(owners))
    is_interior = torch.bincount(destinations[crosses], minlength=len(owners)) == 0
    return Volumes(
        [int(row.sum()) for row in is_needed],
        torch.bincount(owners, minlength=parts).tolist(),
        [int(degrees[owners == rank].sum()) for rank in range(parts)],
        int(crosses.sum()),
        int(degrees[is_interior].sum()),
    )


def _imbalance(sizes: list[int]) -> str:
    return f"{max(sizes) * len(sizes) / sum(sizes):.2f}"


def measured(volumes: Volumes) -> dict[str, object]:
    nodes, edges = sum(volumes.nodes), sum(volumes.edges)
    return {
        "Parts": len(volumes.halos),
        "Edges cut": f"{volumes.cut_edges / edges:.1%}",
        "Edges into the interior": f"{volumes.interior_edges / edges:.1%}",
        "Largest part over the mean: nodes": _imbalance(volumes.nodes),
        "Edges": _imbalance(volumes.edges),
        "Halo rows per node": f"{sum(volumes.halos) / nodes:.2f}",
        "Largest halo: rows": f"{max(volumes.halos):,}",
        "MB": number(max(volumes.halos) * ROW_BYTES / 1e6),
    }


def projected(volumes: Volumes) -> dict[str, object]:
    parts, gigabytes = len(volumes.halos), max(volumes.halos) * ROW_BYTES / 1e9
    return {
        "Parts": parts,
        "Own rows, GB": number(PAPERS_NODES / parts * ROW_BYTES / 1e9),
        "Largest halo, GB: scaled by edges": number(gigabytes * PAPERS_EDGES / sum(volumes.edges)),
        "Scaled by nodes": number(gigabytes * PAPERS_NODES / sum(volumes.nodes)),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("graph", help=f"an .npz file, or one of {', '.join(workloads.STAND_INS)}")
    name = parser.parse_args(arguments).graph
    if not workloads.exists(name, Path()):
        parser.error(f"there is no graph {name}")

    graph = workloads.load(name, Path(), device="cpu")
    nodes = graph.nodes
    edge_index = graph.edge_index()
    del graph
    if not edge_index.shape[1]:
        parser.error(f"{name} has no edges")
    start = time.perf_counter()
    owners = find_owners(edge_index, nodes, PARTS[-1])
    seconds = time.perf_counter() - start
    print(f"{workloads.label(name)}: {nodes:,} nodes and {edge_index.shape[1]:,} edges")
    print(f"Partitioned in {seconds:.1f} s. A row is {ROW_BYTES} bytes.\n")

    volumes = [count(edge_index, owners // (PARTS[-1] // parts), parts) for parts in PARTS]
    for title, describe in ("Measured", measured), ("Projected to ogbn-papers100M", projected):
        rows = [describe(each) for each in volumes]
        print(f"{title}:\n\n{table(list(rows[0]), [list(row.values()) for row in rows])}")


if __name__ == "__main__":
    main()
