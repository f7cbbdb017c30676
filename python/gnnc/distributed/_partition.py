"""Splits a graph and its data into a file for each rank."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from gnnc._torch.adjacency import edge_list
from gnnc._torch.dispatch import check_tensors
from gnnc.distributed._files import Identity, Stored, file_name, to_array, write
from gnnc.distributed._layout import cut
from gnnc.distributed._owners import check_graph, check_indices, find_owners

Data = Mapping[str, Tensor]


def _check_data(name: str, data: Data, rows: int) -> None:
    for key, tensor in data.items():
        if not isinstance(key, str):
            raise TypeError(f"{name}'s keys must be strings, not {key!r}")
        check_tensors(**{f"{name}[{key!r}]": tensor})
        if tensor.layout is not torch.strided or tensor.shape[:1] != (rows,):
            raise ValueError(
                f"{name}[{key!r}] must be dense with {rows} rows, "
                f"but is {tensor.layout} with shape {list(tensor.shape)}"
            )


def _digest(*groups: Data) -> str:
    digest = hashlib.sha256()
    for group in groups:
        digest.update(repr([(key, each.dtype, each.shape) for key, each in group.items()]).encode())
        for tensor in group.values():
            digest.update(to_array(tensor).data)
    return digest.hexdigest()


def _rows(data: Data, rows: Tensor) -> dict[str, Tensor]:
    return {key: tensor.detach()[rows.to(tensor.device)] for key, tensor in data.items()}


def partition(
    folder: str | os.PathLike[str],
    edge_index: Tensor,
    num_nodes: int,
    parts: int,
    *,
    node_data: Data | None = None,
    edge_data: Data | None = None,
    owners: Tensor | None = None,
) -> None:
    """Saves `parts` parts of a graph in `folder`, for `load`. Call it once, in one process.

    Each tensor in `node_data` has a row per node, and each in `edge_data` a row per edge. A part's
    file holds only its own rows. `owners` gives each node's rank, in place of `find_owners`.
    """
    check_graph(edge_index, num_nodes, parts)
    edge_index = edge_list(edge_index)
    node_data, edge_data = node_data or {}, edge_data or {}
    _check_data("node_data", node_data, num_nodes)
    _check_data("edge_data", edge_data, edge_index.shape[1])
    Path(folder).mkdir(parents=True, exist_ok=True)
    if owners is None:
        owners = find_owners(edge_index, num_nodes, parts)
    check_indices("owners", owners, parts, "parts")
    if owners.shape != (num_nodes,):
        raise ValueError(f"owners must have shape [{num_nodes}], not {list(owners.shape)}")
    owners = owners.to(edge_index.device, torch.long)

    digest = _digest({"edge_index": edge_index, "owners": owners}, node_data, edge_data)
    # No earlier part is replaced until every new one is written.
    with tempfile.TemporaryDirectory(".partial", ".gnn-parts-", folder) as aside:
        for rank, layout in enumerate(cut(edge_index, owners, parts)):
            identity = Identity(digest, rank, parts, num_nodes, edge_index.shape[1])
            data = _rows(node_data, layout.nodes), _rows(edge_data, layout.edges)
            write(Path(aside, file_name(rank, parts)), Stored(identity, layout, *data))
        for path in list(Path(aside).iterdir()):
            path.replace(Path(folder, path.name))
