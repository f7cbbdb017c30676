"""The primitives for typed graphs, computed with torch's ops on float32 matrices."""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from gnnc._torch.edge_ops import Edges
from gnnc._torch.errors import UnsupportedInput


def derive(name: str, edges: Edges) -> Edges:
    if edges.types is None:
        raise UnsupportedInput("the model needs a graph with a type on each edge")
    (sources, nodes), count = edges.sizes, edges.type_count
    if name == "gnn.by_type":
        return dataclasses.replace(edges, destinations=edges.types, sizes=(sources, count))
    keys, pairs = (edges.types * nodes + edges.destinations).unique(return_inverse=True)
    if name == "gnn.into_pairs":
        return dataclasses.replace(edges, destinations=pairs, sizes=(sources, len(keys)))
    ends = torch.stack([torch.arange(len(keys), device=keys.device), keys % max(nodes, 1)])
    found = Edges.of(ends, (len(keys), nodes))
    return dataclasses.replace(found, types=keys // max(nodes, 1), type_count=count)


def _by_type(edges: Edges, x: Tensor, rows: str, blocks: int) -> list[Tensor]:
    """For each type, its edges' rows as [blocks, edges, features]."""
    order = edges.destinations.argsort(stable=True)
    ordered = x.index_select(0, edges.sources[order] if rows == "source" else order)
    counts = edges.destinations.bincount(minlength=edges.sizes[1]).tolist()
    return [*ordered.unflatten(1, (blocks, -1)).transpose(0, 1).split(counts, 1)]


def combine(op: Any, edges: Edges, x: Tensor, weights: Tensor) -> Tensor:
    attributes, width = op["attributes"], op["results"][0]["shape"][1]
    blocks = attributes.get("blocks", 1)
    if attributes.get("transposed"):
        matrices = weights.unflatten(1, (blocks, -1, width // blocks))
    else:
        matrices = weights.unflatten(1, (blocks, width // blocks, -1)).mT
    parts = zip(_by_type(edges, x, attributes["rows"], blocks), matrices, strict=False)
    products = [(rows @ matrix).transpose(0, 1).flatten(1) for rows, matrix in parts]
    ordered = torch.cat([x.new_zeros(0, width), *products])
    return ordered.index_select(0, edges.destinations.argsort(stable=True).argsort())


def outer(op: Any, edges: Edges, left: Tensor, right: Tensor) -> Tensor:
    attributes, width = op["attributes"], op["results"][0]["shape"][1]
    lefts, rights = (
        _by_type(edges, x, attributes[rows], attributes.get("blocks", 1))
        for x, rows in ((left, "left_rows"), (right, "right_rows"))
    )
    sums = [(a.mT @ b).reshape(1, width) for a, b in zip(lefts, rights, strict=True)]
    return torch.cat([left.new_zeros(0, width), *sums])
