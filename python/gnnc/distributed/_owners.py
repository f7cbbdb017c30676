"""Chooses the rank that owns each node."""

import contextlib
import operator
import os
import sys
from collections.abc import Iterator

import torch
from torch import Tensor

from gnnc._torch.graph import check_edge_shape, node_count


def check_graph(edge_index: Tensor, num_nodes: int, parts: int) -> None:
    node_count(num_nodes)
    if operator.index(parts) < 1:
        raise ValueError(f"parts must be at least 1, not {parts}")
    check_indices("edge_index", edge_index, num_nodes, "nodes")
    check_edge_shape(edge_index)


def check_indices(name: str, indices: object, count: int, counted: str) -> None:
    if not isinstance(indices, Tensor) or indices.dtype not in (torch.int32, torch.int64):
        found = indices.dtype if isinstance(indices, Tensor) else type(indices).__name__
        raise TypeError(f"{name} must be a tensor of int32 or int64, not {found}")
    for index in (int(indices.min()), int(indices.max())) if indices.numel() else ():
        if not 0 <= index < count:
            raise ValueError(f"{name} holds {index}, but there are {count} {counted}")


def _undirected(edge_index: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """In CSR. METIS may crash on a loop, a repeat, or an edge without its reverse."""
    low, high = edge_index.aminmax(dim=0)
    links = (low.long() * nodes + high)[low != high].unique()
    del low, high
    links = torch.cat([links, links % nodes * nodes + links // nodes]).sort().values
    starts = torch.searchsorted(links, torch.arange(nodes + 1, device=links.device) * nodes)
    return starts.cpu(), (links % nodes).cpu()


@contextlib.contextmanager
def _announced(task: str, edges: int) -> Iterator[None]:
    """Names a long task on a terminal while it lasts. METIS doesn't say how far it has come."""
    is_shown = edges > 1 << 20 and os.isatty(2) and os.environ.get("GNNC_PROGRESS") != "0"
    try:
        if is_shown:
            print(f"gnnc: {task}", end="", file=sys.stderr, flush=True)
        yield
    finally:
        if is_shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def find_owners(edge_index: Tensor, num_nodes: int, parts: int) -> Tensor:
    """Each node's part, on the CPU: parts of equal work, with few edges between them.

    This is METIS's recursive bisection, and the same graph always gives the same answer.
    """
    check_graph(edge_index, num_nodes, parts)
    if parts == 1 or num_nodes <= parts:
        return torch.arange(num_nodes, device="cpu") % parts
    try:
        import pymetis
    except ImportError as error:
        raise ImportError("partitioning needs METIS: pip install pymetis") from error

    # Half of the work is taken to be for each node, as in linear maps, and half for each edge.
    degrees = torch.bincount(edge_index[1], minlength=num_nodes).cpu()
    work = degrees + max(1, round(edge_index.shape[1] / num_nodes))
    edges = edge_index.shape[1]
    with _announced(f"partitioning {edges:,} edges into {parts} parts", edges):
        starts, neighbours = _undirected(edge_index, num_nodes)
        found = pymetis.part_graph(
            parts,
            pymetis.CSRAdjacency(starts.numpy(), neighbours.numpy()),
            vweights=work.numpy(),
            recursive=True,
            options=pymetis.Options(seed=0),
        )
    return torch.tensor(found.vertex_part, dtype=torch.long, device="cpu")
